import { call } from "./api.js";

const KEY = "poser:toast";
const SHOWN_MS = 9000;
let timer;

/** `undo` is the `url` and `body` of the call that takes the change back. */
export function toast(text, undo) {
  const box = document.getElementById("toast");
  box.replaceChildren(Object.assign(document.createElement("span"), { textContent: text }));
  if (undo) {
    const button = box.appendChild(Object.assign(document.createElement("button"), { textContent: "Undo" }));
    button.onclick = () =>
      call("POST", undo.url, undo.body).then(
        () => (toastOnNextPage("Undone."), location.reload()),
        (error) => toast(error.message, undo),
      );
  }
  clearTimeout(timer);
  timer = setTimeout(() => box.replaceChildren(), undo ? 3 * SHOWN_MS : SHOWN_MS);
}

export function toastOnNextPage(text, undo) {
  if (text) sessionStorage.setItem(KEY, JSON.stringify([text, undo]));
}

export function showWaitingToast() {
  const waiting = sessionStorage.getItem(KEY);
  sessionStorage.removeItem(KEY);
  if (waiting) toast(...JSON.parse(waiting));
}
