// For each agent that models its rivals, the kind of player that it takes each rival for.

import { byId, element, percent, inSeatColour } from "./common.js";

function line({ seat, rivals }, colours) {
  const guesses = rivals.flatMap((rival, index) => [
    index ? ", " : " ",
    inSeatColour(rival.seat, colours[rival.seat]),
    ` as ${rival.kind} (${percent(rival.chance)})`,
  ]);
  return element("li", {}, inSeatColour(seat, colours[seat]), " sees", ...guesses, ".");
}

// The beliefs are hidden during a review, which needs their room.
export function drawBeliefs({ beliefs, colours }, review) {
  byId("beliefs").hidden = Boolean(review) || beliefs.length === 0;
  byId("beliefs").replaceChildren(...beliefs.map((belief) => line(belief, colours)));
}
