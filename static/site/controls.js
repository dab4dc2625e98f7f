/** Small controls, each named by a data attribute on what is clicked. */
const ACTIONS = {
  /** A dialog that serves many rows takes its call and its texts from the button. */
  opens(button) {
    const dialog = document.getElementById(button.dataset.opens);
    if (button.dataset.call) dialog.querySelector("form").dataset.call = button.dataset.call;
    for (const each of dialog.querySelectorAll("[data-takes]")) {
      each["value" in each ? "value" : "textContent"] = button.dataset[each.dataset.takes];
    }
    dialog.querySelectorAll(".error").forEach((each) => each.remove());
    dialog.showModal();
  },
  closes: (button) => button.closest("dialog").close(),
  print: () => print(),
  copy(button) {
    button.previousElementSibling.select();
    // The newer clipboard API is missing over plain HTTP, which is how a lab's network serves this.
    document.execCommand("copy");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  },
  select(button) {
    for (const box of boxes(button.form)) box.checked = button.dataset.select === "all";
    countChosen(button.form);
  },
};

const boxes = (form) => [...form.querySelectorAll("[type=checkbox][name='images[]']")];
let lastTicked = null;

export function onClick(event) {
  const button = event.target.closest("button");
  for (const name in button?.dataset) if (Object.hasOwn(ACTIONS, name)) ACTIONS[name](button);
  if (event.target.name === "images[]") tick(event.target, event.shiftKey);
}

function tick(box, isRange) {
  const all = boxes(box.form);
  const ends = [all.indexOf(lastTicked), all.indexOf(box)].sort((a, b) => a - b);
  if (isRange && ends[0] >= 0) all.slice(ends[0], ends[1] + 1).forEach((each) => (each.checked = box.checked));
  lastTicked = box;
  countChosen(box.form);
}

export function countChosen(form) {
  const all = boxes(form);
  form.querySelector("[data-selected]").textContent = `${all.filter((each) => each.checked).length} of ${all.length} chosen`;
}
