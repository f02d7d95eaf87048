// A report's rows of pictures. It follows components.js and scatter.js in one script.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const STEP = 25;

// The folder that holds all the shapes is named once, and each card has the rest of its path.
const folderOf = (name) => name.replace(/[^\\/]*[\\/]?$/, "");
const shared = data.names.reduce((folder, name) => {
  while (!name.startsWith(folder)) folder = folderOf(folder);
  return folder;
}, folderOf(data.names[0] ?? ""));
byId("folder").textContent = shared && `In ${shared}`;

function cardOf([shape, caption, mark]) {
  const name = data.names[shape].slice(shared.length);
  const lines = data.files[shape] ?? [];
  return card({ name, part: data.parts[shape], image: data.images[shape], lines, caption, mark });
}

let chosen = [];

function showMore() {
  const shown = byId("strips").children.length;
  for (const [title, cards] of chosen.slice(shown, shown + STEP)) {
    byId("strips").append(strip(title, cards.map(cardOf)));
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

byId("filter").oninput = filter;
byId("more").onclick = showMore;
filter();
if (data.scatter) scatter(byId("scatter"), data.scatter, cardOf);
