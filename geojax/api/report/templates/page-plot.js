// A report's map or morphospace: a scatter plot with a legend, a tooltip, and choices of axes and colour.
// It follows components.js and scatter.js in the report's one script.

// Colours for a few groups, after Okabe and Ito, which colour-blind readers can tell apart.
const GROUP_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c1e"];
// Five stops of the viridis colour map, for numbers.
const RAMP = ["#482878", "#31688e", "#1f9e89", "#6ece58", "#fde725"];
// With more groups than this there is no legend.
const MAX_IN_LEGEND = 30;
// With more points than this the dots are drawn smaller.
const MAX_LARGE_DOTS = 500;
// The gap between the pointer and the tooltip, in pixels.
const TOOLTIP_OFFSET = 14;
// The least distance between two ticks, and that of the ticks from the edge of the plot, in pixels.
const MIN_TICK_GAP = 60;
const EDGE = 48;

/** Return the smallest of 1, 2 and 5 times a power of ten that is at least this large. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((digit) => digit * power).find((step) => step >= least);
}

/** Return the multiples of a step that lie between two values. */
function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

/** Return the corners of the convex hull of some points, in order, by Andrew's monotone chain. */
function convexHull(points) {
  const turnsLeft = ([ax, ay], [bx, by], [cx, cy]) => (bx - ax) * (cy - ay) > (by - ay) * (cx - ax);
  const chain = (ordered) =>
    ordered.reduce((corners, point) => {
      while (corners.length > 1 && !turnsLeft(...corners.slice(-2), point)) corners.pop();
      return [...corners, point];
    }, []);
  const sorted = [...points].sort(([ax, ay], [bx, by]) => ax - bx || ay - by);
  return [...chain(sorted), ...chain(sorted.reverse())];
}

/** Return a table's cell for display, with a number rounded to four digits. */
const formatCell = (cell) => (typeof cell === "number" ? String(+cell.toPrecision(4)) : cell);
/** Return the smallest and the largest of some values. */
const range = (values) => [Math.min(...values), Math.max(...values)];
/** Create a legend's sample of a colour or a gradient. */
const swatch = (background, kind = "") => element("span", { className: `key ${kind}`, style: `background: ${background}` });

/** Return a function that gives the colour of a cell of a column, and the elements of that column's legend. */
function colourScale({ cells, groups }) {
  if (groups.length) {
    // Steps of the golden angle keep any number of hues apart.
    const hue = (n) => `hsl(${n * 137.5} 65% ${38 + 10 * (n % 3)}%)`;
    const colours = groups.length > GROUP_COLOURS.length ? groups.map((_, n) => hue(n)) : GROUP_COLOURS;
    const legend = groups.map((group, n) => element("span", {}, swatch(colours[n]), group));
    return [(cell) => colours[groups.indexOf(cell)], groups.length > MAX_IN_LEGEND ? [] : legend];
  }
  const [low, high] = range(cells.filter((cell) => cell !== null));
  const colourOf = (cell) => {
    const position = ((cell - low) / (high - low || 1)) * (RAMP.length - 1);
    const stop = Math.min(Math.floor(position), RAMP.length - 2);
    return `color-mix(in srgb, ${RAMP[stop]}, ${RAMP[stop + 1]} ${100 * (position - stop)}%)`;
  };
  const ramp = swatch(`linear-gradient(to right, ${RAMP})`, "ramp");
  return [colourOf, [element("span", {}, formatCell(low), ramp, formatCell(high))]];
}

