// A scrolling grid for any number of shapes. It is split into chunks, and only those near the screen hold cards.
import { loadingBox, queryString } from "/api.js";
import { grid, shapeCard } from "/cards.js";
import { element } from "/widgets.js";

// The number of rows of cards that are fetched together.
const ROWS_PER_CHUNK = 6;
// The estimated height of a card's text and gap, in pixels, until a chunk has been measured.
const CAPTION_HEIGHT = 80;
// The measured heights of chunks, so that Back returns to the same position.
const heights = new Map();

/** Create the grid of the `total` shapes that pass some `filters`. */
export function scrollingGrid(filters, total, signal) {
  const box = element("div");
  let columns, visibility;

  /** Create the empty chunks for the number of columns that fit, unless that number is unchanged. */
  function layOut() {
    const probe = box.appendChild(grid([]));
    const tracks = getComputedStyle(probe).gridTemplateColumns.split(" ");
    probe.remove();
    if (tracks.length === columns || !box.isConnected) return;
    columns = tracks.length;
    const size = ROWS_PER_CHUNK * columns;
    const key = (chunk) => `${queryString(filters)} ${total} ${columns} ${chunk.dataset.offset}`;
    const estimatedHeight = (offset) => Math.ceil(Math.min(size, total - offset) / columns) * (parseFloat(tracks[0]) + CAPTION_HEIGHT);

    /** Fetch a chunk's shapes, and show their cards. */
    function fill(chunk) {
      const path = `shapes?${queryString({ ...filters, offset: chunk.dataset.offset, limit: size })}`;
      chunk.controller = new AbortController();
      chunk.append(loadingBox(path, { signal: AbortSignal.any([signal, chunk.controller.signal]) }, ({ shapes }) => {
        chunk.style.height = "";
        return grid(shapes.map((shape) => shapeCard(shape, { caption: shape.label })));
      }));
    }

    /** Remove a chunk's cards, but keep its height. */
    function empty(chunk) {
      chunk.controller.abort();
      chunk.style.height = `${chunk.offsetHeight}px`;
      chunk.replaceChildren();
    }

    visibility?.disconnect();
    visibility = new IntersectionObserver((changes) => {
      for (const { target, isIntersecting } of changes) {
        if (isIntersecting && !target.firstChild) fill(target);
        else if (!isIntersecting && target.firstChild && !target.contains(document.activeElement)) empty(target);
      }
    }, { rootMargin: "100% 0px" });
    const sizes = new ResizeObserver((changes) => {
      for (const { target, contentRect } of changes) if (contentRect.height) heights.set(key(target), contentRect.height);
    });
    box.replaceChildren();
    for (let offset = 0; offset < total; offset += size) {
      const chunk = box.appendChild(element("div", { className: "chunk", "data-offset": offset }));
      chunk.style.height = `${heights.get(key(chunk)) ?? estimatedHeight(offset)}px`;
      visibility.observe(chunk);
      sizes.observe(chunk);
    }
    dispatchEvent(new Event("rendered"));
  }

  requestAnimationFrame(layOut);
  addEventListener("resize", layOut, { signal });
  signal.addEventListener("abort", () => visibility?.disconnect());
  return box;
}
