// Talking to the server, one task at a time.

import { phone } from "./common.js";
import { clearError, showError } from "./errors.js";

const SILENT =
  "The server does not answer. Start gravity play again, and a saved game goes on where it was.";

export async function ask(path, { body, ...query } = {}) {
  const given = Object.entries({ ...query, narrow: Number(phone.matches) });
  const search = new URLSearchParams(given.filter(([, value]) => value !== undefined));
  const sent = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(`/api/${path}?${search}`, {
    method: sent ? "POST" : "GET",
    body: sent,
  }).catch(() => Promise.reject(new Error(SILENT)));
  const data = await response
    .json()
    .catch(() => ({ error: `The server answered: ${response.statusText}.` }));
  if (data.error)
    throw Object.assign(new Error(data.error), { detail: data.detail, status: response.status });
  return data;
}

let queue = Promise.resolve();
let waiting = 0;

// Tasks run one after another, so an answer never overtakes an earlier one.
export function unasked(task) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue
    .then(task)
    .catch(showError)
    .then(() => (document.body.ariaBusy = --waiting > 0));
}

// Only what the person does next clears an error. An agent's move never does.
export const inTurn = (task) =>
  unasked(() => {
    clearError();
    return task();
  });
