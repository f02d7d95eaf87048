// Drawing the map: a dot for each shape, and as many thumbnails as fit without overlap.
import { element } from "/shared/components.js";
import { pictureOf } from "/cards.js";
import { address, go } from "/routes.js";

const [TILE, AT_ONCE, MOST_KEPT] = [52, 2, 3000];
const KEYS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
const view = { x: 0.5, y: 0.5, zoom: 1 }; // it outlives the canvas, so that selecting does not move the map
const pictures = new Map();
let fetching = 0;

/** A canvas of `[id, x, y]` points with a `region` marked. `select` is given a new one. */
export function mapCanvas(points, region, select, signal) {
  const label = "Map of the shapes. Arrow keys move it, plus and minus zoom, and Enter selects what is in view";
  const canvas = element("canvas", { id: "map", className: "map", tabIndex: 0, role: "img", "aria-label": label });
  const pen = canvas.getContext("2d");
  let [width, height, shown, start, isDue] = [0, 0, [], null, false];

  const scale = () => view.zoom * (Math.min(width, height) - TILE);
  const toScreen = (x, y) => [width / 2 + (x - view.x) * scale(), height / 2 + (y - view.y) * scale()];
  const toMap = (x, y) => [view.x + (x - width / 2) / scale(), view.y + (y - height / 2) / scale()];
  const between = ([a, b], [c, d]) => [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];

  function draw() {
    isDue = false;
    if (signal.aborted) return;
    const accent = getComputedStyle(canvas).getPropertyValue("--accent");
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    Object.assign(pen, { fillStyle: accent, strokeStyle: accent, globalAlpha: 0.3, lineWidth: 2 });
    shown = [];
    const taken = new Set(); // cells of half a tile, fixed to the map so that moving it changes no choice
    for (const [id, ...place] of points) {
      const [x, y] = toScreen(...place);
      if (x < -TILE || y < -TILE || x > width + TILE || y > height + TILE) continue;
      pen.fillRect(x - 1.5, y - 1.5, 3, 3);
      const [column, row] = place.map((value) => Math.floor((2 * value * scale()) / TILE));
      if (taken.has(column * 1e6 + row)) continue;
      for (let n = 0; n < 9; n++) taken.add((column - 1 + (n % 3)) * 1e6 + row - 1 + Math.floor(n / 3));
      shown.push([id, x, y]);
    }
    pen.globalAlpha = 1;
    for (const [id, x, y] of shown) {
      if (pictures.get(id)) pen.drawImage(pictures.get(id), x - TILE / 2, y - TILE / 2, TILE, TILE);
      else if (!pictures.has(id) && fetching < AT_ONCE) fetchPicture(id);
    }
    if (region) {
      const [[left, top], [right, bottom]] = [toScreen(region[0], region[1]), toScreen(region[2], region[3])];
      pen.strokeRect(left, top, right - left, bottom - top);
    }
  }

  function drawSoon() {
    if (!isDue) requestAnimationFrame(draw);
    isDue = true;
  }

  async function fetchPicture(id) {
    if (pictures.size > MOST_KEPT) pictures.clear();
    pictures.set(id, null);
    fetching++;
    const image = element("img", { src: pictureOf(id) });
    const side = Math.round(TILE * devicePixelRatio);
    const small = () => createImageBitmap(image, { resizeWidth: side, resizeHeight: side, resizeQuality: "high" });
    pictures.set(id, await image.decode().then(small).catch(() => null));
    fetching--;
    dispatchEvent(new Event("picture"));
  }

  function move(across, down) {
    view.x = Math.min(Math.max(view.x - across / scale(), 0), 1);
    view.y = Math.min(Math.max(view.y - down / scale(), 0), 1);
    drawSoon();
  }

  function zoom(factor, x = width / 2, y = height / 2) {
    const fixed = toMap(x, y);
    view.zoom = Math.min(Math.max(view.zoom * factor, 1), 200);
    const [nowX, nowY] = toScreen(...fixed);
    move(x - nowX, y - nowY);
  }

  const selectVisible = () => select(between(toMap(0, 0), toMap(width, height)));

  new ResizeObserver(() => {
    [width, height] = [canvas.clientWidth, canvas.clientHeight];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    if (width) draw();
  }).observe(canvas);
  addEventListener("picture", drawSoon, { signal });
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => (event.preventDefault(), zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY));
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    start = event.button === 0 && !event.shiftKey ? [event.offsetX, event.offsetY] : null;
  };
  canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    if (!start) return move(event.movementX, event.movementY);
    region = between(toMap(...start), toMap(event.offsetX, event.offsetY));
    drawSoon();
  };
  canvas.onpointerup = ({ offsetX, offsetY }) => {
    const away = (x, y) => Math.hypot(x - offsetX, y - offsetY);
    if (start && away(...start) > 6) return select(region);
    const [nearest] = shown.toSorted((a, b) => away(a[1], a[2]) - away(b[1], b[2]));
    if (start && nearest && away(nearest[1], nearest[2]) < TILE / 2) go(address(`shape/${nearest[0]}`));
  };
  canvas.onkeydown = (event) => {
    const zooms = { "+": () => zoom(1.5), "=": () => zoom(1.5), "-": () => zoom(1 / 1.5), Enter: selectVisible };
    const act = KEYS[event.key] ? () => move(...KEYS[event.key]) : zooms[event.key];
    if (act && !(event.altKey || event.ctrlKey || event.metaKey)) event.preventDefault(), act();
  };
  return { canvas, zoom, selectVisible };
}
