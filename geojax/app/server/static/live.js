// Elements that show an answer of the server, and keep it current as the library changes.
import { request } from "/api.js";
import { store } from "/store.js";
import { button, element, kept, notice, patch } from "/widgets.js";

/**
 * Create an element that requests a path, and fills itself with what `render` makes of the answer.
 *
 * With each new revision of the library it asks again, and changes only what differs. Its method `reload` does that
 * at once. `path` and `options.json` may be functions, which are called for each request. With `options.once` the
 * library's revisions are ignored. The text `options.waiting` stands in until the first answer.
 */
export function liveBox(path, { signal, once, waiting = "Loading", json, ...options }, render) {
  const box = kept(element("div"));
  const valueOf = (value) => (value instanceof Function ? value() : value);
  let controller, isFilled = false;

  box.reload = async () => {
    controller?.abort();
    const own = (controller = new AbortController());
    const onbusy = (text) => isFilled || patch(box, notice(`${text}…`));
    box.ariaBusy = true;
    onbusy(waiting);
    try {
      const answer = await request(valueOf(path), { ...options, json: valueOf(json), onbusy, signal: AbortSignal.any([signal, own.signal]) });
      if (own.signal.aborted || signal.aborted) return;
      patch(box, render(answer));
      isFilled = true;
    } catch (error) {
      if (error.name === "AbortError") return;
      isFilled = false;
      patch(box, notice(element("span", { className: "error", role: "alert" }, error.message), button("Try again", box.reload)));
    }
    box.ariaBusy = false;
    dispatchEvent(new Event("rendered"));
  };
  if (!once) store.on("revision", box.reload, signal);
  box.reload();
  return box;
}

/**
 * Create a live box for one page of a list that shrinks as it is worked on.
 *
 * The page keeps its items, in the browser's history, until `turn` replaces them. So nothing moves under the pointer,
 * and the next page starts with the first item that has not been seen. `keysOf` gives the keys of an answer's items,
 * and `first` those of items that must lead a new page. `render` is given the answer and the buttons that turn pages.
 */
export function pagedBox(path, { signal, keysOf, first = () => [] }, render) {
  const page = () => history.state?.page ?? { skip: [], number: 0 };
  const box = liveBox(path, { signal, method: "POST", json: () => ({ ...page(), first: first() }) }, (answer) => {
    const only = keysOf(answer);
    history.replaceState({ ...history.state, page: { ...page(), only: only.length ? only : undefined } }, "");
    return render(answer, [page().number > 0 && button("Previous", () => history.back()), answer.more > 0 && button("Next", next)]);
  });
  /** Go on to the items that no page has shown yet. */
  function next() {
    const { skip, only = [], number } = page();
    history.pushState({ page: { skip: [...skip, ...only], number: number + 1 } }, "");
    box.reload().then(() => scrollTo(0, 0));
  }
  /** Replace the page by the start of the list as it is now. */
  box.renew = () => (history.replaceState({}, ""), box.reload());
  return box;
}
