"""`search`: Gumbel search over many trees at once, with any function as its network.

It follows "Policy improvement by planning with Gumbel" (Danihelka et al., 2022), and adds chance
nodes and a value for each player. docs/search.md says where else it differs.
"""

import math
import numbers
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gravity_env.engine.interface import ANY_STATE, NOBODY, Array
from gravity_env.engine.stopping import raise_if_stopped
from gravity_env.errors import InputError, brief, whole_number
from gravity_env.games.requirements import MAX_ACTIONS
from gravity_env.games.state import States, random_keys
from gravity_env.searches import gumbel_tree, gumbel_walk

MAX_SIMULATIONS = 100_000
MAX_EVALUATIONS = 2**22  # trees times (simulations + 1)

Evaluate = Callable[[States], tuple[Any, Any]]


class SearchResult(NamedTuple):
    """What `search` found: new arrays, with a row for each state."""

    action: Array  # the one to play; -1 in a finished game
    policy: Array  # float32: the improved policy, to train toward; 0 for illegal actions
    value: Array  # float32, a column for each seat, in the units of `returns`
    visits: Array  # the simulations that each action got
    action_values: Array  # float32: each action's value to the mover; NaN if it was not tried


def search(
    states: States,
    evaluate: Evaluate,
    simulations: int = 16,
    seed: int | np.random.Generator | Array | None = None,
    *,
    noise: float = 1.0,
    afterstate_weight: float = 0.0,
    value_scale: float = 0.1,
    max_actions: int = 16,
) -> SearchResult:
    """Search from each of many decisions. It throws dice of its own, and never sees the game's.

    >>> states = load_game("miniature").initial_states(8).sample_chance(0)
    >>> blank = lambda states: (np.zeros((len(states), 16)), np.zeros((len(states), 2)))
    >>> search(states, blank, simulations=16, seed=0).policy.shape
    (8, 16)

    Args:
        states: decisions. A finished game among them is left out, and its value is its `returns`.
        evaluate: takes `States`, and gives logits (n, actions) and values (n, players), by seat and
            in the units of `returns`. It is called for the roots and then once a simulation, with
            a state for each tree. The logits of illegal actions are ignored.
        simulations: for each tree. With 0, the logits alone decide.
        seed: a seed, a generator, or an int64 array with a key for each state. With keys, a
            state's result does not depend on the other states.
        noise: the scale of the Gumbel noise: 1 to explore, and 0 to play the best action found.
        afterstate_weight: above 0, `evaluate` also gets the chance nodes that actions lead to, and
            its value of one counts as this many throws. At 0 it gets only decisions.
        value_scale: how far values move the policy, which is
            softmax(logits + (50 + the most visits) * value_scale * the mover's values).
        max_actions: the most actions that are tried at a root.
    """
    simulations = whole_number("simulations", simulations, 0, MAX_SIMULATIONS)
    max_actions = whole_number("max_actions", max_actions, 1)
    settings = np.zeros(1, gumbel_tree.SETTINGS)
    settings["noise"] = _amount("noise", noise, 1000)
    settings["value_scale"] = _amount("value_scale", value_scale, 1000)
    settings["afterstate_weight"] = _amount("afterstate_weight", afterstate_weight, math.inf)
    _check_roots(states, simulations)
    if not callable(evaluate):
        raise InputError(f"evaluate must be a function of States, not {brief(evaluate)}.")
    keys, playing = _keys(seed, len(states)), states.current_player != NOBODY
    result = _blank_result(states)
    if playing.any():
        schedule = _schedule(simulations, min(max_actions, states.game.num_actions))
        found = _grow(states[playing], evaluate, keys[playing], settings, schedule)
        for whole, part in zip(result, found, strict=True):
            whole[playing] = part
    return result


