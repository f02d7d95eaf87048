// The script of a mesh's view in a notebook. It is pasted after the viewer, into a frame of its own.

/** Return the bytes of a text that is compressed with zlib and encoded in base 64. */
function unpack(text) {
  const packed = new Blob([Uint8Array.from(atob(text), (character) => character.charCodeAt(0))]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

const data = JSON.parse(byId("data").textContent);
const [surface, colours] = await Promise.all([data.surface, data.colours].map((text) => text && unpack(text)));
let shown = new AbortController();

/** Release the canvas, and make a new one if the view is wanted. Without a canvas, the still picture shows through. */
function setShown(isWanted) {
  shown.abort();
  shown = new AbortController();
  const canvas = isWanted && shapeViewer(surface, shown.signal, colours, data.view);
  document.body.replaceChildren(...(canvas ? [canvas] : []));
  if (canvas) canvas.addEventListener("webglcontextlost", () => canvas.remove());
}

// A page may hold only a few WebGL contexts, and a notebook many views. So only those on the screen hold one.
new IntersectionObserver((changes) => setShown(changes.at(-1).isIntersecting)).observe(document.body);
document.body.onpointerenter = () => document.querySelector("canvas") || setShown(true);
// The wheel scrolls the notebook until the view is clicked.
addEventListener("wheel", (event) => document.hasFocus() || event.stopPropagation(), { capture: true });
