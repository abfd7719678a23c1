// The form for a new game. All that it offers comes from the server's menu.

import { ask, byId, element, inTurn } from "./common.js";

const option = (value, label = value) => element("option", { value }, String(label));

function labelled(text, name, values, value) {
  const select = element("select", { name }, ...values.map((one) => option(one)));
  select.value = value;
  return element("label", {}, text, select);
}

const selects = (id) => [...byId(id).querySelectorAll("select")];

function rules() {
  const options = selects("choices").map((select) => [select.name, Number(select.value)]);
  return { variant: byId("variant").value, options: Object.fromEntries(options) };
}

export function chosen() {
  const seed = byId("seed").value === "" ? null : Number(byId("seed").value);
  return { ...rules(), seats: selects("seats").map((select) => select.value), seed };
}

async function fillSeats() {
  const { agents, seats } = await ask("seats", rules());
  const rows = seats.map((name, seat) => labelled(`Player ${seat}`, `seat${seat}`, agents, name));
  byId("seats").replaceChildren(...rows);
}

export async function fillSetup() {
  const { variants, first } = await ask("menu");
  const named = (name) => variants.find((variant) => variant.name === name);

  function fillChoices() {
    const rows = Object.entries(named(byId("variant").value).choices).map(([name, choice]) => {
      const text = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
      return labelled(text, name, choice.values, choice.default);
    });
    byId("choices").replaceChildren(...rows);
    return fillSeats();
  }

  function fillVariants(name) {
    const own = variants.filter((variant) => variant.title === byId("game").value);
    byId("variant").replaceChildren(...own.map((variant) => option(variant.name, variant.label)));
    byId("variant").value = name ?? own[0].name;
    return fillChoices();
  }

  const titles = new Set(variants.map((variant) => variant.title));
  byId("game").replaceChildren(...[...titles].map((title) => option(title)));
  byId("game").value = named(first).title;
  byId("game").onchange = () => inTurn(() => fillVariants());
  byId("variant").onchange = () => inTurn(fillChoices);
  byId("choices").onchange = () => inTurn(fillSeats);
  await fillVariants(first);
}
