import { offerFinish } from "./finish.js";
import { Grid } from "./grid.js";
import { picture } from "./pictures.js";
import { Zoom } from "./zoom.js";

export const byId = (id) => document.getElementById(id);

const ADVICE = {
  agree: "An expert says that it is Group A's kind, so the answer is Agree. Look at what they share.",
  disagree: "An expert says that it is not Group A's kind, so the answer is Disagree. Look for what differs.",
  grid: "Mark only those that do not show what the examples show. The notes say where it went wrong.",
};

/** Draws a session. */
export class Screen {
  practiceAnswer = null;
  grid = new Grid();
  #last = null;
  #shown = null;
  #shownAt = 0;
  #zoom = new Zoom(byId("zoom"));

  get msShown() {
    return Math.round(performance.now() - this.#shownAt);
  }

  render(session) {
    const { current, undoable, unsent } = session;
    const isGrid = (current ?? this.#last)?.kind === "grid";
    byId("question").hidden = !current || isGrid;
    byId("grid").hidden = !current || !isGrid;
    if (current !== this.#shown) {
      [byId("feedback").hidden, byId("answers").hidden, byId("grid-answers").hidden] = [true, isGrid, !isGrid];
      if (current) this.#begin(current);
    }
    this.#shown = current;
    byId("grid").dataset.id = current?.id ?? "";
    byId("question").dataset.id = current?.id ?? "";
    for (const button of [...byId("answers").children, ...byId("grid-answers").children]) button.disabled = !current;

    byId("notice").hidden = Boolean(current);
    const isBusy = session.state === "open" || (session.state === "done" && unsent);
    const wanted = isBusy ? "loading" : session.finish ? "finish" : session.state;
    for (const notice of byId("notice").children) notice.hidden = notice.dataset.notice !== wanted;
    if (session.finish) offerFinish(session.finish);

    byId("undo").hidden = !undoable;
    if (undoable) {
      const button = byId("answers").querySelector(`[data-answer=${undoable.answer}]`);
      byId("undone").textContent = button ? `“${button.dataset.label}”` : "the grid";
    }
    byId("tally").textContent = session.tally;
    byId("pseudonym").textContent = session.pseudonym;
    byId("progress").value = session.progress;
    const isCutOff = session.state === "offline" && current;
    byId("connection").textContent = isCutOff ? "No connection. Your answers are kept." : "";
  }

  feedback(answer) {
    const [box, { kind, right_answer: right }] = [byId("feedback"), this.#shown];
    const mistakes = kind === "grid" ? this.grid.correct() : Number(answer !== right);
    this.practiceAnswer = answer;
    box.classList.toggle("right", !mistakes);
    box.querySelector("b").textContent = !mistakes ? "Right." : answer === "idk" ? "Fair enough." : "Not quite.";
    box.querySelector("span").textContent = kind === "grid" ? (mistakes ? ADVICE.grid : "") : ADVICE[right];
    [box.hidden, byId("answers").hidden, byId("grid-answers").hidden] = [false, true, true];
    document.activeElement.blur();
  }

  zoom(index = 0) {
    const { query, groupA, groupB } = this.#shown.pictures;
    this.#zoom.open(query, this.#shown.outline, [...groupA, ...groupB], index);
  }

  showOutline(isShown) {
    document.body.classList.toggle("no-outline", !isShown);
    for (const id of ["toggle-outline", "zoom-outline"]) byId(id).setAttribute("aria-pressed", isShown);
  }

  #begin(question) {
    for (const heading of document.querySelectorAll("[data-for]")) heading.hidden = heading.dataset.for !== question.kind;
    if (question.kind === "grid") this.grid.draw(question);
    else this.#draw(question);
    [this.#last, this.#shownAt] = [question, performance.now()];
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
  }
}
