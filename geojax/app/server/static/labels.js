// The view for labelling shapes, and for accepting or correcting the suggested labels.
import { loadingBox, queryString, requestOrReport } from "/api.js";
import { grid, shapeCard } from "/cards.js";
import { link, pageLinks, redraw, routeUrl, tabs } from "/routes.js";
import { button, controls, element, formatNumber, hint, notice, plural, withSidebar } from "/widgets.js";

// The number of shapes on a page, which is the server's default.
const PAGE_SIZE = 48;
// The most characters in a label, which is the server's limit too.
export const MAX_LABEL = 200;

/**
 * Create a form that saves a shape's label. It starts with the suggestion if the shape has no label yet.
 * Its method `change` returns what saving would send.
 */
export function labelForm(shape) {
  const input = element("input", {
    value: shape.label ?? shape.suggestion ?? "", placeholder: "label", maxLength: MAX_LABEL,
    "aria-label": `Label of ${shape.name}`, oninput: update, onfocus: () => input.select(),
  });
  input.setAttribute("list", "classes");
  const submit = element("button");
  const form = element("form", { className: "naming", onsubmit: save }, input, submit);
  form.change = () => ({ id: shape.id, label: input.value.trim() || null, was: shape.label });

  /** Make the button and the card's outline show whether the typed label is saved, suggested or new. */
  function update() {
    const { label, was } = form.change();
    submit.textContent = label === was && was ? "✓ Saved" : label && label === shape.suggestion ? "Accept" : "Save";
    form.closest(".card")?.classList.toggle("right", !!was && label === was);
  }

  /** Send the typed label to the server. */
  async function save(event) {
    event.preventDefault();
    const change = form.change();
    // Move on at once, so that the next label can be typed while this one is saved.
    form.closest(".card")?.nextSibling?.querySelector("input").focus();
    if (await requestOrReport("PUT", "labels", [change])) shape.label = change.label;
    update();
  }

  update();
  return form;
}

/** Create the view of one page of shapes, each with its label form, beside the list of classes. */
export function labelsView({ values, signal, status }) {
  return [element("h1", {}, "Labels"), loadingBox(`labels?${queryString(values)}`, { signal }, ({ classes, unnamed, total, shapes }) => {
    const forms = shapes.map(labelForm);
    const cards = shapes.map((shape, n) => shapeCard(shape, { caption: shape.runner_up && `else ${shape.runner_up}` }, forms[n]));
    const isSuggested = shapes.some((shape) => shape.suggestion);
    /** Save every label on this page that differs from the stored one. */
    async function acceptAll() {
      const changes = forms.map((form) => form.change()).filter(({ label, was }) => label !== was);
      if (await requestOrReport("PUT", "labels", changes)) redraw();
    }
    const named = status.shapes - unnamed;
    const advice = values.show === "named" ? "Empty a label to take it away."
      : classes.length < 2 ? "Name a few shapes of two kinds or more, and ask for suggestions. Enter saves a name."
      : "Enter accepts a suggestion, or saves what you type over it. Only those go into the label file.";
    const main = element("div", {},
      controls(
        tabs("labels", values, "show", { doubtful: "Most doubtful", sure: "Surest", named: "Named" }),
        values.show !== "named" && button("Suggest again", redraw),
        isSuggested && button(`Accept these ${shapes.length}`, acceptAll),
        element("a", { className: "button primary", href: "/api/labels.csv", download: "labels.csv" }, "Save the label file")),
      hint(`${plural(named, "shape")} named, and ${formatNumber(unnamed)} to go. ${advice}`),
      cards.length ? grid(cards) : notice(values.show === "named" ? "No shape has a label yet." : "No shapes are left to name here."),
      pageLinks("labels", values, total, PAGE_SIZE),
      element("datalist", { id: "classes" }, classes.map(([value]) => element("option", { value }))));
    const classUrl = (label) => routeUrl("labels", { show: values.show, label });
    const links = classes.map(([name, number]) => link([name, element("small", {}, number)], classUrl(name), name === values.label));
    return withSidebar("Classes", [link("All classes", classUrl(null), !values.label), ...links], main);
  })];
}
