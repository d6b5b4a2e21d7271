// Calls to the service, which may want a token.

import { byId } from "./dom.js";

let signingIn = null;

function signIn() {
  const [dialog, field] = [byId("sign-in"), byId("token")];
  signingIn ??= new Promise((done) => {
    const finish = () => {
      if (!/^[!-~]+$/.test(field.value.trim())) return;
      sessionStorage.setItem("token", field.value.trim());
      field.value = "";
      signingIn = null;
      dialog.close();
      done();
    };
    byId("sign").onclick = finish;
    field.onkeyup = (event) => event.key === "Enter" && finish();
    dialog.onclose = () => signingIn && dialog.showModal();
    dialog.showModal();
  });
  return signingIn;
}

/** The response, whatever its status. A plain object as `body` is sent as JSON. */
export async function send(path, body, { signal, type } = {}) {
  const token = sessionStorage.getItem("token");
  const json = body?.constructor === Object;
  const headers = {
    ...(token && { Authorization: `Bearer ${token}` }),
    ...((json || type) && { "Content-Type": type ?? "application/json" }),
  };
  const options = { method: body ? "POST" : "GET", body: json ? JSON.stringify(body) : body, headers, signal };
  const response = await fetch(path, options).catch((error) => {
    throw signal?.aborted ? error : new Error("The service does not answer. Is it still running?");
  });
  if (response.status !== 401) return response;
  if (token === sessionStorage.getItem("token")) await signIn();
  return send(path, body, { signal, type });
}

/** The response, or an error with the service's own words. */
export async function call(path, body, signal) {
  const response = await send(path, body, { signal });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The service answered ${response.status}.`);
}

export const ask = async (path, body, signal) => (await call(path, body, signal)).json();
export const notices = (response) => JSON.parse(response.headers.get("Hilum-Notices") ?? "[]");

const constants = new Map();

/** An answer that cannot change while the service runs. */
export function constant(path) {
  if (!constants.has(path)) {
    const answer = ask(path);
    answer.catch(() => constants.delete(path));
    constants.set(path, answer);
  }
  return constants.get(path);
}

export async function findingsById() {
  return new Map((await constant("findings")).map((finding) => [finding.id, finding]));
}

/**
 * Gives a function that runs tasks of which only the latest counts: a new one aborts the one before, so a slow
 * answer never lands on a newer study. `region` is marked busy meanwhile, and a failure is shown in `alert`.
 */
export function latest(region, alert) {
  let current;
  return async (task) => {
    current?.abort();
    const { signal } = (current = new AbortController());
    region.setAttribute("aria-busy", "true");
    alert.textContent = "";
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) alert.textContent = error.message;
    } finally {
      if (!signal.aborted) region.setAttribute("aria-busy", "false");
    }
  };
}
