/** What survives a reload. Where a browser forbids storage, it lasts as long as the page. */
export class Memory {
  #prefix;
  #fallback = new Map();

  /** With no name, nothing is kept. */
  constructor(name) {
    this.#prefix = name && `poser:${name}:`;
  }

  get(name) {
    if (this.#fallback.has(name)) return this.#fallback.get(name);
    if (!this.#prefix) return null;
    try {
      return JSON.parse(localStorage.getItem(this.#prefix + name));
    } catch {
      return null;
    }
  }

  set(name, value) {
    if (!this.#prefix) return void this.#fallback.set(name, value);
    try {
      localStorage.setItem(this.#prefix + name, JSON.stringify(value));
      this.#fallback.delete(name);
    } catch {
      this.#fallback.set(name, value);
    }
  }
}
