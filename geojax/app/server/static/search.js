// The results for some words, or for a file.
import { element } from "/shared/components.js";
import { loading, query, state, tell } from "/api.js";
import { grid, shapeCard } from "/cards.js";
import { address, go } from "/routes.js";

let dropped; // only the latest file is held. The results of each stay in the browser's history.

export function searchFor(file, limit) {
  if (file.size > limit) return tell(`${file.name} is past the limit of ${limit / 2 ** 20} MiB.`);
  dropped = file;
  go(address("search", { name: file.name }), { isNew: true });
}

export function search({ values, signal }) {
  const title = element("h1", {}, values.name ? `Like ${values.name}` : `“${values.text ?? ""}”`);
  const options = { signal, waiting: "Searching" };
  if (!values.name) return [title, loading(`search?${query(values)}`, options, results)];
  if (history.state?.answer) return [title, ...results(history.state.answer)];
  if (!history.state?.isNew || dropped?.name !== values.name) {
    return [title, state("Files are not kept. Drop it again to search for it.")];
  }
  return [title, loading(`search?${query(values)}`, { ...options, method: "POST", body: dropped }, (answer) => {
    history.replaceState({ answer }, "");
    return results(answer);
  })];
}

function results({ shapes, by, fits, notes }) {
  const remarks = [
    ...notes,
    by === "names" && "Found by names alone. To search by what shapes look like, index them with --text.",
    shapes.length > 0 && !fits && "Nothing fits well. These are the nearest.",
  ];
  return [
    ...remarks.filter(Boolean).map((text) => element("p", { className: "quiet" }, text)),
    shapes.length ? grid(shapes.map((shape) => shapeCard(shape))) : state("Nothing was found."),
  ];
}
