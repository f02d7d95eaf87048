// Requests to the server's JSON interface.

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
    if (!response.ok) throw Object.assign(new Error(cause), { status: response.status });
    if (response.status !== 202) return answer;
    onbusy?.(answer.busy);
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}
