// The picture and the moves on offer. A move is played once each of its spots has been clicked.

import { byId, capital, coloured, element, percent, shape } from "./common.js";
import { keepingFocus } from "./input.js";

const keysOf = (move) => move.spots.map((spot) => JSON.stringify(spot));

function outline(key, look) {
  const [[x, y], width, height, rx] = JSON.parse(key);
  return shape("rect", { class: look, x: x - width / 2, y: y - height / 2, width, height, rx });
}

function tag(key, text, look) {
  const [[x, y], , height] = JSON.parse(key);
  return shape("text", { class: look, x, y: y + height / 2 - 2 }, text);
}

// `chances` are a hint's, and `judged` is what a review says of this position.
export function drawBoard(view, { chances, judged, play }, picked = []) {
  const picture = view.picture
    ? new DOMParser().parseFromString(view.picture, "image/svg+xml").documentElement
    : element("pre", {}, view.text);
  const offered = view.moves.length || chances ? view.legal : [];
  const open = offered.filter((move) => picked.every((key) => keysOf(move).includes(key)));
  if (chances) open.sort((a, b) => chances[b.action] - chances[a.action]);
  const completedBy = (key) =>
    open.find((move) => keysOf(move).every((one) => one === key || picked.includes(one)));

  function pick(key) {
    const fits = open.some((move) => keysOf(move).includes(key));
    const now = picked.includes(key)
      ? picked.filter((one) => one !== key)
      : [...(fits ? picked : []), key];
    if (completedBy(key)) play(completedBy(key).action);
    else keepingFocus(() => drawBoard(view, { chances, judged, play }, now));
  }

  const spots = new Map();
  for (const key of new Set(offered.flatMap(keysOf))) {
    const through = open.filter((move) => keysOf(move).includes(key));
    const spot = outline(key, view.moves.length ? "spot" : "mark");
    spot.classList.toggle("open", through.length > 0);
    spot.classList.toggle("picked", picked.includes(key));
    spot.classList.toggle("best", Boolean(chances) && through[0] === open[0]);
    if (view.moves.length)
      makeButton(
        spot,
        completedBy(key)?.words ?? `Part of: ${through[0]?.words ?? "another move"}`,
        () => pick(key),
      );
    spots.set(key, spot);
    picture.append(spot);
    // Half a move has no chance of its own.
    if (chances && completedBy(key))
      picture.append(tag(key, percent(chances[completedBy(key).action]), "chance"));
  }
  if (judged) markJudged(picture, view, judged);
  byId("board").replaceChildren(picture);
  byId("moves").replaceChildren(
    ...open.map((move) => moveButton(view, move, chances, spots, play)),
  );
}

function makeButton(spot, label, press) {
  spot.setAttribute("role", "button");
  spot.setAttribute("aria-label", label);
  spot.tabIndex = 0;
  spot.onclick = press;
  spot.onkeydown = (event) =>
    ["Enter", " "].includes(event.key) && (event.preventDefault(), press());
}

function markJudged(picture, view, { played, best, loss }) {
  const keys = ({ action }) => keysOf(view.legal.find((move) => move.action === action));
  const better = loss > 0 ? keys(best) : [];
  for (const key of keys(played)) {
    picture.append(outline(key, loss > 0 ? "mark played" : "mark better"));
    if (!better.includes(key)) picture.append(tag(key, "played", "chance"));
  }
  for (const key of better) {
    picture.append(
      outline(key, "mark better"),
      tag(key, keys(played).includes(key) ? "both" : "better", "chance"),
    );
  }
}

function moveButton(view, move, chances, spots, play) {
  const light = (on) => keysOf(move).forEach((key) => spots.get(key).classList.toggle("lit", on));
  const chance = chances ? [element("b", {}, percent(chances[move.action], 1))] : [];
  const reactions = {
    disabled: !view.moves.length,
    onclick: () => play(move.action),
    onpointerenter: () => light(true),
    onpointerleave: () => light(false),
  };
  return element(
    "button",
    reactions,
    ...chance,
    element("span", {}, ...coloured(capital(move.words), view.colours)),
  );
}