/** Fill a container with the plot of a report's points. `cardOf` makes the tooltip for the shape under the pointer. */
function showPlot(container, { shapes, points, unit, axes, columns }, cardOf) {
  const chosen = { Across: 0, Up: 1, Colour: 0 };
  const canvas = element("canvas", { role: "img", "aria-label": "Shapes as points" });
  const legend = controls();
  const tooltip = element("div", { id: "tip", hidden: true });
  const radius = points.length > MAX_LARGE_DOTS ? 3.5 : 6;
  const plot = new ScatterPlot(canvas, { radius, margin: axes.length ? 72 : 36, drawBelow: axes.length ? drawAxes : null });

  /** Draw a line through the origin along each of the chosen axes, their ticks and names, and the groups' outlines. */
  function drawAxes(context, style) {
    const [x, y] = plot.toScreen([0, 0]);
    context.fillStyle = style.getPropertyValue("--line");
    context.fillRect(0, y, plot.width, 1);
    context.fillRect(x, 0, 1, plot.height);
    Object.assign(context, { fillStyle: style.getPropertyValue("--quiet"), font: "13px system-ui", textAlign: "center" });
    context.fillText(axes[chosen.Across], plot.width / 2, plot.height - 10);
    const step = roundStep((MIN_TICK_GAP * unit) / plot.scale);
    const [[left, top], [right, bottom]] = [[EDGE, 12], [plot.width - 24, plot.height - EDGE]].map((corner) => plot.toData(corner));
    for (const value of multiples(step, left * unit, right * unit)) {
      const [at] = plot.toScreen([value / unit, 0]);
      context.fillRect(at, plot.height - EDGE, 1, 5);
      context.fillText(formatCell(value), at, plot.height - EDGE + 18);
    }
    context.rotate(-Math.PI / 2);
    context.fillText(axes[chosen.Up], -plot.height / 2, 18);
    for (const value of multiples(step, -bottom * unit, -top * unit)) {
      const [, at] = plot.toScreen([0, -value / unit]);
      context.fillRect(-at, EDGE - 5, 1, 5);
      context.fillText(formatCell(value), -at, EDGE - 10);
    }
    context.rotate(Math.PI / 2);
    const { groups } = columns[chosen.Colour];
    for (const group of groups.length > MAX_IN_LEGEND ? [] : groups) drawOutline(context, plot.dots.filter((dot) => dot.cell === group));
  }

  /** Shade the convex hull of one group's dots in their colour. */
  function drawOutline(context, dots) {
    if (dots.length < 3) return;
    context.beginPath();
    for (const corner of convexHull(dots.map((dot) => plot.toScreen(dot.position)))) context.lineTo(...corner);
    context.closePath();
    Object.assign(context, { fillStyle: dots[0].colour, strokeStyle: dots[0].colour, globalAlpha: 0.12 });
    context.fill();
    context.globalAlpha = 1;
    context.stroke();
  }

  /** Position and colour the dots as is now chosen, and renew the legend. */
  function update() {
    const column = columns[chosen.Colour];
    const [colourOf, keys] = colourScale(column);
    plot.dots = column.cells.map((cell, n) => {
      const position = [points[n][chosen.Across], -points[n][chosen.Up]];
      return { position, colour: cell === null ? "--line" : colourOf(cell), shape: shapes[n], cell };
    });
    const [[left, right], [top, bottom]] = [0, 1].map((axis) => range(plot.dots.map((dot) => dot.position[axis])));
    plot.view = { x: (left + right) / 2, y: (top + bottom) / 2, zoom: 1 };
    plot.span = [right - left, bottom - top];
    plot.draw();
    legend.replaceChildren(...keys);
  }

  canvas.onpointerleave = () => (tooltip.hidden = true);
  canvas.onpointermove = canvas.onpointerdown = (event) => {
    const dot = plot.dotAt(event, 2 * radius);
    tooltip.hidden = !dot;
    if (!dot) return;
    if (dot !== tooltip.dot) tooltip.replaceChildren(cardOf([dot.shape, formatCell(dot.cell) ?? "no value", ""]));
    tooltip.dot = dot;
    tooltip.style.left = `${Math.min(event.clientX + TOOLTIP_OFFSET, innerWidth - tooltip.offsetWidth)}px`;
    tooltip.style.top = `${Math.min(event.clientY + TOOLTIP_OFFSET, innerHeight - tooltip.offsetHeight)}px`;
  };
  const options = { Colour: columns.map(({ name }) => name), Across: axes, Up: axes };
  const dropdowns = Object.entries(options).map(([label, names]) =>
    dropdown(label, [...names.entries()], chosen[label], (value) => ((chosen[label] = +value), update())));
  container.append(controls(axes.length ? dropdowns : []), canvas, legend, tooltip);
  update();
}
