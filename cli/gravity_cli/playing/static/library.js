// The dialog of games: those that the server has saved, and those of a record.

import { byId, count, element, on, percent, inSeatColour } from "./common.js";
import { request, enqueueForUser } from "./server.js";

const MAX_SHARES = 8;

let file = null; // the listing of the record that was chosen last

function gameButton(heading, { players, winner, result }, onclick) {
  const seats = players.map((name, seat) => inSeatColour(seat, name));
  const outcome = element("b", {}, winner === null ? result : inSeatColour(winner, result));
  const parts = [element("span", {}, heading), outcome, element("small", {}, ...seats)];
  return element("button", { className: "game", onclick }, ...parts);
}

function damagedGame(heading, { result, problem }) {
  const parts = [element("span", {}, heading), element("b", {}, result)];
  return element("div", { className: "game damaged" }, ...parts, element("small", {}, problem));
}

function dateOf({ written }) {
  if (written === null) return "not saved";
  return new Date(1000 * written).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
}

// An agent may sit in few games, or in several seats of one, so its wins are counted by the seat.
function sharesInWords(shares) {
  if (!shares.length) return "";
  const words = shares.slice(0, MAX_SHARES).map(({ agent, wins, seats }) => {
    const counts = `${wins.toLocaleString("en")} of ${seats.toLocaleString("en")}`;
    return `${agent} ${percent(wins / seats)} (${counts})`;
  });
  if (shares.length > MAX_SHARES) words.push(`${shares.length - MAX_SHARES} more`);
  return `Wins for each seat taken: ${words.join(" · ")}`;
}

// `open` is given the view of a game that the person has chosen, and `onDeleted` a game's id.
export function makeLibrary({ open, onDeleted }) {
  async function openGame(pendingView) {
    const view = await pendingView;
    byId("games-dialog").close();
    await open(view);
  }

  // A game that was saved midway opens where it stopped.
  async function fromRecord(number) {
    const view = await request(`files/${file.id}/${number}`, { body: {} });
    return view.is_over ? view : request(`games/${view.id}`);
  }

  function listRecord(listing) {
    file = listing;
    byId("file").hidden = false;
    byId("file-title").textContent = `${file.name}: ${count(file.games, "game")}`;
    byId("file-wins").textContent = sharesInWords(file.shares);
    byId("file-pages").hidden = file.games <= file.page;
    byId("earlier").disabled = file.first === 1;
    byId("later").disabled = file.first + file.page > file.games;
    const row = (game) => {
      const choose = () => enqueueForUser(() => openGame(fromRecord(game.number)));
      return element("li", {}, gameButton(`Game ${game.number}`, game, choose));
    };
    byId("file-games").replaceChildren(...file.rows.map(row));
    byId("file-games").scrollTop = 0;
  }

  async function upload(chosen) {
    const { largest_record } = await request("menu");
    if (chosen.size > largest_record) {
      const sizes = `${Math.ceil(chosen.size / 1e6)} MB, and the page takes up to ${largest_record / 1e6} MB`;
      throw new Error(`${chosen.name} has ${sizes}. Record fewer games, or use gravity replay.`);
    }
    listRecord(await request("files", { body: chosen, name: chosen.name }));
    byId("file").scrollIntoView();
    if (file.games === 1) await openGame(fromRecord(1));
    else if (!byId("games-dialog").open) await show();
  }

  function savedRow(game) {
    const heading = game.problem
      ? dateOf(game)
      : [game.rules, count(game.actions, "move"), dateOf(game)].join(" · ");
    const choose = () => enqueueForUser(() => openGame(request(`games/${game.id}`)));
    const summary = game.problem ? damagedGame(heading, game) : gameButton(heading, game, choose);
    const remove = element("button", { className: "delete", ariaLabel: `Delete: ${heading}` }, "×");
    remove.addEventListener("click", () => {
      if (!confirm(`Delete this game for good?\n${heading}`)) return;
      enqueueForUser(async () => {
        listSaved(await request(`games/${game.id}/delete`, { body: {} }));
        onDeleted(game.id);
      });
    });
    return element("li", {}, summary, remove);
  }

  function listSaved({ games }) {
    const none = element("li", { className: "faint" }, "None yet.");
    byId("saved").replaceChildren(...(games.length ? games.map(savedRow) : [none]));
  }

  async function show() {
    listSaved(await request("games"));
    byId("games-dialog").showModal();
  }

  async function turnPage(pages) {
    listRecord(await request(`files/${file.id}`, { first: file.first + pages * file.page }));
  }

  on("earlier", "click", () => enqueueForUser(() => turnPage(-1)));
  on("later", "click", () => enqueueForUser(() => turnPage(1)));
  on("file-pages", "submit", (event) => {
    event.preventDefault();
    const typed = byId("number").value.trim();
    enqueueForUser(() => {
      if (!/^\d{1,15}$/.test(typed))
        throw new Error(`“${typed}” is no game number. Type one from 1 to ${file.games}.`);
      return openGame(fromRecord(typed));
    });
  });
  on("choose", "click", () => byId("record").click());
  on("record", "change", ({ target }) => {
    const [chosen] = target.files;
    target.value = ""; // or the same file could not be chosen again
    if (chosen) enqueueForUser(() => upload(chosen));
  });
  on("show-games", "click", () => enqueueForUser(show));
}
