import { call } from "./api.js";
import { classNames } from "./classpicker.js";
import { refresh } from "./live.js";

const byId = (id) => document.getElementById(id);
const { api, task, images: imagePages } = byId("workbench").dataset;
const queue = `${api}queues/${task}/`;
const field = byId("typed").elements.label;
const picture = (id, kind) => `${api}images/${id}/${kind}/`;
const REFILL_BELOW = 3;
const RECENT = 9;
// Quicker than this, a decision is a slip of the finger on an image that nobody has seen.
const SOONEST_MS = 250;
const NEXT_LETTER_MS = 450;

let items = [];
const decided = [];
const recent = [];
let [left, shown, shownAt, isPreparing, pollTimer] = [0, null, 0, true, null];
// One request at a time, so that an undo never overtakes its decision.
let traffic = Promise.resolve();
let unsaved = 0;
let waitingKey = null;

function inTurn(step, onFailure = () => {}) {
  traffic = traffic.then(step).then(
    () => render(),
    (error) => {
      byId("fault").textContent = error.message;
      onFailure();
      render();
    },
  );
}

function refill() {
  clearTimeout(pollTimer);
  inTurn(
    async () => {
      if (items.length >= REFILL_BELOW) return;
      const reply = await call("POST", `${queue}next/`);
      const met = new Set([...items, ...decided].map((each) => each.image));
      const added = reply.items.filter((each) => !met.has(each.image));
      for (const item of added) preload(item);
      items.push(...added);
      [left, isPreparing] = [reply.left, reply.is_preparing];
      if (!items.length && isPreparing) pollTimer = setTimeout(refill, 1500);
    },
    () => (pollTimer = setTimeout(refill, 3000)),
  );
}

function preload(item) {
  const examples = item.candidates.flatMap((each) => each.examples.map((id) => picture(id, "thumbnail")));
  for (const src of [picture(item.image, "picture"), ...examples]) new Image().src = src;
}

function decide(label, isNew = false) {
  const ms = performance.now() - shownAt;
  if (!shown || ms < SOONEST_MS) return;
  const item = items.shift();
  decided.push(item);
  [left, isPreparing, byId("fault").textContent] = [Math.max(0, left - 1), true, ""];
  unsaved++;
  inTurn(
    () => call("POST", `${queue}decide/`, { image: item.image, label, ms, new_class: isNew }).finally(() => unsaved--),
    () => {
      if (decided.includes(item)) items.unshift(...decided.splice(decided.indexOf(item), 1));
    },
  );
  render();
  refill();
}

function undo() {
  const item = decided.pop();
  items.unshift(item);
  left++;
  if (classNames.includes(item.newClass)) classNames.splice(classNames.indexOf(item.newClass), 1);
  delete item.newClass;
  inTurn(
    () => call("POST", `${queue}undo/`, { image: item.image }),
    () => items.includes(item) && decided.push(...items.splice(items.indexOf(item), 1)),
  );
  render();
}

function render() {
  const item = items[0] ?? null;
  byId("item").hidden = !item;
  byId("waiting").hidden = Boolean(item) || !isPreparing;
  byId("finished").hidden = Boolean(item) || isPreparing;
  byId("undo").disabled = !decided.length;
  byId("tally").textContent = item || decided.length ? `${decided.length} done · ${Math.max(left, items.length).toLocaleString("en")} left` : "";
  if (item && item !== shown) draw(item);
  if (!item && shown) refresh();
  shown = item;
}

function draw(item) {
  byId("item").dataset.image = item.image;
  byId("stage").classList.remove("magnified");
  byId("stage").replaceChildren(Object.assign(new Image(), { src: picture(item.image, "picture"), alt: "The image to name" }));
  byId("path").textContent = item.path ?? "";
  byId("similar")?.setAttribute("href", `${imagePages}${item.image}/similar/`);
  // Before there is a classifier, the classes that were typed last get the keys.
  const offered = item.candidates.length || task === "audit" ? item.candidates : recent.map((name) => ({ name, examples: [] }));
  byId("candidates").replaceChildren(...offered.map(candidate));
  byId("candidates").hidden = !offered.length;
  field.value = "";
  // Where names are mostly typed, their letters must never fire the single keys.
  if (task === "review") field.blur();
  else field.focus();
  shownAt = performance.now();
}

function candidate({ name, chance, examples }, place) {
  const row = byId("candidate").content.cloneNode(true);
  Object.assign(row.querySelector("button").dataset, { label: name, keys: place + 1 });
  row.querySelector("kbd").textContent = place + 1;
  row.querySelector("b").textContent = name;
  row.querySelector("small").textContent = chance === undefined ? "" : `${Math.round(100 * chance)}%`;
  row.querySelector(".examples").append(...examples.map((id) => Object.assign(new Image(), { src: picture(id, "thumbnail"), alt: "" })));
  return row;
}

/** A letter begins a name. One that is also a key waits, since "Eastern" must not mean Empty. */
function onLetter(event) {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (!/^\p{L}$/u.test(key) || target === field || ctrlKey || metaKey || altKey) return;
  event.stopPropagation();
  if (event.repeat) return;
  const before = waitingKey;
  clearTimeout(before?.timer);
  if (before?.key === key) before.press();
  waitingKey = null;
  const control = document.querySelector(`[data-keys="${key.toLowerCase()}"]`);
  if (before && before.key !== key) field.value = before.key;
  else if (control) {
    const item = shown;
    const press = () => {
      waitingKey = null;
      if (shown === item) control.click();
    };
    waitingKey = { key, press, timer: setTimeout(press, NEXT_LETTER_MS) };
    return;
  }
  field.focus();
}

byId("item").addEventListener("click", (event) => {
  const button = event.target.closest("[data-label]");
  if (button && event.detail < 2) decide(button.dataset.label);
});
byId("typed").addEventListener("submit", (event) => {
  event.preventDefault();
  const name = field.value;
  if (!name.trim()) return;
  if (task !== "audit" && shown && !classNames.includes(name)) classNames.push((shown.newClass = name));
  if (!recent.includes(name) && recent.length < RECENT) recent.push(name);
  decide(name, JSON.parse(event.target.elements.new_class.value));
});
field.addEventListener("keydown", (event) => {
  const isKey = !field.value && /^[1-9]$/.test(event.key) && !classNames.some((name) => /^\d/.test(name));
  const button = isKey && byId("candidates").querySelector(`[data-keys="${event.key}"]`);
  if (!button) return;
  event.preventDefault();
  button.click();
});
addEventListener("keydown", onLetter, { capture: true });
byId("stage").addEventListener("click", () => byId("stage").classList.toggle("magnified"));
byId("stage").addEventListener("pointermove", ({ currentTarget: stage, clientX, clientY }) => {
  const { left: x, top: y } = stage.getBoundingClientRect();
  stage.firstChild.style.transformOrigin = `${clientX - x}px ${clientY - y}px`;
});
byId("undo").addEventListener("click", undo);
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
refill();
