// The 3D viewer: a shape drawn with WebGL, which the pointer or the keys turn and zoom.
import { fitCanvas } from "/shared/scatter.js";
import { clamp, element, onKeys } from "/widgets.js";

// This projects vertices orthographically for a camera at an azimuth and an elevation, with z up.
const VERTEX_SHADER = `#version 300 es
in vec3 position; uniform vec2 angles, scale; out vec3 seen;
void main() {
  vec2 c = cos(angles), s = sin(angles);
  vec3 right = vec3(-s.x, c.x, 0), eye = vec3(c.x * c.y, s.x * c.y, s.y);
  seen = position * mat3(right, cross(eye, right), eye);
  gl_Position = vec4(seen.xy * scale, -0.9 * seen.z, 1);
}`;
// This shades faces flat. Normals come from screen-space derivatives, so a file's winding plays no part.
const FRAGMENT_SHADER = `#version 300 es
precision highp float; in vec3 seen; out vec4 colour;
void main() {
  float light = max(dot(normalize(cross(dFdx(seen), dFdy(seen))), vec3(-0.35, 0.4, 0.85)), 0.0);
  colour = vec4(mix(vec3(0.13, 0.24, 0.41), vec3(0.68, 0.81, 0.93), pow(light, 1.3)), 1);
}`;
// The pixels of dragging that one press of an arrow key stands for.
const KEY_STEP = 20;
// The factor by which a key zooms.
const ZOOM_STEP = 1.2;

/** Create a canvas that shows the bytes from the route /surface, or return null if the browser lacks WebGL. */
export function shapeViewer(bytes, signal) {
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
  const vertices = new Float32Array(bytes, 4, 3 * new DataView(bytes).getUint32(0, true));
  const corners = new Uint32Array(bytes, 4 + vertices.byteLength);
  for (const [kind, array] of [[gl.ARRAY_BUFFER, vertices], [gl.ELEMENT_ARRAY_BUFFER, corners]]) {
    gl.bindBuffer(kind, gl.createBuffer());
    gl.bufferData(kind, array, gl.STATIC_DRAW);
  }
  gl.enableVertexAttribArray(0);
  gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 0, 0);
  gl.enable(gl.DEPTH_TEST);

  let [azimuth, elevation, zoom] = [-Math.PI / 3, 0.44, 0.95];

  /** Draw the shape from the current direction. */
  function draw() {
    const { width, height } = canvas;
    const side = zoom * Math.min(width, height);
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniform2f(gl.getUniformLocation(program, "angles"), azimuth, elevation);
    gl.uniform2f(gl.getUniformLocation(program, "scale"), side / width, side / height);
    gl.drawElements(gl.TRIANGLES, corners.length, gl.UNSIGNED_INT, 0);
  }

  /** Turn the shape as if it were dragged by these numbers of pixels, and zoom by a factor. */
  function turn(across, down, factor = 1) {
    azimuth -= across / 100;
    elevation += down / 100;
    zoom = clamp(zoom * factor, 0.3, 20);
    draw();
  }

  fitCanvas(canvas, draw);
  canvas.onpointerdown = ({ pointerId }) => canvas.setPointerCapture(pointerId);
  canvas.onpointermove = (event) => event.buttons && turn(event.movementX, event.movementY);
  canvas.onwheel = (event) => (event.preventDefault(), turn(0, 0, Math.exp(-event.deltaY / 600)));
  onKeys(canvas, (across, down) => turn(KEY_STEP * across, -KEY_STEP * down), (steps) => turn(0, 0, ZOOM_STEP ** steps));
  // A page may hold only a few WebGL contexts, so release this one when the view is left.
  signal.addEventListener("abort", () => gl.getExtension("WEBGL_lose_context")?.loseContext());
  return canvas;
}
