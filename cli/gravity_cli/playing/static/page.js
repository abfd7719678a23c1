// The page shows what the server sends, and sends back what is clicked. It holds no rules.

import { onNavigation, readAddress } from "./address.js";
import { drawBanner, drawHeading, isPresent } from "./banner.js";
import { drawBeliefs } from "./beliefs.js";
import { drawBoard } from "./board.js";
import { HUMAN, byId, coloured, on, phone, recall, remember } from "./common.js";
import { keepingFocus } from "./input.js";
import { makeLibrary } from "./library.js";
import { drawReview } from "./review.js";
import { revealBoard } from "./screen.js";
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
  reviewedDecision,
  setHinting,
  showAgain,
  table,
} from "./table.js";

const ONE_BY_ONE = " Each move has its own chance, so they do not add up to 100%.";
let opening = null; // what the command line asked for
let dragging = false;

// Queue a task that needs a game on the table. `paused`, if given, is also set at once, so that no
// agent moves first.
function control(task, paused) {
  table.paused = paused ?? table.paused;
  if (!table.view) return;
  inTurn(() => {
    table.paused = paused ?? table.paused;
    return task();
  });
}

// The same, but dropped if the view has been replaced since the click.
function controlThisView(task, paused) {
  const seen = table.view;
  control(() => seen === table.view && task(), paused);
}

async function startReview() {
  const { names, evaluated_seats: seats } = table.view;
  byId("advice").textContent = "Judging each of the moves…";
  await reviewSeat(seats.find((seat) => names[seat] === HUMAN) ?? seats[0]);
  byId("choice").scrollIntoView();
}

// From the position that was shown at the click, though a replay may have gone on since. At a
// reviewed decision the person takes that seat, or its agent would only make the same move again.
function playOnFromHere() {
  const seen = table.view;
  const seat = reviewedDecision() ? table.review.seat : undefined;
  control(async () => {
    if (seen.id !== table.view.id) return;
    await playOn(seen, seat);
    revealBoard();
  });
}

function showDecision(frame) {
  control(() => goTo(frame).then(revealBoard), true);
}

const handlers = {
  "Next set": () => controlThisView(forward, false),
  "Go on": () => control(showAgain, false),
  "Back to the game": () => control(() => goTo(Infinity), false),
  "To the end": () => control(() => goTo(Infinity)),
  "Play on from here": playOnFromHere,
  Review: () => control(startReview),
  "New game": () => inTurn(() => openSetup(table.view)),
};

function drawControls({ view, hint, paused, hinting }) {
  const source = hint ? hint.source + (hint.chances ? ONE_BY_ONE : "") : "";
  const isEvaluated = view.evaluated_seats.length > 0;
  byId("source").replaceChildren(...coloured(source, view.colours));
  if (!dragging) Object.assign(byId("frame"), { max: view.frames - 1, value: view.frame });
  Object.assign(byId("save"), { href: `/api/games/${view.id}/record`, hidden: false });
  byId("hint").hidden = !isEvaluated;
  byId("hint").ariaPressed = hinting;
  byId("show-review").hidden = !isEvaluated || (view.in_play && !view.is_over);
  byId("undo").disabled = !view.can_undo;
  byId("back").disabled = view.frame === 0;
  byId("forward").disabled = !hasNext(view);
  byId("pause").textContent = paused ? "Play" : "Pause";
}

table.draw = () => {
  const { view, hint, review, paused } = table;
  const decision = reviewedDecision();
  const play = (action) => controlThisView(() => change("move", { action }));
  keepingFocus(() => {
    drawHeading(view);
    drawBanner(view, { paused, decision, handlers });
    drawBoard(view, { hint, decision, play });
    drawStory(view);
    drawBeliefs(view, review);
    drawReview(view, review, showDecision);
    drawControls(table);
  });
  if (view.in_play && isPresent(view))
    remember("game", view.is_over ? null : { id: view.id, opening });
};

async function putOnTable(view, paused) {
  await open(view, paused);
  revealBoard();
}

// The game in the address, or else the unfinished one from the last such start, or else a new one.
async function begin() {
  const { id, frame, paused, review } = readAddress();
  const menu = await ask("menu");
  opening = JSON.stringify([menu.first, menu.seats]);
  if (id) {
    await putOnTable(await fetchGame(id, frame).catch(withoutGame), paused);
    if (table.view.evaluated_seats.includes(review)) await reviewSeat(review);
    return;
  }
  const last = recall("game");
  const resumed = last?.opening === opening && (await fetchGame(last.id).catch(() => null));
  const body = { variant: menu.first, seats: menu.seats };
  await putOnTable(resumed || (await ask("games", { body })));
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

on("setup", "submit", (event) => {
  event.preventDefault();
  inTurn(async () => {
    if (!byId("setup-dialog").open) return;
    const view = await ask("games", { body: chosen() });
    byId("setup-dialog").close();
    byId("prompt").focus({ preventScroll: true });
    await putOnTable(view);
  });
});
on("show-setup", "click", handlers["New game"]);
on("show-rules", "click", () => byId("rules-dialog").showModal());
for (const button of document.querySelectorAll(".close"))
  button.addEventListener("click", () => button.closest("dialog").close());
makeLibrary({
  open: putOnTable,
  onDeleted: (id) => id === table.view?.id && location.assign("/"),
});

on("undo", "click", () => control(() => table.view.can_undo && change("undo")));
on("hint", "click", () => control(() => setHinting(!table.hinting)));
on("show-review", "click", () => control(() => (table.review ? reviewSeat(null) : startReview())));
on("review-seat", "change", ({ target }) => {
  const seat = Number(target.value);
  control(() => reviewSeat(seat));
});
on("pause", "click", () => control(showAgain, !table.paused));
on("back", "click", () => control(() => goTo(table.view.frame - 1), true));
on("forward", "click", () => control(() => hasNext(table.view) && forward(), true));
on("frame", "pointerdown", () => {
  dragging = true;
  control(showAgain, true);
});
on("frame", "input", ({ target }) => {
  const frame = target.valueAsNumber;
  control(() => (!dragging || frame === target.valueAsNumber) && goTo(frame), true);
});
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (dragging = false));
byId("pace").value = recall("pace") ?? byId("pace").value;
on("pace", "change", ({ target }) => {
  remember("pace", target.value);
  control(showAgain);
});

addEventListener("keydown", (event) => {
  const button = { ArrowLeft: "back", ArrowRight: "forward" }[event.key];
  if (button && !event.altKey && !event.target.closest("input, select, dialog"))
    byId(button).click();
});
addEventListener("focus", () => table.view && unasked(() => catchUp().catch(() => null)));
phone.addEventListener("change", () => table.view && unasked(() => goTo(table.view.frame)));
onNavigation(inTurn, begin);

inTurn(begin);
