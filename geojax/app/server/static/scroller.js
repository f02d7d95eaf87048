// A scrolling grid for any number of shapes. It is split into chunks, and only those near the screen hold cards.
import { cardGrid, grid } from "/cards.js";
import { liveBox } from "/live.js";
import { element, kept } from "/widgets.js";

// The number of rows of cards that are fetched together.
const ROWS_PER_CHUNK = 6;
// The most shapes that a search gives in one answer.
const MAX_CHUNK = 200;
// The estimated height of a card's text and gap, in pixels, until a chunk has been measured.
const CAPTION_HEIGHT = 80;
// The measured heights of chunks, so that Back returns to the same position.
const heights = new Map();

/** Create an empty grid. Its method `show` takes the path of a list of shapes and their number, and returns the grid. */
export function scrollingGrid(signal) {
  const box = kept(element("div"));
  let path, total = 0, layout, size;

  const key = (chunk) => `${layout} ${total} ${chunk.dataset.offset}`;
  const visibility = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) {
      if (isIntersecting && !target.firstChild) fill(target);
      else if (!isIntersecting && target.firstChild && !target.contains(document.activeElement)) empty(target);
    }
  }, { rootMargin: "100% 0px" });
  const sizes = new ResizeObserver((changes) => {
    for (const { target, contentRect } of changes) if (contentRect.height) heights.set(key(target), contentRect.height);
  });

  /** Fetch a chunk's shapes, and show their cards. The gallery's route takes `limit`, and that of a search `k`. */
  function fill(chunk) {
    const cards = cardGrid((shape) => ({ caption: shape.label }));
    chunk.controller = new AbortController();
    const options = { signal: AbortSignal.any([signal, chunk.controller.signal]) };
    chunk.append(liveBox(`${path}&offset=${chunk.dataset.offset}&limit=${size}&k=${size}`, options, ({ shapes }) => {
      chunk.style.height = "";
      return cards(shapes);
    }));
  }

  /** Remove a chunk's cards, but keep its height. */
  function empty(chunk) {
    chunk.controller?.abort();
    chunk.style.height = `${chunk.offsetHeight}px`;
    chunk.replaceChildren();
  }

  /** Remove the chunks from this one on. */
  function truncate(count) {
    for (const chunk of [...box.children].slice(count)) {
      chunk.controller?.abort();
      visibility.unobserve(chunk);
      sizes.unobserve(chunk);
      chunk.remove();
    }
  }

  /** Add or remove chunks at the end. They all go only if the list or the number of columns is another. */
  function layOut() {
    if (!box.isConnected) return;
    const probe = box.appendChild(grid([]));
    const tracks = getComputedStyle(probe).gridTemplateColumns.split(" ");
    probe.remove();
    size = Math.min(ROWS_PER_CHUNK, Math.floor(MAX_CHUNK / tracks.length)) * tracks.length;
    truncate(layout === `${path} ${size}` ? Math.ceil(total / size) : 0);
    layout = `${path} ${size}`;
    for (let offset = box.children.length * size; offset < total; offset += size) {
      const chunk = box.appendChild(element("div", { className: "chunk", "data-offset": offset }));
      const estimate = Math.ceil(Math.min(size, total - offset) / tracks.length) * (parseFloat(tracks[0]) + CAPTION_HEIGHT);
      chunk.style.height = `${heights.get(key(chunk)) ?? estimate}px`;
      visibility.observe(chunk);
      sizes.observe(chunk);
    }
    box.ariaBusy = false;
    dispatchEvent(new Event("rendered"));
  }

  box.show = (...list) => {
    [path, total] = list;
    box.ariaBusy = true;
    requestAnimationFrame(layOut);
    return box;
  };
  addEventListener("resize", layOut, { signal });
  signal.addEventListener("abort", () => (visibility.disconnect(), sizes.disconnect()));
  return box;
}
