// The gallery: all the shapes, by folder and by filter.
import { inTurn, send, showMessage } from "/actions.js";
import { queryString } from "/api.js";
import { liveBox } from "/live.js";
import { link, navigate, routeUrl } from "/routes.js";
import { scrollingGrid } from "/scroller.js";
import { drafts, store } from "/store.js";
import { button, controls, dropdown, element, foldedList, formatNumber, hint, notice, patch, plural, sidebarPage } from "/widgets.js";

// The most unreadable files that are listed.
const MAX_FAILURES = 500;

/** Create the view with the filters, the list of subfolders, and the shapes that pass. */
export function galleryView({ values, signal, onValues }) {
  const [title, failures, formats, page] = [element("h1"), element("div"), element("span"), sidebarPage("Folders")];
  const [shapes, fields] = [scrollingGrid(signal), new Map()];
  /** Return the URL of this view with some filters changed. */
  const urlWith = (changes) => routeUrl("shapes", { ...values, ...changes });

  let isPressingLink = false;
  for (const type of ["pointerdown", "pointerup"]) {
    addEventListener(type, ({ target }) => (isPressingLink = type === "pointerdown" && !!target.closest("a")), { signal, capture: true });
  }

  /** Apply what the fields hold, and any further changes. */
  function apply(changes = {}) {
    navigate(urlWith({ ...Object.fromEntries([...fields].map(([name, field]) => [name, field.value])), ...changes }));
  }

  /** Apply the value with which one field was left, if it still holds that. Another may be half typed by now. */
  function applyOne(name, value) {
    if (!signal.aborted && drafts.get("field", name) === value) navigate(urlWith({ [name]: value }));
  }

  /** Create an input that sets the filter of this name. */
  function field(name, label, properties) {
    const input = element("input", {
      "aria-label": label, ...properties,
      oninput: () => drafts.set("field", name, input.value),
      onkeydown: (event) => void (event.key === "Enter" && (event.preventDefault(), apply())),
      // If the field is left by clicking a link, the filter could take that link away first.
      // Firefox also reports a change as it unloads the page, when the URL can no longer keep it. No timer fires then.
      onchange: () => isPressingLink || setTimeout(applyOne, 0, name, input.value),
    });
    fields.set(name, input);
    return input;
  }

  const length = { type: "number", min: 0, step: "any" };
  const order = dropdown("Order", [["", "by name"], ["small", "small first"], ["large", "large first"]], "", (value) => apply({ order: value }));
  const filters = controls(
    field("name", "Filter by name", { type: "search", placeholder: "Filter by name" }), formats,
    element("span", {}, "Longest side ", field("smallest", "From, in mm", { ...length, placeholder: "from" }), " ",
      field("largest", "Up to, in mm", { ...length, placeholder: "to" }), " mm"),
    order, store.status.updates && button("Look for changes", lookForChanges));

  /** Bring the title, the filters and the list of failures up to date. */
  function showHead() {
    const { status } = store, steps = values.folder?.split("/") ?? [];
    title.title = status.root;
    patch(title, [rootName(), ...steps].map((step, depth) =>
      depth === steps.length ? step : element("span", {}, link(step, urlWith({ folder: steps.slice(0, depth).join("/") })), " / ")));
    patch(formats, dropdown("Format", [["", "any"], ...status.formats.map((own) => [own, own])], "", (format) => apply({ format })));
    if (failures.dataset.lines !== status.failures.join()) {
      failures.dataset.lines = status.failures.join();
      patch(failures, status.failures.length > 0 && foldedList(`${plural(status.failures.length, "file")} could not be read`, status.failures.slice(0, MAX_FAILURES)));
    }
  }

  /** Put the filters of the URL into the controls, except where the user has typed over one. */
  function showValues() {
    showHead();
    for (const [name, input] of fields) {
      if (drafts.get("field", name) === (values[name] ?? "")) drafts.set("field", name, undefined); // it has been applied
      const wanted = drafts.get("field", name) ?? values[name] ?? "";
      if (input.value !== wanted) input.value = wanted;
    }
    formats.querySelector("select").value = values.format ?? "";
    order.querySelector("select").value = values.order ?? "";
  }

  const list = liveBox(() => `shapes?${queryString({ ...values, limit: 0 })}`, { signal }, ({ total, folders }) => {
    const bySize = values.smallest || values.largest || values.order;
    const unmeasured = bySize && store.status.undrawn ? `. Sizes are still being measured, so there may be more` : "";
    const isFiltered = Object.keys(values).length > 0;
    if (!total) {
      return notice(isFiltered ? `No shape passes these filters${unmeasured}. ` : "There are no shapes here.", isFiltered && link("Show all", routeUrl("shapes")));
    }
    const links = folders.map(([name, number]) =>
      link([name, element("small", {}, formatNumber(number))], urlWith({ folder: [values.folder, name].filter(Boolean).join("/") })));
    return page(links, hint(plural(total, "shape"), unmeasured), shapes.show(`shapes?${queryString(values)}`, total));
  });
  onValues((next) => ((values = next), showValues(), list.reload()));
  store.on("status", showHead, signal);
  store.on("revision", showValues, signal);
  showValues();
  return [title, filters, failures, list];
}

/** Return the name of the library's folder. */
export const rootName = () => store.status.root.split(/[\\/]/).pop() || store.status.root;

/** Have the server look for changed files, and say what it found once it is done. */
function lookForChanges() {
  inTurn(async () => {
    await send("POST", "update");
    showMessage("Looking for changes…", "note");
    const waiting = new AbortController();
    store.on("status", ({ jobs, last_update }) => {
      if (jobs.index.state === "running") return;
      if (jobs.index.state === "failed") showMessage(`The update failed: ${jobs.index.text}`, "error");
      else showMessage(last_update);
      waiting.abort();
    }, waiting.signal);
  });
}
