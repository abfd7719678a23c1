"""The yardstick bots of Gaining Gravity. Their play is part of v0 and never changes."""

from numba import int64
from pydantic import Field

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import BOT, DECISION, WON
from gravity_env.engine.intrinsics import clone, count_bits, lowest_bit
from gravity_env.engine.stopping import is_stopped
from gravity_env.engine.vectors import Numbers, Vector, is_any, largest, union, where
from gravity_env.games.gaining_gravity.records import FACES, RULES, STATE, layout_of, pieces
from gravity_env.games.gaining_gravity.rules import (
    Landing,
    at_rest,
    begin_turn,
    landing_of,
    piece_of,
    play_leg,
    side,
)
from gravity_env.games.gaining_gravity.turns import (
    Legs,
    later_movers,
    result,
    try_legs,
    try_second_leg,
    ways_on,
)
from gravity_env.games.values import TIE, WORST, keep_best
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
def quarters_done(start: Landing, leg: Landing) -> Numbers:
    """By how many quarters a leg from `start` lessens the mover's work left."""
    taking = leg.taken + (leg.taken > 0)
    banking = leg.banked + leg.banked_count - start.banked_count
    return 3 * taking + banking


@inlined
def work_done(start: Landing, leg: Landing) -> Numbers:
    return quarters_done(start, leg) / 4


@inlined
def worth(lead: Numbers, moment: Numbers) -> Numbers:
    """The value of an undecided set to a player with this lead in work and moment to its half."""
    x = 0.12 * (lead + 0.04 * moment)
    return x / (1 + abs(x))


@inlined
def turn_end_worth(rules: Record, leg: Landing, lead: Vector) -> Vector:
    decided = result(rules, leg)
    return where(decided, decided, worth(lead, leg.moment))


@inlined
def turn_values(rules: Record, state: Record, legs: Legs, lead: float) -> Vector:
    """For each of `legs`, the value to the mover of the best turn that goes on with it."""
    lead_after = lead + work_done(legs.start, legs.landing)
    best = WORST
    for piece in later_movers(rules, state, legs):
        start, directions = ways_on(rules, state, legs, piece)
        while is_any(directions):
            last, is_open, directions = try_second_leg(rules, state, legs, start, directions)
            found = turn_end_worth(rules, last, lead_after + work_done(start, last))
            best = where(is_open, max(best, found), best)
    return where(best > WORST, best, turn_end_worth(rules, legs.landing, lead_after))


@compiled
def best_turns(rules: Record, state: Record, lead: float) -> tuple[int, float]:
    """The legal actions that the best turns go on with, and the value of those to the mover."""
    actions, best, rest = 0, WORST, state.legal
    while rest:
        legs, rest = try_legs(rules, state, rest)
        values = turn_values(rules, state, legs, lead)
        top = largest(values)
        if top > best + TIE:
            actions = 0
        best = max(best, top)
        actions |= union((values >= best - TIE) << legs.choice) << 16 * legs.piece
    return actions, best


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
    if turns == 1:
        return best_turns(rules, state, lead)[1]
    best, rest = WORST, state.legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        start = at_rest(rules, state, piece_of(rules, action))
        gain = work_done(start, landing_of(rules, state, action))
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
    return best_turns(rules, state, mover_lead(rules, state))[0]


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
