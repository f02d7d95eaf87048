// The 3D viewer: a shape drawn with WebGL, which the pointer or the keys turn and zoom.
// The web app imports it. A notebook's view has it pasted in after the two files below, without these imports.
import { clamp, element, onKeys } from "./components.js";
import { fitCanvas } from "./scatter.js";

// This projects vertices orthographically for a camera at an azimuth and an elevation, with z up.
const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 position; layout(location = 1) in vec3 paint;
uniform vec2 angles, scale; uniform vec3 centre; out vec3 seen, tint;
void main() {
  vec2 c = cos(angles), s = sin(angles);
  vec3 right = vec3(-s.x, c.x, 0), eye = vec3(c.x * c.y, s.x * c.y, s.y);
  seen = (position - centre) * mat3(right, cross(eye, right), eye);
  tint = paint;
  gl_Position = vec4(seen.xy * scale, -0.45 * seen.z, 1);
}`;
// This shades faces flat. Normals come from screen-space derivatives, so a file's winding plays no part.
// Paint is shaded only lightly, so that it can be read against its key.
const FRAGMENT_SHADER = `#version 300 es
precision highp float; uniform bool painted, cut; in vec3 seen, tint; out vec4 colour;
void main() {
  float light = max(dot(normalize(cross(dFdx(seen), dFdy(seen))), vec3(-0.35, 0.4, 0.85)), 0.0);
  vec3 plain = mix(vec3(0.13, 0.24, 0.41), vec3(0.68, 0.81, 0.93), pow(light, 1.3));
  if (cut && seen.z > 0.0) discard;
  colour = vec4(painted ? tint * (0.55 + 0.45 * light) : plain, 1);
}`;
// The pixels of dragging that one press of an arrow key stands for.
const KEY_STEP = 20;
// The factor by which a key zooms.
const ZOOM_STEP = 1.2;

/** Create a canvas that shows one surface, or return null. The arguments are as for `sceneViewer`. */
export const shapeViewer = (bytes, signal, colours = null, view = undefined) => sceneViewer([{ bytes, colours }], signal, view)?.canvas ?? null;

/**
 * Show some surfaces together, or return null if the browser lacks WebGL. `signal` releases the canvas.
 *
 * - `surfaces`: for each, its `bytes` as `surface_bytes` in surfaces.py packs them, and optionally its `colours`,
 *   a byte each of red, green and blue for each corner of each face.
 * - `view`: the camera's `azimuth` and `elevation` in radians, and its `zoom`. Turning the shapes updates it. It may
 *   have the `centre` to look at, and `isCut` to cut away what lies in front of that.
 *
 * Return the `canvas`, the function `look` that takes another view, and `showOnly` that takes numbers of surfaces.
 */
export function sceneViewer(surfaces, signal, view = { azimuth: -Math.PI / 3, elevation: 0.44, zoom: 0.95 }) {
  const label = "The shape in 3D. Arrow keys turn it, and plus and minus zoom";
  const canvas = element("canvas", { tabIndex: 0, role: "img", "aria-label": label });
  const gl = canvas.getContext("webgl2");
  if (!gl) return null;
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  const uniform = (name) => gl.getUniformLocation(program, name);

  /** Copy an array into a new buffer of this kind, which stays bound. */
  function upload(kind, array) {
    gl.bindBuffer(kind, gl.createBuffer());
    gl.bufferData(kind, array, gl.STATIC_DRAW);
  }

  /** Make an array the shader's input at a location, with three numbers of this type for each vertex. */
  function setInput(location, array, type) {
    upload(gl.ARRAY_BUFFER, array);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, 3, type, type === gl.UNSIGNED_BYTE, 0, 0);
  }

  /** Copy a surface to the graphics card, and return the function that draws it. */
  function prepare({ bytes, colours }) {
    const vertices = new Float32Array(bytes, 4, 3 * new DataView(bytes).getUint32(0, true));
    const [corners, arrays] = [new Uint32Array(bytes, 4 + vertices.byteLength), gl.createVertexArray()];
    gl.bindVertexArray(arrays);
    if (colours) {
      // Faces that meet at a vertex may differ in colour, so each corner gets a vertex of its own.
      setInput(0, new Float32Array(3 * corners.length).map((_, i) => vertices[3 * corners[Math.floor(i / 3)] + (i % 3)]), gl.FLOAT);
      setInput(1, colours, gl.UNSIGNED_BYTE);
    } else {
      setInput(0, vertices, gl.FLOAT);
      upload(gl.ELEMENT_ARRAY_BUFFER, corners);
    }
    return () => {
      gl.bindVertexArray(arrays);
      gl.uniform1i(uniform("painted"), colours ? 1 : 0);
      if (colours) gl.drawArrays(gl.TRIANGLES, 0, corners.length);
      else gl.drawElements(gl.TRIANGLES, corners.length, gl.UNSIGNED_INT, 0);
    };
  }

  const drawers = surfaces.map(prepare);
  let shown = drawers;
  gl.enable(gl.DEPTH_TEST);

  /** Draw the surfaces from the current direction. */
  function draw() {
    const { width, height } = canvas;
    const side = view.zoom * Math.min(width, height);
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniform2f(uniform("angles"), view.azimuth, view.elevation);
    gl.uniform2f(uniform("scale"), side / width, side / height);
    gl.uniform3fv(uniform("centre"), view.centre ?? [0, 0, 0]);
    gl.uniform1i(uniform("cut"), view.isCut ? 1 : 0);
    for (const drawSurface of shown) drawSurface();
  }

  /** Turn the shape as if it were dragged by these numbers of pixels, and zoom by a factor. */
  function turn(across, down, factor = 1) {
    view.azimuth -= across / 100;
    view.elevation += down / 100;
    view.zoom = clamp(view.zoom * factor, 0.3, 20);
    draw();
  }

  fitCanvas(canvas, draw);
  canvas.onpointerdown = ({ pointerId }) => canvas.setPointerCapture(pointerId);
  canvas.onpointermove = (event) => event.buttons && turn(event.movementX, event.movementY);
  canvas.onwheel = (event) => (event.preventDefault(), turn(0, 0, Math.exp(-event.deltaY / 600)));
  onKeys(canvas, (across, down) => turn(KEY_STEP * across, -KEY_STEP * down), (steps) => turn(0, 0, ZOOM_STEP ** steps));
  // A page may hold only a few WebGL contexts, so release this one when the view is left.
  signal.addEventListener("abort", () => gl.getExtension("WEBGL_lose_context")?.loseContext());
  const look = (next) => (Object.assign(view, next), draw());
  return { canvas, look, showOnly: (numbers) => ((shown = numbers.map((number) => drawers[number])), draw()) };
}
