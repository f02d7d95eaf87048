// The view of a search's results, for some words, for an uploaded file, or for both.
import { showMessage } from "/actions.js";
import { queryString } from "/api.js";
import { cardGrid } from "/cards.js";
import { liveBox } from "/live.js";
import { navigate, routeUrl, tabs } from "/routes.js";
import { scrollingGrid } from "/scroller.js";
import { store } from "/store.js";
import { controls, element, hint, notice, plural } from "/widgets.js";

// The ways in which shapes can be ranked for a shape, by the value of the parameter `by`.
export const ASPECTS = { "": "Best overall", looks: "Looks like this", figure: "Same figure in any pose" };
// What a picture can be taken for, by the value of the parameter `picture`.
const PICTURE_KINDS = { "": "Detect its kind", photo: "It is a photo", sketch: "It is a sketch" };

// The latest file that was dropped or chosen. The results for earlier ones stay in the browser's history.
let dropped;

/** Start a search for a file, together with any words, unless it is past the server's limit. */
export function searchByFile(file, text) {
  const limit = store.status.max_upload;
  if (file.size > limit) return showMessage(`${file.name} is past the limit of ${limit / 2 ** 20} MiB.`, "error");
  dropped = file;
  navigate(routeUrl("search", { name: file.name, text }), { isNew: true });
}

/** Create the view that runs the search named in the URL, or shows its results from the history. */
export function searchView({ values, signal }) {
  const quoted = values.text ? `“${values.text}”` : "";
  const title = element("h1", {}, values.name ? `Like ${values.name}${quoted && `, with ${quoted}`}` : quoted);
  const [path, options, cards] = [`search?${queryString(values)}`, { signal, waiting: "Searching" }, cardGrid()];
  if (!values.name) {
    const all = scrollingGrid(signal);
    const ways = store.status.words && controls(tabs("search", values, "names", { "": "By looks and names", true: "By names alone" }));
    return [title, ways, liveBox(path, options, (answer) => resultList(answer, answer.total ? all.show(path, answer.total) : cards(answer.shapes)))];
  }
  const withChoices = (answer) => [fileChoices(answer, values), ...resultList(answer, cards(answer.shapes))];
  if (dropped?.name === values.name && history.state?.isNew) {
    return [title, liveBox(path, { ...options, method: "POST", body: dropped }, (answer) => {
      history.replaceState({ ...history.state, answer, isNew: false }, "");
      return withChoices(answer);
    })];
  }
  return [title, ...(history.state?.answer ? withChoices(history.state.answer) : [notice("Files are not kept. Drop it again to search for it.")])];
}

/** Create the links that search for the dropped file in another way, while the page still holds it. */
function fileChoices({ query }, values) {
  const [name, titles] = query === "picture" ? ["picture", store.status.words && PICTURE_KINDS] : ["by", store.status.aspects && ASPECTS];
  if (!titles || dropped?.name !== values.name) return "";
  const links = tabs("search", values, name, titles);
  links.onclick = (event) => {
    if (!event.target.href) return;
    event.preventDefault();
    navigate(event.target.href, { isNew: true });
  };
  return controls(links);
}

/** Create the remarks on a search's answer, above the element that holds its shapes. */
function resultList({ shapes, total, by, fits, notes }, list) {
  const remarks = [
    ...notes,
    total > 0 && `${plural(total, "shape")} found by name.`,
    by === "names" && !store.status.words && "To search by what shapes look like, index them with --text.",
    shapes.length > 0 && !fits && "Nothing fits well. These are the nearest.",
  ];
  return [...remarks.filter(Boolean).map((text) => hint(text)), shapes.length ? list : notice("Nothing was found.")];
}
