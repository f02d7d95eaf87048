// All shapes, by folder and by filter.
import { choice, element } from "/shared/components.js";
import { change, count, list, loading, query, state } from "/api.js";
import { address, go, link } from "/routes.js";
import { scroller } from "/scroller.js";

export function gallery({ values, signal, status }) {
  const steps = values.folder?.split("/") ?? [];
  const to = (changes) => address("shapes", { ...values, ...changes });
  const field = (name, label, properties) => element("input", {
    id: `filter-${name}`, value: values[name] ?? "", "aria-label": label, ...properties,
    // Leaving the field for a link must not draw the view anew, under the click.
    onchange: ({ target }) => document.querySelector("a:active") || go(to({ [name]: target.value })),
  });
  const select = (name, label, options) => {
    const made = choice(label, options, values[name] ?? "", (value) => go(to({ [name]: value })));
    made.lastChild.id = `filter-${name}`;
    return made;
  };
  const length = { type: "number", min: 0, step: "any" };
  const filters = element("div", { className: "controls" },
    field("name", "Filter by name", { type: "search", placeholder: "Filter by name" }),
    select("format", "Format", [["", "any"], ...status.formats.map((format) => [format, format])]),
    element("span", {}, "Longest side ", field("smallest", "From, in mm", { ...length, placeholder: "from" }), " ",
      field("largest", "Up to, in mm", { ...length, placeholder: "to" }), " mm"),
    select("order", "Order", [["", "by name"], ["small", "small first"], ["large", "large first"]]),
    status.updates && element("button", { onclick: () => change("POST", "update") }, "Look for changes"));

  const root = status.root.split(/[\\/]/).pop() || status.root;
  const trail = [root, ...steps].map((step, depth) =>
    depth === steps.length ? step : element("span", {}, link(step, to({ folder: steps.slice(0, depth).join("/") })), " / "));
  const bySize = values.smallest || values.largest || values.order;

  return [element("h1", { title: status.root }, trail), filters, failures(status),
    loading(`shapes?${query({ ...values, limit: 0 })}`, { signal }, ({ total, folders }) => {
      const unmeasured = bySize && status.undrawn ? `. Sizes are still being measured, so there may be more` : "";
      const isFiltered = Object.keys(values).length > 0;
      const none = state(isFiltered ? `No shape passes these filters${unmeasured}. ` : "There are no shapes here.",
        isFiltered && link("Show all", address("shapes")));
      const shapes = element("div", {},
        element("p", { className: "quiet" }, count(total, "shape"), unmeasured), scroller(values, total, signal));
      const links = folders.map(([name, number]) =>
        link([name, element("small", {}, number.toLocaleString("en"))], to({ folder: [...steps, name].join("/") })));
      const side = element("nav", { className: "side", "aria-label": "Folders" }, links);
      return !total ? none : links.length ? element("div", { className: "beside" }, side, shapes) : shapes;
    })];
}

function failures({ failures }) {
  return failures.length > 0 && element("details", {},
    element("summary", {}, `${count(failures.length, "file")} could not be read`),
    list(failures.slice(0, 500)));
}
