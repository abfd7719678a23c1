"""From a table of the tracks between rounds to any decision: search to the end of the round."""

from typing import NamedTuple

from numba import float32, int64

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.interface import DECISION, WON, Array
from gravity_env.engine.intrinsics import call, clone, lowest_bit
from gravity_env.games.gravity_delta.rules import play, seat_after
from gravity_env.games.values import TIE, WORST, keep_best
from gravity_env.solver.delta.tracks import row_of

Chances = tuple[float, float, float]


class Tables(NamedTuple):
    rows: Array  # for `row_of`
    values: Array  # the hero's chance, by its seat after the starter and by row
    equilibrium: Array  # the same if all play for themselves; empty if the opponent is a bot
    bot: Array  # the opponent, in an array of one, if it is a bot


@inlined
def settled(rules: Record, rows: Array, values: Array, state: Record, player: int) -> float:
    """A player's chance once the round or the game is over."""
    if state.phase == WON:
        return 1.0 if state.winner == player else 0.0
    seat = seat_after(rules, player, rules.players - state.starter)
    return values[seat, row_of(rules, rows, state.track, int64(state.starter))]


@compiled
def selfish_chances(rules: Record, rows: Array, values: Array, state: Record) -> Chances:
    """Each of three players' chance if all maximise their own, to the table's precision."""
    if state.phase != DECISION:
        a, b = settled(rules, rows, values, state, 0), settled(rules, rows, values, state, 1)
        return a, b, settled(rules, rows, values, state, 2)
    a = b = c = 0.0
    ties, best, rest = 0, WORST, state.legal
    while rest:
        after = clone(state)
        play(rules, after, lowest_bit(rest))
        rest &= rest - 1
        chances = selfish_chances(rules, rows, values, after)
        own = float32(chances[state.mover])
        if own > best + TIE:
            ties, best = 1, own
            a, b, c = chances
        elif own >= best - TIE:
            ties += 1
            a, b, c = a + chances[0], b + chances[1], c + chances[2]
    return a / ties, b / ties, c / ties


@compiled
def selfish_actions(rules: Record, rows: Array, values: Array, state: Record) -> int:
    """The best actions of `equilibrium`, as a bit set."""
    actions, best, rest = 0, WORST, state.legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        after = clone(state)
        play(rules, after, action)
        own = float32(selfish_chances(rules, rows, values, after)[state.mover])
        actions, best = keep_best(actions, best, action, float(own))
    return actions


@compiled
def hero_chance(rules: Record, tables: Tables, state: Record, hero: int) -> float:
    """The hero's chance if it plays its best and the others play as the opponent does."""
    if state.phase != DECISION:
        return settled(rules, tables.rows, tables.values, state, hero)
    if state.mover == hero or not state.legal & state.legal - 1:
        rest = state.legal
    elif len(tables.bot):
        rest = call(tables.bot[0].routine, (rules, state, tables.bot[0], 0))
    else:
        rest = selfish_actions(rules, tables.rows, tables.equilibrium, state)
    count, total, best = 0, 0.0, 0.0
    while rest:
        after = clone(state)
        play(rules, after, lowest_bit(rest))
        rest &= rest - 1
        chance = hero_chance(rules, tables, after, hero)
        count, total, best = count + 1, total + chance, max(best, chance)
    return best if state.mover == hero else total / count


@entry
def write_action_values(game: Array, tables: Tables, states: Array, out: Array) -> None:
    for index in range(len(states)):
        state = states[index]
        rest = state.legal
        while rest:
            action = lowest_bit(rest)
            rest &= rest - 1
            after = clone(state)
            play(game[0], after, action)
            out[index, action] = hero_chance(game[0], tables, after, int64(state.mover))


@entry
def write_settled(
    game: Array, rows: Array, values: Array, states: Array, players: Array, out: Array
) -> None:
    for index in range(len(states)):
        out[index] = settled(game[0], rows, values, states[index], players[index])


@entry
def write_selfish_actions(
    game: Array, rows: Array, values: Array, states: Array, out: Array
) -> None:
    for index in range(len(states)):
        out[index] = selfish_actions(game[0], rows, values, states[index])
