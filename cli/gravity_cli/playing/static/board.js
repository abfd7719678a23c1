// The picture and the list of moves. A spot is a place in the picture that can be clicked, and a
// move is played once each of its spots has been clicked.

import { advise } from "./banner.js";
import { byId, capitalised, coloured, element, percent, svgElement } from "./common.js";
import { keepingFocus } from "./input.js";

// A spot's key is its shape, as JSON.
const keysOf = (move) => move.spots.map((spot) => JSON.stringify(spot));

function outline(key, look) {
  const [[x, y], width, height, rx] = JSON.parse(key);
  return svgElement("rect", {
    class: look,
    x: x - width / 2,
    y: y - height / 2,
    width,
    height,
    rx,
  });
}

function spotLabel(key, text, look) {
  const [[x, y], , height] = JSON.parse(key);
  return svgElement("text", { class: look, x, y: y + height / 2 - 2 }, text);
}

// `decision` is what a review says of this position, and `picked` has the spots clicked so far.
export function drawBoard(view, { hint, decision, play }, picked = []) {
  const picture = view.picture
    ? new DOMParser().parseFromString(view.picture, "image/svg+xml").documentElement
    : element("pre", {}, view.text);
  const chances = hint?.chances;
  const canMove = view.moves.length > 0;
  const spotsByKey = new Map(view.spots.map((spot) => [JSON.stringify(spot.shape), spot]));
  const offered = canMove || chances ? view.legal : [];
  // The moves that are still possible, given the spots that have been picked.
  const possible = offered.filter((move) => picked.every((key) => keysOf(move).includes(key)));
  if (chances) possible.sort((a, b) => chances[b.action] - chances[a.action]);
  const isBest = (move) => Boolean(chances) && hint.best.includes(move.action);
  const completedBy = (key) =>
    possible.find((move) => keysOf(move).every((one) => one === key || picked.includes(one)));

  function pick(key) {
    if (completedBy(key)) return play(completedBy(key).action);
    let nowPicked = [key]; // a spot that does not go with the earlier ones starts another move
    if (picked.includes(key)) nowPicked = picked.filter((one) => one !== key);
    else if (possible.some((move) => keysOf(move).includes(key))) nowPicked = [...picked, key];
    advise(view, spotsByKey.get(nowPicked.at(-1))?.prompt);
    keepingFocus(() => drawBoard(view, { hint, decision, play }, nowPicked));
  }

  const spots = new Map();
  for (const key of new Set(offered.flatMap(keysOf))) {
    const movesHere = possible.filter((move) => keysOf(move).includes(key));
    const completed = completedBy(key);
    const spot = outline(key, canMove ? "spot" : "mark");
    spot.classList.toggle("open", movesHere.length > 0);
    spot.classList.toggle("picked", picked.includes(key));
    spot.classList.toggle("best", movesHere.some(isBest));
    if (canMove) {
      const { label } = spotsByKey.get(key);
      makeButton(spot, completed ? `${label}: ${completed.words}` : label, () => pick(key));
      if (!completed) spot.setAttribute("aria-pressed", picked.includes(key));
    }
    spots.set(key, spot);
    picture.append(spot);
    // Only a spot that completes a move can show that move's chance to win.
    if (chances && completed)
      picture.append(spotLabel(key, percent(chances[completed.action]), "chance"));
  }
  if (decision) markDecision(picture, view, decision);
  byId("board").replaceChildren(picture);

  const buttons = possible.map((move) => {
    const button = moveButton(view, move, chances, spots, play);
    button.classList.toggle("best", isBest(move));
    return button;
  });
  byId("moves").replaceChildren(...buttons);
  byId("moves").scrollTop = 0; // the best moves come first
}

function makeButton(spot, label, press) {
  spot.setAttribute("role", "button");
  spot.setAttribute("aria-label", label);
  spot.tabIndex = 0;
  spot.addEventListener("click", press);
  spot.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    press();
  });
}

// Mark the move that was played, and the better one if there was one.
function markDecision(picture, view, { played, best, loss }) {
  const keys = ({ action }) => keysOf(view.legal.find((move) => move.action === action));
  const better = loss > 0 ? keys(best) : [];
  for (const key of keys(played)) {
    picture.append(outline(key, loss > 0 ? "mark played" : "mark sound"));
    if (!better.includes(key)) picture.append(spotLabel(key, "played", "chance"));
  }
  for (const key of better) {
    picture.append(
      outline(key, "mark better"),
      spotLabel(key, keys(played).includes(key) ? "both" : "better", "chance"),
    );
  }
}

function moveButton(view, move, chances, spots, play) {
  const light = (isLit) =>
    keysOf(move).forEach((key) => spots.get(key).classList.toggle("lit", isLit));
  const chance = chances ? [element("b", {}, percent(chances[move.action], 1))] : [];
  const words = element("span", {}, ...coloured(capitalised(move.words), view.colours));
  const button = element("button", { disabled: !view.moves.length }, ...chance, words);
  button.addEventListener("click", () => play(move.action));
  button.addEventListener("pointerenter", () => light(true));
  button.addEventListener("pointerleave", () => light(false));
  return button;
}
