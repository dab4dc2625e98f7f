/** A drag on the image fills in the box's fields, in the original's pixels, and sends them. */
const canvas = document.getElementById("canvas");
const SMALLEST_DRAG = 8;
let start = null;

function at({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(canvas.getScreenCTM().inverse());
  const { width, height } = canvas.viewBox.baseVal;
  return { x: Math.round(Math.min(Math.max(x, 0), width)), y: Math.round(Math.min(Math.max(y, 0), height)) };
}

function show(event) {
  const end = at(event);
  const box = {
    x: Math.min(start.x, end.x),
    y: Math.min(start.y, end.y),
    width: Math.abs(start.x - end.x),
    height: Math.abs(start.y - end.y),
  };
  for (const [name, value] of Object.entries(box)) {
    document.getElementById("dragged").setAttribute(name, value);
    document.getElementById("box").elements[name].value = value;
  }
  return Math.min(box.width, box.height) * canvas.getScreenCTM().a;
}

canvas?.addEventListener("pointerdown", (event) => {
  event.preventDefault();
  canvas.setPointerCapture(event.pointerId);
  start = at(event);
});
canvas?.addEventListener("pointermove", (event) => start && show(event));
canvas?.addEventListener("pointerup", (event) => {
  if (start && show(event) >= SMALLEST_DRAG) document.getElementById("box").requestSubmit();
  start = null;
});
