import { post, Refusal } from "./api.js";
import { Outbox, UNDO_MS } from "./outbox.js";
import { preload } from "./pictures.js";

const POLL_MS = { open: 30000, wait: 1000, offline: 2000, paused: 5000, done: 30000 };
// After this long without a touch, the worker's questions are left to run out and go to others.
const ABSENT_MS = 3 * 60 * 1000;

/** The queue of questions and the traffic with the server. It calls `render` on any change. */
export class Session {
  state = "loading";
  progress = 0;
  pseudonym = "";
  finish = null;
  #of = null;
  #questions = [];
  #answeredIds = new Set();
  #stored = 0;
  #practised = 0;
  #unsentAtCount = 0;
  #outbox;
  #token;
  #handlers;
  #last = null;
  #activeAt = Date.now();
  #isSyncing = false;
  #wantsSync = false;
  #pollTimer;
  #undoTimer;

  constructor(memory, token, handlers) {
    this.#outbox = new Outbox(memory, token);
    this.#token = token;
    this.#handlers = handlers;
  }

  /** The question to show, once all of its pictures have arrived. */
  get current() {
    return this.#questions[0]?.pictures ? this.#questions[0] : null;
  }

  get undoable() {
    return this.#outbox.undoable;
  }

  get unsent() {
    return this.#outbox.entries.length;
  }

  get answered() {
    return this.#stored + this.#unsentAtCount;
  }

  get tally() {
    if (!this.current?.right_answer) return `${this.answered}${this.#of ? ` of ${this.#of}` : ""} answered`;
    const left = this.#questions.filter((each) => each.right_answer).length;
    return `Practice ${this.#practised + 1} of ${this.#practised + left}`;
  }

  /** Whatever is unsent goes first, while the token still works. */
  async erase() {
    this.#outbox.endUndo();
    await this.#outbox.send();
    await post("erase", {}, this.#token);
    [this.state, this.#questions] = ["erased", []];
    this.#handlers.render();
  }

  /** For a grid, the answer is the list of the patches that were marked. */
  answer(answer, ms) {
    this.#last = this.#questions.shift();
    this.#outbox.add({ question: this.#last.id, [Array.isArray(answer) ? "clicked" : "answer"]: answer, ms });
    this.#answeredIds.add(this.#last.id);
    if (this.#last.right_answer) {
      this.#practised += 1;
      return this.commit();
    }
    this.#unsentAtCount += 1;
    clearTimeout(this.#undoTimer);
    this.#undoTimer = setTimeout(() => this.commit(), UNDO_MS);
    this.#handlers.render();
    this.sync();
  }

  undo() {
    if (!this.undoable) return;
    this.#outbox.undo();
    this.#answeredIds.delete(this.#last.id);
    this.#unsentAtCount -= 1;
    this.#questions.unshift(this.#last);
    this.#handlers.render();
  }

  commit() {
    this.#outbox.endUndo();
    this.#handlers.render();
    this.sync();
  }

  /** The page may be gone in a moment, so this does not wait its turn. */
  leave() {
    this.#outbox.endUndo();
    this.#outbox.send().catch(() => {});
    this.#handlers.render();
  }

  touch() {
    const wasAbsent = this.#isAbsent;
    this.#activeAt = Date.now();
    if (wasAbsent) this.sync();
  }

  async sync() {
    if (this.state === "erased") return;
    this.#wantsSync = true;
    if (this.#isSyncing) return;
    this.#isSyncing = true;
    clearTimeout(this.#pollTimer);
    while (this.#wantsSync) {
      this.#wantsSync = false;
      try {
        await this.#outbox.send();
        const reply = await post("next", {}, this.#token);
        // Their task has run out. If they have accepted it again, joining takes it up.
        if (reply.state === "done" && reply.of && !reply.finish) return this.#handlers.signedOut();
        this.#receive(reply);
      } catch (error) {
        if (this.state === "erased") return;
        if (error instanceof Refusal && error.status === 401) return this.#handlers.signedOut();
        this.state = "offline";
      }
      this.#handlers.render();
    }
    this.#isSyncing = false;
    const isStalled = this.state === "open" && !this.current;
    this.#pollTimer = setTimeout(() => this.#poll(), POLL_MS[isStalled ? "offline" : this.state]);
  }

  get #isAbsent() {
    return Date.now() - this.#activeAt > ABSENT_MS;
  }

  #poll() {
    const isIdle = document.hidden || (this.state === "open" && this.current && this.#isAbsent);
    if (!isIdle || this.unsent) this.sync();
  }

  #receive(reply) {
    this.state = reply.is_paused && reply.state === "wait" ? "paused" : reply.state;
    this.progress = reply.progress;
    this.pseudonym = reply.pseudonym;
    this.finish = reply.finish;
    this.#of = reply.of;
    this.#stored = reply.answered;
    this.#unsentAtCount = this.unsent;
    for (const entry of this.#outbox.entries) this.#answeredIds.add(entry.question);

    // The order on screen is kept, so that a question never changes under a worker's hand.
    const held = new Map(reply.questions.map((question) => [question.id, question]));
    const kept = this.#questions.filter((each) => held.has(each.id) || each === this.current);
    const known = new Set([...kept.map((each) => each.id), ...this.#answeredIds]);
    const added = reply.questions.filter((each) => !known.has(each.id));
    this.#questions = [...kept, ...added];
    for (const question of this.#questions) this.#load(question, held.get(question.id));
  }

  async #load(question, withFreshUrls) {
    if (question.pictures || question.isLoading) return;
    question.isLoading = true;
    question.pictures = await preload(withFreshUrls).catch(() => null);
    question.isLoading = false;
    this.#handlers.render();
    if (!question.pictures) setTimeout(() => this.sync(), POLL_MS.offline);
  }
}
