// Groups of true copies to decide on, and apart from them the pairs that are only related.
import { element, strip } from "/shared/components.js";
import { change, list, loading, query, state } from "/api.js";
import { shapeCard } from "/cards.js";
import { address, link, pages, redraw, tabs } from "/routes.js";

const PAGE = 20;
const NONE = {
  open: "No duplicates are left to review.",
  decided: "Nothing has been decided yet.",
  related: "No shapes are mirror images, other sizes, variants or parts of each other.",
};

export function duplicates({ values, signal }) {
  const show = values.show ?? "open";
  return [element("h1", {}, "Duplicates"), loading(`duplicates?${query(values)}`, { signal }, ({ counts, groups, related, notes }) => {
    const titles = { open: "To review", decided: "Decided", related: "Related, but no copies" };
    for (const name in titles) titles[name] += ` (${counts[name]})`;
    const sections = [...groups.map(groupSection), ...related.map(pairSection)];
    // Decided groups leave this list, so the next page starts at those that are still open.
    const next = () => {
      const decided = sections.filter((section) => section.dataset.decided === "true").length;
      const href = address("duplicates", { ...values, offset: +(values.offset ?? 0) + PAGE - decided });
      if (href === location.hash) redraw();
      else location.hash = href;
    };
    async function keepAll() {
      for (const section of sections) await section.keepTicked();
    }
    const hasMore = +(values.offset ?? 0) + PAGE < counts[show];
    return [
      element("div", { className: "controls" }, tabs("duplicates", values, "show", titles),
        show === "open" && groups.length > 1 && element("button", { onclick: keepAll }, "Keep the ticked in all these"),
        element("a", { className: "button primary", href: address("plan") }, "See the plan")),
      element("p", { className: "quiet" }, show === "related"
        ? "These cannot stand in for each other, so they are never moved."
        : "A group's files have the same surface, size and hand. One that holds anything more than the others is ticked too. Nothing moves until you confirm the plan."),
      sections.length ? element("div", { className: "groups" }, sections) : state(NONE[show]),
      show === "open" ? hasMore && element("p", {}, element("button", { onclick: next }, "Next")) : pages("duplicates", values, counts[show], PAGE),
      notes.length > 0 && element("details", {}, element("summary", {}, "Files that were left out"), list(notes)),
    ];
  })];
}

const compare = (first, second) => link("Show the difference", address(`difference/${first.id}/${second.id}`));

function pairSection({ text, shapes }) {
  return strip(text[0].toUpperCase() + text.slice(1), shapes.map((shape) => shapeCard(shape)), element("p", {}, compare(...shapes)));
}

function groupSection({ id, shapes, suggestion, decision }) {
  const boxes = shapes.map((shape) => element("input", { type: "checkbox", disabled: !!shape.fixed, onchange: onTick }));
  const cards = shapes.map((shape, n) => shapeCard(shape, { caption: shape.remark },
    n > 0 && !shape.remark.startsWith("byte") && element("p", {}, compare(shapes[0], shape)),
    element("label", {}, boxes[n], shape.fixed ? ` Stays: ${shape.fixed}` : " Keep"),
    shape.reason && !shape.fixed && element("small", { className: "quiet" }, `Suggested, since ${shape.reason}.`)));
  const verdict = element("p", { role: "status" });
  const keep = element("button", { onclick: () => decide(ticked()) }, "Keep the ticked");
  const undo = element("button", { onclick: () => decide(null).then(() => keep.focus()) }, "Undo");
  const section = strip(`${shapes.length} copies`, cards, verdict, element("div", { className: "controls" },
    keep, element("button", { onclick: () => decide("distinct") }, "Not duplicates"), undo));

  const ticked = () => shapes.filter((_, n) => boxes[n].checked).map((shape) => shape.id);

  // One change is sent at a time, since each must say what it replaces.
  let latest = Promise.resolve();
  let waiting = 0;
  function decide(wanted) {
    waiting++;
    return latest = latest.then(async () => {
      const answer = await change("PUT", `duplicates/${id}`, { decision: wanted, was: decision });
      if (answer) decision = answer.decision;
      if (!--waiting) show(!answer);
    });
  }

  // A group that is in the plan follows its ticks at once, so that no ticked file is ever moved.
  function onTick() {
    show(true);
    if (Array.isArray(decision) || waiting) decide(ticked().length ? ticked() : null);
  }

  function show(isEdited) {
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
  show(false);
  return section;
}
