// Requests to the server's JSON interface, and the display of waiting and of errors.
import { button, element, notice, showMessage } from "/widgets.js";

// The milliseconds to wait before asking a busy server again.
const RETRY_MS = 500;

/** Return the query string for these values, leaving out those that are empty. */
export const queryString = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value !== "" && value != null));

/**
 * Request a path under /api, and return the answer as JSON or as bytes. `json` is a body to send.
 * While the server is busy, call `onbusy` with what it is doing, and ask again. A failure is thrown.
 */
export async function request(path, { json, onbusy, ...options } = {}) {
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
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}

/** Make a request and return its answer. If it fails, show the cause as a message and return undefined. */
export const requestOrReport = (method, path, json) =>
  request(path, { method, json }).catch(({ message, isStale }) =>
    showMessage(message, isStale ? { Reload: () => location.reload() } : {}));

/**
 * Create an element that requests a path, and fills itself with what `render` makes of the answer.
 * Until then it shows the text `options.waiting`. After a failure it shows the cause, and offers to try again.
 */
export function loadingBox(path, options, render) {
  const box = element("div");
  const showWaiting = (text) => box.replaceChildren(notice(`${text}…`));
  /** Make the request, and show its outcome. */
  async function load() {
    box.ariaBusy = true;
    showWaiting(options.waiting ?? "Loading");
    try {
      box.replaceChildren(...[render(await request(path, { ...options, onbusy: showWaiting }))].flat().filter(Boolean));
      dispatchEvent(new Event("rendered"));
    } catch (error) {
      if (error.name === "AbortError") return;
      const cause = element("span", { className: "error", role: "alert" }, error.message);
      box.replaceChildren(notice(cause, button("Try again", load)));
    }
    box.ariaBusy = false;
  }
  load();
  return box;
}
