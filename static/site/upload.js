import { call, pause, Refusal } from "./api.js";
import { refresh } from "./live.js";

const REQUEST_BYTES = 8 * 2 ** 20;
const REQUEST_FILES = 100;
const AT_ONCE = 3;
const TRIES = 4;

/** Makes a `data-upload` element take files, by a drop or by its own inputs. */
export function takeFiles(zone) {
  let turn = Promise.resolve();
  // What is dropped meanwhile waits for the upload before it, and for any retry of that.
  const begin = (finding) => (turn = turn.then(() => new Promise((ended) => upload(zone, finding, ended))));
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("over");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    begin(Promise.all(items.map((item) => filesIn(item.webkitGetAsEntry() ?? item.getAsFile()))).then((found) => found.flat()));
  });
  for (const input of zone.querySelectorAll("input")) {
    input.addEventListener("change", () => {
      begin([...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
      input.value = "";
    });
  }
}

async function filesIn(entry) {
  if (entry instanceof File) return [{ path: entry.name, file: entry }];
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) }];
  const reader = entry.createReader();
  const found = [];
  // A folder is read a hundred entries at a time.
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    found.push(await Promise.all(some.map(filesIn)));
  }
  return found.flat(2);
}

/** Small files go many to a request, and a large one in many requests. */
function requestsFor(files) {
  const requests = [];
  let open = null;
  for (const { path, file } of files) {
    if (file.size > REQUEST_BYTES) {
      for (let offset = 0; offset < file.size; offset += REQUEST_BYTES) {
        const part = file.slice(offset, offset + REQUEST_BYTES);
        requests.push({ offset, bytes: part.size, parts: [[path, part]] });
      }
      continue;
    }
    if (!open || open.parts.length === REQUEST_FILES || open.bytes + file.size > REQUEST_BYTES) {
      requests.push((open = { offset: 0, bytes: 0, parts: [] }));
    }
    open.parts.push([path, file]);
    open.bytes += file.size;
  }
  return requests;
}

async function deliver(url, { offset, parts }) {
  const body = new FormData();
  body.append("offset", offset);
  for (const [path, part] of parts) {
    body.append("path", path);
    body.append("file", part, "part");
  }
  for (let tries = 1; ; tries++) {
    try {
      return await call("POST", url, body);
    } catch (error) {
      if (error instanceof Refusal || tries === TRIES) throw error;
      await pause(1000 * tries);
    }
  }
}

function upload(zone, finding, ended) {
  const [sending, text, bar, fault, retry] = [".sending", ".sending span", "progress", ".error", ":scope > button"].map((each) =>
    zone.querySelector(each),
  );
  const imports = `${zone.dataset.api}imports/`;
  const warn = (event) => event.preventDefault();
  let files, waiting, total, batch;
  let sent = 0;

  async function sendSome() {
    for (let request; (request = waiting.shift()); ) {
      await deliver(`${imports}${batch.id}/files/`, request).catch((error) => {
        waiting.push(request);
        throw error;
      });
      bar.value = (sent += request.bytes) / total;
      text.textContent = `Sending ${files.length.toLocaleString("en")} file${files.length > 1 ? "s" : ""}: ${Math.floor(100 * bar.value)}%. Keep this page open.`;
    }
  }

  // A retry goes on from where it stopped.
  async function run() {
    Object.assign(zone, { ariaBusy: "true" });
    [sending.hidden, retry.hidden, fault.textContent, text.textContent] = [false, true, "", "Sending…"];
    bar.removeAttribute("value");
    addEventListener("beforeunload", warn);
    try {
      files ??= await finding;
      if (!files.length) throw new Refusal(400, { detail: "There were no files in that." });
      waiting ??= requestsFor(files);
      total ??= waiting.reduce((sum, each) => sum + each.bytes, 0) || 1;
      batch ??= await call("POST", imports, { kind: zone.dataset.upload, attribute: zone.dataset.attribute });
      const ends = await Promise.allSettled(Array.from({ length: AT_ONCE }, sendSome));
      for (const end of ends) if (end.reason) throw end.reason;
      await call("POST", `${imports}${batch.id}/start/`);
      await refresh();
    } catch (error) {
      [fault.textContent, retry.hidden] = [error.message, error.status === 400];
    }
    removeEventListener("beforeunload", warn);
    [sending.hidden, zone.ariaBusy] = [true, null];
    if (retry.hidden) ended();
  }

  retry.onclick = run;
  run();
}
