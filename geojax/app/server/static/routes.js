// Each view has an address, such as #/shapes?folder=clips.
import { element } from "/shared/components.js";
import { query } from "/api.js";

export const address = (path, values = {}) => `#/${path}?${query(values)}`.replace(/\?$/, "");
export const redraw = () => dispatchEvent(new Event("redraw"));

/** Go to an address. What is `kept` comes back with it in the browser's history. */
export function go(href, kept = {}) {
  history.pushState(kept, "", href);
  redraw();
}

export const link = (text, href, isCurrent) => element("a", { href, "aria-current": isCurrent ? "page" : null }, text);

/** A row of links, of which that to `values[name]`, or else the first, is current. */
export function tabs(path, values, name, titles) {
  const current = values[name] ?? Object.keys(titles)[0];
  const links = Object.entries(titles).map(([value, title]) =>
    link(title, address(path, { ...values, offset: null, [name]: value }), value === current));
  return element("nav", {}, links);
}

/** Links to the page before and the page after. */
export function pages(path, values, total, size) {
  const offset = +(values.offset ?? 0);
  const to = (text, offset) => element("a", { className: "button", href: address(path, { ...values, offset }) }, text);
  return element("div", { className: "controls" },
    offset > 0 && to("Previous", Math.max(0, offset - size)), offset + size < total && to("Next", offset + size));
}
