// The form for a new game. All that it offers comes from the server's menu.

import { HUMAN, byId, capitalised, element, on, option, inSeatColour } from "./common.js";
import { request, enqueueForUser } from "./server.js";

let variants = [];
let offer = null; // the server's answer on who can play the rules that the form shows

// The person's choices while the form is open. They are kept even while the rules that the form
// shows do not allow them, so that they come back with rules that do.
let wantedSeats = [];
let wantedOptions = {}; // those that the person has set, which hold for every variant
let wantedVariants = {}; // by game
let openingSetup = null; // the variant and the options of the game on the table

const selects = (id) => [...byId(id).querySelectorAll("select")];
const variantNamed = (name) => variants.find((variant) => variant.name === name);

function labelledSelect(text, name, options, value) {
  const select = element("select", { name }, ...options);
  select.value = value;
  return element("label", {}, text, select);
}

function rules() {
  const options = selects("choices").map((select) => [select.name, Number(select.value)]);
  return { variant: byId("variant").value, options: Object.fromEntries(options) };
}

// The body of the request that starts the game which the form describes.
export function chosenSetup() {
  const typed = byId("seed").value.trim();
  if (!/^\d{0,15}$/.test(typed)) {
    throw new Error(
      `The seed “${typed}” is no whole number of up to 15 digits. Leave it empty for any.`,
    );
  }
  return {
    ...rules(),
    seats: selects("seats").map((select) => select.value),
    seed: typed ? Number(typed) : null,
  };
}

// The seats as they were chosen, as far as these rules allow. A new seat gets the last opponent.
function seating() {
  const rival = wantedSeats.findLast((name) => name !== HUMAN);
  const asked = offer.seats.map((usual, seat) => wantedSeats[seat] ?? rival ?? usual);
  if (wantedSeats.includes(HUMAN) && !asked.includes(HUMAN)) asked[asked.length - 1] = HUMAN;
  const standIn = offer.seats.find((name) => name !== HUMAN);
  const absent = [...new Set(asked.filter((name) => !offer.agents.includes(name)))];
  const line = absent.length
    ? `${absent.join(" and ")} cannot play these rules, so ${standIn} stands in.`
    : "Take any seat, or give them all to agents and watch.";
  return { seats: asked.map((name) => (absent.includes(name) ? standIn : name)), line };
}

function describeSeats() {
  byId("seats-line").textContent = seating().line;
  const people = selects("seats").filter((select) => select.value === HUMAN).length;
  for (const person of byId("seats").querySelectorAll(`option[value=${HUMAN}]`))
    person.textContent = people > 1 ? "A person" : "You";
}

function opponentEntry({ name, label, line, usable, rating, margin }) {
  const path = name === label ? [] : [element("code", {}, name)];
  const elo = margin ? `${rating} ± ${margin}` : `${rating}`;
  return element(
    "div",
    { className: usable ? "" : "unusable" },
    element("dt", {}, label),
    ...(rating === null ? [] : [element("dd", { className: "rating" }, elo.replace("-", "−"))]),
    element("dd", {}, line, ...path),
  );
}

function listOpponents() {
  const own = offer.offers.filter((one) => one.own).sort((a, b) => b.usable - a.usable);
  byId("own").replaceChildren(...own.map(opponentEntry));
  byId("own-title").hidden = byId("own").hidden = !own.length;

  const shipped = offer.offers.filter((one) => !one.own && one.name !== HUMAN);
  const isRated = shipped.some((one) => one.rating !== null);
  const scale = offer.rated_by_sets ? "Elo ratings in single sets" : "Elo ratings";
  byId("offers").replaceChildren(...shipped.map(opponentEntry));
  byId("offers-title").textContent = isRated ? "Opponents, strongest first" : "Opponents";
  byId("offers-line").textContent = isRated
    ? `${scale}. Those that overlap are about as strong.`
    : "They have not been rated under these rules.";
}

async function fillSeats() {
  offer = await request("seats", { body: rules() });
  const usable = offer.offers.filter((one) => one.usable);
  const row = (name, seat) => {
    const options = usable.map((one) => option(one.name, one.label));
    return labelledSelect(inSeatColour(seat, offer.colours[seat]), `seat${seat}`, options, name);
  };
  byId("seats").replaceChildren(...seating().seats.map(row));
  describeSeats();
  const hints = offer.has_hints ? "Has hints and a review." : "Has no hints or review.";
  byId("variant-line").textContent =
    `${variantNamed(byId("variant").value).line} ${offer.length} ${hints}`;
  listOpponents();
}

// Fill in the variant's options. Each takes the first allowed value of: the person's choice, the
// value in the game on the table, and the default.
function fillChoices() {
  const variant = variantNamed(byId("variant").value);
  wantedVariants[variant.title] = variant.name;
  const asOnTable = variant.name === openingSetup?.variant ? openingSetup.options : {};
  const rows = Object.entries(variant.choices).map(([name, { values, default: usual }]) => {
    const value = [wantedOptions[name], asOnTable[name], usual].find((one) => values.includes(one));
    const options = values.map((one) => option(one));
    return labelledSelect(capitalised(name.replaceAll("_", " ")), name, options, value);
  });
  byId("choices").replaceChildren(...rows);
  return fillSeats();
}

function fillVariants() {
  const game = byId("game").value;
  const own = variants.filter(({ title }) => title === game).sort((a, b) => a.rank - b.rank);
  byId("variant").replaceChildren(...own.map((variant) => option(variant.name, variant.label)));
  byId("variant").value = wantedVariants[game] ?? own[0].name;
  return fillChoices();
}

// The form opens on the rules and the seats of `view`, the game on the table, if it is in play.
export async function openSetup(view) {
  const menu = await request("menu");
  variants = menu.variants;
  openingSetup = view?.in_play && view.setup.variant ? view.setup : null;
  const first = variantNamed(openingSetup?.variant ?? menu.first);
  wantedSeats = openingSetup ? [...view.names] : [];
  wantedOptions = {};
  wantedVariants = { [first.title]: first.name };

  const games = new Set(variants.map(({ title }) => title));
  byId("game").replaceChildren(...[...games].map((title) => option(title)));
  byId("game").value = first.title;
  byId("seed").value = ""; // or every later game would have the same dice
  await fillVariants();
  const isUnderWay = view?.is_listed && !view.is_over;
  byId("leaving").textContent = isUnderWay
    ? "Leave your unfinished game? It stays under Games."
    : "";
  byId("start").textContent = isUnderWay ? "Leave it and start" : "Start";
  byId("setup-dialog").showModal();
}

on("game", "change", () => enqueueForUser(fillVariants));
on("variant", "change", () => enqueueForUser(fillChoices));
on("choices", "change", ({ target }) => {
  wantedOptions[target.name] = Number(target.value);
  enqueueForUser(fillSeats);
});
on("seats", "change", ({ target }) => {
  selects("seats").forEach((select, seat) => {
    if (select === target || wantedSeats[seat] === undefined) wantedSeats[seat] = select.value;
  });
  describeSeats();
});
