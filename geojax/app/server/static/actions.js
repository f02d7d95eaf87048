// Changes that the user makes, their undoing, and the messages about them in the bar at the bottom.
import { request } from "/api.js";
import { refreshStatus, store } from "/store.js";
import { button, byId, patch, plural } from "/widgets.js";

// The last change that was sent. Changes go one after another, since each states what it replaces.
let queue = Promise.resolve();

/** Show a message until it is closed or replaced. Its `kind` is `done`, `error` or `note`. */
export function showMessage(text, kind = "done") {
  const box = Object.assign(byId("message"), { className: kind, hidden: false });
  patch(box, text, button("Close", () => (box.hidden = true), { className: "plain" }));
}

/** Run a task once all earlier changes have been answered. If it fails, show the cause and return undefined. */
export const inTurn = (task) => (queue = queue.then(task).catch(({ message }) => showMessage(message, "error")));

/** Send a change, say what the history calls it, and return the answer once the store knows of it. */
export async function send(method, path, json, options = {}) {
  const before = store.status.last_change?.number;
  const answer = await request(path, { method, json, ...options }).finally(refreshStatus);
  const change = store.status.last_change;
  if (change && change.number > (before ?? 0)) showMessage(`${change.text}.`);
  return answer;
}

/** Undo a change of the history, or make it again. By default it is the latest that is in effect. */
export const setUndone = (isUndone, given) => inTurn(async () => {
  const change = given ?? store.status.last_change;
  if (!change) return showMessage("There is nothing to undo.", "note");
  const { left } = await send("PUT", `history/${change.number}`, { is_undone: isUndone });
  const rest = left ? ` ${plural(left, "item")} had changed since, and stayed so.` : "";
  showMessage(`${isUndone ? "Undone" : "Done again"}: ${change.text}.${rest}`, left ? "note" : "done");
});
