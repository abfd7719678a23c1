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
from gravity_env.games.tables import table_offsets
from gravity_env.games.values import WORST, keep_best

SEED = 0
LAMBDA = 0.6
RIDGE = 2.0  # the weight of the L2 penalty
RANDOM_ONE_IN = 40  # one action in this many is random
MAX_LENGTH = 200  # of a game, in turns or rounds
MAX_TERMS = 20  # no value function has more terms for one position and player


@inlined
def best_legs(rules: Record, state: Record, weights: Array) -> int:
    """The legs that start the turn with the best value, as a bit set."""
    actions, best = 0, WORST
    untried = state.legal
    while untried:
        action = lowest_bit(untried)
        untried &= untried - 1
        after = clone(state)
        play_leg(rules, after, action)
        gaining_expert.finish_turn(rules, after, weights)
        odds = gaining_value.log_odds(rules, after, numba.int64(state.mover), weights)
        actions, best = keep_best(actions, best, action, odds)
    return actions


@inlined
def best_drafts(rules: Record, state: Record, weights: Array) -> int:
    """The best actions if the rest of the round is greedy, which is the cheapest search."""
    return delta_expert.best_actions(rules, state, delta_expert.Styles(1.0, 0.0, 0.0), weights)


class Recipe(NamedTuple):
    """How one game's weights are fitted.

    In a training game, each of `bots` takes a seat with the probability 1 / `seat_kinds`. The other
    seats are played by `policy`, with the weights so far.
    """

    value: ModuleType  # the game's value.py
    policy: Callable[[Record, Record, Array], int]
    bots: tuple[str, ...]
    seat_kinds: int
    options: list[dict[str, Any]]  # the rules to play under
    positions: list[int]  # how many each generation plays, under each of `options`


RECIPES = {
    "gaining_gravity": Recipe(
        value=gaining_value,
        policy=best_legs,
        bots=("greedy",),
        seat_kinds=10,
        options=[{"sets_to_win": 1, "max_turns": MAX_LENGTH}],
        positions=[15_000] * 8 + [50_000] * 6 + [150_000, 400_000],
    ),
    "gravity_delta": Recipe(
        value=delta_value,
        policy=best_drafts,
        bots=("greedy", "lookahead"),
        seat_kinds=4,
        options=[{"players": players, "max_rounds": MAX_LENGTH} for players in (3, 4)],
        positions=[15_000] * 5 + [60_000, 300_000],
    ),
}


def compile_player(recipe: Recipe) -> Callable[..., int]:
    """Compile a function that plays one game, and returns its number of positions.

    The function writes each position's terms to `indices` and `amounts`, both of the shape
    (positions, players, terms). A player's score is the sum of `weights[index] * amount`.
    """
    policy = recipe.policy
    terms = recipe.value.terms
    seat_kinds = recipe.seat_kinds

    @numba.njit
    def play(rules, state, bots, weights, key, indices, amounts):
        overwrite(state, rules.initial)
        count = decisions = 0
        while state.phase < WON:
            if state.phase != DECISION:
                apply(rules, state, draw(rules, state, derive(key, 0)))
                continue

            decisions += 1
            choice_key = derive(derive(key, 1), decisions)
            kind = below(derive(derive(key, 2), state.mover), seat_kinds)
            if below(derive(choice_key, 0), RANDOM_ONE_IN) == 0:
                action = any_of(choice_key, state.legal)
            elif kind < len(bots):
                action = bot_action(rules, state, bots[kind], choice_key)
            else:
                action = any_of(choice_key, policy(rules, state, weights))
            apply(rules, state, action)

            if state.phase == CHANCE:
                for player in range(rules.players):
                    for term, (index, amount) in enumerate(terms(rules, state, player)):
                        indices[count, player, term] = index
                        amounts[count, player, term] = amount
                count += 1
        return count

    return play


@numba.njit
def lambda_returns(chances: Array, winners: Array, ends: Array) -> Array:
    """The TD(lambda) targets for the positions of games that are laid end to end.

        target[t] = chance[t + 1] + lambda * (target[t + 1] - chance[t + 1])

    `chances` and the targets are (positions, players), and `ends` has the index after each game's
    last position. That position's target is the result, or its own estimate if nobody won.
    """
    targets = chances.copy()
    start = 0
    for game, end in enumerate(ends):
        if end > start and winners[game] >= 0:
            for player in range(chances.shape[1]):
                targets[end - 1, player] = player == winners[game]
        for position in range(end - 2, start - 1, -1):
            for player in range(chances.shape[1]):
                next_chance = chances[position + 1, player]
                next_target = targets[position + 1, player]
                targets[position, player] = next_chance + LAMBDA * (next_target - next_chance)
        start = end
    return targets


class Sample(NamedTuple):
    """The training data from one generation's games under one set of rules."""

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
    """Play games until there are at least `positions` positions, and compute their targets."""
    shape = (positions + MAX_LENGTH, game.num_players, MAX_TERMS)
    indices = np.zeros(shape, np.int16)
    amounts = np.zeros(shape, np.float32)
    rules = game.own_rules[0]
    state = np.zeros(1, game.state_dtype)[0]

    count = 0
    ends = []
    winners = []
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

    # With p = softmax(terms @ w) over the players of each position:
    #   loss = RIDGE * |w|^2 / 2 - sum(targets * log p)
    #   grad = RIDGE * w + (p - targets) @ terms
    def loss(scaled: Array) -> tuple[float, Array]:
        trial = scaled * unit
        total = RIDGE * trial @ trial / 2
        grad = RIDGE * trial
        for terms, targets in samples:
            scores = np.ascontiguousarray((terms @ trial).reshape(targets.shape).T)
            log_probs = special.log_softmax(scores, axis=0).T
            total -= (targets * log_probs).sum()
            grad += (np.exp(log_probs) - targets).ravel() @ terms
        return total, grad * unit

    found = optimize.minimize(
        loss, weights / unit, jac=True, method="L-BFGS-B", options={"maxiter": 40}
    )
    return found.x * unit, found.fun / sum(len(targets) for _, targets in samples)


def as_source(value: ModuleType, weights: Array) -> str:
    """The text of a game's weights.py."""
    lines = ['"""The tables of value.py in thousandths, written by tools/fit_experts.py."""']
    lines += ["", "FITTED = {"]
    for (name, shape), start in zip(
        value.SHAPES.items(), table_offsets(value.SHAPES), strict=False
    ):
        rows = weights[start : start + math.prod(shape)].reshape(-1, shape[-1])
        lines.append(f'    "{name}": """')
        lines += ["      " + "".join(f"{round(1000 * x):7d}" for x in row) for row in rows]
        lines.append('    """,')
    return "\n".join([*lines, "}", ""])


def fit_game(name: str) -> None:
    recipe = RECIPES[name]
    rng = np.random.default_rng(SEED)
    games = [load_game(name, **options) for options in recipe.options]
    bots = np.concatenate([make_bot(bot, games[0]).record() for bot in recipe.bots])
    play = compile_player(recipe)

    weights = np.zeros(recipe.value.SIZE)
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
