"""The values of a decision's actions, by a search to the end of the turn.

A table has values only for the positions between turns. Here `values` holds the hero's chances, in
the form of a table (see problem.py), and `keys` is `Sides.keys`.
"""

from numba import int64

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.interface import DECISION, WON, Array
from gravity_env.engine.intrinsics import clone, lowest_bit
from gravity_env.games.gaining_gravity.rules import play_leg
from gravity_env.solver.gaining.sides import position_of


@inlined
def value_between_turns(
    rules: Record, keys: Array, values: Array, state: Record, hero: int
) -> float:
    """The hero's chance once a turn or the set is over."""
    if state.phase == WON:
        return 1.0 if state.winner == hero else 0.0
    row = int64(state.mover != hero)
    return values[row, position_of(rules, keys, state)]


@compiled
def action_value(rules: Record, keys: Array, values: Array, state: Record, action: int) -> float:
    """The mover's chance after an action, and then the best second leg if one is due."""
    after = clone(state)
    play_leg(rules, after, action)
    if after.phase != DECISION:
        return value_between_turns(rules, keys, values, after, int64(state.mover))

    best = 0.0
    remaining = after.legal
    while remaining:
        best = max(best, action_value(rules, keys, values, after, lowest_bit(remaining)))
        remaining &= remaining - 1
    return best


@entry
def write_action_values(
    rules_array: Array, keys: Array, values: Array, states: Array, out: Array
) -> None:
    """Write `out[index, action]` for the legal actions of each state, and leave the others."""
    for index in range(len(states)):
        remaining = states[index].legal
        while remaining:
            action = lowest_bit(remaining)
            remaining &= remaining - 1
            out[index, action] = action_value(rules_array[0], keys, values, states[index], action)


@entry
def write_values_between_turns(
    rules_array: Array, keys: Array, values: Array, states: Array, heroes: Array, out: Array
) -> None:
    for index in range(len(states)):
        out[index] = value_between_turns(rules_array[0], keys, values, states[index], heroes[index])
