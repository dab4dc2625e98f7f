const SVG = "http://www.w3.org/2000/svg";

/** Resolves when every picture of a question can be drawn without delay. */
export async function preload(question) {
  const all = (urls) => Promise.all(urls.map(load));
  const [query, groupA, groupB] = await Promise.all([
    question.query && load(question.query),
    all(question.group_a ?? question.exemplars),
    all(question.group_b ?? question.patches),
  ]);
  return { query, groupA, groupB };
}

async function load(url) {
  const image = new Image();
  await new Promise((resolve, reject) => Object.assign(image, { onload: resolve, onerror: reject, src: url }));
  // Decoding ahead only saves time, and a browser short of memory may refuse it.
  image.decode().catch(() => {});
  return image;
}

/** An element that fits the image into its parent, with the outline over it. */
export function picture(tag, image, description, outline = []) {
  const frame = document.createElement(tag);
  frame.className = "picture";
  frame.append(Object.assign(image, { alt: description }));
  if (outline.length) frame.append(drawOutline(outline, image.naturalWidth, image.naturalHeight));
  return frame;
}

function drawOutline(polygons, width, height) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("aria-hidden", "true");
  const shape = polygons
    .map((points) => `M${points.map(([x, y]) => `${x * width} ${y * height}`).join("L")}Z`)
    .join("");
  // Twice: a pale line under the coloured one shows on any background.
  for (let layer = 0; layer < 2; layer++) {
    svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", shape);
  }
  return svg;
}
