// On a narrow screen the dock lies over the foot of the page. The board and its controls are sized
// and scrolled to stay above it.

import { byId, on } from "./common.js";

const boundsOf = (id) => byId(id).getBoundingClientRect();

function storeDockHeight(property) {
  document.documentElement.style.setProperty(property, `${byId("dock").offsetHeight}px`);
}

// Fit the board, and scroll no further than it takes to show it with the controls under it.
export function revealBoard() {
  const isStoryOpen = byId("story").classList.contains("expanded");
  if (!isStoryOpen) storeDockHeight("--below-board");
  scrollTo(0, 0);
  if (getComputedStyle(byId("dock")).position !== "fixed") return;
  const covered = boundsOf("controls").bottom - boundsOf("dock").top;
  scrollTo(0, Math.min(covered, boundsOf("stage").top));
}

// Somebody who has scrolled on, to the list of moves or to a review, stays there.
function afterResize() {
  storeDockHeight("--dock");
  if (boundsOf("stage").top > -2) revealBoard();
}

history.scrollRestoration = "manual";
const observer = new ResizeObserver(() => requestAnimationFrame(afterResize));
observer.observe(byId("dock"));
observer.observe(byId("table"));
on("to-menu", "click", () => {
  scrollTo(0, 0);
  byId("show-setup").focus();
});
