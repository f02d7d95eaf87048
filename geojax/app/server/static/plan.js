// The view of the plan: which duplicates would be moved aside, moving them, and restoring them.
import { inTurn, send, showMessage } from "/actions.js";
import { shapeCard } from "/cards.js";
import { liveBox } from "/live.js";
import { link, routeUrl } from "/routes.js";
import { drafts } from "/store.js";
import { bulletList, button, controls, element, foldedList, formatBytes, hint, kept, keyedNodes, notice, patch, plural } from "/widgets.js";

/** Create the view with the plan, and the batches that were moved aside earlier. */
export function planView({ signal }) {
  const [refusals, list] = [element("div"), kept(element("div", { className: "groups" }))];
  const dialog = element("dialog");
  const sections = keyedNodes(({ kept, moved }) => JSON.stringify([kept, moved].map((side) => side.map(({ id, version }) => id + version))), stepSection);
  const batches = keyedNodes(({ id, names }) => id + names.length, ({ id, folder, names }) =>
    element("section", {}, foldedList(`${plural(names.length, "file")} in ${folder}`, names),
      element("p", {}, button("Restore", () => moveFiles(`removed/${id}/restore`, null, "Restored")))));

  /** Ask the server to move files, and then show what it did. */
  const moveFiles = (path, json, verb) => inTurn(async () => {
    const { moved, left } = await send("POST", path, json);
    showMessage(`${verb} ${plural(moved.length, "file")}.`, left.length ? "note" : "done");
    patch(refusals, left.length > 0 && element("div", { className: "error", role: "alert" },
      "These were left where they are:", bulletList(left.map(([name, cause]) => `${name}: ${cause}`))));
  });

  /** Ask whether to carry out the plan with this id. If it changes meanwhile, the server refuses it. */
  function confirm({ id, folder }, files) {
    dialog.replaceChildren(
      element("h2", {}, `Move ${files}?`),
      element("p", {}, `They go to ${folder}, and can be restored from this page. A group in which any file has changed is left alone.`),
      controls(button("Cancel", () => dialog.close(), { autofocus: true }),
        button("Move them", () => (dialog.close(), moveFiles("plan", { confirm: id }, "Moved aside")), { className: "primary" })));
    dialog.showModal();
  }

  const plan = liveBox("plan", { signal }, (answer) => {
    if (!answer.steps.length) return notice("The plan is empty. ", link("Review the duplicates", routeUrl("duplicates")), " to fill it.");
    const files = plural(answer.steps.reduce((sum, step) => sum + step.moved.length, 0), "file");
    // A tick that is not saved yet still protects its file.
    const ticked = new Set(Object.values(drafts.all("ticks")).flat());
    const held = answer.steps.flatMap((step) => step.moved).filter(({ id }) => ticked.has(id)).map(({ name }) => name);
    return [
      held.length > 0 && element("p", { className: "error" }, `You have ticked ${held.join(" and ")}, which this plan would move. Save those ticks first.`),
      controls(button(`Move ${files} aside…`, () => confirm(answer, files), { className: "primary", disabled: held.length > 0, "data-plan": answer.id }),
        link("Back to the duplicates", routeUrl("duplicates", { show: "decided" }))),
      hint(`That frees ${formatBytes(answer.bytes)}, once you delete the folder that they go to.`),
      patch(list, sections(answer.steps)),
    ];
  });
  const removed = liveBox("removed", { signal }, (answer) => [answer.batches.length > 0 && element("h2", {}, "Moved aside"), ...batches(answer.batches)]);
  return [element("h1", {}, "The plan"), refusals, plan, removed, dialog];
}

/** Create the section for one group: the files that stay, and those that move. */
const stepSection = ({ kept, moved }) => element("section", {}, element("div", { className: "cards" },
  kept.map((shape) => shapeCard(shape, { mark: "right", caption: "Stays" })),
  moved.map((shape) => shapeCard(shape, { mark: "wrong", caption: "Moves aside" }))));
