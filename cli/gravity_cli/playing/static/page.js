// The page shows what the server sends, and sends back what is clicked. It holds no rules.

import { drawBanner, drawHeading, isPresent } from "./banner.js";
import { drawBoard } from "./board.js";
import { HUMAN, byId, coloured, phone, recall, remember } from "./common.js";
import { keepingFocus } from "./input.js";
import { makeLibrary } from "./library.js";
import { drawReview } from "./review.js";
import { ask, inTurn, unasked } from "./server.js";
import { chosen, openSetup } from "./setup.js";
import { drawStory } from "./story.js";
import {
  catchUp,
  change,
  forward,
  goTo,
  hasNext,
  open,
  playOn,
  reviewSeat,
  setHinting,
  showAgain,
  table,
} from "./table.js";

const ONE_BY_ONE = " Each move has its own chance, so they do not add up to 100%.";
let opening = null; // what the command line asked for
let dragging = false;

// A listener that needs a game on the table. `paused` is set at once, so that no agent moves first.
function control(task, paused) {
  return () => {
    table.paused = paused ?? table.paused;
    if (table.view) inTurn(() => ((table.paused = paused ?? table.paused), task()));
  };
}

// The same, but dropped if the view has been replaced since the click.
const forThisView = (task, paused) => () => {
  const seen = table.view;
  control(() => seen === table.view && task(), paused)();
};

async function startReview() {
  byId("advice").textContent = "Judging each of the moves…";
  await reviewSeat(Math.max(0, table.view.names.indexOf(HUMAN)));
  byId("choice").scrollIntoView();
}

const handlers = {
  "Next set": forThisView(forward, false),
  "Go on": control(showAgain, false),
  "Back to the game": control(() => goTo(Infinity), false),
  "To the end": control(() => goTo(Infinity)),
  "Play on from here": forThisView(playOn),
  Review: control(startReview),
  "New game": () => inTurn(() => openSetup(table.view)),
};

function drawControls({ view, hint, paused, hinting }) {
  const source = hint ? hint.source + (hint.chances ? ONE_BY_ONE : "") : "";
  byId("source").replaceChildren(...coloured(source, view.colours));
  if (!dragging) Object.assign(byId("frame"), { max: view.frames - 1, value: view.frame });
  Object.assign(byId("save"), { href: `/api/games/${view.id}/record`, hidden: !view.in_play });
  byId("show-review").hidden = view.in_play && !view.is_over;
  byId("undo").disabled = !view.can_undo;
  byId("back").disabled = view.frame === 0;
  byId("forward").disabled = !hasNext(view);
  byId("pause").textContent = paused ? "Play" : "Pause";
  byId("hint").ariaPressed = hinting;
}

table.draw = () => {
  const { view, hint, review, paused } = table;
  const judged = review?.decisions.find(({ frame }) => frame === view.frame);
  const play = (action) => inTurn(() => view === table.view && change("move", { action }));
  const look = (frame) => control(() => goTo(frame).then(() => scrollTo(0, 0)), true)();
  keepingFocus(() => {
    drawHeading(view);
    drawBanner(view, { paused, judged, handlers });
    drawBoard(view, { chances: hint?.chances, judged, play });
    drawStory(view);
    drawReview(view, review, look);
    drawControls(table);
  });
  if (view.in_play && isPresent(view))
    remember("game", view.is_over ? null : { id: view.id, opening });
};

async function seat(view) {
  await open(view);
  scrollTo(0, 0);
}

// The game in the address, or else the unfinished one from the last such start, or else a new one.
async function begin() {
  const menu = await ask("menu");
  const [id, frame] = location.hash.slice(1).split("/");
  const last = recall("game");
  opening = JSON.stringify([menu.first, menu.seats]);
  if (id) return open(await fetchGame(id, frame).catch(withoutGame));
  const kept = last?.opening === opening && (await fetchGame(last.id).catch(() => null));
  await open(kept || (await ask("games", { body: { variant: menu.first, seats: menu.seats } })));
}

function fetchGame(id, frame) {
  const path = `games/${encodeURIComponent(id)}`;
  return frame ? ask(path, { frame }).catch(() => ask(path)) : ask(path);
}

// No other game takes its place unasked.
function withoutGame(error) {
  if (!table.view) {
    byId("prompt").textContent = "That game cannot be opened";
    byId("advice").textContent = "Choose another under Games, or start a new one.";
  }
  throw error;
}

byId("setup").onsubmit = (event) => {
  event.preventDefault();
  inTurn(async () => {
    if (!byId("setup-dialog").open) return;
    const view = await ask("games", { body: chosen() });
    byId("setup-dialog").close();
    byId("prompt").focus({ preventScroll: true });
    await seat(view);
  });
};
byId("show-setup").onclick = handlers["New game"];
byId("show-rules").onclick = () => byId("rules-dialog").showModal();
for (const button of document.querySelectorAll(".close"))
  button.onclick = () => button.closest("dialog").close();
makeLibrary(seat);

byId("undo").onclick = control(() => change("undo"));
byId("hint").onclick = control(() => setHinting(!table.hinting));
byId("show-review").onclick = control(() => (table.review ? reviewSeat(null) : startReview()));
byId("review-seat").onchange = ({ target }) =>
  control(reviewSeat.bind(null, Number(target.value)))();
byId("pause").onclick = () => control(showAgain, !table.paused)();
byId("back").onclick = control(() => goTo(table.view.frame - 1), true);
byId("forward").onclick = control(forward, true);
byId("frame").onpointerdown = () => ((dragging = true), control(showAgain, true)());
byId("frame").oninput = ({ target }) => {
  const frame = target.valueAsNumber;
  control(() => (!dragging || frame === target.valueAsNumber) && goTo(frame), true)();
};
onpointerup = onpointercancel = () => (dragging = false);
byId("pace").value = recall("pace") ?? byId("pace").value;
byId("pace").onchange = ({ target }) => (remember("pace", target.value), control(showAgain)());

onkeydown = (event) => {
  const button = { ArrowLeft: "back", ArrowRight: "forward" }[event.key];
  if (button && !event.altKey && !event.target.closest("input, select, dialog"))
    byId(button).click();
};
onfocus = () => table.view && unasked(() => catchUp().catch(() => null));
onhashchange = () => inTurn(begin);
phone.onchange = () => table.view && unasked(() => goTo(table.view.frame));
new ResizeObserver(() =>
  document.body.style.setProperty("--dock", `${byId("dock").offsetHeight}px`),
).observe(byId("dock"));

inTurn(begin);
