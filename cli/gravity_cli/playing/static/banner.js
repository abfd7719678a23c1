// What has just happened, and what to do now.

import { HUMAN, byId, capital, coloured, element, people, percent } from "./common.js";

export const isPresent = (view) => view.frame === view.frames - 1;

// A set has ended, and the next has not been begun.
export const awaitsNextSet = (view) =>
  view.in_play && view.result !== null && view.frame === view.frames - 2;

export function who(view, seat) {
  if (view.names[seat] !== HUMAN) return `${view.colours[seat]} (${view.labels[seat]})`;
  return people(view) === 1 && view.in_play ? `${view.colours[seat]} (you)` : view.colours[seat];
}

function ending(view) {
  const { of, winner, reason, is_last } = view.result;
  const prompt =
    winner === null ? "The game was stopped at its cap" : `${who(view, winner)} wins the ${of}`;
  const actions = is_last
    ? ["Review", "New game"]
    : awaitsNextSet(view)
      ? ["Next set"]
      : onward(view);
  return { look: "result", prompt, advice: reason, actions };
}

const onward = (view) =>
  isPresent(view) ? [] : [view.is_over || !view.in_play ? "To the end" : "Back to the game"];

function verdict(view, { played, best, loss }) {
  const words = ({ action }) => view.legal.find((move) => move.action === action).words;
  return loss > 0
    ? `The move played left ${percent(played.chance, 1)}. Better, with ${percent(best.chance, 1)}: ${words(best)}`
    : `The move played was the best, with ${percent(played.chance, 1)}: ${words(played)}`;
}

function lookingBack(view, judged) {
  const kind = view.in_play ? "An earlier position" : "A recorded position";
  const advice = judged ? verdict(view, judged) : `${who(view, view.mover)} was to move.`;
  const actions = [...onward(view), "Play on from here"];
  return { look: "past", prompt: kind, advice, actions: judged ? actions.reverse() : actions };
}

function situation(view, paused, judged) {
  if (view.result) return ending(view);
  if (!isPresent(view) || !view.in_play) return lookingBack(view, judged);
  if (view.moves.length) {
    const advice = view.moves[0].spots.length
      ? view.prompt || "Pick the lit places of a move."
      : "Pick a move from the list.";
    return { look: "yours", prompt: `Your move, ${view.colours[view.mover]}`, advice, actions: [] };
  }
  const mover = who(view, view.mover);
  return paused
    ? { look: "theirs", prompt: "Paused", advice: `${mover} is to move.`, actions: ["Go on"] }
    : { look: "theirs", prompt: `${mover} is to move`, advice: "", actions: [] };
}

// `handlers` has a function for each button's label.
export function drawBanner(view, { paused, judged, handlers }) {
  const { look, prompt, advice, actions } = situation(view, paused, judged);
  const say = (id, text) =>
    byId(id).textContent === text || byId(id).replaceChildren(...coloured(text, view.colours));
  byId("banner").className = look;
  say("prompt", prompt);
  say("advice", advice);
  say("passes", [...(look === "past" ? [] : view.passes.slice(-2)), view.note].join(" ").trim());
  const button = (label, place) =>
    element("button", { className: place ? "" : "main", onclick: handlers[label] }, label);
  byId("actions").replaceChildren(...actions.map(button));

  const isPast = !isPresent(view) && !awaitsNextSet(view);
  const ribbon = `${view.in_play ? "Earlier" : "Record"}: position ${view.frame + 1} of ${view.frames}`;
  Object.assign(byId("ribbon"), { hidden: view.in_play && !isPast, textContent: ribbon });
  byId("stage").classList.toggle("past", isPast);
}

export function drawHeading(view) {
  document.title = byId("title").textContent = view.title;
  byId("about").textContent =
    `${capital(view.setup.words)} · ${view.seed === null ? "from a record" : `seed ${view.seed}`}`;
  const player = (name, seat) =>
    element("li", { title: name }, ...coloured(who(view, seat), view.colours));
  byId("names").replaceChildren(...view.names.map(player));
  byId("rules-title").textContent = `Rules of ${view.title}`;
  byId("rules").replaceChildren(...view.rules.map((line) => element("li", {}, line)));
}
