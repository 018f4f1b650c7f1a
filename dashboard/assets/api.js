// Calls to the dashboard's server.

const PROOF = "rackwright.proof";

/** @typedef {{access: "admin" | "viewer", name: string, rackLabel: string}} Session */

/** Fires "ended" when the server no longer knows the session. */
export const sessionEvents = new EventTarget();

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
export async function request(path, options) {
  const proof = localStorage.getItem(PROOF) ?? "";
  const headers = { "content-type": "application/json", "x-session-proof": proof };
  const reply = await fetch(`/api/${path}`, { ...options, headers });
  if (reply.ok) return reply;
  if (reply.status === 401 && path !== "login") sessionEvents.dispatchEvent(new Event("ended"));
  const refusal = await reply.json().catch(() => ({}));
  throw new Error(refusal.error ?? `the server answered ${reply.status}`);
}

/**
 * @param {string} path
 * @param {object} body
 */
export async function post(path, body) {
  return (await request(path, { method: "POST", body: JSON.stringify(body) })).json();
}

/**
 * @param {string} token
 * @param {string} name
 */
export async function logIn(token, name) {
  localStorage.setItem(PROOF, (await post("login", { token, name })).proof);
}

export async function logOut() {
  await post("logout", {});
  localStorage.removeItem(PROOF);
}

/** @returns {Promise<Session | null>} */
export async function currentSession() {
  return localStorage.getItem(PROOF) ? (await request("session")).json() : null;
}

/** @param {unknown} error */
export function causeOf(error) {
  return error instanceof Error ? error.message : String(error);
}
