// Ignores double clicks and held keys that would play a move, and keeps the focus across a redraw.

import { byId } from "./common.js";

// The controls on which a second click would do something that the person did not mean.
const SINGLE_CLICK_ONLY = "#board, #moves, #actions, #undo, #start, .games";
const DOUBLE_TAP = { milliseconds: 350, pixels: 16 };

let lastClick = null;

// A touch screen may count each tap as a first click.
const isSecondTap = (event) =>
  event.pointerType === "touch" &&
  lastClick &&
  event.timeStamp - lastClick.timeStamp < DOUBLE_TAP.milliseconds &&
  Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY) <
    DOUBLE_TAP.pixels;

function cancel(event) {
  event.preventDefault();
  event.stopPropagation();
}

addEventListener(
  "click",
  (event) => {
    if (event.target.closest(SINGLE_CLICK_ONLY) && (event.detail > 1 || isSecondTap(event)))
      cancel(event);
    lastClick = event;
  },
  true,
);

addEventListener(
  "keydown",
  (event) => {
    const isHeld = event.repeat && ["Enter", " "].includes(event.key);
    if (isHeld && event.target.closest(SINGLE_CLICK_ONLY)) cancel(event);
  },
  true,
);

let focusSelector = "#moves button"; // the kind of control that the person last moved with

// Run `redraw`. If that removes the focused element, focus the banner's first button, or else a
// control of the same kind, or else the prompt.
export function keepingFocus(redraw) {
  const before = document.activeElement;
  if (before.closest("#board")) focusSelector = ".spot.open:not(.picked)";
  if (before.closest("#moves")) focusSelector = "#moves button";
  redraw();
  const isLost = !before.isConnected || before.disabled || before === byId("prompt");
  if (!isLost) return;
  const next =
    document.querySelector("#actions button") ??
    document.querySelector(`${focusSelector}:not(:disabled)`);
  (next ?? byId("prompt")).focus({ preventScroll: true });
}
