// The page shows what the server sends, and sends back what is clicked. It holds no rules.

import { drawBoard } from "./board.js";
import { ask, byId, element, inTurn } from "./common.js";
import { chosen, fillSetup } from "./setup.js";

let view = null;
let timer = null;
let paused = false;
let hinting = false;

const items = (lines) => lines.map((line) => element("li", {}, line));
const hasNext = () => view.agent_is_due || view.frame < view.frames - 1;

function prompt() {
  const player = (seat) => `Player ${seat} (${view.names[seat]})`;
  if (view.winner !== null) return `${player(view.winner)} wins`;
  if (view.mover === null) return "The game was stopped at its cap";
  if (!view.moves.length) return `${player(view.mover)} to move`;
  if (!view.moves[0].spots.length) return "Your move: choose one below";
  const clicks = view.moves[0].spots.length > 1 ? "two lit places" : "a lit place";
  return `Your move: click ${clicks}`;
}

async function show(next) {
  clearTimeout(timer);
  view = next;
  const wanted = hinting && view.mover !== null && (paused || view.moves.length);
  const hint = wanted
    ? await ask(`games/${view.id}/hint?frame=${view.frame}`).catch((e) => ({ source: e.message }))
    : null;
  drawBoard(next, hint, (action) => change("move", next, { action }));
  history.replaceState(null, "", `#${view.id}`);
  document.title = byId("title").textContent = view.title;
  byId("prompt").textContent = prompt();
  byId("names").replaceChildren(...items(view.names.map((name, seat) => `Player ${seat}: ${name}`)));
  byId("rules").replaceChildren(...items(view.rules));
  byId("log").replaceChildren(...items(view.log.toReversed()));
  Object.assign(byId("frame"), { max: view.frames - 1, value: view.frame });
  Object.assign(byId("save"), { href: `/api/games/${view.id}/record`, hidden: !view.in_play });
  byId("undo").disabled = !view.can_undo;
  byId("back").disabled = view.frame === 0;
  byId("forward").disabled = !hasNext();
  byId("pause").textContent = paused ? "Play" : "Pause";
  byId("hint").ariaPressed = hinting;
  if (!paused && hasNext()) timer = setTimeout(() => forward(next), Number(byId("pace").value));
}

// A click on a view that has been replaced meanwhile, such as half of a double click, is dropped.
function change(verb, seen, more = {}) {
  inTurn(async () => {
    if (seen !== view) return;
    const answer = await ask(`games/${view.id}/${verb}`, { version: view.version, ...more }).catch(
      async (error) => {
        paused = true;
        await show(await ask(`games/${view.id}`));
        throw error;
      },
    );
    if (verb !== "advance") paused = false;
    // A set that has just been won is a frame of its own, before the next set's first.
    const skipped = verb !== "undo" && answer.frame > view.frame + 1;
    await show(skipped ? await ask(`games/${view.id}?frame=${view.frame + 1}`) : answer);
  });
}

function goTo(pick, seen = null) {
  inTurn(async () => {
    const frame = Math.max(0, Math.min(view.frames - 1, pick(view.frame)));
    if (!seen || seen === view) await show(await ask(`games/${view.id}?frame=${frame}`));
  });
}

const forward = (seen) => (seen.agent_is_due ? change("advance", seen) : goTo((n) => n + 1, seen));

async function start() {
  paused = false;
  await show(await ask("games", chosen()));
}

async function openRecord() {
  const [file] = byId("record").files;
  if (!file) return;
  const opened = await ask(`records?number=${byId("number").value}`, file);
  byId("number").max = opened.games;
  paused = true;
  await show(opened);
}

const pausing = (action) => () => ((paused = true), action());

byId("setup").onsubmit = (event) => (event.preventDefault(), inTurn(start), scrollTo(0, 0));
byId("record").onchange = () => ((byId("number").value = 1), inTurn(openRecord));
byId("number").onchange = () => inTurn(openRecord);
byId("undo").onclick = () => change("undo", view);
byId("hint").onclick = () => inTurn(() => ((hinting = !hinting), show(view)));
byId("pause").onclick = () => ((paused = !paused), inTurn(() => show(view)));
byId("back").onclick = pausing(() => goTo((frame) => frame - 1));
byId("forward").onclick = pausing(() => forward(view));
byId("frame").onchange = pausing(() => {
  const frame = Number(byId("frame").value);
  goTo(() => frame);
});
onkeydown = (event) => {
  const button = { ArrowLeft: "back", ArrowRight: "forward" }[event.key];
  if (button && !event.target.matches("input, select")) byId(button).click();
};

inTurn(async () => {
  await fillSetup();
  const id = encodeURIComponent(location.hash.slice(1));
  const kept = id && (await ask(`games/${id}`).catch(() => null));
  await (kept ? show(kept) : start());
});
