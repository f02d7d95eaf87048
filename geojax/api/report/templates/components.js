// The building blocks that the reports and the web app share: elements, cards, drop-down lists and keys.
// Names come from users' files, so they are only ever set as text, and never as HTML.

// The direction in which each arrow key moves a canvas's content, as `[across, down]`.
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
// The number of steps by which each key zooms in.
const ZOOM_KEYS = { "+": 1, "=": 1, "-": -1 };

/** Limit a value to the range from `low` to `high`. */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * Create an element with these properties and children. Children that are false or absent are skipped.
 * A property whose name has a hyphen, or is `role`, is set as an attribute.
 */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (!name.includes("-") && name !== "role") node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

/** Return the element with this id. */
export const byId = (id) => document.getElementById(id);

/** Create a row of controls that wraps in a narrow window. */
export const controls = (...children) => element("div", { className: "controls" }, ...children);

/** Return a file's name as nodes that break after its separators, and never inside its extension. */
export function breakable(name) {
  const [, stem, extension] = name.match(/^(.*?)([^\W_]?(?:\.[A-Za-z0-9]{1,5})*)$/s);
  const words = stem.split(/(?<=[_\\/+,])/).flatMap((word) => [word, element("wbr")]).slice(0, -1);
  return [...words, element("span", { className: "unbroken" }, extension)];
}

/**
 * Create a shape's card: its picture above its file name, its folder, further `lines` and a `caption`.
 * `mark` is a CSS class for the outline. With `href` the card is a link, and `extras` go below that.
 */
export function card({ name, part, image, lines = [], caption = "", mark = "", href }, ...extras) {
  const nameStart = name.search(/[^\\/]*$/);
  const placeholder = element("div", { className: "absent" }, "no picture");
  const loading = image?.startsWith("data:") ? "eager" : "lazy";
  const onerror = ({ target }) => target.replaceWith(placeholder);
  const picture = image ? element("img", { alt: "", decoding: "async", loading, onerror, src: image }) : placeholder;
  const text = element("span", { className: "caption" },
    element("b", {}, breakable(name.slice(nameStart))),
    part && element("b", {}, `[${part}]`),
    element("small", {}, nameStart > 0 && breakable(name.slice(0, nameStart)),
      lines.filter(Boolean).map((line, number) => (number || nameStart ? `\n${line}` : line))),
    caption);
  const content = href ? element("a", { href }, picture, text) : [picture, text];
  return element("figure", { className: `card ${mark}` }, content, ...extras);
}

/** Create a section with a title, a row of cards, and any further content. */
export const cardRow = (title, cards, ...rest) =>
  element("section", {}, element("h3", {}, title), element("div", { className: "cards" }, cards), ...rest);

/** Create a labelled drop-down list of `[value, text]` pairs, which calls `onchange` with the new value. */
export function dropdown(label, options, value, onchange, properties = {}) {
  const items = options.map(([value, text]) => element("option", { value }, text));
  const select = element("select", { ...properties, onchange: () => onchange(select.value) }, items);
  select.value = value;
  return element("label", {}, `${label} `, select);
}

/** Make a canvas call `move(across, down)` for an arrow key, `zoom(steps)` for plus or minus, and `enter` for Enter. */
export function onKeys(canvas, move, zoom, enter) {
  canvas.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key in ARROWS) move(...ARROWS[event.key]);
    else if (event.key in ZOOM_KEYS) zoom(ZOOM_KEYS[event.key]);
    else if (event.key === "Enter" && enter) enter();
    else return;
    event.preventDefault();
  };
}
