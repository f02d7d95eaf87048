// The view for labelling shapes: suggestions to accept or correct, the classes, and the label file.
import { inTurn, send, showMessage } from "/actions.js";
import { queryString } from "/api.js";
import { grid, shapeCard } from "/cards.js";
import { labelForm, MAX_LABEL, saveLabels, unsavedKeys } from "/label-form.js";
import { pagedBox } from "/live.js";
import { link, navigate, routeUrl, tabs } from "/routes.js";
import { drafts, store } from "/store.js";
import { button, controls, element, formatNumber, hint, kept, keyedNodes, notice, patch, plural, sidebarPage } from "/widgets.js";

// The lists of shapes.
const TABS = { doubtful: "Most doubtful", sure: "Surest", named: "Named", accepted: "Accepted" };
// The most second spellings, and the most notes on a label file, that are pointed out at once.
const MAX_REMARKS = 3;

/** Create the view of one page of shapes, each with its label form, beside the list of classes. */
export function labelsView({ values, signal }) {
  const isNamed = ["named", "accepted"].includes(values.show);
  const [page, cardBox, bar, options] = [sidebarPage("Classes"), kept(grid([])), kept(controls()), element("datalist", { id: "classes" })];
  const [files, renaming] = [fileControls(), values.label && renameForm(values)];
  const forms = () => [...cardBox.querySelectorAll("form")];
  const typed = () => forms().filter((form) => form.isTyped());
  const suggested = () => forms().filter((form) => !form.isTyped() && form.change());
  const accept = kept(button("", () => saveLabels(suggested())));
  const saveTyped = kept(button("", () => saveLabels(typed()), { className: "primary" }));
  let cards, classNames;

  /** Start with new cards. An old one keeps the suggestion that it first showed, so that none changes unseen. */
  function resetCards() {
    cards = keyedNodes((shape) => `${shape.id} ${shape.version}`, (shape) => {
      const form = labelForm(shape), card = shapeCard(shape, {}, form);
      let shown = shape.suggestion && shape;
      card.update = (next) => {
        if (!classNames.has(shown?.suggestion)) shown = next.suggestion && next;
        const { suggestion, probability, runner_up } = shown ?? next;
        form.update({ ...next, suggestion: next.label ? null : suggestion, probability, runner_up });
      };
      return card;
    });
  }

  /** Bring the two buttons that save many labels up to date. */
  function showCounts() {
    Object.assign(accept, { textContent: `Accept these ${suggested().length}`, hidden: !suggested().length });
    Object.assign(saveTyped, { textContent: `Save the ${typed().length} typed`, hidden: !typed().length });
  }

  const keysOf = ({ shapes }) => shapes.flatMap(({ id, version }) => [id, version]);
  const renew = kept(button("Suggest again", () => inTurn(() => (resetCards(), box.renew()))));
  resetCards();
  const box = pagedBox(`labels/page?${queryString(values)}`, { signal, keysOf, first: unsavedKeys }, (answer, turning) => {
    const { classes, shapes, spellings } = answer;
    classNames = new Set(classes.map(([name]) => name));
    patch(cardBox, cards(shapes));
    patch(options, classes.map(([value]) => element("option", { value })));
    patch(bar, tabs("labels", values, "show", TABS), !isNamed && renew, accept, saveTyped);
    showCounts();
    const classUrl = (label) => routeUrl("labels", { show: values.show, label });
    const links = classes.map(([name, number]) => link([name, element("small", {}, formatNumber(number))], classUrl(name), name === values.label));
    return page([link("All classes", classUrl(null), !values.label), ...links],
      bar, progress(answer, isNamed), spellings.slice(0, MAX_REMARKS).map(spellingRemark), classNames.has(values.label) && renaming,
      shapes.length ? cardBox : notice(isNamed ? "No shape has such a label yet." : "No shapes are left to name here."), controls(turning));
  });
  addEventListener("draft", () => queueMicrotask(showCounts), { signal });
  return [element("div", { className: "heading" }, element("h1", {}, "Labels"), files), box, options];
}

/** Create the line that counts the labels, and says what to do next. */
function progress({ classes, unnamed, accepted, absent }, isNamed) {
  const advice = isNamed ? "Empty a label to take it away."
    : classes.length < 2 ? "Name a few shapes of two kinds or more, or start from the folders. Enter saves a name."
    : "Enter accepts a suggestion, or saves what you type over it.";
  const named = classes.reduce((sum, [, number]) => sum + number, 0);
  return hint(`${plural(named, "shape")} named${accepted ? `, ${formatNumber(accepted)} of them by accepted suggestions` : ""}, and ${formatNumber(unnamed)} to go. ${advice}`,
    absent > 0 && ` ${plural(absent, "more label")} will return if the files do, which are not in the library now.`);
}

/** Give a class another name, which merges it with any class of that name. */
const rename = (was, label) => send("POST", "labels/rename", { was, label });

/** Create the remark on two classes that seem to be one, with a button to keep each spelling. */
const spellingRemark = ([first, second]) => element("p", { className: "remark" }, `“${first}” and “${second}” may be one class. `,
  ...[[second, first], [first, second]].map(([was, label]) => button(`Call all “${label}”`, () => inTurn(() => rename(was, label)))));

/** Create the form that renames the class that is shown. */
function renameForm(values) {
  const key = `rename ${values.label}`;
  const input = element("input", {
    required: true, maxLength: MAX_LABEL, value: drafts.get("field", key) ?? "", placeholder: "a new name, or another class",
    oninput: () => drafts.set("field", key, input.value),
  });
  input.setAttribute("list", "classes");
  /** Send the new name, and go to that class. */
  const submit = () => inTurn(async () => {
    await rename(values.label, input.value);
    drafts.set("field", key, undefined);
    navigate(routeUrl("labels", { ...values, label: input.value.trim() }));
  });
  return kept(element("form", { className: "controls", onsubmit: (event) => (event.preventDefault(), submit()) },
    element("label", {}, `Call “${values.label}” `, input), element("button", {}, "Rename or merge")));
}

/** Create the controls that read labels from the folders or from a file, and that save the label file. */
function fileControls() {
  const read = (file) => inTurn(async () => {
    const { changed, notes } = await send("POST", `labels/import?${queryString({ name: file?.name })}`, null, { body: file });
    const outcome = changed ? store.status.last_change.text : `${file?.name ?? "The folders"} gave no new labels`;
    const rest = notes.length > MAX_REMARKS ? [`and ${plural(notes.length - MAX_REMARKS, "more note")}`] : [];
    showMessage(`${[outcome, ...notes.slice(0, MAX_REMARKS), ...rest].join("; ")}.`, changed && !notes.length ? "done" : "note");
  });
  const chooser = element("input", { type: "file", id: "label-file", hidden: true, onchange: () => (read(chooser.files[0]), (chooser.value = "")) });
  const warn = () => unsavedKeys().length > 0 && showMessage("The file lacks the labels that are typed but not saved yet.", "note");
  return controls(button("Start from the folders", () => read()), button("Read a label file", () => chooser.click()), chooser,
    element("a", { className: "button primary", href: "/api/labels.csv", download: "labels.csv", onclick: () => void warn() }, "Save the label file"));
}
