// The app's one store of state: the server's status with its revision, and the drafts that the user has not saved.
import { request } from "/api.js";

// The milliseconds between two requests for the status while a job is running.
const BUSY_POLL_MS = 500;
// The same while none is.
const IDLE_POLL_MS = 1500;

const events = new EventTarget();
// The number of the latest request for the status, its promise, and the timer of the next.
let asked = 0, latest, timer;

export const store = {
  /** The server's latest status, or undefined before the first has come. */
  status: undefined,
  /** Why the server did not answer the last time, if it did not. */
  failure: undefined,
  /** Call a listener on each new `status`, or only on each new `revision` of the library, until a signal aborts. */
  on: (type, listener, signal) => events.addEventListener(type, () => listener(store.status), { signal }),
};

/** Fetch the server's status now, tell the listeners, and schedule the next fetch. */
export const refreshStatus = () => (latest = fetchStatus(++asked));

/** Do that for the request with this number. If a later one has been made, that one counts. */
async function fetchStatus(number) {
  clearTimeout(timer);
  const answer = await request("status").catch((error) => error);
  if (number !== asked) return latest;
  const before = store.status;
  store.failure = answer instanceof Error ? answer.message : undefined;
  if (!store.failure) store.status = answer;
  const isBusy = !store.failure && Object.values(answer.jobs).some(({ state }) => state === "running");
  timer = setTimeout(refreshStatus, isBusy ? BUSY_POLL_MS : IDLE_POLL_MS);
  events.dispatchEvent(new Event("status"));
  if (before && before.revision !== store.status.revision) events.dispatchEvent(new Event("revision"));
}

/** Return the key under which the drafts of a kind are stored. Another library may later have the same port. */
const storageKey = (kind) => `${store.status.root}\n${kind}`;

/**
 * What has been typed or ticked but not saved, by its kind and a key.
 * Drafts belong to the browser's tab, so they outlive a change of view, Back and a reload.
 */
export const drafts = {
  all: (kind) => JSON.parse(sessionStorage.getItem(storageKey(kind)) ?? "{}"),
  get: (kind, key) => drafts.all(kind)[key],
  /** Store a draft, or drop it if the value is undefined. */
  set(kind, key, value) {
    sessionStorage.setItem(storageKey(kind), JSON.stringify({ ...drafts.all(kind), [key]: value }));
    dispatchEvent(new Event("draft"));
  },
};
