// The small elements and helpers that the views share, including those that the reports use too.
import { byId, element } from "/shared/components.js";

export * from "/shared/components.js";

/** Format a number with separators for thousands. */
export const formatNumber = (number) => number.toLocaleString("en");
/** Format a number with a noun in the singular or the plural, such as "1,200 shapes". */
export const plural = (number, noun) => `${formatNumber(number)} ${noun}${number === 1 ? "" : "s"}`;
/** Create a button that calls `onclick`. */
export const button = (text, onclick, properties = {}) => element("button", { onclick, ...properties }, text);
/** Create a bulleted list of these lines. */
export const bulletList = (lines) => element("ul", {}, lines.map((line) => element("li", {}, line)));
/** Create a list that is folded away under a summary. */
export const foldedList = (summary, lines) => element("details", {}, element("summary", {}, summary), bulletList(lines));
/** Create a paragraph in a muted colour. */
export const hint = (...content) => element("p", { className: "quiet" }, ...content);
/** Create the box that stands in for content that is loading, is empty or has failed. */
export const notice = (...content) => element("div", { className: "state" }, ...content);

/** Create a page with a column of links beside its content. `label` names the column for screen readers. */
export const withSidebar = (label, links, content) =>
  element("div", { className: "beside" }, element("nav", { className: "side", "aria-label": label }, links), content);

/** Show a message, with a button for each of the `actions`, until it is closed or the view changes. */
export function showMessage(text, actions = {}) {
  const box = byId("message");
  const buttons = Object.entries({ ...actions, Close: () => (box.hidden = true) }).map((action) => button(...action));
  box.replaceChildren(text, ...buttons);
  box.hidden = false;
}
