import { pressByKey } from "../keys.js";
import { isPreview, post } from "./api.js";
import { explain, offerErasure, offerReports } from "./dialogs.js";
import { Memory } from "./memory.js";
import { byId, Screen } from "./screen.js";
import { Session } from "./session.js";

const form = byId("join");
// Where the URL says who comes, or for which task, each one starts afresh in a shared browser.
const memory = new Memory(isPreview ? null : form.dataset.invite + ("byUrl" in form.dataset ? location.search : ""));
const onClick = (id, action) => byId(id).addEventListener("click", action);

function welcome() {
  byId("welcome").hidden = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const start = form.querySelector("button");
    start.disabled = true;
    try {
      const { name, consent } = form.elements;
      const terms = { consent: consent.checked, consent_text: byId("consent-text").textContent };
      const parameters = Object.fromEntries(new URLSearchParams(location.search));
      const body = { invite: form.dataset.invite, name: name?.value, parameters, ...terms };
      // Another tab may have joined meanwhile, and one person is one worker.
      const token = memory.get("token") ?? (await post("sessions", body)).token;
      memory.set("token", token);
      work(token);
    } catch (error) {
      byId("join-error").textContent = explain(error);
      start.disabled = false;
    }
  });
}

function work(token) {
  byId("welcome").hidden = true;
  byId("work").hidden = false;
  const screen = new Screen();
  const session = new Session(memory, token, {
    render: () => screen.render(session),
    signedOut() {
      memory.set("token", null);
      location.reload();
    },
  });

  // A practice question stays on screen with its feedback, until the worker goes on.
  const answer = (value) =>
    session.current.right_answer ? screen.feedback(value) : session.answer(value, screen.msShown);
  // A second press would send a grid that nobody has looked at.
  for (const [id, given] of [["send-grid", () => screen.grid.clicked], ["skip-grid", () => "idk"]]) {
    onClick(id, (event) => {
      if (screen.msShown > 400) answer(given());
      if (event.detail) byId(id).blur();
    });
  }
  onClick("continue", (event) => event.detail < 2 && session.answer(screen.practiceAnswer, screen.msShown));
  offerReports(session, token, () => session.answer("idk", screen.msShown));
  offerErasure(session, memory);

  for (const button of byId("answers").children) {
    button.addEventListener("click", (event) => {
      // The second half of a double click would answer a question that nobody has seen.
      const isSlip = event.detail > 1 && screen.msShown < 400;
      if (!isSlip) answer(button.dataset.answer);
      // Left focused after a click, the button would answer again on Space or Enter.
      if (event.detail) button.blur();
    });
  }
  onClick("undo", () => session.undo());
  onClick("open-zoom", () => screen.zoom());
  onClick("show-help", () => byId("help").showModal());
  screen.showOutline(memory.get("outline") ?? true);
  for (const id of ["toggle-outline", "zoom-outline"]) {
    onClick(id, () => {
      memory.set("outline", !(memory.get("outline") ?? true));
      screen.showOutline(memory.get("outline"));
    });
  }

  addEventListener("keydown", pressByKey);
  for (const kind of ["keydown", "pointerdown", "pointermove"]) addEventListener(kind, () => session.touch());
  addEventListener("online", () => session.sync());
  addEventListener("pagehide", () => session.leave());
  document.addEventListener("visibilitychange", () => (document.hidden ? session.leave() : session.sync()));
  screen.render(session);
  session.sync();
}

const token = memory.get("token");
if (token) work(token);
else welcome();
