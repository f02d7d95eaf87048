// Naming shapes, and accepting or correcting the suggestions for the rest.
import { element } from "/shared/components.js";
import { change, count, loading, query, state } from "/api.js";
import { grid, shapeCard } from "/cards.js";
import { address, link, pages, redraw, tabs } from "/routes.js";

const PAGE = 48;

/** A form that saves a shape's label. It starts with the suggestion, if there is no label yet. */
export function namingForm(shape) {
  const input = element("input", {
    value: shape.label ?? shape.suggestion ?? "", placeholder: "label", maxLength: 200,
    "aria-label": `Label of ${shape.name}`, oninput: show, onfocus: () => input.select(),
  });
  input.setAttribute("list", "classes");
  const button = element("button");
  const form = element("form", { className: "naming", onsubmit: save }, input, button);
  form.wanted = () => ({ id: shape.id, label: input.value.trim() || null, was: shape.label });

  function show() {
    const { label, was } = form.wanted();
    button.textContent = label === was && was ? "✓ Saved" : label && label === shape.suggestion ? "Accept" : "Save";
    form.closest(".card")?.classList.toggle("right", !!was && label === was);
  }

  async function save(event) {
    event.preventDefault();
    const wanted = form.wanted();
    // On at once, so that the next name can be typed while this one is saved.
    form.closest(".card")?.nextSibling?.querySelector("input").focus();
    if (await change("PUT", "labels", [wanted])) shape.label = wanted.label;
    show();
  }

  show();
  return form;
}

export function labels({ values, signal, status }) {
  return [element("h1", {}, "Labels"), loading(`labels?${query(values)}`, { signal }, ({ classes, unnamed, total, shapes }) => {
    const forms = shapes.map(namingForm);
    const cards = shapes.map((shape, n) => shapeCard(shape, { caption: shape.runner_up && `else ${shape.runner_up}` }, forms[n]));
    const isSuggested = shapes.some((shape) => shape.suggestion);
    async function acceptAll() {
      const wanted = forms.map((form) => form.wanted()).filter(({ label, was }) => label !== was);
      if (await change("PUT", "labels", wanted)) redraw();
    }
    const named = status.shapes - unnamed;
    const hint = values.show === "named" ? "Empty a label to take it away."
      : classes.length < 2 ? "Name a few shapes of two kinds or more, and ask for suggestions. Enter saves a name."
      : "Enter accepts a suggestion, or saves what you type over it. Only those go into the label file.";
    const main = element("div", {},
      element("div", { className: "controls" },
        tabs("labels", values, "show", { doubtful: "Most doubtful", sure: "Surest", named: "Named" }),
        values.show !== "named" && element("button", { onclick: redraw }, "Suggest again"),
        isSuggested && element("button", { onclick: acceptAll }, `Accept these ${shapes.length}`),
        element("a", { className: "button primary", href: "/api/labels.csv", download: "labels.csv" }, "Save the label file")),
      element("p", { className: "quiet" }, `${count(named, "shape")} named, and ${unnamed.toLocaleString("en")} to go. ${hint}`),
      cards.length ? grid(cards) : state(values.show === "named" ? "No shape has a label yet." : "No shapes are left to name here."),
      pages("labels", values, total, PAGE),
      element("datalist", { id: "classes" }, classes.map(([value]) => element("option", { value }))));
    const to = (label) => address("labels", { show: values.show, label });
    const side = element("nav", { className: "side", "aria-label": "Classes" }, link("All classes", to(null), !values.label),
      classes.map(([name, number]) => link([name, element("small", {}, number)], to(name), name === values.label)));
    return element("div", { className: "beside" }, side, main);
  })];
}
