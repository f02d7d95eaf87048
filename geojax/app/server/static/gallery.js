// The gallery: all the shapes, by folder and by filter.
import { loadingBox, queryString, requestOrReport } from "/api.js";
import { link, navigate, routeUrl } from "/routes.js";
import { scrollingGrid } from "/scroller.js";
import { button, controls, dropdown, element, foldedList, formatNumber, hint, notice, plural, withSidebar } from "/widgets.js";

// The most unreadable files that are listed.
const MAX_FAILURES = 500;

/** Create the view with the filters, the list of subfolders, and the shapes that pass. */
export function galleryView({ values, signal, status }) {
  const steps = values.folder?.split("/") ?? [];
  /** Return the URL of this view with some filters changed. */
  const urlWith = (changes) => routeUrl("shapes", { ...values, ...changes });
  /** Create an input that sets the filter of this name. */
  const field = (name, label, properties) => element("input", {
    id: `filter-${name}`, value: values[name] ?? "", "aria-label": label, ...properties,
    // If the field is left by clicking a link, drawing the view again would swallow that click.
    onchange: ({ target }) => document.querySelector("a:active") || navigate(urlWith({ [name]: target.value })),
  });
  /** Create a drop-down list that sets the filter of this name. */
  const select = (name, label, options) =>
    dropdown(label, options, values[name] ?? "", (value) => navigate(urlWith({ [name]: value })), { id: `filter-${name}` });
  const length = { type: "number", min: 0, step: "any" };
  const filters = controls(
    field("name", "Filter by name", { type: "search", placeholder: "Filter by name" }),
    select("format", "Format", [["", "any"], ...status.formats.map((format) => [format, format])]),
    element("span", {}, "Longest side ", field("smallest", "From, in mm", { ...length, placeholder: "from" }), " ",
      field("largest", "Up to, in mm", { ...length, placeholder: "to" }), " mm"),
    select("order", "Order", [["", "by name"], ["small", "small first"], ["large", "large first"]]),
    status.updates && button("Look for changes", () => requestOrReport("POST", "update")));

  const root = status.root.split(/[\\/]/).pop() || status.root;
  const breadcrumbs = [root, ...steps].map((step, depth) =>
    depth === steps.length ? step : element("span", {}, link(step, urlWith({ folder: steps.slice(0, depth).join("/") })), " / "));
  const bySize = values.smallest || values.largest || values.order;

  return [element("h1", { title: status.root }, breadcrumbs), filters, failureList(status),
    loadingBox(`shapes?${queryString({ ...values, limit: 0 })}`, { signal }, ({ total, folders }) => {
      const unmeasured = bySize && status.undrawn ? `. Sizes are still being measured, so there may be more` : "";
      const isFiltered = Object.keys(values).length > 0;
      const none = notice(isFiltered ? `No shape passes these filters${unmeasured}. ` : "There are no shapes here.",
        isFiltered && link("Show all", routeUrl("shapes")));
      const shapes = element("div", {}, hint(plural(total, "shape"), unmeasured), scrollingGrid(values, total, signal));
      const links = folders.map(([name, number]) =>
        link([name, element("small", {}, formatNumber(number))], urlWith({ folder: [...steps, name].join("/") })));
      return !total ? none : links.length ? withSidebar("Folders", links, shapes) : shapes;
    })];
}

/** Create the list of the files that could not be indexed, if there are any. */
const failureList = ({ failures }) =>
  failures.length > 0 && foldedList(`${plural(failures.length, "file")} could not be read`, failures.slice(0, MAX_FAILURES));
