"""The bot `expert` of Gaining Gravity: a pruned expectimax over the value function of value.py.

The bot ranks the ways to finish its turn by their value. While its budget lasts, it then searches
the leading ones again, one turn deeper each time. Within such a search, each throw is played in the
way that the value function likes best, and no other way is searched further.
"""

import numpy as np
from numba import int64
from pydantic import Field

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import BOT, DECISION, WON, Array
from gravity_env.engine.intrinsics import clone, count_bits, lowest_bit, overwrite
from gravity_env.engine.stopping import is_stopped
from gravity_env.games.gaining_gravity.records import FACES, RULES, STATE
from gravity_env.games.gaining_gravity.rules import begin_turn, play_leg
from gravity_env.games.gaining_gravity.value import WEIGHTS, log_odds, sigmoid
from gravity_env.games.values import TIE, WORST
from gravity_env.schema import Schema, Whole

DISTINCT_THROWS = 21
SHORTLIST = 6  # how many plans are kept
MARGIN = 0.12  # how far a plan's chance may trail the best and still be searched one turn deep
NARROWING = 12  # the factor by which the margin shrinks with each further turn

# A plan is a way to finish the turn: its chance to win, its first action, and the state at its end.
PLAN = np.dtype([("chance", "f8"), ("action", "i8"), ("end", STATE)], align=True)


class Expert(Schema):
    """The parameters of the bot `expert`."""

    positions: Whole = Field(16_000, ge=0, le=10_000_000)  # about how many it may value for a move


@compiled
def finish_turn(rules: Record, state: Record, weights: Array) -> tuple[float, int]:
    """Play the rest of a turn on `state`, in the way with the best value.

    Returns the mover's log-odds, and how many positions were valued. A state that is not a decision
    stays as it is.
    """
    if state.phase != DECISION:
        return WORST, 0

    mover = int64(state.mover)
    start = clone(state)
    best = WORST
    valued = 0
    remaining = start.legal
    while remaining:
        after = clone(start)
        play_leg(rules, after, lowest_bit(remaining))
        remaining &= remaining - 1
        if after.phase == DECISION:
            odds, cost = finish_turn(rules, after, weights)
        else:
            odds, cost = log_odds(rules, after, mover, weights), 1
        valued += cost
        if odds > best:
            best = odds
            overwrite(state, after)
    return best, valued


@compiled
def win_chance(
    rules: Record, state: Record, player: int, turns: int, weights: Array
) -> tuple[float, int]:
    """The mean chance of `player` after `turns` more turns, and how many positions were valued."""
    if turns == 0 or state.phase == WON or is_stopped():
        return sigmoid(log_odds(rules, state, player, weights)), 1

    mean, valued = 0.0, 0
    for high in range(1, FACES + 1):
        for low in range(1, high + 1):
            after = clone(state)
            begin_turn(rules, after, high, low)
            valued += finish_turn(rules, after, weights)[1]
            chance, cost = win_chance(rules, after, player, turns - 1, weights)
            mean += chance * (1 if high == low else 2) / 36
            valued += cost
    return mean, valued


@inlined
def promote(plans: Array, place: int) -> None:
    """Move the plan at `place` up to its rank among those before it, which are sorted."""
    plan = clone(plans[place])
    while place and plans[place - 1].chance < plan.chance:
        overwrite(plans[place], plans[place - 1])
        place -= 1
    overwrite(plans[place], plan)


@compiled
def consider(plans: Array, action: int, end: Record, chance: float) -> None:
    """Put a plan on the shortlist if it is good enough. `plans` has one spare place at its end."""
    for place in range(SHORTLIST):
        # A plan with the same chance is mostly the same two legs in the other order.
        if abs(plans[place].chance - chance) < TIE:
            return

    plans[SHORTLIST].chance = chance
    plans[SHORTLIST].action = action
    overwrite(plans[SHORTLIST].end, end)
    promote(plans, int64(SHORTLIST))


@inlined
def shortlist(rules: Record, state: Record, plans: Array, weights: Array) -> None:
    """Fill `plans` with the best ways to finish the turn, the best first."""
    for place in range(SHORTLIST):
        plans[place].chance = WORST

    mover = int64(state.mover)
    remaining = state.legal
    while remaining:
        action = lowest_bit(remaining)
        after = clone(state)
        remaining &= remaining - 1
        play_leg(rules, after, action)

        last_legs = after.legal
        if not last_legs:
            consider(plans, action, after, sigmoid(log_odds(rules, after, mover, weights)))
        while last_legs:
            end = clone(after)
            play_leg(rules, end, lowest_bit(last_legs))
            last_legs &= last_legs - 1
            consider(plans, action, end, sigmoid(log_odds(rules, end, mover, weights)))


@inlined
def contenders(plans: Array, count: int, margin: float) -> int:
    """How many of the first `count` plans are within `margin` of the best."""
    while plans[count - 1].chance < plans[0].chance - margin:
        count -= 1
    return count


@inlined
def deepen(rules: Record, plans: Array, player: int, budget: int, weights: Array) -> None:
    """Rank the leading plans by ever deeper searches, which value about `budget` positions."""
    count = int64(SHORTLIST)
    margin = MARGIN
    turns = int64(1)
    cost = 1  # the number of positions that the latest search valued
    while plans[0].end.phase != WON:
        count = contenders(plans, count, margin)
        # A turn more multiplies the cost by the throws, and a comparison takes two searches.
        if count < 2 or 2 * DISTINCT_THROWS * cost > budget or is_stopped():
            return

        for place in range(count):
            if place and cost > budget:
                count = place
                break
            plans[place].chance, cost = win_chance(rules, plans[place].end, player, turns, weights)
            budget -= cost
            promote(plans, place)

        margin = margin / NARROWING
        turns = turns + 1


@routine(RULES, STATE, BOT, int64, allocates=True)
def expert(rules: Record, state: Record, bot: Record, key: int) -> int:
    """A bit set of the one best action. The one parameter is `positions`."""
    if count_bits(state.legal) == 1:
        return state.legal
    plans = np.empty(SHORTLIST + 1, PLAN)
    shortlist(rules, state, plans, WEIGHTS)
    deepen(rules, plans, int64(state.mover), int(bot.parameters[0]), WEIGHTS)
    return 1 << plans[0].action
