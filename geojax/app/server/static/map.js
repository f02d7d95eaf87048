// The collection as a map, on which a region can be selected.
import { element } from "/shared/components.js";
import { change, count, loading, query, state, tell } from "/api.js";
import { mapCanvas } from "/map-canvas.js";
import { address, go, redraw } from "/routes.js";
import { scroller } from "/scroller.js";

const MOST_AT_ONCE = 1000;

export function map({ values, signal }) {
  return [element("h1", {}, "Map"), loading("map", { signal }, ({ points, layout }) => {
    const select = (region) => go(address("map", region ? { layout, region: region.map((side) => side.toFixed(4)).join() } : {}));
    if (values.layout && values.layout !== layout) values = {}; // the region was drawn on another map
    const { canvas, zoom, selectVisible } = mapCanvas(points, values.region?.split(",").map(Number), select, signal);
    const button = (text, onclick, id) => element("button", { onclick, id }, text);
    const controls = element("div", { className: "controls" },
      button("Zoom in", () => zoom(1.5)), button("Zoom out", () => zoom(1 / 1.5)),
      button("Select what is in view", selectVisible, "select"), values.region && button("Clear", () => select(null)));
    const chosen = values.region
      ? loading(`shapes?${query({ ...values, limit: 0 })}`, { signal }, ({ total }) => selection(values, total, signal))
      : state("Near shapes are alike. Drag to select a region, and click a shape to open it. The wheel zooms; the right button or the arrow keys move.");
    return element("div", { className: "halves" }, element("div", { className: "pinned" }, canvas, controls), chosen);
  })];
}

function selection(filters, total, signal) {
  if (!total) return state("There are no shapes in this region.");
  const input = element("input", { required: true, maxLength: 200, placeholder: "label", "aria-label": "Label of the region" });
  async function name(event) {
    event.preventDefault();
    const changes = [];
    for (let offset = 0; offset < total; offset += MOST_AT_ONCE) {
      const { shapes } = (await change("GET", `shapes?${query({ ...filters, offset, limit: MOST_AT_ONCE })}`)) ?? {};
      if (!shapes) return;
      changes.push(...shapes.filter(({ label }) => !label).map(({ id }) => ({ id, label: input.value.trim() })));
    }
    if (!(await change("PUT", "labels", changes))) return;
    const undo = async () => (await change("PUT", "labels", changes.map(({ id, label }) => ({ id, label: null, was: label })))) && redraw();
    redraw();
    tell(`Named ${count(changes.length, "shape")}.`, { Undo: undo });
  }
  return [
    element("form", { className: "controls", onsubmit: name },
      element("b", {}, `${count(total, "shape")} selected`), input, element("button", {}, "Name the unnamed")),
    scroller(filters, total, signal),
  ];
}
