// The view of one shape.
import { showMessage } from "/actions.js";
import { queryString } from "/api.js";
import { cardGrid, formatMeasure, formatSize, pictureUrl } from "/cards.js";
import { rootName } from "/gallery.js";
import { labelForm } from "/label-form.js";
import { liveBox } from "/live.js";
import { link, routeUrl, tabs } from "/routes.js";
import { ASPECTS } from "/search.js";
import { shapeViewer } from "/shared/viewer.js";
import { store } from "/store.js";
import { breakable, bulletList, button, controls, element, formatNumber, hint, kept, keyedNodes, notice, plural } from "/widgets.js";

// The most parts of a file that are shown.
const MAX_PARTS = 500;

/** Create a row of boxes, one for each name and value in `facts`. */
export const factList = (facts) => element("dl", { className: "facts" }, Object.entries(facts).map(([name, value]) =>
  element("div", {}, element("dt", {}, name), element("dd", {}, value))));

/** Copy a path to the clipboard and say so, or else show the path. */
async function copyPath(path) {
  // Browsers offer the clipboard only to pages that come from this machine, or over TLS.
  const isCopied = await navigator.clipboard?.writeText(path).then(() => true, () => false);
  showMessage(isCopied ? `Copied ${path}` : path, isCopied ? "done" : "note");
}

/** Create the view of one shape: in 3D, with its measurements, its label, its parts and similar shapes. */
export function shapeView({ ids: [id], values, signal }) {
  const similarCards = cardGrid(({ distance }) => ({ caption: `distance ${distance.toFixed(3)}` }), (other) =>
    element("p", {}, link("Difference", routeUrl(`difference/${id}/${other.id}`)), " · ", link("Match", routeUrl(`match/${id}/${other.id}`))));
  const similar = liveBox(`shapes/${id}/similar?${queryString(values)}`, { signal }, ({ shapes }) =>
    shapes.length ? similarCards(shapes) : notice("No other shape is like it."));
  const partCards = cardGrid(undefined, (part) => element("p", {}, downloadLink(part)));
  let form;
  // The surface and the measurements are fetched again only if the file has changed.
  const halves = keyedNodes(({ file, version }) => `${file} ${version}`, (shape) => element("div", { className: "halves" },
    liveBox(`shapes/${id}/surface`, { signal, once: true }, (bytes) =>
      shapeViewer(bytes, signal) ?? element("img", { className: "flat", src: pictureUrl(id, shape.version), alt: "The shape" })),
    element("div", {}, liveBox(`shapes/${id}/facts`, { signal, once: true }, (facts) => measurements(facts, shape.file)),
      !shape.part && [element("h3", {}, "Label"), form])));

  return liveBox(`shapes/${id}`, { signal }, (found) => {
    const start = found.name.lastIndexOf("/") + 1;
    const folder = found.name.slice(0, Math.max(start - 1, 0));
    const title = element("h1", {}, breakable(found.name.slice(start)), found.part && ` [${found.part}]`);
    document.title = `${title.textContent} · geojax`;
    if (!found.file) return [title, notice("This file has gone since the index was last updated. ", link("Show all shapes", routeUrl("shapes")))];
    (form ??= kept(labelForm(found))).update(found);
    const isPlate = !found.part && found.parts.length > 0, { aspects, two_orders } = store.status;
    const parts = found.parts.length > 0
      && [element("h2", {}, found.part ? "Its file, and the other parts" : plural(found.parts.length, "part")), partCards(found.parts.slice(0, MAX_PARTS))];
    return [
      title,
      hint("In ", link([rootName(), folder].join("/"), routeUrl("shapes", { folder })), " · ",
        button("Copy its path", () => copyPath(found.path), { className: "plain", title: found.path }), " · ", downloadLink(found)),
      isPlate && [...parts, element("h2", {}, "The whole file")],
      halves([found]),
      element("h2", {}, "More like this"),
      controls(tabs(`shape/${id}`, values, "size_within", { "": "Any size", 1.2: "About this size" }), aspects && tabs(`shape/${id}`, values, "by", ASPECTS)),
      two_orders && !values.by && hint("These shapes sort in two ways: by how they look, and by which figure they are. Choose one above."),
      similar,
      !isPlate && parts,
    ];
  });
}

/** Create the link that downloads a shape. */
const downloadLink = ({ id, part }) => element("a", { href: `/api/shapes/${id}/download`, download: "" }, part ? "Download as STL" : "Download");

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
