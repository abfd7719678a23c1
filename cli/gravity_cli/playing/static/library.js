// The dialog of games: those that the server has kept, and those of a record.

import { HUMAN, byId, count, element, seated } from "./common.js";
import { ask, inTurn } from "./server.js";

let file = null; // the listing of the record that was chosen last

function row(heading, { players, winner, result }, onclick) {
  const seats = players.map((name, seat) => seated(seat, name));
  const outcome = element("b", {}, winner === null ? result : seated(winner, result));
  const parts = [element("span", {}, heading), outcome, element("small", {}, ...seats)];
  return element("li", {}, element("button", { onclick }, ...parts));
}

// `open` is given the view of a game that the person has chosen.
export function makeLibrary(open) {
  async function openGame(asking) {
    const view = await asking;
    byId("games-dialog").close();
    await open(view);
  }

  // A game that was saved midway opens where it stopped.
  async function fromRecord(number) {
    const view = await ask(`files/${file.id}/${number}`, { body: {} });
    return view.is_over ? view : ask(`games/${view.id}`);
  }

  function list(listing) {
    file = listing;
    byId("file").hidden = false;
    byId("file-title").textContent = `${file.name}: ${count(file.games, "game")}`;
    byId("file-wins").textContent = file.wins
      .map(([name, wins]) => `${name}: ${count(wins, "win")}`)
      .join(" · ");
    byId("file-pages").hidden = file.games <= file.page;
    byId("earlier").disabled = file.first === 1;
    byId("later").disabled = file.first + file.page > file.games;
    const choose = (number) => () => inTurn(() => openGame(fromRecord(number)));
    byId("file-games").replaceChildren(
      ...file.rows.map((one) => row(`Game ${one.number}`, one, choose(one.number))),
    );
  }

  async function send(chosen) {
    const { largest_record } = await ask("menu");
    if (chosen.size > largest_record) {
      const sizes = `${Math.ceil(chosen.size / 1e6)} MB, and the page takes up to ${largest_record / 1e6} MB`;
      throw new Error(`${chosen.name} has ${sizes}. Record fewer games, or use gravity replay.`);
    }
    list(await ask("files", { body: chosen, name: chosen.name }));
    byId("file").scrollIntoView();
    if (file.games === 1) await openGame(fromRecord(1));
    else if (!byId("games-dialog").open) await show();
  }

  async function show() {
    const { games } = await ask("games");
    const rows = games.map((game) => {
      const when =
        game.written &&
        new Date(1000 * game.written).toLocaleString("en", {
          dateStyle: "medium",
          timeStyle: "short",
        });
      const heading = [game.rules, count(game.actions, "move"), when].filter(Boolean).join(" · ");
      const players = game.players.map((name) => (name === HUMAN ? "you" : name));
      return row(heading, { ...game, players }, () =>
        inTurn(() => openGame(ask(`games/${game.id}`))),
      );
    });
    byId("saved").replaceChildren(
      ...(rows.length ? rows : [element("li", { className: "faint" }, "None yet.")]),
    );
    byId("games-dialog").showModal();
  }

  const turn = (by) => () =>
    inTurn(async () => list(await ask(`files/${file.id}`, { first: file.first + by * file.page })));
  byId("earlier").onclick = turn(-1);
  byId("later").onclick = turn(1);
  byId("file-pages").onsubmit = (event) => {
    event.preventDefault();
    const typed = byId("number").value.trim();
    inTurn(() => {
      if (!/^\d{1,15}$/.test(typed))
        throw new Error(`“${typed}” is no game number. Type one from 1 to ${file.games}.`);
      return openGame(fromRecord(typed));
    });
  };
  byId("choose").onclick = () => byId("record").click();
  byId("record").onchange = ({ target }) => {
    const [chosen] = target.files;
    target.value = ""; // or the same file could not be chosen again
    if (chosen) inTurn(() => send(chosen));
  };
  byId("show-games").onclick = () => inTurn(show);
}
