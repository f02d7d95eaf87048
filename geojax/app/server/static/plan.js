// The view of the plan: which duplicates would be moved aside, moving them, and restoring them.
import { loadingBox, requestOrReport } from "/api.js";
import { link, redraw, routeUrl } from "/routes.js";
import { bulletList, button, controls, element, foldedList, notice, plural } from "/widgets.js";

// The elements that report on the last move, until they have been shown.
let outcome;

/** Ask the server to move files, with the button `trigger` disabled meanwhile, and then show what it did. */
async function moveFiles(trigger, path, json, verb) {
  trigger.disabled = true;
  const answer = await requestOrReport("POST", path, json);
  trigger.disabled = false;
  if (!answer) return;
  outcome = [
    element("p", { role: "status" }, `${verb} ${plural(answer.moved.length, "file")}.`),
    answer.left.length > 0 && element("div", { className: "error", role: "alert" },
      "These were left where they are:", bulletList(answer.left.map(([name, cause]) => `${name}: ${cause}`))),
  ];
  redraw();
}

/** Create the view with the plan, and the batches that were moved aside earlier. */
export function planView({ signal }) {
  const report = outcome ?? [];
  outcome = null;
  return [
    element("h1", {}, "The plan"),
    ...report,
    loadingBox("plan", { signal }, planTable),
    loadingBox("removed", { signal }, ({ batches }) => [batches.length > 0 && element("h2", {}, "Moved aside"), ...batches.map(batchSection)]),
  ];
}

/** Create the table of the files that move and stay, with the button and the dialog that confirm the plan. */
function planTable({ id, steps, folder }) {
  if (!steps.length) return notice("The plan is empty. ", link("Review the duplicates", routeUrl("duplicates")), " to fill it.");
  const files = plural(steps.reduce((sum, step) => sum + step.moved.length, 0), "file");
  const cell = (shapes) => element("td", {}, shapes.map(({ id, name }) => element("div", {}, link(name, routeUrl(`shape/${id}`)))));
  const start = button(`Move ${files} aside…`, () => dialog.showModal(), { className: "primary" });
  const confirm = () => (dialog.close(), moveFiles(start, "plan", { confirm: id }, "Moved aside"));
  const dialog = element("dialog", {},
    element("h2", {}, `Move ${files}?`),
    element("p", {}, `They go to ${folder}, and can be restored from this page. A group in which any file has changed is left alone.`),
    controls(button("Cancel", () => dialog.close(), { autofocus: true }), button("Move them", confirm, { className: "primary" })));
  return [
    controls(start, link("Back to the duplicates", routeUrl("duplicates", { show: "decided" }))),
    element("table", { className: "list" },
      element("tr", {}, element("th", {}, "Moves aside"), element("th", {}, "Stays")),
      steps.map(({ kept, moved }) => element("tr", {}, cell(moved), cell(kept)))),
    dialog,
  ];
}

/** Create the section for one batch of moved files, with the button that restores them. */
function batchSection({ id, folder, names }) {
  const restore = ({ target }) => moveFiles(target, `removed/${id}/restore`, null, "Restored");
  return element("section", {}, foldedList(`${plural(names.length, "file")} in ${folder}`, names),
    element("p", {}, button("Restore", restore)));
}
