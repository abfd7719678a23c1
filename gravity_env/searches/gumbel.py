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

    action: Array  # the action to play; -1 in a finished game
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
    """Run a Gumbel search from each of many decisions, and return a row of results for each.

    The search throws dice of its own, and never sees those of the game.

    >>> states = load_game("miniature").initial_states(8).sample_chance(0)
    >>> blank = lambda states: (np.zeros((len(states), 16)), np.zeros((len(states), 2)))
    >>> search(states, blank, simulations=16, seed=0).policy.shape
    (8, 16)

    Args:
        states: decisions. A finished game among them is left out, and its value is its `returns`.
        evaluate: the network. It takes `States`, and gives logits (n, actions) and values
            (n, players), by seat and in the units of `returns`. It is called for the roots and
            then once a simulation, with a state for each tree. Illegal actions' logits are ignored.
        simulations: how many to run in each tree. With 0, the logits alone decide.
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
    settings["noise"] = _checked_number("noise", noise, 1000)
    settings["value_scale"] = _checked_number("value_scale", value_scale, 1000)
    settings["afterstate_weight"] = _checked_number(
        "afterstate_weight", afterstate_weight, math.inf
    )
    _check_roots(states, simulations)
    if not callable(evaluate):
        raise InputError(f"evaluate must be a function of States, not {brief(evaluate)}.")

    keys = _keys(seed, len(states))
    is_playing = states.current_player != NOBODY
    result = _blank_result(states)
    if is_playing.any():
        schedule = _schedule(simulations, min(max_actions, states.game.num_actions))
        searched = _search_trees(states[is_playing], evaluate, keys[is_playing], settings, schedule)
        for all_rows, searched_rows in zip(result, searched, strict=True):
            all_rows[is_playing] = searched_rows
    return result


def _search_trees(
    roots: States, evaluate: Evaluate, keys: Array, settings: Array, schedule: Array
) -> SearchResult:
    """Search from roots that are all decisions. `gumbel_tree.py` describes the arrays."""
    game = roots.game
    count = len(roots)
    calls = len(schedule) + 1  # of the network: for the roots, and then for each simulation
    trees = np.zeros(count, gumbel_tree.TREE)
    trees["key"] = keys
    # A simulation adds the node that is valued, and perhaps a chance node before it that is not.
    nodes_per_call = 1 if settings["afterstate_weight"] else 2
    forest = np.empty((count, calls * nodes_per_call), gumbel_tree.NODE)
    logits = np.empty((count, calls, game.num_actions), np.float32)
    noise = np.empty((count, game.num_actions))

    for call in range(calls):
        raise_if_stopped()
        # Each call gets a new array, since `evaluate` may keep the states.
        leaves = States.unchecked(game, np.empty(count, ANY_STATE))
        if call == 0:
            gumbel_walk.add_roots(settings, roots.array, trees, forest, noise, leaves.array)
        else:
            arrays = (roots.array, trees, forest, logits, noise, leaves.array)
            gumbel_walk.descend(game.rules, settings, schedule[call - 1], *arrays)

        new_logits, values = _checked_output(evaluate(leaves), leaves)
        index = gumbel_tree.back_up(settings, call, new_logits, values, trees, forest, logits)
        if index >= 0:
            raise InputError(
                f"evaluate gave too large a value, NaN or an infinity at index {index}, for "
                f"{leaves[index]!r}. Values are in the units of `returns`, and must lie within "
                f"{gumbel_tree.MAX_VALUE:,.0f} of 0. The highest logit of a legal action must be "
                "finite."
            )

    result = _blank_result(roots)
    gumbel_walk.write_results(settings, forest, logits, noise, *result)
    return result


@lru_cache(maxsize=8)
def _schedule(simulations: int, max_actions: int) -> Array:
    """The schedule of sequential halving, of shape (simulations, MAX_ACTIONS + 1).

    In simulation `s`, a root with `n` legal actions tries one that has `schedule[s, n]` visits.
    """
    columns = [_halving(simulations, count) for count in range(1, max_actions + 1)]
    # n legal actions use column n - 1. Clipping gives the last column to any n above `max_actions`.
    column_indices = np.arange(-1, MAX_ACTIONS)
    return np.array(columns, np.int32).T.take(column_indices, axis=1, mode="clip")


def _halving(simulations: int, actions: int) -> list[int]:
    """For each simulation, how many visits the root action that it tries has had before.

    This is sequential halving: each phase gets an equal share of the simulations, and passes the
    better half of its actions on to the next.
    """
    phases = max(1, math.ceil(math.log2(actions)))
    schedule: list[int] = []
    visits = 0
    while len(schedule) < simulations:
        visits_per_action = max(1, simulations // (phases * actions))
        for _ in range(visits_per_action):
            schedule += [visits] * actions
            visits += 1
        actions = max(min(actions, 2), actions // 2)  # the last two stay
    return schedule[:simulations]


def _blank_result(states: States) -> SearchResult:
    """The result for states that are not searched."""
    shape = (len(states), states.game.num_actions)
    return SearchResult(
        action=np.full(len(states), NOBODY, np.int64),
        policy=np.zeros(shape, np.float32),
        value=states.returns,
        visits=np.zeros(shape, np.int64),
        action_values=np.full(shape, np.nan, np.float32),
    )


def _checked_number(name: str, value: object, most: float) -> float:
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
    """A key for each of `count` trees, from any kind of `seed` that `search` takes."""
    if not isinstance(seed, np.ndarray):
        return random_keys(seed, count, "seed")
    if seed.shape != (count,) or seed.dtype.kind not in "iu":
        raise InputError(
            f"As an array, seed must be integers of shape ({count},), "
            f"not {seed.dtype} of shape {seed.shape}."
        )
    return seed.astype(np.int64)


def _checked_output(output: object, states: States) -> list[Array]:
    """The logits and the values that `evaluate` gave for `states`, as float32 arrays."""
    shapes = [(len(states), states.game.num_actions), (len(states), states.game.num_players)]
    wanted = f"evaluate must give logits of shape {shapes[0]} and values of shape {shapes[1]}"
    if not isinstance(output, tuple | list) or len(output) != 2:
        raise InputError(f"{wanted}, as a pair; not {type(output).__name__}.")
    try:
        # A copy, so that compiled code meets one type of array, and one that can be written.
        arrays = [np.asarray(part).astype(np.float32, "C", "same_kind") for part in output]
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{wanted}, which NumPy can read as numbers: {error}") from error
    if [array.shape for array in arrays] != shapes:
        raise InputError(f"{wanted}, not {arrays[0].shape} and {arrays[1].shape}.")
    return arrays
