import { post, Refusal } from "./api.js";
import { byId } from "./screen.js";

export const explain = (error) =>
  error instanceof Refusal ? error.message : "The server cannot be reached. Please try again.";

/** Reporting a picture also answers "I don't know", so that nobody has to look at it longer. */
export function offerReports(session, token, skip) {
  const dialog = byId("report");
  const form = dialog.querySelector("form");
  const open = () => {
    const { query, groupA, groupB } = session.current.pictures;
    form.reset();
    form.elements.picture.replaceChildren(...[query, ...groupA, ...groupB].filter(Boolean).map((each, at) => new Option(each.alt, at)));
    form.querySelector(".error").textContent = "";
    dialog.showModal();
  };
  for (const id of ["open-report", "report-grid"]) byId(id).addEventListener("click", (event) => event.detail < 2 && open());
  form.querySelector("[type=button]").addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const { current } = session;
    try {
      await post("reports", { question: current.id, ...Object.fromEntries(new FormData(form)) }, token);
      dialog.close();
      if (session.current === current) skip();
    } catch (error) {
      form.querySelector(".error").textContent = explain(error);
    }
  });
}

export function offerErasure(session, memory) {
  byId("erase").addEventListener("click", async () => {
    if (!confirm("This erases your name and signs you out. Your answers stay, with no name on them.")) return;
    try {
      await session.erase();
      memory.set("token", null);
      byId("help").close();
    } catch (error) {
      byId("erase-error").textContent = explain(error);
    }
  });
}