def _grow(
    roots: States, evaluate: Evaluate, keys: Array, settings: Array, schedule: Array
) -> SearchResult:
    game, count, calls = roots.game, len(roots), len(schedule) + 1
    trees = np.zeros(count, gumbel_tree.TREE)
    trees["key"] = keys
    # A simulation adds the node that is valued, and perhaps a chance node before it that is not.
    forest = np.empty(
        (count, calls * (1 if settings["afterstate_weight"] else 2)), gumbel_tree.NODE
    )
    logits = np.empty((count, calls, game.num_actions), np.float32)
    noise = np.empty((count, game.num_actions))
    for call in range(calls):
        raise_if_stopped()
        leaves = States.unchecked(
            game, np.empty(count, ANY_STATE)
        )  # new, since `evaluate` may keep them
        if call == 0:
            gumbel_walk.plant(settings, roots.array, trees, forest, noise, leaves.array)
        else:
            walk = (schedule[call - 1], roots.array, trees, forest, logits, noise, leaves.array)
            gumbel_walk.descend(game.rules, settings, *walk)
        new_logits, values = _checked_answer(evaluate(leaves), leaves)
        index = gumbel_tree.back_up(settings, call, new_logits, values, trees, forest, logits)
        if index >= 0:
            raise InputError(
                f"evaluate gave too large a value, NaN or an infinity at index {index}, for "
                f"{leaves[index]!r}. Values are in the units of `returns`, and must lie within "
                f"{gumbel_tree.MAX_VALUE:,.0f} of 0. The highest logit of a legal action must be "
                "finite."
            )
    result = _blank_result(roots)
    gumbel_walk.conclude(settings, forest, logits, noise, *result)
    return result


@lru_cache(maxsize=8)
def _schedule(simulations: int, max_actions: int) -> Array:
    """By simulation and number of legal actions, how many visits the root action to try has."""
    columns = [_halving(simulations, count) for count in range(1, max_actions + 1)]
    return np.array(columns, np.int32).T.take(np.arange(-1, MAX_ACTIONS), axis=1, mode="clip")


def _halving(simulations: int, actions: int) -> list[int]:
    """Sequential halving: each phase has an equal share, and keeps the better half of the last."""
    phases, due, visits = max(1, math.ceil(math.log2(actions))), list[int](), 0
    while len(due) < simulations:
        for _ in range(max(1, simulations // (phases * actions))):
            due += [visits] * actions
            visits += 1
        actions = max(min(actions, 2), actions // 2)
    return due[:simulations]


def _blank_result(states: States) -> SearchResult:
    shape = (len(states), states.game.num_actions)
    return SearchResult(
        np.full(len(states), NOBODY, np.int64),
        np.zeros(shape, np.float32),
        states.returns,
        np.zeros(shape, np.int64),
        np.full(shape, np.nan, np.float32),
    )


def _amount(name: str, value: object, most: float) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= most:
        raise InputError(f"{name} must be a number from 0 to {most:g}, not {brief(value)}.")
    return float(value)


def _check_roots(states: object, simulations: int) -> None:
    if not isinstance(states, States):
        raise InputError(f"search takes States, not {brief(states)}: use States.of(game, states).")
    if len(states) * (simulations + 1) > MAX_EVALUATIONS:
        raise InputError(
            f"{len(states):,} states times {simulations:,} simulations and a root pass the limit "
            f"of {MAX_EVALUATIONS:,}. Search at most {MAX_EVALUATIONS // (simulations + 1):,} "
            "states at a time, or use fewer simulations."
        )
    for index in np.flatnonzero(states.is_chance):
        raise InputError(f"A throw is due at index {index}: call sample_chance before search.")


def _keys(seed: object, count: int) -> Array:
    if not isinstance(seed, np.ndarray):
        return random_keys(seed, count, "seed")
    if seed.shape != (count,) or seed.dtype.kind not in "iu":
        raise InputError(
            f"As an array, seed must be integers of shape ({count},), "
            f"not {seed.dtype} of shape {seed.shape}."
        )
    return seed.astype(np.int64)


def _checked_answer(answer: object, states: States) -> list[Array]:
    shapes = [(len(states), states.game.num_actions), (len(states), states.game.num_players)]
    wanted = f"evaluate must give logits of shape {shapes[0]} and values of shape {shapes[1]}"
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise InputError(f"{wanted}, as a pair; not {type(answer).__name__}.")
    try:
        # A copy, so that compiled code meets one type of array, and one that can be written.
        arrays = [np.asarray(part).astype(np.float32, "C", "same_kind") for part in answer]
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{wanted}, which NumPy can read as numbers: {error}") from error
    if [array.shape for array in arrays] != shapes:
        raise InputError(f"{wanted}, not {arrays[0].shape} and {arrays[1].shape}.")
    return arrays
