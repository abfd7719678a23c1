"""From a table of the positions between turns to any decision: search to the end of the turn."""

from numba import int64

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.interface import DECISION, WON, Array
from gravity_env.engine.intrinsics import clone, lowest_bit
from gravity_env.games.gaining_gravity.rules import play_leg
from gravity_env.solver.gaining.sides import position_of


@inlined
def settled(rules: Record, keys: Array, values: Array, state: Record, hero: int) -> float:
    """The hero's chance once a turn or the set is over."""
    if state.phase == WON:
        return 1.0 if state.winner == hero else 0.0
    return values[int64(state.mover != hero), position_of(rules, keys, state)]


@compiled
def action_value(rules: Record, keys: Array, values: Array, state: Record, action: int) -> float:
    after = clone(state)
    play_leg(rules, after, action)
    if after.phase != DECISION:
        return settled(rules, keys, values, after, int64(state.mover))
    best, rest = 0.0, after.legal
    while rest:
        best = max(best, action_value(rules, keys, values, after, lowest_bit(rest)))
        rest &= rest - 1
    return best


@entry
def write_action_values(game: Array, keys: Array, values: Array, states: Array, out: Array) -> None:
    for index in range(len(states)):
        rest = states[index].legal
        while rest:
            action = lowest_bit(rest)
            rest &= rest - 1
            out[index, action] = action_value(game[0], keys, values, states[index], action)


@entry
def write_settled(
    game: Array, keys: Array, values: Array, states: Array, heroes: Array, out: Array
) -> None:
    for index in range(len(states)):
        out[index] = settled(game[0], keys, values, states[index], heroes[index])
