export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** `faults` has the messages for each field, by its name. */
export class Refusal extends Error {
  constructor(status, reply) {
    const { detail, ...faults } = reply;
    super(detail ?? Object.values(faults).map(messages).join(" "));
    Object.assign(this, { status, faults });
  }
}

export const messages = (fault) => (typeof fault === "string" ? fault : Object.values(fault).map(messages).join(" "));

/** Sends a request as the signed-in user, and repeats it for as long as the server says "not yet". */
export async function send(method, url, body) {
  const headers = { "X-CSRFToken": document.querySelector("meta[name=csrf-token]").content };
  if (body && !(body instanceof FormData)) [body, headers["Content-Type"]] = [JSON.stringify(body), "application/json"];
  for (;;) {
    const response = await fetch(url, { method, headers, body }).catch(() => {
      throw new Error("The server cannot be reached. Check the connection, and try again.");
    });
    if (response.status === 401) throw new Refusal(401, { detail: "You have been signed out. Reload the page." });
    if (!response.ok) {
      const reply = await response.json().catch(() => null);
      if (reply) throw new Refusal(response.status, reply);
      throw new Error(`The server answered ${response.status}. Try again.`);
    }
    if (response.status !== 202) return response;
    // The path alone: behind a proxy, the server may not know the address that we came by.
    const { pathname, search } = new URL(response.headers.get("Location"), location);
    url = pathname + search;
    await pause(1000);
  }
}

export async function call(method, url, body) {
  const response = await send(method, url, body);
  return response.status === 204 ? {} : response.json();
}
