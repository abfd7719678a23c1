// What each agent that reads the table has concluded about the other players.

import { byId, element, percent, seated } from "./common.js";

function line({ seat, rivals }, colours) {
  const guesses = rivals.flatMap((rival, place) => [
    place ? ", " : " ",
    seated(rival.seat, colours[rival.seat]),
    ` as ${rival.kind} (${percent(rival.chance)})`,
  ]);
  return element("li", {}, seated(seat, colours[seat]), " sees", ...guesses, ".");
}

// A review needs the room.
export function drawBeliefs({ beliefs, colours }, review) {
  byId("beliefs").hidden = Boolean(review) || beliefs.length === 0;
  byId("beliefs").replaceChildren(...beliefs.map((belief) => line(belief, colours)));
}
