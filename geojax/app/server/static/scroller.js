// Any number of shapes in one scroll. Only the chunks near the screen hold cards.
import { element } from "/shared/components.js";
import { loading, query } from "/api.js";
import { grid, shapeCard } from "/cards.js";

const ROWS = 6;
const heights = new Map(); // of the chunks that were seen, so that Back finds the same place

/** The `total` shapes that pass some `filters`. */
export function scroller(filters, total, signal) {
  const box = element("div");
  let columns, watcher;

  function layOut() {
    const probe = box.appendChild(grid([]));
    const tracks = getComputedStyle(probe).gridTemplateColumns.split(" ");
    probe.remove();
    if (tracks.length === columns || !box.isConnected) return;
    columns = tracks.length;
    const size = ROWS * columns;
    const key = (chunk) => `${query(filters)} ${total} ${columns} ${chunk.dataset.offset}`;
    const guess = (offset) => Math.ceil(Math.min(size, total - offset) / columns) * (parseFloat(tracks[0]) + 80);

    function fill(chunk) {
      const path = `shapes?${query({ ...filters, offset: chunk.dataset.offset, limit: size })}`;
      chunk.leaving = new AbortController();
      chunk.append(loading(path, { signal: AbortSignal.any([signal, chunk.leaving.signal]) }, ({ shapes }) => {
        chunk.style.height = "";
        return grid(shapes.map((shape) => shapeCard(shape, { caption: shape.label })));
      }));
    }

    function empty(chunk) {
      chunk.leaving.abort();
      chunk.style.height = `${chunk.offsetHeight}px`;
      chunk.replaceChildren();
    }

    watcher?.disconnect();
    watcher = new IntersectionObserver((changes) => {
      for (const { target, isIntersecting } of changes) {
        if (isIntersecting && !target.firstChild) fill(target);
        else if (!isIntersecting && target.firstChild && !target.contains(document.activeElement)) empty(target);
      }
    }, { rootMargin: "100% 0px" });
    const measurer = new ResizeObserver((changes) => {
      for (const { target, contentRect } of changes) if (contentRect.height) heights.set(key(target), contentRect.height);
    });
    box.replaceChildren();
    for (let offset = 0; offset < total; offset += size) {
      const chunk = box.appendChild(element("div", { className: "chunk", "data-offset": offset }));
      chunk.style.height = `${heights.get(key(chunk)) ?? guess(offset)}px`;
      watcher.observe(chunk);
      measurer.observe(chunk);
    }
    dispatchEvent(new Event("rendered"));
  }

  requestAnimationFrame(layOut);
  addEventListener("resize", layOut, { signal });
  signal.addEventListener("abort", () => watcher?.disconnect());
  return box;
}
