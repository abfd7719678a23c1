// The banner, which says what has just happened and what to do now, and the page's heading.

import { HUMAN, byId, capitalised, coloured, element, countPeople, percent } from "./common.js";

export const isLatestFrame = (view) => view.frame === view.frames - 1;

// A set has ended, and the next has not been begun.
export const awaitsNextSet = (view) =>
  view.in_play && view.result !== null && view.frame === view.frames - 2;

// A seat's name in a sentence: its colour, and the agent or person who plays it.
export function playerName(view, seat) {
  if (view.names[seat] !== HUMAN) return `${view.colours[seat]} (${view.labels[seat]})`;
  return countPeople(view) === 1 && view.in_play
    ? `${view.colours[seat]} (you)`
    : view.colours[seat];
}

function resultBanner(view) {
  const { of, winner, reason, is_last } = view.result;
  const prompt =
    winner === null
      ? "The game was stopped at its cap"
      : `${playerName(view, winner)} wins the ${of}`;
  let actions = forwardButtons(view);
  if (awaitsNextSet(view)) actions = ["Next set"];
  if (is_last) actions = view.evaluated_seats.length ? ["Review", "New game"] : ["New game"];
  return { look: "result", prompt, advice: reason, actions };
}

// The label of the button that leads to the latest frame, unless that frame is shown.
function forwardButtons(view) {
  if (isLatestFrame(view)) return [];
  return [view.is_over || !view.in_play ? "To the end" : "Back to the game"];
}

// What the review says of one decision.
function verdict(view, { played, best, loss }) {
  const words = ({ action }) => view.legal.find((move) => move.action === action).words;
  return loss > 0
    ? `The move played left ${percent(played.chance, 1)}. Better, with ${percent(best.chance, 1)}: ${words(best)}`
    : `No move was better than the one played, with ${percent(played.chance, 1)}: ${words(played)}`;
}

function pastBanner(view, decision) {
  let kind = "An earlier position";
  if (!view.in_play) kind = view.seed === null ? "A recorded position" : "A saved position";
  const advice = decision
    ? verdict(view, decision)
    : `${playerName(view, view.mover)} was to move.`;
  const actions = [...forwardButtons(view), "Play on from here"];
  return { look: "past", prompt: kind, advice, actions: decision ? actions.reverse() : actions };
}

function openingAdvice(view) {
  if (!view.moves[0].spots.length) return "Pick a move from the list.";
  return view.prompt || "Pick the lit places of a move.";
}

// The banner's contents: `look` is its CSS class, `prompt` and `advice` are its two lines, and
// `actions` are the labels of its buttons.
function bannerFor(view, paused, decision) {
  if (view.result) return resultBanner(view);
  if (!isLatestFrame(view) || !view.in_play) return pastBanner(view, decision);
  if (view.moves.length) {
    const advice = openingAdvice(view);
    return { look: "yours", prompt: `Your move, ${view.colours[view.mover]}`, advice, actions: [] };
  }
  const mover = playerName(view, view.mover);
  return paused
    ? { look: "theirs", prompt: "Paused", advice: `${mover} is to move.`, actions: ["Go on"] }
    : { look: "theirs", prompt: `${mover} is to move`, advice: "", actions: [] };
}

// A live region is read out again whenever it is written, so the same text is left alone.
function setText(id, text, view) {
  if (byId(id).textContent !== text) byId(id).replaceChildren(...coloured(text, view.colours));
}

// Say what to pick next, in the middle of a move. Without `prompt`, say how a move begins.
export const advise = (view, prompt) => setText("advice", prompt ?? openingAdvice(view), view);

// Buttons that stay are not made again: one that is replaced under the pointer loses its click.
function drawActions(labels, handlers) {
  const row = byId("actions");
  for (const button of [...row.children]) if (!labels.includes(button.textContent)) button.remove();
  labels.forEach((label, index) => {
    const button =
      [...row.children].find((one) => one.textContent === label) ??
      element("button", { onclick: handlers[label] }, label);
    button.className = index === 0 ? "main" : "";
    if (row.children[index] !== button) row.insertBefore(button, row.children[index] ?? null);
  });
}

// `handlers` has a function for each button's label.
export function drawBanner(view, { paused, decision, handlers }) {
  const { look, prompt, advice, actions } = bannerFor(view, paused, decision);
  const passes = look === "past" ? [] : view.passes.slice(-2);
  byId("banner").className = look;
  setText("prompt", prompt, view);
  setText("advice", advice, view);
  setText("passes", [...passes, view.note].join(" ").trim(), view);
  drawActions(actions, handlers);

  const isPast = !isLatestFrame(view) && !awaitsNextSet(view);
  const ribbon = `${view.in_play ? "Earlier" : "Record"}: position ${view.frame + 1} of ${view.frames}`;
  Object.assign(byId("ribbon"), { hidden: view.in_play && !isPast, textContent: ribbon });
  byId("stage").classList.toggle("past", isPast);
}

export function drawHeading(view) {
  document.title = byId("title").textContent = view.title;
  const origin = view.seed === null ? "from a record" : `seed ${view.seed}`;
  byId("about").textContent = `${capitalised(view.setup.words)} · ${origin}`;
  const player = (name, seat) =>
    element("li", { title: name }, ...coloured(playerName(view, seat), view.colours));
  byId("names").replaceChildren(...view.names.map(player));
  byId("rules-title").textContent = `Rules of ${view.title}`;
  byId("rules").replaceChildren(...view.rules.map((line) => element("li", {}, line)));
}
