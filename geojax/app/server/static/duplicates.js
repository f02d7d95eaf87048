// The view of duplicates: groups of true copies to decide on, and pairs that are only related.
import { inTurn, send } from "/actions.js";
import { queryString } from "/api.js";
import { shapeCard } from "/cards.js";
import { pagedBox } from "/live.js";
import { link, routeUrl, tabs } from "/routes.js";
import { drafts } from "/store.js";
import { button, cardRow, controls, element, foldedList, hint, kept, keyedNodes, notice, patch } from "/widgets.js";

// What each tab says when it is empty.
const EMPTY_TEXTS = {
  open: "No duplicates are left to review.",
  decided: "Nothing has been decided yet.",
  related: "No shapes are mirror images, other sizes, variants or parts of each other.",
};

/** Create the view of one page of open groups, decided groups or related pairs. */
export function duplicatesView({ values, signal }) {
  const show = values.show ?? "open";
  const [list, bar] = [kept(element("div", { className: "groups" })), kept(controls())];
  const sections = keyedNodes(({ id, shapes }) => [id, ...shapes.map((shape) => shape.version)].join(), show === "related" ? pairSection : groupSection);
  const keepAll = kept(button("Keep the ticked in all these", () => decide([...list.children], (section) => section.wantedWithAll())));
  const keysOf = ({ groups, related }) => [...groups, ...related].map(({ id }) => id);
  return [element("h1", {}, "Duplicates"), pagedBox(`duplicates/page?${queryString({ show })}`, { signal, keysOf }, ({ counts, groups, related, notes }, turning) => {
    const titles = { open: "To review", decided: "Decided", related: "Related, but no copies" };
    for (const name in titles) titles[name] += ` (${counts[name]})`;
    patch(list, sections([...groups, ...related]));
    return [
      patch(bar, tabs("duplicates", values, "show", titles), show === "open" && groups.length > 1 && keepAll,
        element("a", { className: "button primary", href: routeUrl("plan") }, "See the plan")),
      hint(show === "related"
        ? "These cannot stand in for each other, so they are never moved."
        : "A group's files have the same surface, size and hand. One that holds anything more than the others is ticked too. Nothing moves until you confirm the plan."),
      list.firstChild ? list : notice(EMPTY_TEXTS[show]),
      controls(turning),
      notes.length > 0 && foldedList("Files that were left out", notes),
    ];
  })];
}

/** Send the decision that `wantedOf` gives for each of some sections, as one change. Undefined leaves one alone. */
const decide = (sections, wantedOf) => inTurn(async () => {
  const chosen = sections.filter((section) => wantedOf(section) !== undefined);
  const changes = chosen.map((section) => section.change(wantedOf(section)));
  if (!changes.length) return;
  const { groups } = await send("PUT", "duplicates", changes);
  chosen.forEach((section, n) => section.settle(groups[n]));
});

/** Create a link to the view of the difference between two shapes. */
const differenceLink = (first, second) => link("Show the difference", routeUrl(`difference/${first.id}/${second.id}`));

/** Create the section for two related shapes. */
const pairSection = ({ text, shapes }) =>
  cardRow(text[0].toUpperCase() + text.slice(1), shapes.map((shape) => shapeCard(shape)), element("p", {}, differenceLink(...shapes)));

/** Create the section for a group of copies, with a tick box for each file and the buttons that decide. */
function groupSection({ id, shapes, suggestion, decision }) {
  const boxes = shapes.map((shape) => element("input", { type: "checkbox", disabled: !!shape.fixed, onchange: onTick }));
  const cards = shapes.map((shape, n) => shapeCard(shape, { caption: shape.remark },
    n > 0 && !shape.remark.startsWith("byte") && element("p", {}, differenceLink(shapes[0], shape)),
    element("label", {}, boxes[n], shape.fixed ? ` Stays: ${shape.fixed}` : " Keep"),
    shape.reason && !shape.fixed && element("small", { className: "quiet" }, `Suggested, since ${shape.reason}.`)));
  const verdict = element("p", { role: "status" });
  const keep = button("Keep the ticked", () => decide([section], ticked));
  const reopen = button("Reopen", () => decide([section], () => null).then(() => keep.focus()));
  const distinct = button("Not duplicates", () => decide([section], () => "distinct"));
  const section = cardRow(`${shapes.length} copies`, cards, verdict, controls(keep, distinct, reopen));

  /** Return the ids of the files that are ticked. */
  function ticked() {
    return shapes.filter((_, n) => boxes[n].checked).map((shape) => shape.id);
  }

  /** Keep a changed tick as a draft. In a group that is in the plan it is saved at once, so that no ticked file is moved. */
  function onTick() {
    drafts.set("ticks", id, ticked());
    showState();
    decide([section], () => (Array.isArray(decision) ? (ticked().length ? ticked() : null) : undefined));
  }

  /** Bring the ticks, the status line and the buttons up to date. */
  function showState() {
    const draft = drafts.get("ticks", id);
    const chosen = draft ?? (decision === "distinct" ? shapes.map((shape) => shape.id) : decision ?? suggestion.keep);
    shapes.forEach((shape, n) => (boxes[n].checked = !!shape.fixed || chosen.includes(shape.id)));
    cards.forEach((card, n) => card.classList.toggle("right", boxes[n].checked));
    const names = suggestion.keep.map((key) => shapes.find((shape) => shape.id === key).name);
    verdict.className = decision && !draft ? "" : "quiet";
    verdict.textContent = draft ? "Not saved yet."
      : decision === "distinct" ? "✓ Not duplicates. They come back only if another copy appears."
      : decision ? `✓ In the plan: ${shapes.length - ticked().length} to move aside.`
      : `Suggestion: keep ${names.length < shapes.length ? names.join(" and ") : "them all"}.`;
    keep.disabled = !ticked().length;
    reopen.hidden = !decision;
  }

  let sentTicks;
  section.wantedWithAll = () => (decision === "distinct" || keep.disabled ? undefined : ticked());
  section.change = (wanted) => ((sentTicks = ticked().join()), { id, decision: wanted, was: decision });
  section.update = (group) => ((decision = group.decision), showState());
  /** Take in a decision that has been saved. Ticks that have changed since it was sent stay a draft. */
  section.settle = (group) => {
    if (ticked().length && (drafts.get("ticks", id)?.join() ?? sentTicks) === sentTicks) drafts.set("ticks", id, undefined);
    section.update(group);
  };
  showState();
  return section;
}
