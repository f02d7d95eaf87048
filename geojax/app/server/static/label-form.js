// The form in which one shape's label is typed, or its suggested label accepted.
import { inTurn, send } from "/actions.js";
import { request } from "/api.js";
import { drafts } from "/store.js";
import { element, kept } from "/widgets.js";

// The most characters in a label, which is the server's limit too.
export const MAX_LABEL = 200;
// What the button says of a saved label, by its source.
const SAVED = { accepted: "✓ Accepted", imported: "✓ Read in" };

/** Return the ids and the versions of the shapes whose typed labels are not saved. */
export const unsavedKeys = () => Object.entries(drafts.all("label")).flatMap(([id, { version }]) => [id, version]).filter(Boolean);

/**
 * Create a form that saves a shape's label. It starts with the suggestion if the shape has no label yet.
 *
 * What is typed is a draft until it is saved. The method `update` takes a newer state of the shape, and `change`
 * returns what saving would send, or null if that is nothing.
 */
export function labelForm(shape) {
  const input = element("input", { placeholder: "label", maxLength: MAX_LABEL, oninput, onfocus: () => void (draft() || input.select()) });
  input.setAttribute("list", "classes");
  const [submit, remark] = [element("button"), element("small")];
  const form = kept(element("form", { className: "naming", onsubmit }, input, submit, remark));
  let isDeclined = false; // once its label has been emptied, its suggestion is not offered again
  /** Return the key of the shape's draft. It may have been typed before the file was renamed. */
  const draftKey = () => Object.entries(drafts.all("label")).find(([, own]) => own.version && own.version === shape.version)?.[0] ?? shape.id;
  const draft = () => drafts.get("label", draftKey());
  const setDraft = (value) => (drafts.set("label", draftKey(), value), show());
  const untouched = () => shape.label ?? shape.suggestion ?? "";

  /** Keep what has been typed, with the label that the shape had when the typing began. */
  function oninput() {
    const was = draft() ? draft().was : shape.label;
    setDraft(input.value === (shape.label ?? "") && !shape.suggestion ? undefined : { text: input.value, was, version: shape.version });
  }

  /** Save the label. The focus moves on at once, so that the next can be typed meanwhile. */
  function onsubmit(event) {
    event.preventDefault();
    form.closest(".card")?.nextSibling?.querySelector("input").focus();
    saveLabels([form]);
  }

  /** Show the draft or else the label, and whether that is saved, suggested or new. */
  function show() {
    const own = draft(), text = own?.text ?? untouched();
    if (input.value !== text) input.value = text, document.activeElement === input && input.select();
    const isReplaced = own && own.text.trim() !== shape.label && (own.was !== shape.label || own.isRefused);
    input.ariaLabel = `Label of ${shape.name}`;
    submit.textContent = own ? "Save" : shape.label ? SAVED[shape.source] ?? "✓ Saved" : shape.suggestion ? "Accept" : "Save";
    remark.textContent = isReplaced ? `Not saved. Elsewhere it was ${shape.label ? `named “${shape.label}”` : "left without a label"}.`
      : own ? "Not saved yet." : shape.label ? "" : sureness(shape);
    form.classList.toggle("unsaved", !!own);
    form.dataset.source = own ? "" : shape.source ?? (shape.suggestion ? "suggested" : "");
  }

  form.isTyped = () => !!draft();
  form.change = () => {
    const own = draft(), label = (own?.text ?? untouched()).trim() || null;
    if (!own && (shape.label || !label)) return null;
    return { id: shape.id, version: shape.version, label, was: own ? own.was : null, source: own ? "typed" : "accepted" };
  };
  /** Take in a change that has been saved. Typing may have gone on since it was sent. */
  form.settle = ({ label, source }) => {
    const own = draft();
    isDeclined ||= !label;
    shape = { ...shape, label, source: label && source, suggestion: null };
    setDraft(own && own.text.trim() !== (label ?? "") ? { ...own, was: label } : undefined);
  };
  /** Let the next saving replace the label that was given elsewhere, now that the user has been told. */
  form.acknowledge = (label) => {
    shape = { ...shape, label };
    if (draft() && draft().was !== label) setDraft({ ...draft(), was: label, isRefused: true });
  };
  form.update = (next) => ((shape = isDeclined ? { ...next, suggestion: null } : next), show());
  show();
  return form;
}

/** Say how sure a shape's suggestion is. */
function sureness({ suggestion, probability, runner_up, is_former }) {
  if (!suggestion) return "";
  if (is_former) return "Its label before the file changed.";
  return probability === null ? "A guess: unlike any named" : `${Math.floor(100 * probability)}% sure, else ${runner_up}`;
}

/** Save what some forms hold, as one change. */
export const saveLabels = (forms) => inTurn(async () => {
  const pairs = forms.map((form) => [form, form.change()]).filter(([, change]) => change);
  if (!pairs.length) return;
  try {
    await send("PUT", "labels", pairs.map(([, change]) => change));
  } catch (error) {
    for (const [form, { id }] of error.status === 409 ? pairs.filter(([form]) => form.isTyped()) : []) {
      form.acknowledge((await request(`shapes/${id}`)).label);
    }
    throw error;
  }
  for (const [form, change] of pairs) form.settle(change);
});
