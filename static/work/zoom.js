import { picture } from "./pictures.js";

const POWERS = [1, 2, 4];
const DRAG_PIXELS = 5;
const PAN_PIXELS = 80;
const PAN_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** One picture that a click magnifies where it lands, and a drag moves. */
class Lens {
  #element;
  #step = 0;

  constructor(element) {
    this.#element = element;
    let dragged = 0;
    element.addEventListener("pointerdown", () => (dragged = 0));
    element.addEventListener("pointermove", (event) => {
      if (!event.buttons) return;
      dragged += Math.hypot(event.movementX, event.movementY);
      this.pan(-event.movementX, -event.movementY);
    });
    element.addEventListener("click", (event) => {
      if (dragged > DRAG_PIXELS) return;
      const { left, top } = element.getBoundingClientRect();
      this.#setStep((this.#step + 1) % POWERS.length, event.clientX - left, event.clientY - top);
    });
  }

  show(content) {
    this.#element.replaceChildren(content);
    this.#setStep(0);
  }

  magnify(by) {
    this.#setStep(Math.min(Math.max(this.#step + by, 0), POWERS.length - 1));
  }

  pan(x, y) {
    this.#element.scrollBy(x, y);
  }

  #setStep(step, x = this.#element.clientWidth / 2, y = this.#element.clientHeight / 2) {
    const growth = POWERS[step] / POWERS[this.#step];
    const { scrollLeft, scrollTop } = this.#element;
    this.#step = step;
    this.#element.style.setProperty("--power", POWERS[step]);
    this.#element.classList.toggle("magnified", step > 0);
    this.#element.scrollTo((scrollLeft + x) * growth - x, (scrollTop + y) * growth - y);
  }
}

/** The query beside one example at a time, both as large as the window allows. */
export class Zoom {
  #dialog;
  #lenses;
  #examples = [];
  #index = 0;

  constructor(dialog) {
    this.#dialog = dialog;
    this.#lenses = [...dialog.querySelectorAll(".lens")].map((each) => new Lens(each));
    const on = (id, action) => dialog.querySelector(id).addEventListener("click", action);
    on("#zoom-previous", () => this.#showExample(this.#index - 1));
    on("#zoom-next", () => this.#showExample(this.#index + 1));
    on("#zoom-in", () => this.#lenses.forEach((lens) => lens.magnify(1)));
    on("#zoom-out", () => this.#lenses.forEach((lens) => lens.magnify(-1)));
    on("#zoom-close", () => dialog.close());
    dialog.addEventListener("keydown", (event) => {
      if (!event.shiftKey || !PAN_KEYS[event.key]) return;
      event.preventDefault();
      const [x, y] = PAN_KEYS[event.key];
      this.#lenses.forEach((lens) => lens.pan(x * PAN_PIXELS, y * PAN_PIXELS));
    });
  }

  open(query, outline, examples, index) {
    this.#examples = examples;
    this.#dialog.showModal();
    this.#lenses[0].show(picture("div", query.cloneNode(), query.alt, outline));
    this.#showExample(index);
  }

  #showExample(index) {
    this.#index = (index + this.#examples.length) % this.#examples.length;
    const image = this.#examples[this.#index];
    this.#dialog.querySelector("#zoom-example figcaption").textContent = image.alt;
    this.#lenses[1].show(picture("div", image.cloneNode(), image.alt));
  }
}
