import { post, Refusal } from "./api.js";

export const UNDO_MS = 3000;

/**
 * Answers that the server has not acknowledged. Each is stored before anything else happens.
 * The server never changes an answer, so the latest is held back while it can be undone.
 */
export class Outbox {
  #memory;
  #token;
  #undoable = null;

  constructor(memory, token) {
    this.#memory = memory;
    this.#token = token;
  }

  get entries() {
    return this.#memory.get("outbox") ?? [];
  }

  get undoable() {
    return this.entries.find((entry) => entry.question === this.#undoable);
  }

  add(entry) {
    this.#memory.set("outbox", [...this.entries, entry]);
    this.#undoable = entry.question;
  }

  undo() {
    this.#remove(this.#undoable);
    this.#undoable = null;
  }

  endUndo() {
    this.#undoable = null;
  }

  /** Throws if the server cannot be reached; what was not acknowledged stays. */
  async send() {
    const due = this.entries.filter((entry) => entry.question !== this.#undoable);
    await Promise.all(due.map((entry) => this.#deliver(entry)));
  }

  async #deliver(entry) {
    try {
      await post("answers", entry, this.#token);
    } catch (error) {
      // One that will never be accepted must not block those behind it.
      if (!(error instanceof Refusal) || error.status === 401) throw error;
    }
    this.#remove(entry.question);
  }

  #remove(question) {
    this.#memory.set("outbox", this.entries.filter((entry) => entry.question !== question));
  }
}
