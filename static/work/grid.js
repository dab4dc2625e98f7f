const byId = (id) => document.getElementById(id);
const tiles = () => [...byId("tiles").children];

/** The exemplars, over the patches of which a worker marks those that do not match. */
export class Grid {
  #question = null;

  constructor() {
    byId("tiles").addEventListener("click", (event) => this.#toggle(event.target.closest("button")));
    addEventListener("keydown", (event) => this.#onKey(event), { capture: true });
    new ResizeObserver(() => this.#fit()).observe(byId("tiles"));
  }

  /** Kept on the question, so that an undo brings the marks back. */
  get clicked() {
    return [...this.#question.clicked].sort((a, b) => a - b);
  }

  draw(question) {
    this.#question = question;
    question.clicked ??= new Set();
    const { groupA: exemplars, groupB: patches } = question.pictures;
    byId("exemplars").replaceChildren(...exemplars.map((each, at) => Object.assign(each, { alt: `Example ${at + 1}` })));
    byId("attribute-name").textContent = question.name_a ?? "";
    byId("tiles").replaceChildren(
      ...patches.map((each, at) => {
        const button = Object.assign(document.createElement("button"), { ariaPressed: String(question.clicked.has(at)) });
        button.append(Object.assign(each, { alt: `Patch ${at + 1}`, draggable: false }));
        return button;
      }),
    );
    this.#fit();
    this.#count();
  }

  /** Shows where a practice answer was wrong, and returns how many patches that is. */
  correct() {
    const isWrong = (_, at) => this.#question.clicked.has(at) !== this.#question.right_answer.includes(at);
    const wrong = tiles().filter(isWrong);
    for (const tile of tiles()) tile.disabled = true;
    for (const tile of wrong) tile.dataset.truth = tile.ariaPressed === "true" ? "It matches" : "No match";
    return wrong.length;
  }

  #toggle(button) {
    if (!button) return;
    const [at, { clicked }] = [tiles().indexOf(button), this.#question];
    if (!clicked.delete(at)) clicked.add(at);
    button.ariaPressed = String(clicked.has(at));
    this.#count();
  }

  #count() {
    byId("marked").textContent = this.#question.clicked.size;
  }

  #onKey(event) {
    if (!byId("send-grid").offsetWidth || document.querySelector("dialog[open]") || event.altKey || event.metaKey) return;
    const columns = Number(byId("tiles").style.getPropertyValue("--columns"));
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    const at = tiles().indexOf(document.activeElement);
    // On a patch, Space marks it and Enter sends the grid.
    const sends = event.key === "Enter" && at >= 0;
    if (step || sends) event.preventDefault();
    if (step) tiles()[at < 0 ? 0 : at + step]?.focus();
    if (sends && !event.repeat) byId("send-grid").click();
  }

  /** As large as they can be with all of them in view. */
  #fit() {
    const { clientWidth: width, clientHeight: height, children, style } = byId("tiles");
    const side = (columns) => Math.min(width / columns, height / Math.ceil(children.length / columns));
    const columns = Array.from(children, (_, at) => at + 1).reduce((best, each) => (side(each) > side(best) ? each : best), 1);
    style.setProperty("--columns", columns);
    style.setProperty("--side", `${Math.floor(Math.min(side(columns), 280))}px`);
  }
}
