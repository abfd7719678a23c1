"""Rate the play page's opponents on each of its boards, and write its ratings.json.

Each agent plays alone against a table of each other agent, and one Elo scale is fitted to all of
those games. A tournament of every mixed table would take far longer.
"""

import itertools
import json
import time

import numpy as np

from gravity_cli.playing.catalogue import LENGTHS, RATINGS, board_of
from gravity_env import Game, evaluate
from gravity_env.agents.registry import agent_names
from gravity_env.arena.ratings import fit
from gravity_env.games import as_game
from tools.game_lengths import choices

COMMAND = "python -m tools.page_ratings"
SEED = 2029
ANCHOR = "greedy"  # rated 0
RESAMPLES = 1000
WORK = 30_000  # for each pair of agents, in moves of an agent that does not search
SEARCH_COST = 10  # a searching agent's move, in the same unit
FEWEST_GAMES = 12
MAX_ROUNDS = 300  # a few games of Gravity Delta would take most of the time


def boards() -> list[Game]:
    """The page's choices, but for matches of several sets."""
    return [game for game in choices() if game.options_dict().get("sets_to_win", 1) == 1]


def searches(name: str, game: Game) -> bool:
    """Whether a move takes about half a millisecond. With three players the trees are small."""
    if game.num_players == 3:
        return name == "mcts"
    return name in ("mcts", "expert", "champion", "master", "adaptive")


def games_for(lineup: list[str], game: Game) -> int:
    """How many games a table can play with its share of the work.

    Tables with weak players could play more, but the ratings would then say who beats those best.
    """
    length = json.loads(LENGTHS.read_bytes())[repr(game)]["strong"]["median"]
    cost = length * sum(SEARCH_COST if searches(name, game) else 1 for name in lineup)
    tables = 1 if game.num_players == 2 else 2  # a pair also meets with its roles swapped
    return max(FEWEST_GAMES, WORK // (cost * tables))


def pairings(names: list[str], game: Game) -> list[tuple[str, str]]:
    """Who plays alone against whom. `random` meets only the anchor: it loses to all alike."""
    pairs = itertools.combinations if game.num_players == 2 else itertools.permutations
    return [pair for pair in pairs(names, 2) if "random" not in pair or ANCHOR in pair]


def rate(game: Game) -> dict[str, dict[str, int]]:
    """Each agent's rating, and half the width of its 95% interval."""
    names = sorted(set(agent_names(game)))
    others = game.num_players - 1
    has_rounds = "max_rounds" in game.episode_options
    capped = as_game(game, {"max_rounds": MAX_ROUNDS} if has_rounds else {})
    lineups, wins = [], []
    for number, (alone, rival) in enumerate(pairings(names, game)):
        lineup = [alone] + [rival] * others
        games = games_for(lineup, game)
        (result,) = evaluate(alone, capped, rival, games=games, seed=SEED + number).results
        losses = result.games - result.wins - result.truncations
        lineups.append([names.index(name) for name in lineup])
        wins.append([result.wins] + [losses / others] * others)

    # The bootstrap draws each pairing's wins again, as if its games were independent.
    observed = np.array(wins)
    decided = observed.sum(axis=1).round().astype(int)
    shares = (observed[:, 0] + 0.5) / (decided + 1)  # never 0 or 1, which would not vary
    won = np.random.default_rng(SEED).binomial(decided, shares, (RESAMPLES, len(decided)))
    resampled = np.stack([won] + [(decided - won) / others] * others, axis=2)

    ratings = fit(np.array(lineups), np.concatenate([observed[None], resampled]))
    # An interval is for the distance from the field, so that any two agents can be compared.
    field = [agent for agent, name in enumerate(names) if name != "random"]
    ratings -= ratings[:, field].mean(axis=1, keepdims=True)
    low, high = np.quantile(ratings[1:], [0.025, 0.975], axis=0)
    ratings -= ratings[0, names.index(ANCHOR)]
    return {
        names[agent]: {
            "rating": round(ratings[0, agent]),
            "margin": round((high[agent] - low[agent]) / 2),
        }
        for agent in np.argsort(-ratings[0])
    }


if __name__ == "__main__":
    table = {}
    for game in boards():
        table[board_of(game)] = rate(game)
        print(f"{time.process_time():.0f} s", game, table[board_of(game)], flush=True)
    text = json.dumps({"command": COMMAND, "boards": table}, indent=1)
    RATINGS.write_text(text + "\n", encoding="utf-8")
