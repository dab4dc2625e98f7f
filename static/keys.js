/** A key clicks the visible control that lists it in `data-keys`, so the two can never differ. */
export function pressByKey(event) {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) return;
  const key = event.key.toLowerCase();
  if (key === "enter" && event.target.matches("a, button")) return;
  const scope = document.querySelector("dialog[open]") ?? document;
  const control = [...scope.querySelectorAll("[data-keys]")].find(
    (each) => each.offsetWidth && each.dataset.keys.split(" ").includes(key),
  );
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
}
