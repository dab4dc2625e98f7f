/** What survives a reload. Where a browser forbids storage, it lasts as long as the page. */
export class Memory {
  #prefix;
  #fallback = new Map();

  constructor(invite) {
    this.#prefix = `poser:${invite}:`;
  }

  get(name) {
    if (this.#fallback.has(name)) return this.#fallback.get(name);
    try {
      return JSON.parse(localStorage.getItem(this.#prefix + name));
    } catch {
      return null;
    }
  }

  set(name, value) {
    try {
      localStorage.setItem(this.#prefix + name, JSON.stringify(value));
      this.#fallback.delete(name);
    } catch {
      this.#fallback.set(name, value);
    }
  }
}
