// The game's log, in which the lines since the person's last move are highlighted.

import { byId, coloured, element, on } from "./common.js";

const log = byId("log");
const scrollToEnd = () => (log.scrollTop = log.scrollHeight);

// A long game has thousands of lines, so those that are there already stay.
export function drawStory(view) {
  const items = [...log.children];
  const firstDifference = items.findIndex((item, index) => item.textContent !== view.log[index]);
  const kept = firstDifference < 0 ? items.length : firstDifference;
  for (const item of items.slice(kept)) item.remove();
  for (const line of view.log.slice(kept))
    log.append(element("li", {}, ...coloured(line, view.colours)));
  [...log.children].forEach((item, index) =>
    item.classList.toggle("new", view.log_frames[index] >= view.first_new),
  );
  scrollToEnd();
}

new ResizeObserver(scrollToEnd).observe(log);
on("expand", "click", () => {
  byId("expand").ariaExpanded = byId("story").classList.toggle("expanded");
});
