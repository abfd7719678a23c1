// The review: one seat's chance move by move, and the decisions that cost it most.

import { byId, capital, coloured, element, option, percent, shape } from "./common.js";

const [WIDTH, HEIGHT, LEFT, EDGE] = [380, 130, 40, 12];

function plot(view, { decisions, mistakes, endings }, goTo) {
  const x = (frame) => LEFT + ((WIDTH - LEFT - EDGE) * frame) / Math.max(1, view.frames - 1);
  const y = (chance) => HEIGHT - EDGE - (HEIGHT - 2 * EDGE) * chance;
  const upright = (frame, look) =>
    shape("line", { class: look, x1: x(frame), x2: x(frame), y1: y(0), y2: y(1) });
  const label = "The chance to win at each decision. The list below has the largest losses.";
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label });
  for (const level of [0, 0.5, 1]) {
    svg.append(
      shape("line", { class: "rule", x1: LEFT, x2: WIDTH - EDGE, y1: y(level), y2: y(level) }),
    );
    svg.append(shape("text", { class: "level", x: LEFT - 5, y: y(level) }, percent(level)));
  }
  // Each set has a line of its own, down to or up to its result.
  let start = 0;
  for (const { frame: end, won } of [...endings, { frame: Infinity }]) {
    const own = decisions.filter(({ frame }) => start <= frame && frame < end);
    const points = own.flatMap(({ frame, best, played }) => [
      [frame, best.chance],
      [frame + 0.5, played.chance],
    ]);
    if (end < Infinity) {
      points.push([end, Number(won)]);
      svg.append(upright(end, "rule"));
    }
    const path = points.map(([frame, chance]) => `${x(frame)},${y(chance)}`).join(" ");
    if (path) svg.append(shape("polyline", { class: "chances", points: path }));
    start = end;
  }
  svg.append(upright(view.frame, "here"));
  mistakes.forEach(({ frame, played }, place) => {
    svg.append(shape("circle", { class: "slip", cx: x(frame + 0.5), cy: y(played.chance), r: 9 }));
    svg.append(shape("text", { class: "rank", x: x(frame + 0.5), y: y(played.chance) }, place + 1));
  });
  // The picture is replaced at each move of a replay, so its frame takes the clicks.
  byId("plot").onclick = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      svg.getScreenCTM().inverse(),
    ).x;
    const off = ({ frame }) => Math.abs(x(frame + 0.5) - at);
    const nearest = (some) => some.toSorted((a, b) => off(a) - off(b))[0];
    const chosen = nearest(mistakes.filter((one) => off(one) < 9)) ?? nearest(decisions);
    if (chosen) goTo(chosen.frame);
  };
  return svg;
}

function mistake(view, { frame, loss, played, best }, place, goTo) {
  const line = (word, { chance, words }) =>
    element(
      "span",
      {},
      element("i", {}, `${word}, ${percent(chance, 1)}: `),
      ...coloured(capital(words), view.colours),
    );
  const heading = element(
    "b",
    {},
    `${place + 1}. Position ${frame + 1} cost ${(100 * loss).toFixed(1)} points`,
  );
  const properties = { onclick: () => goTo(frame), ariaCurrent: frame === view.frame };
  return element(
    "li",
    {},
    element("button", properties, heading, line("Played", played), line("Better", best)),
  );
}

let listed = null;

export function drawReview(view, review, goTo) {
  byId("review").hidden = !review;
  byId("moves").hidden = byId("source").hidden = Boolean(review);
  byId("show-review").ariaPressed = Boolean(review);
  if (!review) return;
  byId("plot").replaceChildren(plot(view, review, goTo));
  if (listed === review) {
    // The buttons stay, and with them the keyboard's place.
    byId("mistakes")
      .querySelectorAll("button")
      .forEach((button, place) => {
        button.ariaCurrent = review.mistakes[place].frame === view.frame;
      });
    return;
  }
  listed = review;
  byId("review").scrollTop = 0;
  byId("review-seat").replaceChildren(
    ...view.evaluated_seats.map((seat) => option(seat, view.colours[seat])),
  );
  byId("review-seat").value = review.seat;
  byId("judge").textContent = review.exact ? "The judge is exact" : "The judge is not exact";
  byId("review-source").replaceChildren(...coloured(review.source, view.colours));
  byId("verdict").textContent = review.mistakes.length
    ? "The costliest decisions"
    : "No decision cost half a point";
  byId("mistakes").replaceChildren(
    ...review.mistakes.map((one, place) => mistake(view, one, place, goTo)),
  );
}
