// The views' URLs, such as #/shapes?folder=clips, and the links between them.
import { queryString } from "/api.js";
import { rememberPosition } from "/position.js";
import { element } from "/widgets.js";

/** Return the URL of the view at a path, with these values as its query. */
export const routeUrl = (path, values = {}) => `#/${path}?${queryString(values)}`.replace(/\?$/, "");

/** Go to a URL. The `state` is stored with it in the browser's history. */
export function navigate(href, state = {}) {
  rememberPosition();
  history.pushState(state, "", href);
  dispatchEvent(new Event("navigated"));
}

/** Create a link, which is marked as the current page if `isCurrent`. */
export const link = (text, href, isCurrent) => element("a", { href, "aria-current": isCurrent ? "page" : null }, text);

/** Create a row of links that set `values[name]` to each key of `titles`. By default the first is current. */
export function tabs(path, values, name, titles) {
  const current = values[name] ?? ("" in titles ? "" : Object.keys(titles)[0]);
  const links = Object.entries(titles).map(([value, title]) => link(title, routeUrl(path, { ...values, [name]: value }), value === current));
  return element("nav", {}, links);
}
