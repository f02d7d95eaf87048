// The view of the collection as a map, on which a region can be selected and labelled.
import { loadingBox, queryString, requestOrReport } from "/api.js";
import { MAX_LABEL } from "/labels.js";
import { mapCanvas, ZOOM_STEP } from "/map-canvas.js";
import { navigate, redraw, routeUrl } from "/routes.js";
import { scrollingGrid } from "/scroller.js";
import { button, controls, element, notice, plural, showMessage } from "/widgets.js";

// The most shapes that the server lists in one answer.
const MAX_PAGE_SIZE = 1000;

/** Create the view with the map beside the shapes of the selected region. */
export function mapView({ values, signal }) {
  return [element("h1", {}, "Map"), loadingBox("map", { signal }, ({ points, layout }) => {
    /** Go to the URL that selects a region, or with null to the one that selects none. */
    const select = (region) => navigate(routeUrl("map", region ? { layout, region: region.map((side) => side.toFixed(4)).join() } : {}));
    if (values.layout && values.layout !== layout) values = {}; // the region was drawn on another map
    const { canvas, zoom, selectVisible } = mapCanvas(points, values.region?.split(",").map(Number), select, signal);
    const buttons = controls(
      button("Zoom in", () => zoom(ZOOM_STEP)), button("Zoom out", () => zoom(1 / ZOOM_STEP)),
      button("Select what is in view", selectVisible, { id: "select" }), values.region && button("Clear", () => select(null)));
    const panel = values.region
      ? loadingBox(`shapes?${queryString({ ...values, limit: 0 })}`, { signal }, ({ total }) => regionPanel(values, total, signal))
      : notice("Near shapes are alike. Drag to select a region, and click a shape to open it. The wheel zooms; the right button or the arrow keys move.");
    return element("div", { className: "halves" }, element("div", { className: "pinned" }, canvas, buttons), panel);
  })];
}

/** Create the panel with the `total` shapes of a region, under a form that labels them together. */
function regionPanel(filters, total, signal) {
  if (!total) return notice("There are no shapes in this region.");
  const input = element("input", { required: true, maxLength: MAX_LABEL, placeholder: "label", "aria-label": "Label of the region" });
  /** Give the typed label to all the region's unlabelled shapes, and offer to undo that. */
  async function labelRegion(event) {
    event.preventDefault();
    const changes = [];
    for (let offset = 0; offset < total; offset += MAX_PAGE_SIZE) {
      const { shapes } = (await requestOrReport("GET", `shapes?${queryString({ ...filters, offset, limit: MAX_PAGE_SIZE })}`)) ?? {};
      if (!shapes) return;
      changes.push(...shapes.filter(({ label }) => !label).map(({ id }) => ({ id, label: input.value.trim() })));
    }
    if (!(await requestOrReport("PUT", "labels", changes))) return;
    const undo = async () => (await requestOrReport("PUT", "labels", changes.map(({ id, label }) => ({ id, label: null, was: label })))) && redraw();
    redraw();
    showMessage(`Named ${plural(changes.length, "shape")}.`, { Undo: undo });
  }
  return [
    element("form", { className: "controls", onsubmit: labelRegion },
      element("b", {}, `${plural(total, "shape")} selected`), input, element("button", {}, "Name the unnamed")),
    scrollingGrid(filters, total, signal),
  ];
}
