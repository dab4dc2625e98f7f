const STATUSES = ["unknown", "empty", "unidentifiable"];
const MOST_SHOWN = 8;
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
let made = 0;

export const classNames = JSON.parse(document.getElementById("class-names")?.textContent ?? "[]");

/** Names that hold every typed word: the very name first, then those that begin with it. */
function matches(typed) {
  const wanted = plain(typed);
  const rank = (name) => (plain(name) === wanted ? 0 : plain(name).startsWith(wanted) ? 1 : 2);
  return [...classNames, ...STATUSES]
    .filter((name) => wanted.split(" ").every((word) => plain(name).includes(word)))
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MOST_SHOWN);
}

/** Type-ahead over the classes. A new class is always a choice of its own, never a slip. */
export function pickClass(input) {
  const list = Object.assign(document.createElement("ul"), { id: `classes-${made++}`, role: "listbox", ariaLabel: "Classes", hidden: true });
  const frame = Object.assign(document.createElement("span"), { className: "picker" });
  input.replaceWith(frame);
  const isNew = Object.assign(document.createElement("input"), { type: "hidden", name: "new_class", value: "false" });
  isNew.dataset.json = "";
  frame.append(input, list, isNew);
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false", autocomplete: "off", maxLength: 200 });
  input.setAttribute("aria-controls", list.id);
  let at = 0;

  function show(isShown) {
    list.hidden = !isShown;
    input.ariaExpanded = String(isShown);
    [...list.children].forEach((option, place) => (option.ariaSelected = String(place === at)));
    input.setAttribute("aria-activedescendant", isShown ? list.children[at].id : "");
  }

  function offer() {
    const typed = input.value.trim().replace(/\s+/g, " ");
    const options = matches(typed).map((name) => [name, name]);
    const isKnown = options.some(([name]) => name.toLowerCase() === typed.toLowerCase());
    if (typed && !isKnown) options.push([typed, `New class: ${typed}`]);
    list.replaceChildren(
      ...options.map(([name, text], place) =>
        Object.assign(document.createElement("li"), { id: `${list.id}-${place}`, role: "option", textContent: text, name }),
      ),
    );
    at = 0;
    show(Boolean(typed));
  }

  input.addEventListener("input", offer);
  input.addEventListener("blur", () => show(false));
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") input.blur();
    if (!step) return;
    event.preventDefault();
    if (list.hidden) offer();
    else at = (at + step + list.children.length) % list.children.length;
    show(true);
  });
  list.addEventListener("mousedown", (event) => {
    event.preventDefault();
    at = [...list.children].indexOf(event.target);
    if (at < 0) return;
    input.value = event.target.name;
    input.form.requestSubmit();
  });
  // By Enter or by the button, what is sent is the option that was marked, never half a name.
  input.form.addEventListener(
    "submit",
    () => {
      input.value = list.children[at]?.name ?? input.value;
      isNew.value = Boolean(list.children[at]) && list.children[at].textContent !== input.value;
      show(false);
    },
    { capture: true },
  );
}
