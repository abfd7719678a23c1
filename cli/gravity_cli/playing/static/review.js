// The review: one seat's chance move by move, and the decisions that cost it most.

import { byId, capitalised, coloured, element, option, percent, svgElement } from "./common.js";

// The plot's size and margins, in the units of its viewBox.
const WIDTH = 380;
const HEIGHT = 130;
const LEFT_MARGIN = 40;
const MARGIN = 12;
const MARKER_RADIUS = 9;

// Plot the chance to win over the game. A click calls `goTo` with the nearest decision's frame.
function plot(view, { decisions, mistakes, endings }, goTo) {
  const plotWidth = WIDTH - LEFT_MARGIN - MARGIN;
  const x = (frame) => LEFT_MARGIN + (plotWidth * frame) / Math.max(1, view.frames - 1);
  const y = (chance) => HEIGHT - MARGIN - (HEIGHT - 2 * MARGIN) * chance;
  const verticalLine = (frame, look) =>
    svgElement("line", { class: look, x1: x(frame), x2: x(frame), y1: y(0), y2: y(1) });
  const label = "The chance to win at each decision. The list below has the largest losses.";
  const svg = svgElement("svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    role: "img",
    "aria-label": label,
  });

  for (const level of [0, 0.5, 1]) {
    svg.append(
      svgElement("line", {
        class: "rule",
        x1: LEFT_MARGIN,
        x2: WIDTH - MARGIN,
        y1: y(level),
        y2: y(level),
      }),
    );
    svg.append(
      svgElement("text", { class: "level", x: LEFT_MARGIN - 5, y: y(level) }, percent(level)),
    );
  }

  // Each set has a line of its own, which ends at 0 or 1 with the set's result.
  let start = 0;
  for (const { frame: end, won } of [...endings, { frame: Infinity }]) {
    const inSet = decisions.filter(({ frame }) => start <= frame && frame < end);
    const points = inSet.flatMap(({ frame, best, played }) => [
      [frame, best.chance],
      [frame + 0.5, played.chance],
    ]);
    if (end < Infinity) {
      points.push([end, Number(won)]);
      svg.append(verticalLine(end, "rule"));
    }
    const path = points.map(([frame, chance]) => `${x(frame)},${y(chance)}`).join(" ");
    if (path) svg.append(svgElement("polyline", { class: "chances", points: path }));
    start = end;
  }

  svg.append(verticalLine(view.frame, "here"));
  mistakes.forEach(({ frame, played }, index) => {
    const cx = x(frame + 0.5);
    const cy = y(played.chance);
    svg.append(svgElement("circle", { class: "slip", cx, cy, r: MARKER_RADIUS }));
    svg.append(svgElement("text", { class: "rank", x: cx, y: cy }, index + 1));
  });

  // The SVG is replaced at each move of a replay, so the element around it takes the clicks.
  byId("plot").onclick = (event) => {
    const click = new DOMPoint(event.clientX, event.clientY);
    const clickX = click.matrixTransform(svg.getScreenCTM().inverse()).x;
    const distance = ({ frame }) => Math.abs(x(frame + 0.5) - clickX);
    const nearest = (candidates) => candidates.toSorted((a, b) => distance(a) - distance(b))[0];
    const clickedMarkers = mistakes.filter((mistake) => distance(mistake) < MARKER_RADIUS);
    const chosen = nearest(clickedMarkers) ?? nearest(decisions);
    if (chosen) goTo(chosen.frame);
  };
  return svg;
}

function mistakeItem(view, { frame, loss, played, best }, index, goTo) {
  const line = (word, { chance, words }) =>
    element(
      "span",
      {},
      element("i", {}, `${word}, ${percent(chance, 1)}: `),
      ...coloured(capitalised(words), view.colours),
    );
  const heading = element(
    "b",
    {},
    `${index + 1}. Position ${frame + 1} cost ${(100 * loss).toFixed(1)} points`,
  );
  const properties = { onclick: () => goTo(frame), ariaCurrent: frame === view.frame };
  return element(
    "li",
    {},
    element("button", properties, heading, line("Played", played), line("Better", best)),
  );
}

let listedReview = null; // the review whose mistakes are in the list now

export function drawReview(view, review, goTo) {
  byId("review").hidden = !review;
  byId("moves").hidden = byId("source").hidden = Boolean(review);
  byId("show-review").ariaPressed = Boolean(review);
  if (!review) return;
  byId("plot").replaceChildren(plot(view, review, goTo));
  if (listedReview === review) {
    // The buttons stay, so that the keyboard's focus is not lost.
    byId("mistakes")
      .querySelectorAll("button")
      .forEach((button, index) => {
        button.ariaCurrent = review.mistakes[index].frame === view.frame;
      });
    return;
  }
  listedReview = review;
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
    ...review.mistakes.map((mistake, index) => mistakeItem(view, mistake, index, goTo)),
  );
}
