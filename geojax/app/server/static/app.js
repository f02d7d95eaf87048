// The frame around the views: which one is shown, the search box, and the line of progress.
import { element } from "/shared/components.js";
import { ask, state } from "/api.js";
import { duplicates } from "/duplicates.js";
import { gallery } from "/gallery.js";
import { labels } from "/labels.js";
import { map } from "/map.js";
import { plan } from "/plan.js";
import { address, go, link } from "/routes.js";
import { search, searchFor } from "/search.js";
import { difference, shape } from "/shape.js";

const VIEWS = new Map(Object.entries({ shapes: gallery, shape, difference, search, duplicates, plan, map, labels }));
const missing = () => state("There is no such page. ", link("Show all shapes", address("shapes")));
const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
let status, leaving, wantedScroll, wantedFocus;

function show() {
  if (!status) return;
  const [path, rest] = location.hash.slice(2).split(/\?(.*)/);
  const [name, ...ids] = (path || "shapes").split("/");
  const values = Object.fromEntries(new URLSearchParams(rest));
  const isStaying = main.dataset.view === name && !ids.length;
  const wasTyping = document.activeElement === byId("words");
  const id = isStaying && main.contains(document.activeElement) && document.activeElement.id;
  wantedFocus = id ? `#${id}` : history.state?.link && `[href="${CSS.escape(history.state.link)}"]`;
  wantedScroll = history.state?.scroll ?? 0;
  leaving?.abort();
  leaving = new AbortController();
  const context = { ids: ids.map(encodeURIComponent), values, signal: leaving.signal, status };
  main.replaceChildren(...[(VIEWS.get(name) ?? missing)(context)].flat().filter(Boolean));
  if (main.dataset.view && !wasTyping) main.focus({ preventScroll: true });
  if (main.dataset.view) byId("words").value = values.text ?? "";
  else byId("words").value ||= values.text ?? "";
  main.dataset.view = name;
  document.title = `${main.querySelector("h1")?.textContent ?? "Shape"} · geojax`;
  byId("message").hidden = true;
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.hash === `#/${name === "plan" ? "duplicates" : name}` ? "page" : null;
  }
  restore();
}

/** A view grows as its answers come, so this is tried after each. */
function restore() {
  if (wantedScroll !== null) scrollTo(0, wantedScroll);
  if (Math.abs(scrollY - wantedScroll) < 1) wantedScroll = null;
  const focused = wantedFocus && main.querySelector(wantedFocus);
  if (focused) focused.focus({ preventScroll: true }), (wantedFocus = null);
}

async function follow() {
  let lines, isBusy;
  try {
    const before = status;
    status = await ask("status");
    // Only the gallery is drawn anew: elsewhere someone may be typing.
    const hasChanged = before && (before.shapes !== status.shapes || before.failures.length !== status.failures.length);
    if (!before || (hasChanged && main.dataset.view === "shapes")) show();
    byId("words").placeholder = status.words ? "Words, or drop a mesh, photo or sketch" : "A name, or drop a mesh";
    const jobs = Object.entries(status.jobs).filter(([name, job]) => job.state === "running" || (name === "index" && job.state === "failed"));
    isBusy = jobs.length > 0;
    lines = jobs.map(([name, { state, text, done, total }]) => state === "failed"
      ? element("div", { className: "error" }, `Indexing failed: ${text}`)
      : element("div", {}, name === "index" && text !== "Indexing" && "Indexing. ", text,
        total > 0 && `: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}`,
        element("progress", { "aria-label": text, ...(total ? { value: done, max: total } : {}) })));
  } catch (error) {
    lines = [element("div", { className: "error" }, error.message)];
  }
  if (byId("status").textContent !== lines.map((line) => line.textContent).join("")) byId("status").replaceChildren(...lines);
  setTimeout(follow, isBusy ? 500 : 1500);
}

history.scrollRestoration = "manual";
function remember({ target }) {
  const link = target.closest?.("a")?.getAttribute("href");
  if (wantedScroll === null) history.replaceState({ ...history.state, scroll: scrollY, link }, "");
}
addEventListener("scrollend", remember);
addEventListener("click", remember, { capture: true });
for (const type of ["wheel", "keydown", "pointerdown"]) addEventListener(type, () => (wantedScroll = null), { passive: true });
addEventListener("popstate", show);
addEventListener("redraw", show);
addEventListener("rendered", () => queueMicrotask(restore));

byId("search").onsubmit = (event) => {
  event.preventDefault();
  const text = byId("words").value.trim();
  go(text ? address("search", { text }) : address("shapes"));
};
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => (searchFor(target.files[0], status.max_upload), (target.value = ""));
addEventListener("dragover", (event) => (event.preventDefault(), document.body.classList.add("dropping")));
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  event.preventDefault();
  if (event.dataTransfer.files.length) searchFor(event.dataTransfer.files[0], status.max_upload);
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) event.preventDefault(), byId("words").focus();
});
follow();
