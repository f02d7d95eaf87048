// The view of one shape, and the view of the difference between two.
import { loadingBox, queryString } from "/api.js";
import { formatMeasure, formatSize, grid, pictureUrl, shapeCard } from "/cards.js";
import { labelForm } from "/labels.js";
import { link, routeUrl, tabs } from "/routes.js";
import { ASPECTS } from "/search.js";
import { shapeViewer } from "/shared/viewer.js";
import { bulletList, button, controls, element, formatNumber, hint, notice, plural, showMessage } from "/widgets.js";

// The most parts of a file that are shown.
const MAX_PARTS = 500;

/** Create a row of boxes, one for each name and value in `facts`. */
const factList = (facts) => element("dl", { className: "facts" }, Object.entries(facts).map(([name, value]) =>
  element("div", {}, element("dt", {}, name), element("dd", {}, value))));

/** Copy a path to the clipboard and say so, or else show the path. */
async function copyPath(path) {
  // Browsers offer the clipboard only to pages that come from this machine, or over TLS.
  const isCopied = await navigator.clipboard?.writeText(path).then(() => true, () => false);
  showMessage(isCopied ? `Copied ${path}` : path);
}

/** Create the view of one shape: in 3D, with its measurements, its label, similar shapes and its parts. */
export function shapeView({ ids: [id], values, signal, status }) {
  const similar = loadingBox(`shapes/${id}/similar?${queryString(values)}`, { signal }, ({ shapes }) => {
    const cards = shapes.map((other) => shapeCard(other, { caption: `distance ${other.distance.toFixed(3)}` },
      element("p", {}, link("Compare", routeUrl(`difference/${id}/${other.id}`)))));
    return cards.length ? grid(cards) : notice("No other shape is like it.");
  });
  return loadingBox(`shapes/${id}`, { signal }, (found) => {
    const start = found.name.lastIndexOf("/") + 1;
    const folder = found.name.slice(0, Math.max(start - 1, 0));
    const title = found.name.slice(start) + (found.part ? ` [${found.part}]` : "");
    document.title = `${title} · geojax`;
    if (!found.file) return [element("h1", {}, title), notice("This file has gone since the index was last updated. ", link("Show all shapes", routeUrl("shapes")))];
    const viewer = loadingBox(`shapes/${id}/surface`, { signal }, (bytes) =>
      shapeViewer(bytes, signal) ?? element("img", { className: "flat", src: pictureUrl(id), alt: "The shape" }));
    const about = element("div", {},
      loadingBox(`shapes/${id}/facts`, { signal }, (facts) => measurements(facts, found.file)),
      !found.part && [element("h3", {}, "Label"), labelForm(found)]);
    return [
      element("h1", {}, title),
      hint("In ", link([status.root.split(/[\\/]/).pop(), folder].join("/"), routeUrl("shapes", { folder })), " · ",
        button("Copy its path", () => copyPath(found.path), { className: "plain", title: found.path })),
      element("div", { className: "halves" }, viewer, about),
      element("h2", {}, "More like this"),
      controls(tabs(`shape/${id}`, values, "size_within", { "": "Any size", 1.2: "About this size" }),
        status.aspects && tabs(`shape/${id}`, values, "by", ASPECTS)),
      status.two_orders && !values.by && hint("These shapes sort in two ways: by how they look, and by which figure they are. Choose one above."),
      similar,
      found.parts.length > 0 && element("h2", {}, found.part ? "Its file, and the other parts" : plural(found.parts.length, "part")),
      grid(found.parts.slice(0, MAX_PARTS).map((part) => shapeCard(part))),
    ];
  });
}

/** Create the elements that list a shape's measurements and its repairs. */
function measurements({ extent, area, volume, faces, unit, repairs }, file) {
  const lines = Object.entries(repairs).map(([kind, number]) => `${kind}: ${formatNumber(number)}`);
  return [
    factList({
      Size: formatSize(extent),
      Area: `${formatMeasure(area)} mm²`,
      Volume: volume === null ? "not closed" : `${formatMeasure(volume)} mm³`,
      Triangles: formatNumber(faces),
      Unit: unit ? "declared by the file" : "not declared",
      File: file.join(", "),
    }),
    element("h3", {}, "Repairs"),
    lines.length ? bulletList(lines) : hint("It needed none."),
  ];
}

/** Create the view of what the second shape adds to the first and removes from it. */
export function differenceView({ ids: [first, second], signal }) {
  const legendKey = (kind, text) => element("span", {}, element("span", { className: `key ${kind}` }), text);
  return [element("h1", {}, "Difference"),
    loadingBox(`shapes/${first}/difference/${second}`, { signal, waiting: "Laying one on the other" }, ({ shapes, summary, views, notes }) => [
      hint(shapes.flatMap(({ id, name, part }, n) =>
        [`${"AB"[n]} is `, link(part ? `${name} [${part}]` : name, routeUrl(`shape/${id}`)), element("br")])),
      factList(summary),
      ...notes.map((note) => hint(`Note: ${note}`)),
      controls(legendKey("added", "added in B"), legendKey("removed", "removed from A"),
        "Not seen" in summary ? [legendKey("unseen", "not seen by the scan")] : []),
      element("div", { className: "pairs" }, views.map(([title, ...pictures]) =>
        element("section", {}, element("h2", {}, title), pictures.map((src, n) =>
          element("figure", {}, element("img", { src, alt: `${"AB"[n]}. ${title}` }), element("figcaption", {}, "AB"[n])))))),
    ])];
}
