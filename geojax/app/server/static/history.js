// The view of the history, in which any change can be undone or made again.
import { setUndone } from "/actions.js";
import { liveBox } from "/live.js";
import { link, routeUrl } from "/routes.js";
import { button, controls, element, hint, kept, keyedNodes, notice, patch } from "/widgets.js";

// The number of changes on a page.
const PAGE_SIZE = 100;

/** Create the view of one page of the changes, the latest first. */
export function historyView({ values, signal }) {
  const [offset, table] = [+(values.offset ?? 0), kept(element("table", { className: "list" }))];
  const rows = keyedNodes(({ number }) => number, changeRow);
  return [element("h1", {}, "History"), liveBox(`history?offset=${offset}&limit=${PAGE_SIZE + 1}`, { signal }, ({ changes }) => [
    hint("Undoing an earlier change leaves alone whatever a later one has changed again."),
    changes.length ? patch(table, rows(changes.slice(0, PAGE_SIZE))) : notice("Nothing has been changed yet."),
    controls(changes.length > PAGE_SIZE && link("Earlier changes", routeUrl("history", { offset: offset + PAGE_SIZE }))),
  ])];
}

/** Create the row of one change, with the button that undoes it or makes it again. */
function changeRow(change) {
  const toggle = button("", () => setUndone(!change.is_undone, change));
  const time = new Date(change.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const row = element("tr", {}, element("td", { className: "quiet" }, time), element("td", {}, change.text), element("td", {}, toggle));
  row.update = (next) => {
    change = next;
    row.classList.toggle("undone", change.is_undone);
    Object.assign(toggle, { textContent: change.is_undone ? "Redo" : "Undo", hidden: change.is_undone && change.kind === "move" });
  };
  row.update(change);
  return row;
}
