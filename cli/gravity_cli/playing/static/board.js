// The picture and the moves on offer. A move is played once each of its spots has been clicked.

import { advise } from "./banner.js";
import { byId, capital, coloured, element, percent, shape } from "./common.js";
import { keepingFocus } from "./input.js";

// A spot's key is its shape, as JSON.
const keysOf = (move) => move.spots.map((spot) => JSON.stringify(spot));

function outline(key, look) {
  const [[x, y], width, height, rx] = JSON.parse(key);
  return shape("rect", { class: look, x: x - width / 2, y: y - height / 2, width, height, rx });
}

function tag(key, text, look) {
  const [[x, y], , height] = JSON.parse(key);
  return shape("text", { class: look, x, y: y + height / 2 - 2 }, text);
}

// `decision` is what a review says of this position, and `picked` has the spots clicked so far.
export function drawBoard(view, { hint, decision, play }, picked = []) {
  const picture = view.picture
    ? new DOMParser().parseFromString(view.picture, "image/svg+xml").documentElement
    : element("pre", {}, view.text);
  const chances = hint?.chances;
  const canMove = view.moves.length > 0;
  const described = new Map(view.spots.map((spot) => [JSON.stringify(spot.shape), spot]));
  const offered = canMove || chances ? view.legal : [];
  const open = offered.filter((move) => picked.every((key) => keysOf(move).includes(key)));
  if (chances) open.sort((a, b) => chances[b.action] - chances[a.action]);
  const isBest = (move) => Boolean(chances) && hint.best.includes(move.action);
  const completedBy = (key) =>
    open.find((move) => keysOf(move).every((one) => one === key || picked.includes(one)));

  function pick(key) {
    if (completedBy(key)) return play(completedBy(key).action);
    let now = [key]; // a spot that does not go with the earlier ones starts another move
    if (picked.includes(key)) now = picked.filter((one) => one !== key);
    else if (open.some((move) => keysOf(move).includes(key))) now = [...picked, key];
    advise(view, described.get(now.at(-1))?.prompt);
    keepingFocus(() => drawBoard(view, { hint, decision, play }, now));
  }

  const spots = new Map();
  for (const key of new Set(offered.flatMap(keysOf))) {
    const through = open.filter((move) => keysOf(move).includes(key));
    const completed = completedBy(key);
    const spot = outline(key, canMove ? "spot" : "mark");
    spot.classList.toggle("open", through.length > 0);
    spot.classList.toggle("picked", picked.includes(key));
    spot.classList.toggle("best", through.some(isBest));
    if (canMove) {
      const { label } = described.get(key);
      makeButton(spot, completed ? `${label}: ${completed.words}` : label, () => pick(key));
      if (!completed) spot.setAttribute("aria-pressed", picked.includes(key));
    }
    spots.set(key, spot);
    picture.append(spot);
    // Half a move has no chance of its own.
    if (chances && completed) picture.append(tag(key, percent(chances[completed.action]), "chance"));
  }
  if (decision) markDecision(picture, view, decision);
  byId("board").replaceChildren(picture);

  const buttons = open.map((move) => {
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
  const light = (isLit) =>
    keysOf(move).forEach((key) => spots.get(key).classList.toggle("lit", isLit));
  const chance = chances ? [element("b", {}, percent(chances[move.action], 1))] : [];
  const words = element("span", {}, ...coloured(capital(move.words), view.colours));
  const button = element("button", { disabled: !view.moves.length }, ...chance, words);
  button.addEventListener("click", () => play(move.action));
  button.addEventListener("pointerenter", () => light(true));
  button.addEventListener("pointerleave", () => light(false));
  return button;
}
