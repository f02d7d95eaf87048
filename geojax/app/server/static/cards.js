// The cards of shapes. A picture that the server has yet to draw waits in a queue until its card nears the screen.
import { request } from "/api.js";
import { card, element, kept, keyedNodes, patch } from "/widgets.js";

// The most previews that are requested at once, which leaves connections free for other requests.
const MAX_REQUESTS = 2;
// The queue: the cards near the screen that still lack a picture.
const nearby = new Set();
// For each card without a picture, the function that fetches it.
const loaders = new WeakMap();
// The number of requests that are under way.
let running = 0;

/** Format a length, an area or a volume with three or four significant digits. */
export const formatMeasure = (number) => (+number.toPrecision(number < 1000 ? 3 : 7)).toLocaleString("en", { maximumSignificantDigits: 4 });
/** Format the sides of a bounding box, such as "10 × 20 × 100 mm". */
export const formatSize = (extent) => `${extent.map(formatMeasure).join(" × ")} mm`;
/** Return the URL of a shape's thumbnail. With its version, a browser does not show an earlier one. */
export const pictureUrl = (id, version = "") => `/api/shapes/${id}/picture?version=${version}`;

// This keeps the queue up to date as the page scrolls.
const observer = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (isIntersecting) nearby.add(target);
    else nearby.delete(target);
  }
  loadNext();
}, { rootMargin: "200px" });

/** Fetch the pictures of the queued cards, up to the limit of requests. */
function loadNext() {
  for (const target of nearby) {
    if (running === MAX_REQUESTS) return;
    nearby.delete(target);
    observer.unobserve(target);
    running++;
    loaders.get(target)().finally(() => (running--, loadNext()));
  }
}

/** Create a card that links to a shape's page. `options` are those of `card`, and `extras` go below the link. */
export function shapeCard(shape, options = {}, ...extras) {
  const build = (extent, cause) => card({
    name: shape.name,
    part: shape.part,
    href: `#/shape/${shape.id}`,
    image: extent && pictureUrl(shape.id, shape.version),
    lines: [extent ? formatSize(extent) : cause, ...(shape.file ?? [])],
    ...options,
  });
  const figure = build(shape.extent, "measuring…");
  figure.dataset.id = shape.id;
  figure.append(...extras.filter(Boolean));
  if (!shape.extent) {
    figure.querySelector(".absent").textContent = "drawing…";
    loaders.set(figure, async () => {
      const { extent, cause } = await request(`shapes/${shape.id}/preview`).catch((error) => ({ cause: error.message }));
      figure.firstChild.replaceChildren(...build(extent, cause).firstChild.childNodes);
    });
    observer.observe(figure);
  }
  return figure;
}

/** Create a grid of cards. */
export const grid = (cards) => element("div", { className: "grid" }, cards);

/**
 * Return a function that shows shapes in one grid, and keeps the cards of those that have not changed.
 * `optionsOf` gives the options of a shape's card, and `extraOf` what goes below its link.
 */
export function cardGrid(optionsOf = () => ({}), extraOf = () => null) {
  const box = kept(grid([]));
  const keyOf = (shape) => JSON.stringify([shape.id, shape.version, optionsOf(shape)]);
  const cards = keyedNodes(keyOf, (shape) => shapeCard(shape, optionsOf(shape), extraOf(shape)));
  return (shapes) => patch(box, cards(shapes));
}
