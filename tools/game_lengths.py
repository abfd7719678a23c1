"""Measure how long each choice of the play page takes, and write its lengths.json."""

import json
from itertools import product

import numpy as np

from gravity_cli.playing.catalogue import LENGTHS
from gravity_env import Game, load_game, make_agent
from gravity_env.agents.registry import agent_names
from gravity_env.games import game_names

SEED = 2028
GAMES = 1000
FEW_GAMES = 60  # for the rules under which a strong agent's thousand would take many minutes


def choices() -> list[Game]:
    """Every game that the page's form can describe."""
    games = []
    for name in game_names():
        offered = load_game(name).usual_choices
        for values in product(*offered.values()):
            games.append(load_game(name, **dict(zip(offered, values, strict=True))))
    return games


def lengths(game: Game, name: str, games: int) -> dict[str, int | str]:
    """The median and the 90th percentile of a game's length, with agent `name` in every seat."""
    agent = make_agent(name, game, seed=SEED)
    batch = game.batch(games, SEED, observation=None, autoreset="disabled")
    step = batch.reset()
    while (playing := step.current_player >= 0).any():
        actions = np.zeros(games, np.int64)
        actions[playing] = agent.act_batch(batch.states[playing])
        step = batch.step(actions)

    median, ninetieth = np.percentile(batch.lengths, [50, 90], method="nearest").tolist()
    return {"agent": name, "games": games, "median": median, "ninetieth": ninetieth}


if __name__ == "__main__":
    table = {}
    for game in choices():
        options = game.options_dict()
        is_quick = "track_length" in options and options["track_length"] < 20
        strong = "champion" if "champion" in agent_names(game) else "expert"
        table[repr(game)] = {
            "strong": lengths(game, strong, GAMES if is_quick else FEW_GAMES),
            "greedy": lengths(game, "greedy", GAMES),
        }
        print(game, table[repr(game)], flush=True)

    rows = (f" {json.dumps(rules)}: {json.dumps(row)}" for rules, row in table.items())
    LENGTHS.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")
