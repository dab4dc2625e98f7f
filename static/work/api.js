import { previewServer } from "./preview.js";

const TIMEOUT_MS = 15000;
const preview = document.getElementById("preview");

export const isPreview = Boolean(preview);
export const post = preview ? previewServer(JSON.parse(preview.textContent)) : postToServer;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail ?? "The server refused this.");
    this.status = status;
  }
}

/** Throws a Refusal only when Poser itself says no; any other failure is worth another try. */
async function postToServer(call, body, token) {
  const response = await fetch(`/api/v1/work/${call}/`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify(body),
    credentials: "omit",
    keepalive: call === "answers",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  // A proxy's error page or a Wi-Fi portal is not JSON, so it fails here.
  const reply = await response.json();
  if (response.ok) return reply;
  if ([400, 401, 404].includes(response.status) || (call === "sessions" && reply.detail)) throw new Refusal(response.status, reply.detail);
  throw new Error(`HTTP ${response.status}`);
}
