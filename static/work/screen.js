import { offerFinish } from "./finish.js";
import { picture } from "./pictures.js";
import { Zoom } from "./zoom.js";

export const byId = (id) => document.getElementById(id);

/** Draws a session. */
export class Screen {
  practiceAnswer = null;
  #shown = null;
  #shownAt = 0;
  #zoom = new Zoom(byId("zoom"));

  get msShown() {
    return Math.round(performance.now() - this.#shownAt);
  }

  render(session) {
    const { current, undoable, unsent } = session;
    if (current !== this.#shown) [byId("feedback").hidden, byId("answers").hidden] = [true, false];
    if (current && current !== this.#shown) this.#draw(current);
    this.#shown = current;
    byId("question").hidden = !current;
    byId("question").dataset.id = current?.id ?? "";
    for (const button of byId("answers").children) button.disabled = !current;

    byId("notice").hidden = Boolean(current);
    const isBusy = session.state === "open" || (session.state === "done" && unsent);
    const wanted = isBusy ? "loading" : session.finish ? "finish" : session.state;
    for (const notice of byId("notice").children) notice.hidden = notice.dataset.notice !== wanted;
    if (session.finish) offerFinish(session.finish);

    byId("undo").hidden = !undoable;
    if (undoable) {
      const { label } = byId("answers").querySelector(`[data-answer=${undoable.answer}]`).dataset;
      byId("undone").textContent = `“${label}”`;
    }
    byId("tally").textContent = session.tally;
    byId("pseudonym").textContent = session.pseudonym;
    byId("progress").value = session.progress;
    const isCutOff = session.state === "offline" && current;
    byId("connection").textContent = isCutOff ? "No connection. Your answers are kept." : "";
  }

  feedback(answer) {
    const [box, right] = [byId("feedback"), this.#shown.right_answer];
    this.practiceAnswer = answer;
    box.classList.toggle("right", answer === right);
    box.querySelector("b").textContent = answer === right ? "Right." : answer === "idk" ? "Fair enough." : "Not quite.";
    box.querySelector("span").textContent =
      right === "agree"
        ? "An expert says that it is Group A's kind, so the answer is Agree. Look at what they share."
        : "An expert says that it is not Group A's kind, so the answer is Disagree. Look for what differs.";
    [box.hidden, byId("answers").hidden] = [false, true];
  }

  zoom(index = 0) {
    const { query, groupA, groupB } = this.#shown.pictures;
    this.#zoom.open(query, this.#shown.outline, [...groupA, ...groupB], index);
  }

  showOutline(isShown) {
    document.body.classList.toggle("no-outline", !isShown);
    for (const id of ["toggle-outline", "zoom-outline"]) byId(id).setAttribute("aria-pressed", isShown);
  }

  #draw(question) {
    const { query, groupA, groupB } = question.pictures;
    const zoomable = (image, description, index, outline) => {
      const button = picture("button", image, description, outline);
      button.addEventListener("click", () => this.zoom(index));
      return button;
    };
    const examples = (images, name, first) =>
      images.map((image, at) => zoomable(image, `${name}, example ${at + 1}`, first + at));
    byId("query").replaceChildren(zoomable(query, "The picture to judge", 0, question.outline));
    byId("group-a").replaceChildren(...examples(groupA, "Group A", 0));
    byId("group-b").replaceChildren(...examples(groupB, "Group B", groupA.length));
    byId("group-b").parentElement.hidden = !groupB.length;
    byId("name-a").textContent = question.name_a ?? "all of one kind";
    question.names_b?.forEach((name, at) => (byId("group-b").children[at].dataset.name = name));
    this.#shownAt = performance.now();
  }
}
