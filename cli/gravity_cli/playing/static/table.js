// The game on the table: which view is shown, and how one leads to the next.

import { writeAddress } from "./address.js";
import { awaitsNextSet, isLatestFrame } from "./banner.js";
import { byId, countPeople, recall, remember } from "./common.js";
import { showError } from "./errors.js";
import { request, enqueue } from "./server.js";

const CHANGED_ELSEWHERE = "This game was changed in another tab. Here is where it stands now.";
const RESULT_PACES = 3; // how much longer than a move a set's result stays, among agents
const CONFLICT = 409; // the HTTP status of a request about an outdated version of the game

export const table = {
  view: null, // the frame that is shown, as the server's `game_view` describes it
  hint: null, // the server's `hint_view`, or only a `source` that says why there is no hint
  review: null,
  paused: false,
  hinting: recall("hints") === true, // whether the person has turned hints on
  draw: null, // set by the page
};

let timer = null;

export const hasNext = (view) => view.agent_is_due || !isLatestFrame(view);

// What the review says of the position shown, if it is one of the reviewed seat's decisions.
export const reviewedDecision = () =>
  table.review?.decisions.find(({ frame }) => frame === table.view.frame);

async function hintFor(view) {
  const standsStill = view.moves.length > 0 || table.paused;
  const isWanted = table.hinting && !table.review && standsStill;
  if (!isWanted || !view.evaluated_seats.includes(view.mover)) return null;
  try {
    return await request(`games/${view.id}/hint`, { frame: view.frame, version: view.version });
  } catch (error) {
    if (error.status === CONFLICT) throw error;
    return { source: error.message };
  }
}

function draw() {
  const { view, paused, review } = table;
  const frame = isLatestFrame(view) ? null : view.frame;
  writeAddress({ id: view.id, frame, paused, review: review?.seat ?? null });
  table.draw();
}

// Draw `view`, and go on to the next one in time, unless something waits for the person.
export async function show(view) {
  clearTimeout(timer);
  if (view.id !== table.view?.id || view.version !== table.view.version) table.review = null;

  // A result stays until the person goes on, unless only agents are playing.
  const waits = view.result && (countPeople(view) || !view.in_play);
  if (waits && !awaitsNextSet(view)) table.paused ||= !isLatestFrame(view);

  table.hint = await hintFor(view);
  table.view = view;
  draw();

  if (table.paused || waits || !hasNext(view)) return;
  const delay = Number(byId("pace").value) * (view.result ? RESULT_PACES : 1);
  timer = setTimeout(() => enqueue(() => view === table.view && !table.paused && forward()), delay);
}

// Put a game on the table. A record and an earlier position always start paused.
export function open(view, paused = false) {
  table.paused = paused || !view.in_play || !(isLatestFrame(view) || awaitsNextSet(view));
  table.review = null;
  return show(view);
}

// Show the game as it stands, if another tab has changed it. Returns whether one had.
export async function catchUp() {
  const now = await request(`games/${table.view.id}`);
  if (now.version === table.view.version) return false;
  await open(now, table.paused && isLatestFrame(table.view));
  return true;
}

// Run a task that asks the server about the game. If it fails because another tab has changed the
// game, show the game as it now stands. After any other failure, pause the agents.
async function withRecovery(task, { quietly = false } = {}) {
  try {
    await task();
  } catch (error) {
    if (await catchUp().catch(() => false)) {
      if (!quietly) showError({ message: CHANGED_ELSEWHERE });
      return;
    }
    table.paused ||= hasNext(table.view);
    draw();
    throw error;
  }
}

// Ask the server to change the game, and show the result. `verb` is move, advance or undo.
export function change(verb, fields = {}) {
  const { id, version, frame } = table.view;
  const task = async () => {
    const answer = await request(`games/${id}/${verb}`, { body: { version, ...fields } });
    if (verb !== "advance") table.paused = false;
    // A set that has just been won is a frame of its own, before the next set's first.
    const skipped = verb !== "undo" && answer.frame > frame + 1;
    await show(skipped ? await request(`games/${id}`, { frame: frame + 1 }) : answer);
  };
  return withRecovery(task, { quietly: verb === "advance" });
}

export function goTo(frame) {
  const { id, frames } = table.view;
  return withRecovery(async () =>
    show(await request(`games/${id}`, { frame: Math.max(0, Math.min(frames - 1, frame)) })),
  );
}

export const forward = () =>
  table.view.agent_is_due ? change("advance") : goTo(table.view.frame + 1);
export const showAgain = () => withRecovery(() => show(table.view));

// Start a new game from `view`. The person takes `seat`, if one is given.
export function playOn({ id, version, frame }, seat) {
  return withRecovery(async () =>
    open(await request(`games/${id}/branch`, { body: { version, frame, seat } })),
  );
}

// With `null`, the review is put away.
export function reviewSeat(seat) {
  const { id, version } = table.view;
  return withRecovery(async () => {
    table.review = seat === null ? null : await request(`games/${id}/review`, { seat, version });
    await show(table.view);
  });
}

export function setHinting(on) {
  table.hinting = on;
  remember("hints", on);
  table.review = null;
  return showAgain();
}
