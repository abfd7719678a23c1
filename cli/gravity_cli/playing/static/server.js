// Talking to the server, one task at a time.

import { phone } from "./common.js";
import { clearError, showError } from "./errors.js";

const NO_ANSWER =
  "The server does not answer. Start gravity play again, and a saved game goes on where it was.";

// Call the route `/api/PATH`, and return its JSON. With a `body` it is a POST, and otherwise a GET.
// The other options go in the query string. If the server reports an error, that is thrown.
export async function request(path, { body, ...query } = {}) {
  const given = Object.entries({ ...query, narrow: Number(phone.matches) });
  const search = new URLSearchParams(given.filter(([, value]) => value !== undefined));
  const sent = body === undefined || body instanceof Blob ? body : JSON.stringify(body);

  const response = await fetch(`/api/${path}?${search}`, {
    method: sent ? "POST" : "GET",
    body: sent,
  }).catch(() => Promise.reject(new Error(NO_ANSWER)));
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
export function enqueue(task) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue
    .then(task)
    .catch(showError)
    .then(() => (document.body.ariaBusy = --waiting > 0));
}

// Queue a task that the person has asked for. Only such a task clears the error that is shown, so
// an agent's move cannot hide one.
export const enqueueForUser = (task) =>
  enqueue(() => {
    clearError();
    return task();
  });
