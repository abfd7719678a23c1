// Keeping a slip of the hand from playing a move, and the keyboard's place across a redraw.

import { byId } from "./common.js";

const ONCE = "#board, #moves, #actions, #undo, #start, .games"; // where a second click would harm
const DOUBLE_TAP = { milliseconds: 350, pixels: 16 };

let last = null;

// A touch screen may count each tap as a first click.
const isSecondTap = (event) =>
  event.pointerType === "touch" &&
  last &&
  event.timeStamp - last.timeStamp < DOUBLE_TAP.milliseconds &&
  Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < DOUBLE_TAP.pixels;

function drop(event) {
  event.preventDefault();
  event.stopPropagation();
}

addEventListener(
  "click",
  (event) => {
    if (event.target.closest(ONCE) && (event.detail > 1 || isSecondTap(event))) drop(event);
    last = event;
  },
  true,
);

addEventListener(
  "keydown",
  (event) =>
    event.repeat && ["Enter", " "].includes(event.key) && event.target.closest(ONCE) && drop(event),
  true,
);

let zone = "#moves button";

// Run `redraw`. If that takes away what had the focus, give it to the like of it, or to the prompt.
export function keepingFocus(redraw) {
  const before = document.activeElement;
  if (before.closest("#board")) zone = ".spot.open:not(.picked)";
  if (before.closest("#moves")) zone = "#moves button";
  redraw();
  const isLost = !before.isConnected || before.disabled || before === byId("prompt");
  if (!isLost) return;
  const next =
    document.querySelector("#actions button") ?? document.querySelector(`${zone}:not(:disabled)`);
  (next ?? byId("prompt")).focus({ preventScroll: true });
}
