// The app's entry point. It shows the view that the URL names, and runs the search box and the progress lines.
import { request } from "/api.js";
import { duplicatesView } from "/duplicates.js";
import { galleryView } from "/gallery.js";
import { labelsView } from "/labels.js";
import { mapView } from "/map.js";
import { planView } from "/plan.js";
import { link, navigate, routeUrl } from "/routes.js";
import { searchByFile, searchView } from "/search.js";
import { differenceView, shapeView } from "/shape.js";
import { byId, element, formatNumber, notice } from "/widgets.js";

// The views, by the first step of their URLs. Each takes `{ ids, values, signal, status }` and returns its elements:
// `ids` are the further steps, `values` is the query, and `signal` aborts when the view is left.
const VIEWS = new Map(Object.entries({
  shapes: galleryView, shape: shapeView, difference: differenceView, search: searchView,
  duplicates: duplicatesView, plan: planView, map: mapView, labels: labelsView,
}));
// The milliseconds between two requests for the status while a job is running.
const BUSY_POLL_MS = 500;
// The same while none is.
const IDLE_POLL_MS = 1500;

/** Create the view for an unknown URL. */
const missingView = () => notice("There is no such page. ", link("Show all shapes", routeUrl("shapes")));
const main = document.querySelector("main");
// The server's latest status, the controller that aborts the current view's requests, and the scroll position and
// the selector of the focused element that are still to be restored.
let status, viewController, wantedScroll, wantedFocus;

/** Replace the page's content with the view that the URL names. */
function showView() {
  if (!status) return;
  const [path, rest] = location.hash.slice(2).split(/\?(.*)/);
  const [name, ...ids] = (path || "shapes").split("/");
  const values = Object.fromEntries(new URLSearchParams(rest));
  const isSameView = main.dataset.view === name && !ids.length;
  const wasTyping = document.activeElement === byId("words");
  const id = isSameView && main.contains(document.activeElement) && document.activeElement.id;
  wantedFocus = id ? `#${id}` : history.state?.link && `[href="${CSS.escape(history.state.link)}"]`;
  wantedScroll = history.state?.scroll ?? 0;
  viewController?.abort();
  viewController = new AbortController();
  const context = { ids: ids.map(encodeURIComponent), values, signal: viewController.signal, status };
  main.replaceChildren(...[(VIEWS.get(name) ?? missingView)(context)].flat().filter(Boolean));
  if (main.dataset.view && !wasTyping) main.focus({ preventScroll: true });
  if (main.dataset.view) byId("words").value = values.text ?? "";
  else byId("words").value ||= values.text ?? "";
  main.dataset.view = name;
  document.title = `${main.querySelector("h1")?.textContent ?? "Shape"} · geojax`;
  byId("message").hidden = true;
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.hash === `#/${name === "plan" ? "duplicates" : name}` ? "page" : null;
  }
  restorePosition();
}

/** Restore the scroll position and the focus. A view grows as its answers arrive, so this is tried after each. */
function restorePosition() {
  if (wantedScroll !== null) scrollTo(0, wantedScroll);
  if (Math.abs(scrollY - wantedScroll) < 1) wantedScroll = null;
  const focused = wantedFocus && main.querySelector(wantedFocus);
  if (focused) focused.focus({ preventScroll: true }), (wantedFocus = null);
}

/** Create the line for a background job: its progress bar, or the cause of its failure. */
const jobLine = ([name, { state, text, done, total }]) => state === "failed"
  ? element("div", { className: "error" }, `Indexing failed: ${text}`)
  : element("div", {}, name === "index" && text !== "Indexing" && "Indexing. ", text,
    total > 0 && `: ${formatNumber(done)} of ${formatNumber(total)}`,
    element("progress", { "aria-label": text, ...(total ? { value: done, max: total } : {}) }));

/** Fetch the server's status, show the progress of its jobs, and schedule the next fetch. */
async function pollStatus() {
  let lines, isBusy;
  try {
    const before = status;
    status = await request("status");
    // Only the gallery is drawn again when shapes come or go, since in other views the user may be typing.
    const hasChanged = before && (before.shapes !== status.shapes || before.failures.length !== status.failures.length);
    if (!before || (hasChanged && main.dataset.view === "shapes")) showView();
    byId("words").placeholder = status.words ? "Words, or drop a mesh, photo or sketch" : "A name, or drop a mesh";
    const jobs = Object.entries(status.jobs).filter(([name, job]) => job.state === "running" || (name === "index" && job.state === "failed"));
    isBusy = jobs.length > 0;
    lines = jobs.map(jobLine);
  } catch (error) {
    lines = [element("div", { className: "error" }, error.message)];
  }
  if (byId("status").textContent !== lines.map((line) => line.textContent).join("")) byId("status").replaceChildren(...lines);
  setTimeout(pollStatus, isBusy ? BUSY_POLL_MS : IDLE_POLL_MS);
}

/** Store the scroll position, and the link that was clicked, in the history for when the user comes back. */
function rememberPosition({ target }) {
  const href = target.closest?.("a")?.getAttribute("href");
  if (wantedScroll === null) history.replaceState({ ...history.state, scroll: scrollY, link: href }, "");
}

history.scrollRestoration = "manual";
addEventListener("scrollend", rememberPosition);
addEventListener("click", rememberPosition, { capture: true });
for (const type of ["wheel", "keydown", "pointerdown"]) addEventListener(type, () => (wantedScroll = null), { passive: true });
addEventListener("popstate", showView);
addEventListener("redraw", showView);
addEventListener("rendered", () => queueMicrotask(restorePosition));

byId("search").onsubmit = (event) => {
  event.preventDefault();
  const text = byId("words").value.trim();
  navigate(text ? routeUrl("search", { text }) : routeUrl("shapes"));
};
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => (searchByFile(target.files[0], status.max_upload), (target.value = ""));
addEventListener("dragover", (event) => (event.preventDefault(), document.body.classList.add("dropping")));
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  event.preventDefault();
  if (event.dataTransfer.files.length) searchByFile(event.dataTransfer.files[0], status.max_upload);
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) event.preventDefault(), byId("words").focus();
});
pollStatus();
