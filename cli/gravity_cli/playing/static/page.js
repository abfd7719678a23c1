// The page shows what the server sends, and sends back what is clicked. It holds no rules.

import { onNavigation, readAddress } from "./address.js";
import { drawBanner, drawHeading, isLatestFrame } from "./banner.js";
import { drawBeliefs } from "./beliefs.js";
import { drawBoard } from "./board.js";
import { HUMAN, byId, coloured, on, phone, recall, remember } from "./common.js";
import { keepingFocus } from "./input.js";
import { makeLibrary } from "./library.js";
import { drawReview } from "./review.js";
import { revealBoard } from "./screen.js";
import { request, enqueueForUser, enqueue } from "./server.js";
import { chosenSetup, openSetup } from "./setup.js";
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

const HINT_NOTE = " Each move has its own chance, so they do not add up to 100%.";
let opening = null; // the variant and the seats that the command line asked for, as JSON
let dragging = false; // whether the person is dragging the slider of frames

// Queue a task that needs a game on the table. `paused`, if given, is also set at once, so that no
// agent moves first.
function control(task, paused) {
  table.paused = paused ?? table.paused;
  if (!table.view) return;
  enqueueForUser(() => {
    table.paused = paused ?? table.paused;
    return task();
  });
}

// Like `control`, but the task is dropped if the view has been replaced since the click.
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

// Start a new game from the position that was shown at the click, even if a replay has gone on
// since. At a reviewed decision the person takes that seat, or its agent would repeat its move.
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

// What the banner's buttons do, by label.
const handlers = {
  "Next set": () => controlThisView(forward, false),
  "Go on": () => control(showAgain, false),
  "Back to the game": () => control(() => goTo(Infinity), false),
  "To the end": () => control(() => goTo(Infinity)),
  "Play on from here": playOnFromHere,
  Review: () => control(startReview),
  "New game": () => enqueueForUser(() => openSetup(table.view)),
};

function drawControls({ view, hint, paused, hinting }) {
  let source = hint ? hint.source : "";
  if (hint?.chances) source += HINT_NOTE;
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
  if (view.in_play && isLatestFrame(view))
    remember("game", view.is_over ? null : { id: view.id, opening });
};

async function putOnTable(view, paused) {
  await open(view, paused);
  revealBoard();
}

// Open the game that the address names. Without one, resume the last unfinished game if it began
// with the same command line, or else start a new game.
async function begin() {
  const { id, frame, paused, review } = readAddress();
  const menu = await request("menu");
  opening = JSON.stringify([menu.first, menu.seats]);
  if (id) {
    await putOnTable(await fetchGame(id, frame).catch(reportMissingGame), paused);
    if (table.view.evaluated_seats.includes(review)) await reviewSeat(review);
    return;
  }

  const last = recall("game");
  const resumed = last?.opening === opening && (await fetchGame(last.id).catch(() => null));
  const body = { variant: menu.first, seats: menu.seats };
  await putOnTable(resumed || (await request("games", { body })));
}

function fetchGame(id, frame) {
  const path = `games/${encodeURIComponent(id)}`;
  return frame ? request(path, { frame }).catch(() => request(path)) : request(path);
}

// Say that the game in the address cannot be opened. No other game is opened in its place.
function reportMissingGame(error) {
  if (!table.view) {
    byId("prompt").textContent = "That game cannot be opened";
    byId("advice").textContent = "Choose another under Games, or start a new one.";
  }
  throw error;
}

on("setup", "submit", (event) => {
  event.preventDefault();
  enqueueForUser(async () => {
    if (!byId("setup-dialog").open) return;
    const view = await request("games", { body: chosenSetup() });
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
addEventListener("focus", () => table.view && enqueue(() => catchUp().catch(() => null)));
phone.addEventListener("change", () => table.view && enqueue(() => goTo(table.view.frame)));
onNavigation(enqueueForUser, begin);

enqueueForUser(begin);
