// The picture and the moves on offer. A move is played once each of its spots has been clicked.

import { byId, element, percent } from "./common.js";

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const keysOf = (move) => move.spots.map((spot) => JSON.stringify(spot));

export function drawBoard(view, hint, play, picked = []) {
  const picture = view.picture
    ? new DOMParser().parseFromString(view.picture, "image/svg+xml").documentElement
    : element("pre", {}, view.text);
  const open = view.moves.filter((move) => picked.every((key) => keysOf(move).includes(key)));
  const spots = new Map();

  function click(key) {
    const now = picked.includes(key) ? picked.filter((one) => one !== key) : [...picked, key];
    const whole = open.find((move) => keysOf(move).every((one) => now.includes(one)));
    if (whole) play(whole.action);
    else drawBoard(view, hint, play, now);
  }

  for (const key of new Set(open.flatMap(keysOf))) {
    const [[x, y], width, height, rx] = JSON.parse(key);
    const look = picked.includes(key) ? "spot picked" : "spot";
    const spot = shape("rect", { class: look, x: x - width / 2, y: y - height / 2, width, height, rx });
    spot.onclick = () => click(key);
    picture.append(spot);
    spots.set(key, spot);
    if (hint?.chances) {
      const through = open.filter((move) => keysOf(move).includes(key));
      const label = shape("text", { class: "chance", x, y: y + height / 2 - 2 });
      label.append(percent(Math.max(...through.map((move) => hint.chances[move.action]))));
      picture.append(label);
    }
  }
  byId("board").replaceChildren(picture);
  byId("source").textContent = hint?.source ?? "";

  const told = Object.entries(hint?.words ?? {}).map(([action, words]) => ({ action, words, spots: [] }));
  const listed = view.moves.length ? open : told;
  if (hint?.chances) listed.sort((a, b) => hint.chances[b.action] - hint.chances[a.action]);
  const buttons = listed.map((move) => {
    const light = (on) => keysOf(move).forEach((key) => spots.get(key).classList.toggle("lit", on));
    const chance = hint?.chances ? [element("b", {}, percent(hint.chances[move.action], 1))] : [];
    const reactions = {
      disabled: !view.moves.length,
      onclick: () => play(move.action),
      onpointerenter: () => light(true),
      onpointerleave: () => light(false),
    };
    return element("button", reactions, ...chance, move.words);
  });
  byId("moves").replaceChildren(...buttons);
}
