// The view of duplicates: groups of true copies to decide on, and pairs that are only related.
import { loadingBox, queryString, requestOrReport } from "/api.js";
import { shapeCard } from "/cards.js";
import { link, pageLinks, redraw, routeUrl, tabs } from "/routes.js";
import { button, cardRow, controls, element, foldedList, hint, notice } from "/widgets.js";

// The number of groups on a page, which is the server's default.
const PAGE_SIZE = 20;
// What each tab says when it is empty.
const EMPTY_TEXTS = {
  open: "No duplicates are left to review.",
  decided: "Nothing has been decided yet.",
  related: "No shapes are mirror images, other sizes, variants or parts of each other.",
};

/** Create the view of one page of open groups, decided groups or related pairs. */
export function duplicatesView({ values, signal }) {
  const show = values.show ?? "open";
  return [element("h1", {}, "Duplicates"), loadingBox(`duplicates?${queryString(values)}`, { signal }, ({ counts, groups, related, notes }) => {
    const titles = { open: "To review", decided: "Decided", related: "Related, but no copies" };
    for (const name in titles) titles[name] += ` (${counts[name]})`;
    const sections = [...groups.map(groupSection), ...related.map(pairSection)];
    /** Go to the next page of open groups, allowing for those that have been decided and so have left the list. */
    const nextPage = () => {
      const decided = sections.filter((section) => section.dataset.decided === "true").length;
      const href = routeUrl("duplicates", { ...values, offset: +(values.offset ?? 0) + PAGE_SIZE - decided });
      if (href === location.hash) redraw();
      else location.hash = href;
    };
    /** Decide to keep the ticked files in every group on this page. */
    async function keepAll() {
      for (const section of sections) await section.keepTicked();
    }
    const hasMore = +(values.offset ?? 0) + PAGE_SIZE < counts[show];
    return [
      controls(tabs("duplicates", values, "show", titles),
        show === "open" && groups.length > 1 && button("Keep the ticked in all these", keepAll),
        element("a", { className: "button primary", href: routeUrl("plan") }, "See the plan")),
      hint(show === "related"
        ? "These cannot stand in for each other, so they are never moved."
        : "A group's files have the same surface, size and hand. One that holds anything more than the others is ticked too. Nothing moves until you confirm the plan."),
      sections.length ? element("div", { className: "groups" }, sections) : notice(EMPTY_TEXTS[show]),
      show === "open" ? hasMore && element("p", {}, button("Next", nextPage)) : pageLinks("duplicates", values, counts[show], PAGE_SIZE),
      notes.length > 0 && foldedList("Files that were left out", notes),
    ];
  })];
}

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
  const keep = button("Keep the ticked", () => decide(ticked()));
  const undo = button("Undo", () => decide(null).then(() => keep.focus()));
  const distinct = button("Not duplicates", () => decide("distinct"));
  const section = cardRow(`${shapes.length} copies`, cards, verdict, controls(keep, distinct, undo));

  /** Return the ids of the files that are ticked. */
  const ticked = () => shapes.filter((_, n) => boxes[n].checked).map((shape) => shape.id);

  let lastRequest = Promise.resolve();
  let pending = 0;

  /** Send a decision. Decisions go one after another, since each must state the one that it replaces. */
  function decide(wanted) {
    pending++;
    return lastRequest = lastRequest.then(async () => {
      const answer = await requestOrReport("PUT", `duplicates/${id}`, { decision: wanted, was: decision });
      if (answer) decision = answer.decision;
      if (!--pending) update(!answer);
    });
  }

  /** Handle a changed tick. In a group that is in the plan it is saved at once, so that no ticked file is moved. */
  function onTick() {
    update(true);
    if (Array.isArray(decision) || pending) decide(ticked().length ? ticked() : null);
  }

  /** Bring the ticks, the status line and the buttons up to date. `isEdited` keeps the user's unsaved ticks. */
  function update(isEdited) {
    const kept = decision === "distinct" ? shapes.map((shape) => shape.id) : decision ?? suggestion.keep;
    if (!isEdited) shapes.forEach((shape, n) => (boxes[n].checked = !!shape.fixed || kept.includes(shape.id)));
    cards.forEach((card, n) => card.classList.toggle("right", boxes[n].checked));
    const names = suggestion.keep.map((key) => shapes.find((shape) => shape.id === key).name);
    verdict.className = decision && !isEdited ? "" : "quiet";
    verdict.textContent = isEdited ? "Not saved yet."
      : decision === "distinct" ? "✓ Not duplicates. They come back only if another copy appears."
      : decision ? `✓ In the plan: ${shapes.length - ticked().length} to move aside.`
      : `Suggestion: keep ${names.length < shapes.length ? names.join(" and ") : "them all"}.`;
    keep.disabled = !ticked().length;
    undo.hidden = !decision;
    section.dataset.decided = !!decision;
  }

  section.keepTicked = () => decision === "distinct" || keep.disabled || decide(ticked());
  update(false);
  return section;
}
