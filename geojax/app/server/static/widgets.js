// The small elements and helpers that the views share, including those that the reports use too.
import { element } from "/shared/components.js";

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

/** Format a number of bytes, such as "1.2 MB". */
export function formatBytes(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${+(bytes / 1000 ** power).toPrecision(3)} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

/**
 * Make these nodes the children of a parent, and return it. Children that are among them, or equal to one of them,
 * are not touched, so they keep their focus and their state.
 */
export function patch(parent, ...content) {
  const given = content.flat(2).filter(Boolean).map((node) => (node instanceof Node ? node : new Text(node)));
  const spare = new Set([...parent.childNodes].filter((child) => !given.includes(child)));
  const nodes = given.map((node) => {
    const twin = node.parentNode !== parent && !node.isKept && [...spare].find((child) => !child.isKept && child.isEqualNode(node));
    spare.delete(twin);
    return twin || node;
  });
  for (const child of spare) child.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  return parent;
}

/** Mark a node as one that a view keeps and changes itself, so that `patch` never takes another for it. */
export const kept = (node) => Object.assign(node, { isKept: true });

/**
 * Return a function from a list of items to their nodes, which `create` makes once for each key.
 * A node that has a method `update` is told of its item every later time.
 */
export function keyedNodes(keyOf, create) {
  let known = new Map();
  return (items) => {
    known = new Map(items.map((item) => {
      const node = known.get(keyOf(item));
      node?.update?.(item);
      return [keyOf(item), node ?? kept(create(item))];
    }));
    return [...known.values()];
  };
}

/** Return a function that fills a page with a column of links and its content. `label` names the column. */
export function sidebarPage(label) {
  const [side, content] = [element("nav", { className: "side", "aria-label": label }), element("div")];
  const page = kept(element("div", {}, side, content));
  return (links, ...nodes) => {
    side.hidden = !links.length;
    page.className = links.length ? "beside" : "";
    patch(side, links);
    patch(content, nodes);
    return page;
  };
}
