// What the reports and the web app share. Names come from users' files, so they are only set as text.

/** An element with these properties and children. A name with a hyphen, or `role`, is an attribute. */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (!name.includes("-") && name !== "role") made[name] = value;
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

/** A shape's picture over its whole name, its folder, and further lines. With `href` it is a link. */
export function card({ name, part, image, lines = [], caption = "", mark = "", href }, ...controls) {
  const start = name.search(/[^\\/]*$/);
  const absent = element("div", { className: "absent" }, "no picture");
  const picture = image ? element("img", { alt: "", decoding: "async" }) : absent;
  if (image) {
    picture.loading = image.startsWith("data:") ? "eager" : "lazy";
    picture.onerror = () => picture.replaceWith(absent);
    picture.src = image;
  }
  const text = element(
    "span",
    { className: "caption" },
    element("b", {}, name.slice(start)),
    part && element("b", {}, `[${part}]`),
    element("small", {}, [name.slice(0, start), ...lines].filter(Boolean).join("\n")),
    caption,
  );
  const content = href ? element("a", { href }, picture, text) : [picture, text];
  return element("figure", { className: `card ${mark}` }, content, ...controls);
}

/** A row of cards under a title. */
export function strip(title, cards, ...rest) {
  const row = element("div", { className: "cards" }, cards);
  return element("section", {}, element("h3", {}, title), row, ...rest);
}

/** A drop-down list of `[value, text]` pairs under a label. */
export function choice(label, options, value, onchange) {
  const list = options.map(([value, text]) => element("option", { value }, text));
  const select = element("select", { onchange: () => onchange(select.value) }, list);
  select.value = value;
  return element("label", {}, `${label} `, select);
}
