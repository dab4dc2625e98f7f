const POLL_MS = 2000;
const served = new Map();
let timer;

/** Fetches the page again, and replaces each `data-live` part that has changed. */
export async function refresh() {
  clearTimeout(timer);
  try {
    const response = await fetch(location.href);
    if (response.redirected || response.status === 404) return;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of document.querySelectorAll("[data-live]")) replace(part, page.getElementById(part.id));
    document.dispatchEvent(new Event("refreshed"));
  } catch {
    // The server is away for a moment, and the next poll will find it.
  }
  poll();
}

export function keepLive() {
  for (const part of document.querySelectorAll("[data-live]")) served.set(part.id, part.outerHTML);
  document.addEventListener("visibilitychange", poll);
  poll();
}

function poll() {
  clearTimeout(timer);
  if (!document.hidden && document.querySelector("[data-poll]")) timer = setTimeout(refresh, POLL_MS);
}

function replace(part, fresh) {
  if (!fresh || served.get(part.id) === fresh.outerHTML || part.querySelector("[aria-busy]")) return;
  served.set(part.id, fresh.outerHTML);
  // Whoever is reading a table, or is on their way to a button by keyboard, keeps their place.
  const twin = (selector, element) =>
    fresh.querySelectorAll(selector)[[...part.querySelectorAll(selector)].indexOf(element)];
  for (const open of part.querySelectorAll("details[open]")) twin("details", open)?.setAttribute("open", "");
  const focused = twin("a, button, summary, select", document.activeElement);
  const isSame = focused?.outerHTML === document.activeElement.outerHTML;
  part.replaceWith(fresh);
  if (isSame) focused.focus({ preventScroll: true });
}
