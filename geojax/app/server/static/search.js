// The view of a search's results, for some words or for an uploaded file.
import { loadingBox, queryString } from "/api.js";
import { grid, shapeCard } from "/cards.js";
import { navigate, routeUrl } from "/routes.js";
import { element, hint, notice, showMessage } from "/widgets.js";

// The latest file that was dropped or chosen. The results for earlier ones stay in the browser's history.
let dropped;

/** Start a search for a file, unless it has more than `limit` bytes. */
export function searchByFile(file, limit) {
  if (file.size > limit) return showMessage(`${file.name} is past the limit of ${limit / 2 ** 20} MiB.`);
  dropped = file;
  navigate(routeUrl("search", { name: file.name }), { isNew: true });
}

/** Create the view that runs the search named in the URL, or shows its results from the history. */
export function searchView({ values, signal }) {
  const title = element("h1", {}, values.name ? `Like ${values.name}` : `“${values.text ?? ""}”`);
  const options = { signal, waiting: "Searching" };
  if (!values.name) return [title, loadingBox(`search?${queryString(values)}`, options, resultList)];
  if (history.state?.answer) return [title, ...resultList(history.state.answer)];
  if (!history.state?.isNew || dropped?.name !== values.name) {
    return [title, notice("Files are not kept. Drop it again to search for it.")];
  }
  return [title, loadingBox(`search?${queryString(values)}`, { ...options, method: "POST", body: dropped }, (answer) => {
    history.replaceState({ answer }, "");
    return resultList(answer);
  })];
}

/** Create the remarks on a search's answer, and the grid of its shapes. */
function resultList({ shapes, by, fits, notes }) {
  const remarks = [
    ...notes,
    by === "names" && "Found by names alone. To search by what shapes look like, index them with --text.",
    shapes.length > 0 && !fits && "Nothing fits well. These are the nearest.",
  ];
  return [
    ...remarks.filter(Boolean).map((text) => hint(text)),
    shapes.length ? grid(shapes.map((shape) => shapeCard(shape))) : notice("Nothing was found."),
  ];
}
