// The form for a new game. All that it offers comes from the server's menu.

import { HUMAN, byId, capital, element, option, seated } from "./common.js";
import { ask, inTurn } from "./server.js";

let variants = [];
let wanted = []; // by seat, whom the person has chosen, also where these rules do not offer them
let wantedOptions = {};

const selects = (id) => [...byId(id).querySelectorAll("select")];
const named = (name) => variants.find((variant) => variant.name === name);

function labelled(text, name, options, value) {
  const select = element("select", { name }, ...options);
  select.value = value;
  return element("label", {}, text, select);
}

function rules() {
  const options = selects("choices").map((select) => [select.name, Number(select.value)]);
  return { variant: byId("variant").value, options: Object.fromEntries(options) };
}

export function chosen() {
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
function seating({ agents, seats: usual }) {
  const rival = wanted.findLast((name) => name !== HUMAN);
  const asked = usual.map((name, seat) => wanted[seat] ?? (wanted.length && rival ? rival : name));
  if (wanted.includes(HUMAN) && !asked.includes(HUMAN)) asked[asked.length - 1] = HUMAN;
  const standIn = usual.find((name) => name !== HUMAN);
  const absent = [...new Set(asked.filter((name) => !agents.includes(name)))];
  const line = absent.length
    ? `${absent.join(" and ")} cannot play these rules, so ${standIn} stands in.`
    : "Take any seat, or give them all to agents and watch.";
  return { seats: asked.map((name) => (absent.includes(name) ? standIn : name)), line };
}

async function fillSeats() {
  const offer = await ask("seats", { body: rules() });
  const { seats, line } = seating(offer);
  const options = () =>
    offer.offers
      .filter(({ usable }) => usable)
      .map(({ name, label }) => option(name, name === HUMAN ? "You" : label));
  const row = (name, seat) =>
    labelled(seated(seat, offer.colours[seat]), `seat${seat}`, options(), name);
  byId("seats").replaceChildren(...seats.map(row));
  byId("seats-line").textContent = line;
  const hints = offer.has_hints ? "Has hints and a review." : "Has no hints or review.";
  byId("variant-line").textContent =
    `${named(byId("variant").value).line} ${offer.length} ${hints}`;
  const entry = ({ name, label, line, usable }) => {
    const path = name === label ? [] : [element("code", {}, name)];
    return element(
      "div",
      { className: usable ? "" : "unusable" },
      element("dt", {}, label),
      element("dd", {}, line, ...path),
    );
  };
  const own = offer.offers.filter((one) => one.own).sort((a, b) => b.usable - a.usable);
  byId("offers").replaceChildren(
    ...offer.offers.filter((one) => !one.own && one.name !== HUMAN).map(entry),
  );
  byId("own").replaceChildren(...own.map(entry));
  byId("own-title").hidden = !own.length;
}

function fillChoices() {
  const rows = Object.entries(named(byId("variant").value).choices).map(
    ([name, { values, default: usual }]) => {
      const value = values.includes(wantedOptions[name]) ? wantedOptions[name] : usual;
      return labelled(
        capital(name.replaceAll("_", " ")),
        name,
        values.map((one) => option(one)),
        value,
      );
    },
  );
  byId("choices").replaceChildren(...rows);
  return fillSeats();
}

function fillVariants(name) {
  const own = variants
    .filter(({ title }) => title === byId("game").value)
    .sort((a, b) => a.rank - b.rank);
  byId("variant").replaceChildren(...own.map((variant) => option(variant.name, variant.label)));
  byId("variant").value = name ?? own[0].name;
  return fillChoices();
}

// It opens on the rules and the seats of `view`, the game on the table, if that was played here.
export async function openSetup(view) {
  const menu = await ask("menu");
  const like = view?.in_play && view.setup.variant ? view : null;
  const first = like?.setup.variant ?? menu.first;
  [variants, wanted, wantedOptions] = [
    menu.variants,
    [...(like?.names ?? [])],
    like?.setup.options ?? {},
  ];
  byId("game").replaceChildren(
    ...[...new Set(variants.map(({ title }) => title))].map((title) => option(title)),
  );
  byId("game").value = named(first).title;
  byId("seed").value = ""; // or every later game would have the same dice
  await fillVariants(first);
  wantedOptions = {}; // another variant starts from its own
  const isUnderWay = view?.in_play && !view.is_over && view.frames > 1;
  byId("leaving").textContent = isUnderWay
    ? "Leave your unfinished game? It stays under Games."
    : "";
  byId("start").textContent = isUnderWay ? "Leave it and start" : "Start";
  byId("setup-dialog").showModal();
}

byId("game").onchange = () => inTurn(() => fillVariants());
byId("variant").onchange = () => inTurn(fillChoices);
byId("choices").onchange = ({ target }) => (
  (wantedOptions[target.name] = Number(target.value)),
  inTurn(fillSeats)
);
byId("seats").onchange = ({ target }) => {
  const seats = selects("seats");
  seats.forEach(
    (select, seat) =>
      (wanted[seat] = select === target ? select.value : (wanted[seat] ?? select.value)),
  );
};
