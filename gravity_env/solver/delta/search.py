"""The values of any decision, by a search to the end of the round, where a table takes over."""

from typing import NamedTuple

from numba import float32, int64

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.interface import DECISION, WON, Array
from gravity_env.engine.intrinsics import call, clone, lowest_bit
from gravity_env.games.gravity_delta.rules import play, seat_after
from gravity_env.games.values import TIE, WORST, keep_best
from gravity_env.solver.delta.tracks import row_of

ThreeChances = tuple[float, float, float]


class Tables(NamedTuple):
    """What `hero_chance` looks up, and whom the hero plays against."""

    rows: Array  # for `row_of`
    values: Array  # the hero's chance, by its seat after the starter and by row
    equilibrium: Array  # the same if all play for themselves; empty if the opponent is a bot
    bot: Array  # the opponent, in an array of one, if it is a bot


@inlined
def table_chance(rules: Record, rows: Array, values: Array, state: Record, player: int) -> float:
    """A player's chance once the round or the game is over."""
    if state.phase == WON:
        return 1.0 if state.winner == player else 0.0
    seat = seat_after(rules, player, rules.players - state.starter)  # counted from the starter
    return values[seat, row_of(rules, rows, state.track, int64(state.starter))]


@compiled
def maxn_chances(rules: Record, rows: Array, values: Array, state: Record) -> ThreeChances:
    """Each of three players' chance if all maximise their own (max^n), with ties averaged.

    A mover compares its chances in float32, as the backup does, so that both see the same ties.
    """
    if state.phase != DECISION:
        return (
            table_chance(rules, rows, values, state, 0),
            table_chance(rules, rows, values, state, 1),
            table_chance(rules, rows, values, state, 2),
        )

    sum_0 = sum_1 = sum_2 = 0.0  # for each seat, over the best actions so far
    ties = 0
    best = WORST
    remaining = state.legal
    while remaining:
        after = clone(state)
        play(rules, after, lowest_bit(remaining))
        remaining &= remaining - 1
        chances = maxn_chances(rules, rows, values, after)
        own = float32(chances[state.mover])
        if own > best + TIE:
            ties = 1
            best = own
            sum_0, sum_1, sum_2 = chances
        elif own >= best - TIE:
            ties += 1
            sum_0 = sum_0 + chances[0]
            sum_1 = sum_1 + chances[1]
            sum_2 = sum_2 + chances[2]
    return sum_0 / ties, sum_1 / ties, sum_2 / ties


@compiled
def maxn_actions(rules: Record, rows: Array, values: Array, state: Record) -> int:
    """The best actions of `equilibrium`, as a bit set."""
    actions = 0
    best = WORST
    remaining = state.legal
    while remaining:
        action = lowest_bit(remaining)
        remaining &= remaining - 1
        after = clone(state)
        play(rules, after, action)
        own = float32(maxn_chances(rules, rows, values, after)[state.mover])
        actions, best = keep_best(actions, best, action, float(own))
    return actions


@compiled
def hero_chance(rules: Record, tables: Tables, state: Record, hero: int) -> float:
    """The hero's chance if it plays its best and the others play as the opponent does."""
    if state.phase != DECISION:
        return table_chance(rules, tables.rows, tables.values, state, hero)

    # The actions to follow. `legal & (legal - 1)` is 0 if there is only one.
    if state.mover == hero or not (state.legal & (state.legal - 1)):
        remaining = state.legal
    elif len(tables.bot):
        remaining = call(tables.bot[0].routine, (rules, state, tables.bot[0], 0))
    else:
        remaining = maxn_actions(rules, tables.rows, tables.equilibrium, state)

    count = 0
    total = 0.0
    best = 0.0
    while remaining:
        after = clone(state)
        play(rules, after, lowest_bit(remaining))
        remaining &= remaining - 1
        chance = hero_chance(rules, tables, after, hero)
        count += 1
        total += chance
        best = max(best, chance)
    return best if state.mover == hero else total / count


@entry
def write_action_values(game: Array, tables: Tables, states: Array, out: Array) -> None:
    """Write the mover's chance after each legal action into `out`, which is (states, actions)."""
    for index in range(len(states)):
        state = states[index]
        remaining = state.legal
        while remaining:
            action = lowest_bit(remaining)
            remaining &= remaining - 1
            after = clone(state)
            play(game[0], after, action)
            out[index, action] = hero_chance(game[0], tables, after, int64(state.mover))


@entry
def write_table_chances(
    game: Array, rows: Array, values: Array, states: Array, players: Array, out: Array
) -> None:
    for index in range(len(states)):
        out[index] = table_chance(game[0], rows, values, states[index], players[index])


@entry
def write_maxn_actions(game: Array, rows: Array, values: Array, states: Array, out: Array) -> None:
    for index in range(len(states)):
        out[index] = maxn_actions(game[0], rows, values, states[index])
