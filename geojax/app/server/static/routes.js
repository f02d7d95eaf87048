// The views' URLs, such as #/shapes?folder=clips, and the links between them.
import { controls, element } from "/widgets.js";
import { queryString } from "/api.js";

/** Return the URL of the view at a path, with these values as its query. */
export const routeUrl = (path, values = {}) => `#/${path}?${queryString(values)}`.replace(/\?$/, "");
/** Draw the current view again. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/** Go to a URL. The `state` is stored with it in the browser's history. */
export function navigate(href, state = {}) {
  history.pushState(state, "", href);
  redraw();
}

/** Create a link, which is marked as the current page if `isCurrent`. */
export const link = (text, href, isCurrent) => element("a", { href, "aria-current": isCurrent ? "page" : null }, text);

/** Create a row of links that set `values[name]` to each key of `titles`. By default the first is current. */
export function tabs(path, values, name, titles) {
  const current = values[name] ?? Object.keys(titles)[0];
  const links = Object.entries(titles).map(([value, title]) =>
    link(title, routeUrl(path, { ...values, offset: null, [name]: value }), value === current));
  return element("nav", {}, links);
}

/** Create the links to the previous and the next page, for `total` items in pages of this `size`. */
export function pageLinks(path, values, total, size) {
  const offset = +(values.offset ?? 0);
  const pageLink = (text, offset) => element("a", { className: "button", href: routeUrl(path, { ...values, offset }) }, text);
  return controls(offset > 0 && pageLink("Previous", Math.max(0, offset - size)),
    offset + size < total && pageLink("Next", offset + size));
}
