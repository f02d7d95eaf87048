// What the decisions on duplicates would move, carrying that out, and putting it back.
import { element } from "/shared/components.js";
import { change, count, list, loading, state } from "/api.js";
import { address, link, redraw } from "/routes.js";

let outcome; // of the last move, until it has been shown

async function move(button, path, json, verb) {
  button.disabled = true;
  const answer = await change("POST", path, json);
  button.disabled = false;
  if (!answer) return;
  outcome = [
    element("p", { role: "status" }, `${verb} ${count(answer.moved.length, "file")}.`),
    answer.left.length > 0 && element("div", { className: "error", role: "alert" },
      "These were left where they are:", list(answer.left.map(([name, cause]) => `${name}: ${cause}`))),
  ];
  redraw();
}

export function plan({ signal }) {
  const told = outcome ?? [];
  outcome = null;
  return [
    element("h1", {}, "The plan"),
    ...told,
    loading("plan", { signal }, planned),
    loading("removed", { signal }, ({ batches }) => [batches.length > 0 && element("h2", {}, "Moved aside"), ...batches.map(batch)]),
  ];
}

function planned({ id, steps, folder }) {
  if (!steps.length) return state("The plan is empty. ", link("Review the duplicates", address("duplicates")), " to fill it.");
  const files = count(steps.reduce((sum, step) => sum + step.moved.length, 0), "file");
  const cell = (shapes) => element("td", {}, shapes.map(({ id, name }) => element("div", {}, link(name, address(`shape/${id}`)))));
  const start = element("button", { className: "primary", onclick: () => dialog.showModal() }, `Move ${files} aside…`);
  const confirm = () => (dialog.close(), move(start, "plan", { confirm: id }, "Moved aside"));
  const dialog = element("dialog", {},
    element("h2", {}, `Move ${files}?`),
    element("p", {}, `They go to ${folder}, and can be restored from this page. A group in which any file has changed is left alone.`),
    element("div", { className: "controls" },
      element("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      element("button", { className: "primary", onclick: confirm }, "Move them")));
  return [
    element("div", { className: "controls" }, start, link("Back to the duplicates", address("duplicates", { show: "decided" }))),
    element("table", { className: "list" },
      element("tr", {}, element("th", {}, "Moves aside"), element("th", {}, "Stays")),
      steps.map(({ kept, moved }) => element("tr", {}, cell(moved), cell(kept)))),
    dialog,
  ];
}

function batch({ id, folder, names }) {
  const restore = ({ target }) => move(target, `removed/${id}/restore`, null, "Restored");
  return element("section", {},
    element("details", {}, element("summary", {}, `${count(names.length, "file")} in ${folder}`), list(names)),
    element("p", {}, element("button", { onclick: restore }, "Restore")));
}
