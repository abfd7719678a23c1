// The game on the table: which view is shown, and how one leads to the next.

import { writeAddress } from "./address.js";
import { awaitsNextSet, isPresent } from "./banner.js";
import { byId, people, recall, remember } from "./common.js";
import { showError } from "./errors.js";
import { ask, unasked } from "./server.js";

const ELSEWHERE = "This game was changed in another tab. Here is where it stands now.";
const RESULT_PACES = 3; // how much longer than a move a set's result stays, among agents

export const table = {
  view: null,
  hint: null, // or, in `source`, why there is none
  review: null,
  paused: false,
  hinting: recall("hints") === true,
  draw: null, // set by the page
};

let timer = null;

export const hasNext = (view) => view.agent_is_due || !isPresent(view);

// What the review says of the position shown, if it is one of the reviewed seat's decisions.
export const reviewedDecision = () =>
  table.review?.decisions.find(({ frame }) => frame === table.view.frame);

async function hintFor(view) {
  const standsStill = view.moves.length > 0 || table.paused;
  const isWanted = table.hinting && !table.review && standsStill;
  if (!isWanted || !view.evaluated_seats.includes(view.mover)) return null;
  try {
    return await ask(`games/${view.id}/hint`, { frame: view.frame, version: view.version });
  } catch (error) {
    if (error.status === 409) throw error;
    return { source: error.message };
  }
}

function draw() {
  const { view, paused, review } = table;
  const frame = isPresent(view) ? null : view.frame;
  writeAddress({ id: view.id, frame, paused, review: review?.seat ?? null });
  table.draw();
}

// Draw `view`, and go on to the next one in time, unless something waits for the person.
export async function show(view) {
  clearTimeout(timer);
  if (view.id !== table.view?.id || view.version !== table.view.version) table.review = null;
  const waits = view.result && (people(view) || !view.in_play);
  if (waits && !awaitsNextSet(view)) table.paused ||= !isPresent(view);
  table.hint = await hintFor(view);
  table.view = view;
  draw();
  if (table.paused || waits || !hasNext(view)) return;
  const delay = Number(byId("pace").value) * (view.result ? RESULT_PACES : 1);
  timer = setTimeout(() => unasked(() => view === table.view && !table.paused && forward()), delay);
}

// Put a game on the table. A record and an earlier position always start paused.
export function open(view, paused = false) {
  table.paused = paused || !view.in_play || !(isPresent(view) || awaitsNextSet(view));
  table.review = null;
  return show(view);
}

// Show the game as it stands, if another tab has changed it. Returns whether one had.
export async function catchUp() {
  const now = await ask(`games/${table.view.id}`);
  if (now.version === table.view.version) return false;
  await open(now, table.paused && isPresent(table.view));
  return true;
}

// Run what asks the server about the game. If it fails, the agents wait.
async function carefully(task, { quietly = false } = {}) {
  try {
    await task();
  } catch (error) {
    if (await catchUp().catch(() => false)) {
      if (!quietly) showError({ message: ELSEWHERE });
      return;
    }
    table.paused ||= hasNext(table.view);
    draw();
    throw error;
  }
}

export function change(verb, more = {}) {
  const { id, version, frame } = table.view;
  const task = async () => {
    const answer = await ask(`games/${id}/${verb}`, { body: { version, ...more } });
    if (verb !== "advance") table.paused = false;
    // A set that has just been won is a frame of its own, before the next set's first.
    const skipped = verb !== "undo" && answer.frame > frame + 1;
    await show(skipped ? await ask(`games/${id}`, { frame: frame + 1 }) : answer);
  };
  return carefully(task, { quietly: verb === "advance" });
}

export function goTo(frame) {
  const { id, frames } = table.view;
  return carefully(async () =>
    show(await ask(`games/${id}`, { frame: Math.max(0, Math.min(frames - 1, frame)) })),
  );
}

export const forward = () =>
  table.view.agent_is_due ? change("advance") : goTo(table.view.frame + 1);
export const showAgain = () => carefully(() => show(table.view));

// Start a new game from `view`. The person takes `seat`, if one is given.
export function playOn({ id, version, frame }, seat) {
  return carefully(async () =>
    open(await ask(`games/${id}/branch`, { body: { version, frame, seat } })),
  );
}

// With `null`, the review is put away.
export function reviewSeat(seat) {
  const { id, version } = table.view;
  return carefully(async () => {
    table.review = seat === null ? null : await ask(`games/${id}/review`, { seat, version });
    await show(table.view);
  });
}

export function setHinting(on) {
  table.hinting = on;
  remember("hints", on);
  table.review = null;
  return showAgain();
}
