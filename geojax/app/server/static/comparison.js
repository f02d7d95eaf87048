// The views of two shapes in one 3D scene: what differs between them, and which of their points match.
import { liveBox } from "/live.js";
import { link, routeUrl } from "/routes.js";
import { factList } from "/shape.js";
import { sceneViewer } from "/shared/viewer.js";
import { button, controls, element, hint, notice, plural } from "/widgets.js";

/** Decode base64 text into bytes. */
const decode = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
/** Create the square of a legend for a kind of change. */
const key = (kind) => element("span", { className: `key ${kind}` });

/** Create the view of what the second shape adds to the first and removes from it. */
export const differenceView = (context) => sceneView(context, "difference", "Laying one on the other", (scene, viewer) => {
  const { changes, change_count, summary } = scene;
  const items = changes.map(({ kind, text, view }) =>
    element("li", {}, button([key(kind), text], () => viewer?.look(view), { className: "change" })));
  return [
    changes.length > 0 && [hint("Choose a change to look at it."), element("ul", { className: "changes" }, items)],
    change_count > changes.length && hint(`There are ${plural(change_count - changes.length, "smaller change")} too.`),
    "Not seen" in summary && hint(key("unseen"), "not seen by the scan"),
    factList(summary),
  ].flat();
});

/** Create the view in which the matching points of two shapes have the same colour. */
export const matchView = (context) => sceneView(context, "match", "Matching their points", () =>
  [hint("Points of the same colour and stripe correspond.")]);

/** Create a view of two shapes that are painted in this way. `describe` makes what stands beside the scene. */
function sceneView({ ids: [first, second], signal }, paint, waiting, describe) {
  const options = { signal, once: true, waiting };
  return [element("h1", {}, paint === "match" ? "Match" : "Difference"), liveBox(`shapes/${first}/scene/${second}?paint=${paint}`, options, (scene) => {
    const surfaces = scene.surfaces.map(({ bytes, colours }) => ({ bytes: decode(bytes).buffer, colours: decode(colours) }));
    const viewer = sceneViewer(surfaces, signal, { ...scene.view });
    /** Create the choice that shows the surfaces with these numbers. */
    const choice = (text, numbers) => element("label", {},
      element("input", { type: "radio", name: "shown", checked: numbers.length > 1, onchange: () => viewer.showOnly(numbers) }), ` ${text}`);
    const names = scene.shapes.flatMap(({ id, name, part }, n) =>
      [`${"AB"[n]}${scene.is_beside ? [", on the left,", ", on the right,"][n] : ""} is `, link(part ? `${name} [${part}]` : name, routeUrl(`shape/${id}`)), element("br")]);
    const picture = viewer
      ? [viewer.canvas, controls(choice("Both", [0, 1]), choice("Only A", [0]), choice("Only B", [1]), button("Show the whole", () => viewer.look(scene.view)))]
      : notice("This browser has no WebGL. `geojax diff --report` and `geojax match --report` draw pictures.");
    return [
      element("p", { className: "sentence" }, scene.sentence),
      hint(names),
      ...scene.notes.map((note) => hint(`Note: ${note}`)),
      element("div", { className: "halves scene" }, element("div", { className: "pinned" }, picture), element("div", {}, describe(scene, viewer))),
    ];
  })];
}
