// Asking the server, and showing the wait, the emptiness or the error.
import { element } from "/shared/components.js";

const RETRY = 500; // ms, while the server is busy

export const query = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value !== "" && value != null));
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const list = (lines) => element("ul", {}, lines.map((line) => element("li", {}, line)));
export const state = (...content) => element("div", { className: "state" }, ...content);

/** The answer to a request. While the server is busy it asks again, and tells `onbusy`. */
export async function ask(path, { json, onbusy, ...options } = {}) {
  if (json) Object.assign(options, { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } });
  for (;;) {
    const response = await fetch(`/api/${path}`, options).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The server does not answer. Is geojax serve still running?");
    });
    const isJson = response.headers.get("Content-Type") === "application/json";
    const answer = await (isJson ? response.json() : response.arrayBuffer());
    const cause = answer.error ?? `The server failed (${response.status}). Its terminal says why.`;
    if (!response.ok) throw Object.assign(new Error(cause), { isStale: response.status === 409 });
    if (response.status !== 202) return answer;
    onbusy?.(answer.busy);
    await new Promise((resume) => setTimeout(resume, RETRY));
  }
}

/** An element that shows a wait, and then what `render` makes of the answer, or the error. */
export function loading(path, options, render) {
  const box = element("div");
  const wait = (text) => box.replaceChildren(state(`${text}…`));
  async function load() {
    box.ariaBusy = true;
    wait(options.waiting ?? "Loading");
    try {
      box.replaceChildren(...[render(await ask(path, { ...options, onbusy: wait }))].flat().filter(Boolean));
      dispatchEvent(new Event("rendered"));
    } catch (error) {
      if (error.name === "AbortError") return;
      const cause = element("span", { className: "error", role: "alert" }, error.message);
      box.replaceChildren(state(cause, element("button", { onclick: load }, "Try again")));
    }
    box.ariaBusy = false;
  }
  load();
  return box;
}

/** Show a message, with a button for each of the `actions`, until it is closed or the view changes. */
export function tell(text, actions = {}) {
  const box = document.getElementById("message");
  const all = Object.entries({ ...actions, Close: () => (box.hidden = true) });
  box.replaceChildren(text, ...all.map(([title, onclick]) => element("button", { onclick }, title)));
  box.hidden = false;
}

/** Send a change. If it fails, the cause is told and there is no answer. */
export const change = (method, path, json) =>
  ask(path, { method, json }).catch(({ message, isStale }) => tell(message, isStale ? { Reload: () => location.reload() } : {}));
