// A report's map or morphospace. It follows components.js in one script.

// Okabe and Ito's colours, which the colour-blind tell apart, and the stops of viridis.
const DISTINCT = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c1e"];
const RAMP = ["#482878", "#31688e", "#1f9e89", "#6ece58", "#fde725"];
const [WIDTH, HEIGHT, MARGIN, MOST_IN_LEGEND] = [760, 560, 36, 30];

function drawn(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const rounded = (cell) => (typeof cell === "number" ? String(+cell.toPrecision(4)) : cell);
const range = (values) => [Math.min(...values), Math.max(...values)];

/** A column's colour for a cell, and its legend. */
function colouring({ cells, groups }) {
  const key = (colour, kind = "") => element("span", { className: `key ${kind}`, style: `background: ${colour}` });
  if (groups.length) {
    const many = groups.length > DISTINCT.length;
    const colour = (n) => (many ? `hsl(${n * 137.5} 65% ${38 + 10 * (n % 3)}%)` : DISTINCT[n]);
    const legend = groups.map((group, n) => element("span", {}, key(colour(n)), group));
    return [(cell) => colour(groups.indexOf(cell)), groups.length > MOST_IN_LEGEND ? [] : legend];
  }
  const [low, high] = range(cells.filter((cell) => cell !== null));
  const colour = (cell) => {
    const place = ((cell - low) / (high - low || 1)) * (RAMP.length - 1);
    const stop = Math.min(Math.floor(place), RAMP.length - 2);
    return `color-mix(in srgb, ${RAMP[stop]}, ${RAMP[stop + 1]} ${100 * (place - stop)}%)`;
  };
  const ramp = key(`linear-gradient(to right, ${RAMP})`, "ramp");
  return [colour, [element("span", {}, rounded(low), ramp, rounded(high))]];
}

/** Fill a container with points that show their shapes, and with choices of axes and colour. */
function scatter(container, { shapes, points, axes, columns }, cardOf) {
  const chosen = { Across: 0, Up: 1, Colour: 0 };
  const plot = drawn("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Shapes as points" });
  const legend = element("div", { className: "controls" });
  const tip = element("div", { id: "tip", hidden: true });

  function draw() {
    const column = columns[chosen.Colour];
    const [colour, keys] = colouring(column);
    const [[left, right], [bottom, top]] = [chosen.Across, chosen.Up].map((axis) => range(points.map((p) => p[axis])));
    // One scale for both axes, so that distances compare.
    const scale = 1 / (Math.max((right - left) / (WIDTH - 2 * MARGIN), (top - bottom) / (HEIGHT - 2 * MARGIN)) || 1);
    const x = (value) => WIDTH / 2 + scale * (value - (left + right) / 2);
    const y = (value) => HEIGHT / 2 - scale * (value - (top + bottom) / 2);
    const dots = points.map((point, n) => {
      const cell = column.cells[n];
      const dot = drawn("circle", { cx: x(point[chosen.Across]), cy: y(point[chosen.Up]), r: points.length > 500 ? 3.5 : 6 });
      dot.style.fill = cell === null ? "var(--line)" : colour(cell);
      dot.onpointerleave = () => (tip.hidden = true);
      dot.onpointerenter = ({ clientX, clientY }) => {
        tip.hidden = false;
        tip.replaceChildren(cardOf([shapes[n], rounded(cell) ?? "no value", ""]));
        tip.style.left = `${Math.min(clientX + 14, innerWidth - tip.offsetWidth)}px`;
        tip.style.top = `${Math.min(clientY + 14, innerHeight - tip.offsetHeight)}px`;
      };
      return dot;
    });
    const guides = axes.length ? [
      drawn("line", { x1: 0, x2: WIDTH, y1: y(0), y2: y(0) }),
      drawn("line", { y1: 0, y2: HEIGHT, x1: x(0), x2: x(0) }),
      drawn("text", { x: WIDTH / 2, y: HEIGHT - 10 }, axes[chosen.Across]),
      drawn("text", { transform: `translate(18 ${HEIGHT / 2}) rotate(-90)` }, axes[chosen.Up]),
    ] : [];
    plot.replaceChildren(...guides, ...dots);
    legend.replaceChildren(...keys);
  }

  const options = { Colour: columns.map(({ name }) => name), Across: axes, Up: axes };
  const choices = Object.entries(options).map(([label, names]) =>
    choice(label, [...names.entries()], chosen[label], (value) => ((chosen[label] = +value), draw())));
  container.append(element("div", { className: "controls" }, axes.length ? choices : []), plot, legend, tip);
  draw();
}
