// The scatter plot on a canvas, for the reports' maps and morphospaces and for the web app's map.
// A report has this file pasted into its one script, so it must import nothing.

// Dots of up to this radius, in CSS pixels, are drawn as squares, which is faster and looks the same.
const MAX_SQUARE_RADIUS = 1.5;

/** Keep a canvas's bitmap at the resolution of the screen, and call `draw` whenever its size changes. */
export function fitCanvas(canvas, draw) {
  new ResizeObserver(() => {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    if (canvas.width) draw();
  }).observe(canvas);
}

/**
 * Dots on a canvas, with one scale for both axes so that distances can be compared. The y axis points down.
 *
 * Its owner may change these fields, and then call `redraw`:
 * - `dots`: objects with a `position` of `[x, y]`, and a `colour`, which may be the name of a CSS variable.
 * - `view`: the `x` and `y` at the centre of the canvas, and the `zoom`.
 * - `span`: the width and the height of the data that fit on the canvas at zoom 1.
 * - `margin` and `radius`, in CSS pixels, and the dots' `opacity`.
 * - `drawBelow` and `drawAbove`: functions to call before and after the dots are drawn. They are given the 2D
 *   context and the canvas's computed style.
 * An abort `signal` among the fields releases the plot's listener.
 */
export class ScatterPlot {
  constructor(canvas, fields) {
    Object.assign(this, { canvas, dots: [], span: [1, 1], opacity: 1 }, fields);
    fitCanvas(canvas, () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw(), { signal: fields.signal });
  }

  /** Return the position on the canvas, in CSS pixels, of a position in the data. */
  toScreen([x, y]) {
    return [this.width / 2 + (x - this.view.x) * this.scale, this.height / 2 + (y - this.view.y) * this.scale];
  }

  /** Return the position in the data of a position on the canvas. */
  toData([x, y]) {
    return [this.view.x + (x - this.width / 2) / this.scale, this.view.y + (y - this.height / 2) / this.scale];
  }

  /** The number of CSS pixels in one unit of the data. */
  get scale() {
    const [across, down] = [this.width - 2 * this.margin, this.height - 2 * this.margin];
    return this.view.zoom / (Math.max(this.span[0] / across, this.span[1] / down) || 1);
  }

  /** Return the dot that is nearest to a pointer event, if any is within `reach` pixels of it. */
  dotAt({ offsetX, offsetY }, reach, dots = this.dots) {
    const [x, y] = this.toData([offsetX, offsetY]);
    const distance = ({ position }) => this.scale * Math.hypot(position[0] - x, position[1] - y);
    return dots.filter((dot) => distance(dot) < reach).sort((a, b) => distance(a) - distance(b))[0];
  }

  /** Draw the plot in the next frame, once, however often this is called until then. */
  redraw() {
    this.frame ??= requestAnimationFrame(() => ((this.frame = null), this.draw()));
  }

  /** Draw the plot now. */
  draw() {
    const { canvas, radius } = this;
    if (!canvas.clientWidth) return; // it is hidden, or has left the page
    const [context, style] = [canvas.getContext("2d"), getComputedStyle(canvas)];
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    this.drawBelow?.(context, style);
    context.globalAlpha = this.opacity;
    for (const [index, { position, colour }] of this.dots.entries()) {
      if (colour !== this.dots[index - 1]?.colour) context.fillStyle = style.getPropertyValue(colour) || colour;
      const [x, y] = this.toScreen(position);
      if (radius <= MAX_SQUARE_RADIUS) context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      else {
        context.beginPath();
        context.arc(x, y, radius, 0, 2 * Math.PI);
        context.fill();
      }
    }
    context.globalAlpha = 1;
    this.drawAbove?.(context, style);
  }
}
