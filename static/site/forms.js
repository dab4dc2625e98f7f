import { call, messages, send } from "./api.js";
import { refresh } from "./live.js";
import { toast, toastOnNextPage } from "./toast.js";

const OPENED_AT = performance.now();
const SECOND_CLICK_MS = 800;
const saved = new Map([...document.querySelectorAll("[data-edits]")].map((form) => [form, values(form)]));

/**
 * A form with `data-call="METHOD url"` sends its fields to the API as JSON, and then reloads the
 * page, or goes to `data-then`. `data-said` is the message after it, `data-undo` the call that
 * takes the reply as its body, and `data-confirm` a question before it. With `data-edits` it sends
 * only what was changed, so that an old tab undoes nothing.
 */
export async function submit(event) {
  const form = event.target;
  const { call: target, download, confirm: question } = form.dataset;
  if (!target && !download) return;
  event.preventDefault();
  // The second half of a double click can land on the next screenful, which nobody has seen.
  const followsAnother = performance.now() - OPENED_AT < SECOND_CLICK_MS && document.getElementById("toast").hasChildNodes();
  if (followsAnother && form.matches(".choosing")) return;
  if (form.ariaBusy || (question && !confirm(question))) return;
  for (const old of form.querySelectorAll(".error")) old.remove();
  form.ariaBusy = "true";
  try {
    await (download ? save(form, event.submitter) : change(form, event.submitter));
  } catch (error) {
    form.ariaBusy = null;
    explain(form, error);
  }
}

async function change(form, submitter) {
  const [method, url] = form.dataset.call.split(" ");
  const all = values(form, submitter);
  const fields = saved.has(form) ? edits(form) : all;
  const reply = await (method === "DELETE" ? call(method, `${url}?${new URLSearchParams(fields)}`) : call(method, url, fields));
  const { then, said, undo } = form.dataset;
  if (then === "stay") {
    for (const box of form.querySelectorAll("[data-shows]")) {
      box.value = reply[box.dataset.shows];
      box.closest("[hidden]")?.removeAttribute("hidden");
      box.select();
    }
    form.ariaBusy = null;
    return refresh();
  }
  if (saved.has(form)) {
    saved.set(form, all);
    // A reload would lose what is typed in another form.
    if ([...saved.keys()].some((each) => Object.keys(edits(each)).length)) {
      form.ariaBusy = null;
      return toast(said);
    }
  }
  toastOnNextPage(said?.replace("{label}", () => fields.label), undo && { url: undo, body: reply });
  // A browser would otherwise fill the reloaded form with what was just sent.
  form.autocomplete = "off";
  if (then) location.assign(then.replace("{id}", reply.id));
  else location.reload();
}

/** HEAD waits for the labels; then the browser itself streams the file to disk. */
async function save(form, submitter) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const slow = setTimeout(() => toast("Bringing the labels up to date first…"), 700);
  const ready = await send("HEAD", `${form.dataset.download}${submitter.value}/?${query}`).finally(() => clearTimeout(slow));
  Object.assign(document.createElement("a"), { href: ready.url, download: "" }).click();
  form.ariaBusy = null;
}

function values(form, submitter) {
  const found = {};
  for (const field of form.elements) {
    const { name, type, value, checked, dataset } = field;
    if (!name || (type === "submit" && field !== submitter) || (type === "radio" && !checked)) continue;
    if (name.endsWith("[]")) {
      found[name.slice(0, -2)] ??= [];
      if (type !== "checkbox" || checked) found[name.slice(0, -2)].push(Number(value));
    } else if (type === "checkbox") found[name] = checked;
    else if ("json" in dataset) found[name] = JSON.parse(value);
    else if ("lines" in dataset) found[name] = value.split("\n").filter((line) => line.trim());
    else found[name] = type === "number" && !value ? null : value;
  }
  return found;
}

function edits(form) {
  const isNew = ([name, value]) => JSON.stringify(value) !== JSON.stringify(saved.get(form)[name]);
  return Object.fromEntries(Object.entries(values(form)).filter(isNew));
}

function explain(form, error) {
  const faults = Object.entries(error.faults ?? {});
  const places = faults.map(([name]) => form.elements[name]?.closest?.(".field"));
  const say = (place, text) =>
    place.append(Object.assign(document.createElement("span"), { className: "error", role: "alert", textContent: text }));
  if (faults.length && places.every(Boolean)) faults.forEach(([, fault], at) => say(places[at], messages(fault)));
  else if (form.matches(".stack")) say(form, error.message);
  else toast(error.message);
}
