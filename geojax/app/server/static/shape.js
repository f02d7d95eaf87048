// One shape: in 3D, with its dimensions and repairs, and with what is like it. And two, compared.
import { element } from "/shared/components.js";
import { count, list, loading, query, state, tell } from "/api.js";
import { grid, pictureOf, rounded, shapeCard, sizeText } from "/cards.js";
import { namingForm } from "/labels.js";
import { address, link, tabs } from "/routes.js";
import { viewer } from "/viewer.js";

const factList = (facts) => element("dl", { className: "facts" }, Object.entries(facts).map(([name, value]) =>
  element("div", {}, element("dt", {}, name), element("dd", {}, value))));

async function copy(path) {
  // Browsers lend the clipboard only to pages on this machine, or with TLS.
  const isCopied = await navigator.clipboard?.writeText(path).then(() => true, () => false);
  tell(isCopied ? `Copied ${path}` : path);
}

export function shape({ ids: [id], values, signal, status }) {
  const similar = loading(`shapes/${id}/similar?${query(values)}`, { signal }, ({ shapes }) => {
    const cards = shapes.map((other) => shapeCard(other, { caption: `distance ${other.distance.toFixed(3)}` },
      element("p", {}, link("Compare", address(`difference/${id}/${other.id}`)))));
    return cards.length ? grid(cards) : state("No other shape is like it.");
  });
  return loading(`shapes/${id}`, { signal }, (found) => {
    const start = found.name.lastIndexOf("/") + 1;
    const folder = found.name.slice(0, Math.max(start - 1, 0));
    const title = found.name.slice(start) + (found.part ? ` [${found.part}]` : "");
    document.title = `${title} · geojax`;
    if (!found.file) return [element("h1", {}, title), state("This file has gone since the index was last updated. ", link("Show all shapes", address("shapes")))];
    const turned = loading(`shapes/${id}/surface`, { signal }, (bytes) =>
      viewer(bytes, signal) ?? element("img", { className: "flat", src: pictureOf(id), alt: "The shape" }));
    const about = element("div", {},
      loading(`shapes/${id}/facts`, { signal }, (facts) => measurements(facts, found.file)),
      !found.part && [element("h3", {}, "Label"), namingForm(found)]);
    return [
      element("h1", {}, title),
      element("p", { className: "quiet" }, "In ", link([status.root.split(/[\\/]/).pop(), folder].join("/"), address("shapes", { folder })), " · ",
        element("button", { className: "plain", title: found.path, onclick: () => copy(found.path) }, "Copy its path")),
      element("div", { className: "halves" }, turned, about),
      element("h2", {}, "More like this"),
      element("div", { className: "controls" }, tabs(`shape/${id}`, values, "size_within", { "": "Any size", 1.2: "About this size" })),
      similar,
      found.parts.length > 0 && element("h2", {}, found.part ? "Its file, and the other parts" : count(found.parts.length, "part")),
      grid(found.parts.slice(0, 500).map((part) => shapeCard(part))),
    ];
  });
}

function measurements({ extent, area, volume, faces, unit, repairs }, file) {
  const made = Object.entries(repairs).map(([kind, number]) => `${kind}: ${number.toLocaleString("en")}`);
  return [
    factList({
      Size: sizeText(extent),
      Area: `${rounded(area)} mm²`,
      Volume: volume === null ? "not closed" : `${rounded(volume)} mm³`,
      Triangles: faces.toLocaleString("en"),
      Unit: unit ? "declared by the file" : "not declared",
      File: file.join(", "),
    }),
    element("h3", {}, "Repairs"),
    made.length ? list(made) : element("p", { className: "quiet" }, "It needed none."),
  ];
}

export function difference({ ids: [first, second], signal }) {
  const key = (kind, text) => element("span", {}, element("span", { className: `key ${kind}` }), text);
  return [element("h1", {}, "Difference"),
    loading(`shapes/${first}/difference/${second}`, { signal, waiting: "Laying one on the other" }, ({ shapes, summary, views, notes }) => [
      element("p", { className: "quiet" }, shapes.flatMap(({ id, name, part }, n) =>
        [`${"AB"[n]} is `, link(part ? `${name} [${part}]` : name, address(`shape/${id}`)), element("br")])),
      factList(summary),
      ...notes.map((note) => element("p", { className: "quiet" }, `Note: ${note}`)),
      element("div", { className: "controls" }, key("added", "added in B"), key("removed", "removed from A"),
        "Not seen" in summary ? [key("unseen", "not seen by the scan")] : []),
      element("div", { className: "pairs" }, views.map(([title, ...pictures]) =>
        element("section", {}, element("h2", {}, title), pictures.map((src, n) =>
          element("figure", {}, element("img", { src, alt: `${"AB"[n]}. ${title}` }), element("figcaption", {}, "AB"[n])))))),
    ])];
}
