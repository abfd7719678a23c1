// All that has happened, with what is new since the person's last move in front.

import { byId, coloured, element, on } from "./common.js";

const log = byId("log");
const toEnd = () => (log.scrollTop = log.scrollHeight);

// A long game has thousands of lines, so those that are there already stay.
export function drawStory(view) {
  const items = [...log.children];
  const differs = items.findIndex((item, place) => item.textContent !== view.log[place]);
  const kept = differs < 0 ? items.length : differs;
  for (const item of items.slice(kept)) item.remove();
  for (const line of view.log.slice(kept))
    log.append(element("li", {}, ...coloured(line, view.colours)));
  [...log.children].forEach((item, place) =>
    item.classList.toggle("new", view.log_frames[place] >= view.first_new),
  );
  toEnd();
}

new ResizeObserver(toEnd).observe(log);
on("expand", "click", () => {
  byId("expand").ariaExpanded = byId("story").classList.toggle("expanded");
});
