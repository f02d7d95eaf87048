// The map's canvas: the shared scatter plot, with thumbnails, panning, zooming and the selection of a region.
import { ScatterPlot } from "/shared/scatter.js";
import { navigate, routeUrl } from "/routes.js";
import { clamp, element, onKeys } from "/widgets.js";

// The side of a thumbnail, in CSS pixels.
const TILE = 52;
// The ground behind a thumbnail, on which its shading can be read in dark mode too.
const TILE_GROUND = "#eef1f6";
// The most thumbnails that are fetched at once, which leaves connections free for other requests.
const MAX_FETCHES = 2;
// The most thumbnails that are kept in memory.
const MAX_THUMBNAILS = 3000;
// More dots than this are drawn smaller.
const MANY_DOTS = 3000;
// The most that the map is stretched sideways.
const MAX_STRETCH = 2.5;
// The largest magnification, where 1 shows the whole map.
const MAX_ZOOM = 200;
// The factor by which a key or a button zooms.
export const ZOOM_STEP = 1.5;
// The pixels by which an arrow key pans.
const PAN_STEP = 60;
// A pointer that moves by more pixels than this is dragging, and not clicking.
const MAX_CLICK_MOVE = 6;

// The centre and the zoom. They outlive the canvas, so that selecting a region does not move the map.
const view = { x: 0.5, y: 0.5, zoom: 1 };
// The thumbnails by URL. One is null while it is being fetched, and if that failed.
const thumbnails = new Map();
let fetches = 0;

/** Return the rectangle `[left, top, right, bottom]` that has these two opposite corners. */
const rectangle = ([a, b], [c, d]) => [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];

/** A plot that is stretched across a wide canvas. Only nearness means anything on a map, so that loses nothing. */
class WidePlot extends ScatterPlot {
  get stretch() {
    return clamp((this.width - 2 * this.margin) / (this.height - 2 * this.margin), 1, MAX_STRETCH);
  }

  toScreen([x, y]) {
    return super.toScreen([this.view.x + (x - this.view.x) * this.stretch, y]);
  }

  toData([x, y]) {
    return super.toData([this.width / 2 + (x - this.width / 2) / this.stretch, y]);
  }
}

/** Fetch a shape's thumbnail at the size of a tile, and announce it with the event `thumbnail`. */
async function fetchThumbnail(url) {
  if (thumbnails.size > MAX_THUMBNAILS) thumbnails.clear();
  thumbnails.set(url, null);
  fetches++;
  const image = element("img", { src: url });
  const side = Math.round(TILE * devicePixelRatio);
  const shrink = () => createImageBitmap(image, { resizeWidth: side, resizeHeight: side, resizeQuality: "high" });
  thumbnails.set(url, await image.decode().then(shrink).catch(() => null));
  fetches--;
  dispatchEvent(new Event("thumbnail"));
}

/** Return as many of a plot's visible dots as can have thumbnails without much overlap. */
function spacedDots(plot) {
  const taken = new Set(); // cells of most of a tile, fixed to the map so that panning does not change the choice
  return plot.dots.filter(({ position }) => {
    const [x, y] = plot.toScreen(position);
    if (x < -TILE || y < -TILE || x > plot.width + TILE || y > plot.height + TILE) return false;
    const [column, row] = position.map((value, axis) => Math.floor((1.6 * value * plot.scale * (axis ? 1 : plot.stretch)) / TILE));
    if (taken.has(column * 1e6 + row)) return false;
    for (const across of [-1, 0, 1]) for (const down of [-1, 0, 1]) taken.add((column + across) * 1e6 + row + down);
    return true;
  });
}

/**
 * Create the map's canvas. `select` is called with each region that the user draws.
 * Return the `canvas`, and the functions `zoom`, `selectVisible` and `show`. The last takes the dots, each with an
 * `id`, a thumbnail's `url`, a `position` in the unit square and a `colour`, and the region to outline, if there is one.
 */
export function mapCanvas(select, signal) {
  const label = "Map of the shapes. Arrow keys move it, plus and minus zoom, and Enter selects what is in view";
  const canvas = element("canvas", { id: "map", className: "map", tabIndex: 0, role: "img", "aria-label": label });
  const plot = new WidePlot(canvas, { view, margin: TILE / 2, radius: 3, opacity: 0.9, drawAbove, signal });
  let pictured = [], dragStart = null, region;

  /** Draw the thumbnails and the region's outline over the dots, and fetch the thumbnails that are missing. */
  function drawAbove(context, style) {
    pictured = spacedDots(plot);
    for (const { url, position, colour } of pictured) {
      if (!thumbnails.has(url) && fetches < MAX_FETCHES) fetchThumbnail(url);
      if (!thumbnails.get(url)) continue;
      const square = [...plot.toScreen(position).map((middle) => middle - TILE / 2), TILE, TILE];
      Object.assign(context, { fillStyle: TILE_GROUND, strokeStyle: style.getPropertyValue(colour) || colour, lineWidth: 3 });
      context.beginPath();
      context.roundRect(...square, 8);
      context.fill();
      context.drawImage(thumbnails.get(url), ...square);
      context.stroke();
    }
    if (!region) return;
    const [[left, top], [right, bottom]] = [plot.toScreen(region), plot.toScreen(region.slice(2))];
    Object.assign(context, { strokeStyle: style.getPropertyValue("--accent"), lineWidth: 2 });
    context.strokeRect(left, top, right - left, bottom - top);
  }

  /** Shift the map by these numbers of pixels, keeping the canvas's centre inside it. */
  function pan(across, down) {
    view.x = clamp(view.x - across / plot.scale / plot.stretch, 0, 1);
    view.y = clamp(view.y - down / plot.scale, 0, 1);
    plot.redraw();
  }

  /** Zoom by a factor about a position on the canvas, which by default is its centre. */
  function zoom(factor, x = plot.width / 2, y = plot.height / 2) {
    const anchor = plot.toData([x, y]);
    view.zoom = clamp(view.zoom * factor, 1, MAX_ZOOM);
    const [movedX, movedY] = plot.toScreen(anchor);
    pan(x - movedX, y - movedY);
  }

  /** Select the region that the canvas now shows. */
  const selectVisible = () => select(rectangle(plot.toData([0, 0]), plot.toData([plot.width, plot.height])));

  addEventListener("thumbnail", () => plot.redraw(), { signal });
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => (event.preventDefault(), zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY));
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    dragStart = event.button === 0 && !event.shiftKey ? [event.offsetX, event.offsetY] : null; // null pans
  };
  canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    if (!dragStart) return pan(event.movementX, event.movementY);
    region = rectangle(plot.toData(dragStart), plot.toData([event.offsetX, event.offsetY]));
    plot.redraw();
  };
  canvas.onpointerup = (event) => {
    if (!dragStart) return;
    if (Math.hypot(event.offsetX - dragStart[0], event.offsetY - dragStart[1]) > MAX_CLICK_MOVE) return select(region);
    const dot = plot.dotAt(event, TILE / 2, pictured);
    if (dot) navigate(routeUrl(`shape/${dot.id}`));
  };
  onKeys(canvas, (across, down) => pan(PAN_STEP * across, PAN_STEP * down), (steps) => zoom(ZOOM_STEP ** steps), selectVisible);
  const show = (...shown) => (([plot.dots, region] = shown), (plot.radius = plot.dots.length > MANY_DOTS ? 1.5 : 3), plot.redraw());
  return { canvas, zoom, selectVisible, show };
}
