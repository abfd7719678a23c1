"""The bots `greedy` and `lookahead` of Gaining Gravity. Their play is part of v0 and never changes.

Both judge a position by the moment and by each player's *work left*. A prey's work is its weight
plus 1 while it lies on the board, a quarter of that while it is carried, and 0 once it is banked. A
player's *lead* is the rival's work left, less its own.
"""

from numba import int64
from pydantic import Field

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import BOT, DECISION, WON
from gravity_env.engine.intrinsics import clone, count_bits, lowest_bit
from gravity_env.engine.stopping import is_stopped
from gravity_env.engine.vectors import Numbers, Vector, is_any, largest, union, where
from gravity_env.games.gaining_gravity.records import (
    ACTIONS_PER_PIECE,
    FACES,
    RULES,
    STATE,
    layout_of,
    pieces,
)
from gravity_env.games.gaining_gravity.rules import (
    Landing,
    at_rest,
    begin_turn,
    half_sign,
    landing_of,
    piece_of,
    play_leg,
)
from gravity_env.games.gaining_gravity.turns import (
    Legs,
    next_pieces,
    second_leg_starts,
    try_legs,
    try_second_leg,
    turn_result,
)
from gravity_env.games.values import TIE, WORST, keep_best
from gravity_env.schema import Schema, Whole

CARRIED_SHARE = 0.25  # the share of a prey's work that is left once it is picked up
WORK_PER_MOMENT = 0.04  # the work that one unit of moment is worth
VALUE_PER_WORK = 0.12  # the slope of the value in an even position


class Lookahead(Schema):
    """The parameters of the bot `lookahead`."""

    depth: Whole = Field(2, ge=1, le=4)  # in turns; each costs some 300 times the one before


@inlined
def work_left(rules: Record, state: Record, player: int) -> float:
    lying = state.lying[player]
    layout = layout_of(rules, state)

    # A lying prey counts once here, and then once for each unit of its weight.
    work = float(count_bits(lying))
    for weight in range(rules.heaviest_prey):
        work += count_bits(lying & layout.heavier[weight])

    for piece in range(pieces(rules)):
        work += CARRIED_SHARE * (state.load[player, piece] + state.carried_count[player, piece])
    return work


@inlined
def quarters_done(start: Landing, leg: Landing) -> Numbers:
    """By how many quarters a leg from `start` lessens the mover's work left.

    Picking a prey up does three quarters of its work, and banking the prey does the fourth.
    """
    taken_work = leg.taken + (leg.taken > 0)  # adding the comparison works on vectors too
    banked_work = leg.banked + leg.banked_count - start.banked_count
    return 3 * taken_work + banked_work


@inlined
def work_done(start: Landing, leg: Landing) -> Numbers:
    return quarters_done(start, leg) / 4


@inlined
def heuristic_value(lead: Numbers, moment: Numbers) -> Numbers:
    """The value of an undecided set, between -1 and 1. `moment` is toward the player's half."""
    advantage = VALUE_PER_WORK * (lead + WORK_PER_MOMENT * moment)
    return advantage / (1 + abs(advantage))


@inlined
def turn_end_value(rules: Record, leg: Landing, lead: Vector) -> Vector:
    """The value to the mover of a turn that ends with `leg`, after which its lead is `lead`."""
    result = turn_result(rules, leg)
    return where(result, result, heuristic_value(lead, leg.moment))


@inlined
def turn_values(rules: Record, state: Record, legs: Legs, lead: float) -> Vector:
    """For each of `legs`, the value to the mover of the best turn that goes on with that leg."""
    lead_after = lead + work_done(legs.start, legs.landing)
    best = WORST
    for piece in next_pieces(rules, state, legs):
        start, directions = second_leg_starts(rules, state, legs, piece)
        while is_any(directions):
            last, is_open, directions = try_second_leg(rules, state, legs, start, directions)
            value = turn_end_value(rules, last, lead_after + work_done(start, last))
            best = where(is_open, max(best, value), best)

    # A leg that has no second leg ends the turn itself.
    return where(best > WORST, best, turn_end_value(rules, legs.landing, lead_after))


@compiled
def best_turns(rules: Record, state: Record, lead: float) -> tuple[int, float]:
    """A bit set of the legal actions that the best turns go on with, and the mover's value."""
    actions = 0
    best = WORST
    remaining = state.legal
    while remaining:
        legs, remaining = try_legs(rules, state, remaining)
        values = turn_values(rules, state, legs, lead)
        best_of_legs = largest(values)
        if best_of_legs > best + TIE:
            actions = 0
        best = max(best, best_of_legs)
        is_best = values >= best - TIE
        actions |= union(is_best << legs.choice) << (ACTIONS_PER_PIECE * legs.piece)
    return actions, best


@compiled
def expectimax(rules: Record, state: Record, player: int, lead: float, turns: int) -> float:
    """The value to `player`, whose lead is `lead`, by a search until `turns` turns have ended."""
    if state.phase == WON:
        return 1.0 if state.winner == player else -1.0
    if state.mover != player:  # a turn has just ended
        return -expectimax(rules, state, 1 - player, -lead, turns - 1)
    if turns == 0 or (turns > 1 and is_stopped()):
        return heuristic_value(lead, half_sign(player) * state.moment)

    if state.phase != DECISION:
        mean = 0.0
        for high in range(1, FACES + 1):
            for low in range(1, high + 1):
                after = clone(state)
                begin_turn(rules, after, high, low)
                value = expectimax(rules, after, player, lead, turns)
                mean += value * (1 if high == low else 2) / 36
        return mean

    if turns == 1:
        _, best_value = best_turns(rules, state, lead)
        return best_value

    best = WORST
    remaining = state.legal
    while remaining:
        action = lowest_bit(remaining)
        remaining &= remaining - 1
        start = at_rest(rules, state, piece_of(rules, action))
        gain = work_done(start, landing_of(rules, state, action))
        after = clone(state)
        play_leg(rules, after, action)
        best = max(best, expectimax(rules, after, player, lead + gain, turns))
    return best


@inlined
def mover_lead(rules: Record, state: Record) -> float:
    mover = int64(state.mover)
    return work_left(rules, state, 1 - mover) - work_left(rules, state, mover)


@routine(RULES, STATE, BOT, int64)
def greedy(rules: Record, state: Record, bot: Record, key: int) -> int:
    """A bit set of the actions that lead to the best value at the end of this turn."""
    actions, _ = best_turns(rules, state, mover_lead(rules, state))
    return actions


@routine(RULES, STATE, BOT, int64)
def lookahead(rules: Record, state: Record, bot: Record, key: int) -> int:
    """A bit set of the actions with the best expectimax value. The one parameter is `depth`."""
    lead = mover_lead(rules, state)
    actions = 0
    best = WORST
    remaining = state.legal
    while remaining:
        action = lowest_bit(remaining)
        remaining &= remaining - 1
        forced = clone(state)
        forced.legal = 1 << action
        value = expectimax(rules, forced, int64(state.mover), lead, int(bot.parameters[0]))
        actions, best = keep_best(actions, best, action, value)
    return actions
