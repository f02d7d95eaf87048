// The place in a view, which is kept in the browser's history so that Back and a reload return to it.

// The place that is still to be restored, or null.
let wanted = null;

/** Return the first link to a shape that has this address. */
const linkTo = (href) => href && document.querySelector(`main [href="${CSS.escape(href)}"]`);

/** Store the place: the scroll position, the first card in view with its offset, and the link that was clicked. */
export function rememberPosition(event) {
  if (wanted) return;
  const card = [...document.querySelectorAll("main .card > a")].find((own) => own.getBoundingClientRect().top >= 0);
  const anchor = scrollY > 0 && card ? { href: card.getAttribute("href"), top: card.getBoundingClientRect().top } : null;
  const link = event?.type === "click" ? event.target.closest?.("a")?.getAttribute("href") : null;
  const side = document.querySelector("main .side")?.scrollTop;
  history.replaceState({ ...history.state, place: { scroll: scrollY, anchor, link, side } }, "");
}

/** Start to restore the place of the current entry of the history. */
export function restorePosition() {
  wanted = history.state?.place ?? null;
  scrollTo(0, wanted?.scroll ?? 0);
}

/** Go to the wanted place as far as the view exists. It grows as its answers arrive, so this runs after each. */
function approach() {
  if (!wanted) return;
  const [card, link] = [linkTo(wanted.anchor?.href), linkTo(wanted.link)];
  scrollTo(0, card ? scrollY + card.getBoundingClientRect().top - wanted.anchor.top : wanted.scroll);
  document.querySelector("main .side")?.scrollTo(0, wanted.side);
  link?.focus({ preventScroll: true });
  if ((card || !wanted.anchor) && !document.querySelector("main [aria-busy=true]")) wanted = null;
}

history.scrollRestoration = "manual";
for (const type of ["wheel", "keydown", "pointerdown"]) addEventListener(type, () => (wanted = null), { capture: true, passive: true });
addEventListener("scrollend", rememberPosition);
addEventListener("click", rememberPosition, { capture: true });
addEventListener("rendered", approach);
