// The view of a search's results, for some words or for an uploaded file.
import { loadingBox, queryString } from "/api.js";
import { grid, shapeCard } from "/cards.js";
import { navigate, routeUrl, tabs } from "/routes.js";
import { controls, element, hint, notice, showMessage } from "/widgets.js";

// The ways in which shapes can be ranked for a shape, by the value of the parameter `by`.
export const ASPECTS = { "": "Best overall", looks: "Looks like this", figure: "Same figure in any pose" };
// What a picture can be taken for, by the value of the parameter `picture`.
const PICTURE_KINDS = { "": "Detect its kind", photo: "It is a photo", sketch: "It is a sketch" };

// The latest file that was dropped or chosen. The results for earlier ones stay in the browser's history.
let dropped;

/** Start a search for a file, unless it has more than `limit` bytes. */
export function searchByFile(file, limit) {
  if (file.size > limit) return showMessage(`${file.name} is past the limit of ${limit / 2 ** 20} MiB.`);
  dropped = file;
  navigate(routeUrl("search", { name: file.name }), { isNew: true });
}

/** Create the view that runs the search named in the URL, or shows its results from the history. */
export function searchView({ values, signal, status }) {
  const title = element("h1", {}, values.name ? `Like ${values.name}` : `“${values.text ?? ""}”`);
  const options = { signal, waiting: "Searching" };
  if (!values.name) return [title, loadingBox(`search?${queryString(values)}`, options, resultList)];
  const withChoices = (answer) => [fileChoices(answer, values, status), ...resultList(answer)];
  if (history.state?.answer) return [title, ...withChoices(history.state.answer)];
  if (!history.state?.isNew || dropped?.name !== values.name) {
    return [title, notice("Files are not kept. Drop it again to search for it.")];
  }
  return [title, loadingBox(`search?${queryString(values)}`, { ...options, method: "POST", body: dropped }, (answer) => {
    history.replaceState({ answer }, "");
    return withChoices(answer);
  })];
}

/** Create the links that search for the dropped file in another way, while the page still holds it. */
function fileChoices({ query }, values, status) {
  const [name, titles] = query === "picture" ? ["picture", status.words && PICTURE_KINDS] : ["by", status.aspects && ASPECTS];
  if (!titles || dropped?.name !== values.name) return "";
  const links = tabs("search", values, name, titles);
  links.onclick = (event) => {
    if (!event.target.href) return;
    event.preventDefault();
    navigate(event.target.href, { isNew: true });
  };
  return controls(links);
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
