// The app's entry point. It shows the view that the URL names, and runs the search box and the bar at the bottom.
import { setUndone } from "/actions.js";
import { differenceView, matchView } from "/comparison.js";
import { duplicatesView } from "/duplicates.js";
import { galleryView } from "/gallery.js";
import { historyView } from "/history.js";
import { labelsView } from "/labels.js";
import { mapView } from "/map.js";
import { planView } from "/plan.js";
import { restorePosition } from "/position.js";
import { link, navigate, routeUrl } from "/routes.js";
import { searchByFile, searchView } from "/search.js";
import { shapeView } from "/shape.js";
import { drafts, refreshStatus, store } from "/store.js";
import { byId, element, formatNumber, notice, patch } from "/widgets.js";

// The views, by the first step of their URLs. Each takes `{ ids, values, signal, onValues }` and returns its elements:
// `ids` are the further steps, `values` is the query, and `signal` aborts when the view is left. A view that passes a
// function to `onValues` is not built again when only its query changes: that function gets the new values.
const VIEWS = new Map(Object.entries({
  shapes: galleryView, shape: shapeView, difference: differenceView, match: matchView, search: searchView,
  duplicates: duplicatesView, plan: planView, map: mapView, labels: labelsView, history: historyView,
}));

/** Create the view for an unknown URL. */
const missingView = () => notice("There is no such page. ", link("Show all shapes", routeUrl("shapes")));
const [main, words] = [document.querySelector("main"), byId("words")];
// The current view: its `path`, the `controller` that aborts its requests, and its function for new values.
let current;

/** Show the view that the URL names. */
function showView() {
  if (!store.status) return;
  const [path, rest] = location.hash.slice(2).split(/\?(.*)/);
  const [name, ...ids] = (path || "shapes").split("/");
  const values = Object.fromEntries(new URLSearchParams(rest));
  if (current?.path === (path || "shapes") && current.setValues) current.setValues(values);
  else {
    const isFirst = !current;
    current?.controller.abort();
    const own = (current = { path: path || "shapes", controller: new AbortController() });
    const onValues = (setValues) => (own.setValues = setValues);
    const context = { ids: ids.map(encodeURIComponent), values, signal: own.controller.signal, onValues };
    main.replaceChildren(...[(VIEWS.get(name) ?? missingView)(context)].flat().filter(Boolean));
    if (isFirst && words.value) drafts.set("field", "words", words.value);
    else if (!isFirst && document.activeElement !== words) main.focus({ preventScroll: true });
  }
  words.value = drafts.get("field", "words") ?? values.text ?? "";
  main.dataset.view = name;
  document.title = `${main.querySelector("h1")?.textContent ?? "Shape"} · geojax`;
  if (byId("message").className !== "done") byId("message").hidden = true;
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.hash === `#/${name === "plan" ? "duplicates" : name}` ? "page" : null;
  }
  restorePosition();
}

/** Create the line for a background job: its progress bar, or the cause of its failure. */
const jobLine = ([name, { state, text, done, total }]) => state === "failed"
  ? element("div", { className: "error" }, `Indexing failed: ${text}`)
  : element("div", {}, name === "index" && text !== "Indexing" && "Indexing. ", text,
    total > 0 && `: ${formatNumber(done)} of ${formatNumber(total)}`,
    element("progress", { "aria-label": text, ...(total ? { value: done, max: total } : {}) }));

/** Show the progress of the server's jobs, and what can be undone. */
function showStatus(status) {
  if (store.failure) return patch(byId("status"), element("div", { className: "error" }, store.failure));
  if (!current) showView();
  words.placeholder = status.words ? "Words, or drop a mesh, photo or sketch" : "A name, or drop a mesh";
  const jobs = Object.entries(status.jobs).filter(([name, job]) => job.state === "running" || (name === "index" && job.state === "failed"));
  patch(byId("status"), jobs.map(jobLine));
  Object.assign(byId("undo"), { disabled: !status.last_change, title: `${status.last_change?.text ?? "Nothing"} (Ctrl+Z)` });
}

/** Return the words of the search box, which are then no longer a draft. */
function takeWords() {
  drafts.set("field", "words", undefined);
  return words.value.trim();
}

store.on("status", showStatus);
addEventListener("popstate", showView);
addEventListener("navigated", showView);
// The second click of a double click would act on whatever the first has brought up.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("a, button:not(.repeats)")) event.preventDefault(), event.stopPropagation();
}, { capture: true });
// The page ends above the bar, however many lines that has.
new ResizeObserver(([{ target }]) => document.documentElement.style.setProperty("--bar", `${target.offsetHeight}px`))
  .observe(document.querySelector("footer"));

words.oninput = () => store.status && drafts.set("field", "words", words.value);
byId("search").onsubmit = (event) => {
  event.preventDefault();
  const text = takeWords();
  navigate(text ? routeUrl("search", { text }) : routeUrl("shapes"));
};
byId("undo").onclick = () => setUndone(true);
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => (searchByFile(target.files[0], takeWords()), (target.value = ""));
addEventListener("dragover", (event) => (event.preventDefault(), document.body.classList.add("dropping")));
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  event.preventDefault();
  if (event.dataTransfer.files.length) searchByFile(event.dataTransfer.files[0], takeWords());
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) event.preventDefault(), words.focus();
  // In a field that is being edited, the key undoes the typing.
  const isEditing = event.target.matches("input:not([type=checkbox], .naming input), .unsaved input");
  if (event.key === "z" && (event.ctrlKey || event.metaKey) && !event.repeat && !isEditing) event.preventDefault(), setUndone(true);
});
refreshStatus();
