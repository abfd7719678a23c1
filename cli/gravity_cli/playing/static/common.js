// What the page's parts share: finding and making elements, and talking to the server.

export const byId = (id) => document.getElementById(id);

// Children are appended as nodes or as text, never as markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export async function ask(path, body) {
  const sent = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(`/api/${path}`, { method: sent ? "POST" : "GET", body: sent }).catch(
    () => Promise.reject(new Error("The server does not answer. Is `gravity play` still running?")),
  );
  const data = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(data.error);
  return data;
}

let queue = Promise.resolve();
let waiting = 0;

// Tasks run one after another, so an answer never overtakes an earlier one.
export function inTurn(task) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue
    .then(() => (byId("error").hidden = true))
    .then(task)
    .catch((error) => Object.assign(byId("error"), { hidden: false, textContent: error.message }))
    .then(() => (document.body.ariaBusy = --waiting > 0));
}

export const percent = (chance, digits = 0) => `${(100 * chance).toFixed(digits)}%`;
