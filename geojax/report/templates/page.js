// Names come from users' files, so they are only ever set as text.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const STEP = 25;

// The folder that holds all the shapes is named once, and each card has the rest of its path.
const folderOf = (name) => name.replace(/[^\\/]*[\\/]?$/, "");
const shared = data.names.reduce((folder, name) => {
  while (!name.startsWith(folder)) folder = folderOf(folder);
  return folder;
}, folderOf(data.names[0] ?? ""));
byId("folder").textContent = shared && `In ${shared}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function card([shape, caption, mark]) {
  const name = data.names[shape];
  const picture = data.images[shape]
    ? element("img", { src: data.images[shape], alt: name })
    : element("div", { className: "absent" }, "no picture");
  const start = name.search(/[^\\/]*$/);
  const facts = [name.slice(shared.length, start), ...(data.files[shape] ?? [])].filter(Boolean);
  const small = element("small", {}, facts.join("\n"));
  const part = data.parts[shape] ? [element("b", {}, `[${data.parts[shape]}]`)] : [];
  const title = element("b", {}, name.slice(start));
  const text = element("figcaption", {}, title, ...part, small, caption);
  return element("figure", { className: mark, title: name }, picture, text);
}

let chosen = [];

function showMore() {
  const shown = byId("strips").children.length;
  for (const [title, cards] of chosen.slice(shown, shown + STEP)) {
    const row = element("div", { className: "cards" }, ...cards.map(card));
    byId("strips").append(element("section", {}, element("h3", {}, title), row));
  }
  const now = byId("strips").children.length;
  byId("count").textContent = chosen.length ? `${now} of ${chosen.length}` : "None";
  byId("more").hidden = now === chosen.length;
}

function filter() {
  const wanted = byId("filter").value.toLowerCase();
  const has = (text) => text.toLowerCase().includes(wanted);
  const named = ([shape]) => has(data.names[shape]) || has(data.parts[shape] ?? "");
  const leading = data.strips.filter(([title, cards]) => has(title) || cards.slice(0, 1).some(named));
  chosen = [...new Set([...leading, ...data.strips.filter(([, cards]) => cards.some(named))])];
  byId("strips").replaceChildren();
  showMore();
}

function drawMap(canvas, tip) {
  const context = canvas.getContext("2d");
  const place = (share) => (0.03 + 0.94 * share) * canvas.width;
  for (const [, , colour, x, y] of data.points) {
    context.fillStyle = colour;
    context.beginPath();
    context.arc(place(x), place(y), data.points.length > 1000 ? 4 : 7, 0, 2 * Math.PI);
    context.fill();
  }
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onpointermove = (event) => {
    const zoom = canvas.width / canvas.clientWidth;
    const away = ([, , , x, y]) =>
      Math.hypot(place(x) - event.offsetX * zoom, place(y) - event.offsetY * zoom);
    const nearest = data.points.reduce((a, b) => (away(b) < away(a) ? b : a));
    tip.hidden = away(nearest) > 30;
    tip.replaceChildren(card([nearest[0], nearest[1], ""]));
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - 140)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)}px`;
  };
}

byId("filter").oninput = filter;
byId("more").onclick = showMore;
filter();
if (byId("map")) drawMap(byId("map"), byId("tip"));
