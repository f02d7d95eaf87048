// A report's rows of cards, with their filter and their "Show more" button.
// It comes last in the report's one script, after components.js, scatter.js and page-plot.js.

// How many rows are added at a time.
const ROWS_PER_STEP = 25;

/** Return a path without its last step. */
const parentOf = (path) => path.replace(/[^\\/]*[\\/]?$/, "");

// The report's content. Shapes are referred to by their indices in `names`, `parts`, `files` and `images`.
const data = JSON.parse(byId("data").textContent);
// The folder that holds all the shapes. It is named once, and each card has the rest of its path.
const commonFolder = data.names.reduce((folder, name) => {
  while (!name.startsWith(folder)) folder = parentOf(folder);
  return folder;
}, parentOf(data.names[0] ?? ""));
// The rows that pass the filter, each as `[title, cards]`.
let matchingRows = [];

/** Create the card of the shape with this index. */
function cardOf([shape, caption, mark]) {
  const name = data.names[shape].slice(commonFolder.length);
  return card({ name, part: data.parts[shape], image: data.images[shape], lines: data.files[shape] ?? [], caption, mark });
}

/** Append the next matching rows, and update their count. */
function showMore() {
  const rows = byId("strips").children;
  const next = matchingRows.slice(rows.length, rows.length + ROWS_PER_STEP);
  byId("strips").append(...next.map(([title, cards]) => cardRow(title, cards.map(cardOf))));
  byId("count").textContent = matchingRows.length ? `${rows.length} of ${matchingRows.length}` : "None";
  byId("more").hidden = rows.length === matchingRows.length;
}

/** Show only the rows that contain the filter's text. Those with it in their title or first card come first. */
function applyFilter() {
  const contains = (text) => text.toLowerCase().includes(byId("filter").value.toLowerCase());
  const matches = ([shape]) => contains(data.names[shape]) || contains(data.parts[shape] ?? "");
  const leading = data.strips.filter(([title, cards]) => contains(title) || cards.slice(0, 1).some(matches));
  matchingRows = [...new Set([...leading, ...data.strips.filter(([, cards]) => cards.some(matches))])];
  byId("strips").replaceChildren();
  showMore();
}

byId("folder").textContent = commonFolder && `In ${commonFolder}`;
byId("filter").oninput = applyFilter;
byId("more").onclick = showMore;
applyFilter();
if (data.scatter) showPlot(byId("scatter"), data.scatter, cardOf);
