// What the page's parts share: finding and making elements, and small pieces of wording.

export const byId = (id) => document.getElementById(id);

// Unlike a handler such as `onkeydown`, a listener cancels nothing by returning false.
export const on = (id, type, listener) => byId(id).addEventListener(type, listener);

// Children are appended as nodes or as text, never as markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Like `element`, for SVG, where attributes take the place of properties.
export function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export const option = (value, label = value) => element("option", { value }, String(label));
export const inSeatColour = (seat, text) => element("span", { className: `seat-${seat}` }, text);

// `text` as nodes, with each player's name in its colour.
export function coloured(text, colours) {
  const parts = text.split(new RegExp(`\\b(${colours.join("|")})\\b`));
  // The pattern captures the names, so they are the parts at odd indices.
  return parts.map((part, index) => (index % 2 ? inSeatColour(colours.indexOf(part), part) : part));
}

export const percent = (chance, digits = 0) => `${(100 * chance).toFixed(digits)}%`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const HUMAN = "human";
export const countPeople = (view) => view.names.filter((name) => name === HUMAN).length;
export const phone = matchMedia("(max-width: 560px)");

// `recall` and `remember` keep settings across a reload, if the browser allows local storage.
export function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(`gravity-env ${key}`));
  } catch {
    return null;
  }
}

export function remember(key, value) {
  try {
    localStorage.setItem(`gravity-env ${key}`, JSON.stringify(value));
  } catch {
    // The page works without it.
  }
}
