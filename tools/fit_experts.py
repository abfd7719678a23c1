"""Fit the value functions of the `expert` bots, and write each game's weights.py.

    python tools/fit_experts.py [gaining_gravity] [gravity_delta]

Starting from zeros, each generation plays games with the weights so far, and fits a softmax over
the players' scores to the TD(lambda) returns of the positions between turns or rounds.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy import optimize, sparse, special

from gravity_env import load_game, make_bot
from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import CHANCE, DECISION, WON, Array, apply, bot_action, draw
from gravity_env.engine.intrinsics import clone, lowest_bit, overwrite
from gravity_env.engine.randomness import any_of, below, derive
from gravity_env.games.gaining_gravity import expert as gaining_expert
from gravity_env.games.gaining_gravity import value as gaining_value
from gravity_env.games.gaining_gravity.rules import play_leg
from gravity_env.games.game import Game
from gravity_env.games.gravity_delta import expert as delta_expert
from gravity_env.games.gravity_delta import value as delta_value
from gravity_env.games.tables import starts
from gravity_env.games.values import WORST, keep_best

SEED = 0
LAMBDA = 0.6
RIDGE = 2.0
STRAY = 40  # one action in this many is random
LONGEST = 200  # turns or rounds


@inlined
def best_legs(rules: Record, state: Record, weights: Array) -> int:
    """The legs that start the turn with the best value."""
    actions, best, rest = 0, WORST, state.legal
    while rest:
        action, after = lowest_bit(rest), clone(state)
        rest &= rest - 1
        play_leg(rules, after, action)
        gaining_expert.finish_turn(rules, after, weights)
        odds = gaining_value.log_odds(rules, after, numba.int64(state.mover), weights)
        actions, best = keep_best(actions, best, action, odds)
    return actions


@inlined
def best_drafts(rules: Record, state: Record, weights: Array) -> int:
    """The best actions if the rest of the round is greedy, which is the cheapest search."""
    return delta_expert.best_plays(rules, state, delta_expert.Styles(1.0, 0.0, 0.0), weights)


class Recipe(NamedTuple):
    value: ModuleType
    policy: Callable[[Record, Record, Array], int]
    bots: tuple[str, ...]  # each seat is one of these with the probability 1 / `seat_kinds`,
    seat_kinds: int  # and is otherwise played by `policy`
    options: list[dict[str, Any]]
    positions: list[int]  # for each generation, to be played under each of `options`


RECIPES = {
    "gaining_gravity": Recipe(
        gaining_value,
        best_legs,
        ("greedy",),
        10,
        [{"sets_to_win": 1, "max_turns": LONGEST}],
        [15_000] * 8 + [50_000] * 6 + [150_000, 400_000],
    ),
    "gravity_delta": Recipe(
        delta_value,
        best_drafts,
        ("greedy", "lookahead"),
        4,
        [{"players": players, "max_rounds": LONGEST} for players in (3, 4)],
        [15_000] * 5 + [60_000, 300_000],
    ),
}


def compile_player(recipe: Recipe) -> Callable[..., int]:
    """A function that plays one game, writes the terms of its positions, and counts those."""
    policy, terms, seat_kinds = recipe.policy, recipe.value.terms, recipe.seat_kinds

    @numba.njit
    def play(rules, state, bots, weights, key, indices, amounts):
        overwrite(state, rules.initial)
        count = decisions = 0
        while state.phase < WON:
            if state.phase != DECISION:
                apply(rules, state, draw(rules, state, derive(key, 0)))
                continue
            decisions += 1
            choice = derive(derive(key, 1), decisions)
            kind = below(derive(derive(key, 2), state.mover), seat_kinds)
            if below(derive(choice, 0), STRAY) == 0:
                action = any_of(choice, state.legal)
            elif kind < len(bots):
                action = bot_action(rules, state, bots[kind], choice)
            else:
                action = any_of(choice, policy(rules, state, weights))
            apply(rules, state, action)
            if state.phase == CHANCE:
                for player in range(rules.players):
                    for term, (index, amount) in enumerate(terms(rules, state, player)):
                        indices[count, player, term], amounts[count, player, term] = index, amount
                count += 1
        return count

    return play


@numba.njit
def lambda_returns(chances: Array, winners: Array, ends: Array) -> Array:
    """Targets for the positions of games laid end to end. A truncated game ends on its estimate."""
    targets, start = chances.copy(), 0
    for game, end in enumerate(ends):
        if end > start and winners[game] >= 0:
            for player in range(chances.shape[1]):
                targets[end - 1, player] = player == winners[game]
        for at in range(end - 2, start - 1, -1):
            for player in range(chances.shape[1]):
                step = chances[at + 1, player]
                targets[at, player] = step + LAMBDA * (targets[at + 1, player] - step)
        start = end
    return targets


class Sample(NamedTuple):
    terms: sparse.csr_array  # a row for each position and player, and a column for each weight
    targets: Array  # chances to win, by position and player


def sample(
    play: Callable[..., int],
    game: Game,
    bots: Array,
    weights: Array,
    positions: int,
    rng: np.random.Generator,
) -> Sample:
    shape = (positions + LONGEST, game.num_players, 20)  # no value function has more terms
    indices, amounts = np.zeros(shape, np.int16), np.zeros(shape, np.float32)
    rules, state = game.own_rules[0], np.zeros(1, game.state_dtype)[0]
    count, ends, winners = 0, [], []
    while count < positions:
        key = rng.integers(2**63)
        count += play(rules, state, bots, weights, key, indices[count:], amounts[count:])
        ends.append(count)
        winners.append(state["winner"])
    used = amounts[:count] != 0
    row_starts = np.append(0, used.sum(axis=2).cumsum())
    entries = (amounts[:count][used].astype(float), indices[:count][used], row_starts)
    terms = sparse.csr_array(entries, (count * game.num_players, len(weights)))
    chances = special.softmax((terms @ weights).reshape(count, -1), axis=1)
    return Sample(terms, lambda_returns(chances, np.array(winners), np.array(ends)))


def fit(samples: list[Sample], weights: Array) -> tuple[Array, float]:
    """Minimise the cross-entropy, with a ridge. Returns the weights and the loss per position."""
    # In these units the loss curves about equally in every direction, which saves iterations.
    unit = 1 / np.sqrt(RIDGE + sum(0.2 * terms.power(2).sum(axis=0) for terms, _ in samples))

    def loss(scaled: Array) -> tuple[float, Array]:
        trial = scaled * unit
        total, slope = RIDGE * trial @ trial / 2, RIDGE * trial
        for terms, targets in samples:
            scores = np.ascontiguousarray((terms @ trial).reshape(targets.shape).T)
            logs = special.log_softmax(scores, axis=0).T
            total -= (targets * logs).sum()
            slope += (np.exp(logs) - targets).ravel() @ terms
        return total, slope * unit

    found = optimize.minimize(
        loss, weights / unit, jac=True, method="L-BFGS-B", options={"maxiter": 40}
    )
    return found.x * unit, found.fun / sum(len(targets) for _, targets in samples)


def as_source(value: ModuleType, weights: Array) -> str:
    lines = ['"""The tables of value.py in thousandths, written by tools/fit_experts.py."""']
    lines += ["", "FITTED = {"]
    for (name, shape), start in zip(value.SHAPES.items(), starts(value.SHAPES), strict=False):
        rows = weights[start : start + math.prod(shape)].reshape(-1, shape[-1])
        lines.append(f'    "{name}": """')
        lines += ["      " + "".join(f"{round(1000 * x):7d}" for x in row) for row in rows]
        lines.append('    """,')
    return "\n".join([*lines, "}", ""])


def fit_game(name: str) -> None:
    recipe, rng = RECIPES[name], np.random.default_rng(SEED)
    games = [load_game(name, **options) for options in recipe.options]
    bots = np.concatenate([make_bot(bot, games[0]).record() for bot in recipe.bots])
    play, weights = compile_player(recipe), np.zeros(recipe.value.SIZE)
    for generation, positions in enumerate(recipe.positions):
        samples = [sample(play, game, bots, weights, positions, rng) for game in games]
        weights, loss = fit(samples, weights)
        print(f"{name}: generation {generation}, cross-entropy {loss:.4f}", flush=True)
    path = Path(recipe.value.__file__).with_name("weights.py")
    path.write_text(as_source(recipe.value, weights), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("games", nargs="*", default=list(RECIPES), help="by default, both")
    for name in parser.parse_args().games:
        if name not in RECIPES:
            parser.error(f"{name!r} is none of {', '.join(RECIPES)}")
        fit_game(name)
