// The view of the collection as a map, on which a region can be selected and labelled.
import { inTurn, send, showMessage } from "/actions.js";
import { queryString, request } from "/api.js";
import { pictureUrl } from "/cards.js";
import { MAX_LABEL } from "/label-form.js";
import { liveBox } from "/live.js";
import { mapCanvas, ZOOM_STEP } from "/map-canvas.js";
import { navigate, routeUrl, tabs } from "/routes.js";
import { scrollingGrid } from "/scroller.js";
import { drafts } from "/store.js";
import { button, controls, element, formatNumber, hint, kept, notice, patch, plural } from "/widgets.js";

// The most shapes that the server lists in one answer.
const MAX_PAGE_SIZE = 1000;
// The most names in the legend.
const MAX_LEGEND = 20;

/** Return the colour of the group with this number. Golden steps in hue, in three shades, keep neighbours apart. */
const colourOf = (number) => `hsl(${(215 + 137.5 * number) % 360} ${[75, 60, 85][number % 3]}% ${[52, 42, 60][number % 3]}%)`;

/** Create the view with the map, beside the shapes of the selected region if there is one. */
export function mapView({ values, signal, onValues }) {
  const [choices, legend, panel] = [element("span"), kept(element("div", { className: "legend" })), element("div")];
  let answer, panelController;
  /** Go to the URL that selects a region, or with null to the one that selects none. */
  const select = (region) => navigate(routeUrl("map", {
    colour: values.colour, ...(region && { layout: answer.layout, region: region.map((side) => side.toFixed(4)).join() }),
  }));
  const map = mapCanvas(select, signal);
  const clear = button("Clear", () => select(null));
  const buttons = controls(choices, button("Zoom in", () => map.zoom(ZOOM_STEP), { className: "repeats" }),
    button("Zoom out", () => map.zoom(1 / ZOOM_STEP), { className: "repeats" }), button("Select what is in view", map.selectVisible), clear);
  const page = kept(element("div", {}, element("div", { className: "pinned" }, map.canvas, legend,
    hint("Near shapes are alike. Drag to select a region, and click a shape to open it. The wheel zooms; the right button or the arrow keys move.")), panel));

  /** Colour the map, outline the region, and list its shapes. */
  function show() {
    const colour = values.colour ?? (answer.labels.some(Boolean) ? "labels" : "folders");
    const names = answer[colour] ?? answer.folders, counts = new Map();
    for (const name of names) if (name) counts.set(name, (counts.get(name) ?? 0) + 1);
    const colours = new Map([...counts.keys()].sort().map((name, number) => [name, colourOf(number)]));
    const region = (values.layout ?? answer.layout) === answer.layout ? values.region : undefined; // else it was drawn on another map
    map.show(answer.points.map(([id, ...position], n) => ({ id, url: pictureUrl(id, answer.versions[n]), position, colour: colours.get(names[n]) ?? "--quiet" })), region?.split(",").map(Number));
    patch(choices, tabs("map", { ...values, colour }, "colour", { labels: "Colour by label", folders: "Colour by folder" }));
    patch(legend, [...counts].sort((a, b) => b[1] - a[1]).slice(0, MAX_LEGEND).map(([name, count]) => {
      const key = element("span", { className: "key" });
      key.style.background = colours.get(name);
      return element("span", {}, key, `${name} `, element("small", { className: "quiet" }, formatNumber(count)));
    }), counts.size > MAX_LEGEND && element("span", { className: "quiet" }, `and ${counts.size - MAX_LEGEND} more`));
    clear.hidden = !region;
    page.className = region ? "halves" : "";
    if (panel.dataset.region !== `${region}`) {
      panel.dataset.region = region;
      panelController?.abort();
      panelController = new AbortController();
      panel.replaceChildren(region ? regionPanel({ region, layout: answer.layout }, AbortSignal.any([signal, panelController.signal])) : "");
    }
    return page;
  }

  onValues((next) => ((values = next), answer && show()));
  return [element("div", { className: "heading" }, element("h1", {}, "Map"), buttons), liveBox("map", { signal }, (found) => ((answer = found), show()))];
}

/** Create the panel with the shapes of a region, under a form that labels them together. */
function regionPanel(filters, signal) {
  const input = element("input", {
    required: true, maxLength: MAX_LABEL, placeholder: "label", "aria-label": "Label of the region",
    value: drafts.get("field", "region") ?? "", oninput: () => drafts.set("field", "region", input.value),
  });
  /** Give a label to all the region's unlabelled shapes. */
  const labelRegion = (label) => inTurn(async () => {
    const changes = [];
    for (let offset = 0, total = 1; offset < total; offset += MAX_PAGE_SIZE) {
      const found = await request(`shapes?${queryString({ ...filters, offset, limit: MAX_PAGE_SIZE })}`);
      total = found.total;
      changes.push(...found.shapes.filter((shape) => !shape.label).map(({ id }) => ({ id, label })));
    }
    if (!changes.length) return showMessage("All of these have a label already.", "note");
    await send("PUT", "labels", changes);
    if (input.value.trim() === label) drafts.set("field", "region", undefined), (input.value = "");
  });
  const [count, shapes] = [element("b"), scrollingGrid(signal)];
  const form = kept(element("form", { className: "controls", onsubmit: (event) => (event.preventDefault(), labelRegion(input.value.trim())) },
    count, input, element("button", {}, "Name the unnamed")));
  return liveBox(`shapes?${queryString({ ...filters, limit: 0 })}`, { signal }, ({ total }) => {
    count.textContent = `${plural(total, "shape")} selected`;
    return total ? [form, shapes.show(`shapes?${queryString(filters)}`, total)] : notice("There are no shapes in this region.");
  });
}
