"""The yardstick bots of Gaining Gravity. Their play is part of v0 and never changes."""

from numba import int64
from pydantic import Field

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import BOT, DECISION, WON
from gravity_env.engine.intrinsics import clone, count_bits, lowest_bit
from gravity_env.engine.stopping import is_stopped
from gravity_env.games.gaining_gravity.records import FACES, RULES, STATE, layout_of, pieces
from gravity_env.games.gaining_gravity.rules import (
    Landing,
    begin_turn,
    landing,
    move_piece,
    other_die,
    play_leg,
    second_legs,
    side,
    tilt,
)
from gravity_env.games.values import WORST, keep_best
from gravity_env.schema import Schema, Whole

CARRIED = 0.25  # the share of a prey's work that is left once it is picked up


class Lookahead(Schema):
    depth: Whole = Field(2, ge=1, le=4)  # in turns; each costs some 300 times the one before


@inlined
def work_left(rules: Record, state: Record, player: int) -> float:
    lying, layout = state.lying[player], layout_of(rules, state)
    work = float(count_bits(lying))
    for weight in range(rules.heaviest_prey):
        work += count_bits(lying & layout.heavier[weight])
    for piece in range(pieces(rules)):
        work += CARRIED * (state.load[player, piece] + state.carried_count[player, piece])
    return work


@inlined
def work_done(state: Record, leg: Landing) -> float:
    """By how much a leg lessens the mover's work left."""
    took = leg.taken > 0
    count = state.carried_count[state.mover, leg.piece] + took
    return (1 - CARRIED) * (leg.taken + took) + CARRIED * (leg.banked + count * (leg.banked > 0))


@inlined
def worth(lead: float, moment: int) -> float:
    """The value of an undecided set to a player with this lead in work and moment to its half."""
    x = 0.12 * (lead + 0.04 * moment)
    return x / (1 + abs(x))


@inlined
def turn_end_worth(rules: Record, leg: Landing, lead: float) -> float:
    if leg.knock or leg.home:
        return 1.0
    heavy = tilt(rules, leg.moment)
    return float(heavy) if heavy else worth(lead, leg.moment)


@compiled
def turn_value(rules: Record, state: Record, action: int, lead: float) -> float:
    """The value to the mover of the best turn that goes on with `action`."""
    leg = landing(rules, state, action)
    lead += work_done(state, leg)
    if leg.knock or leg.home or not state.dice[other_die(action)]:
        return turn_end_worth(rules, leg, lead)
    after = clone(state)
    move_piece(rules, after, action, leg)
    rest = second_legs(rules, after, other_die(action))
    best = WORST if rest else turn_end_worth(rules, leg, lead)
    while rest:
        last = landing(rules, after, lowest_bit(rest))
        rest &= rest - 1
        best = max(best, turn_end_worth(rules, last, lead + work_done(after, last)))
    return best


@compiled
def value(rules: Record, state: Record, player: int, lead: float, turns: int) -> float:
    """Expectimax: the value to `player`, whose lead is `lead`, `turns` more turn ends from here."""
    if state.phase == WON:
        return 1.0 if state.winner == player else -1.0
    if state.mover != player:
        return -value(rules, state, 1 - player, -lead, turns - 1)
    if turns == 0 or (turns > 1 and is_stopped()):
        return worth(lead, side(player) * state.moment)
    if state.phase != DECISION:
        mean = 0.0
        for high in range(1, FACES + 1):
            for low in range(1, high + 1):
                after = clone(state)
                begin_turn(rules, after, high, low)
                mean += value(rules, after, player, lead, turns) * (1 if high == low else 2) / 36
        return mean
    best, rest = WORST, state.legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        if turns == 1:
            best = max(best, turn_value(rules, state, action, lead))
        else:
            gain = work_done(state, landing(rules, state, action))
            after = clone(state)
            play_leg(rules, after, action)
            best = max(best, value(rules, after, player, lead + gain, turns))
    return best


@inlined
def mover_lead(rules: Record, state: Record) -> float:
    mover = int64(state.mover)
    return work_left(rules, state, 1 - mover) - work_left(rules, state, mover)


@routine(RULES, STATE, BOT, int64)
def greedy(rules: Record, state: Record, bot: Record, key: int) -> int:
    lead, actions, best, rest = mover_lead(rules, state), 0, WORST, state.legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        actions, best = keep_best(actions, best, action, turn_value(rules, state, action, lead))
    return actions


@routine(RULES, STATE, BOT, int64)
def lookahead(rules: Record, state: Record, bot: Record, key: int) -> int:
    lead, actions, best, rest = mover_lead(rules, state), 0, WORST, state.legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        forced = clone(state)
        forced.legal = 1 << action
        found = value(rules, forced, int64(state.mover), lead, int(bot.parameters[0]))
        actions, best = keep_best(actions, best, action, found)
    return actions
