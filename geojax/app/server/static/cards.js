// A shape as a card. Pictures that are not yet drawn wait in a queue, to leave connections free.
import { card, element } from "/shared/components.js";
import { ask } from "/api.js";

const AT_ONCE = 2;
const nearby = new Map(); // the cards near the screen that lack a picture, with what fills each
const fills = new WeakMap();
let running = 0;

export const rounded = (number) => (+number.toPrecision(number < 1000 ? 3 : 7)).toLocaleString("en", { maximumSignificantDigits: 4 });
export const sizeText = (extent) => `${extent.map(rounded).join(" × ")} mm`;
export const pictureOf = (id) => `/api/shapes/${id}/picture`;

const observer = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (isIntersecting) nearby.set(target, fills.get(target));
    else nearby.delete(target);
  }
  drawNext();
}, { rootMargin: "200px" });

function drawNext() {
  for (const [target, fill] of nearby) {
    if (running === AT_ONCE) return;
    nearby.delete(target);
    observer.unobserve(target);
    running++;
    fill().finally(() => (running--, drawNext()));
  }
}

/** A card that links to its shape, with controls under the link. */
export function shapeCard(shape, options = {}, ...controls) {
  const make = (extent, cause) => card({
    name: shape.name,
    part: shape.part,
    href: `#/shape/${shape.id}`,
    image: extent && pictureOf(shape.id),
    lines: [extent ? sizeText(extent) : cause, ...(shape.file ?? [])],
    ...options,
  });
  const made = make(shape.extent, "measuring…");
  made.append(...controls.filter(Boolean));
  if (!shape.extent) {
    made.querySelector(".absent").textContent = "drawing…";
    fills.set(made, async () => {
      const { extent, cause } = await ask(`shapes/${shape.id}/preview`).catch((error) => ({ cause: error.message }));
      made.firstChild.replaceChildren(...make(extent, cause).firstChild.childNodes);
    });
    observer.observe(made);
  }
  return made;
}

export const grid = (cards) => element("div", { className: "grid" }, cards);
