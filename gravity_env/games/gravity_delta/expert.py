"""The `expert` of Gravity Delta: an expectimax to the round's end over the values of value.py.

The bot cannot know who its rivals are, so it expects a mixture: a later player may choose as
`greedy` does, or as `lookahead` does, or so as to maximise its own chance to win.
"""

from typing import NamedTuple

from numba import int64
from pydantic import Field

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import BOT, DECISION, MAX_PLAYERS, Array
from gravity_env.engine.intrinsics import clone, count_bits, lowest_bit
from gravity_env.games.gravity_delta.bots import best_for_round, best_for_turn
from gravity_env.games.gravity_delta.records import (
    DRAFTS_OF_FIRST_GREEN,
    DRAFTS_OF_FIRST_YELLOW,
    RULES,
    STATE,
    on_track,
)
from gravity_env.games.gravity_delta.rules import play
from gravity_env.games.gravity_delta.value import WEIGHTS, win_chances
from gravity_env.games.values import WORST, ZERO_CHANCES, Chances, add_weighted, keep_best
from gravity_env.schema import Real, Schema


class Expert(Schema):
    """The parameters of `expert`: how it expects its rivals to play."""

    greedy: Real = Field(0.4, ge=0, le=1)  # the probability that a rival plays as that bot does
    lookahead: Real = Field(0.5, ge=0, le=1)  # the same, given that it does not play as `greedy`


class Styles(NamedTuple):
    """The probabilities of the ways in which a player may choose."""

    greedy: float
    lookahead: float
    expert: float


@inlined
def distinct_actions(state: Record) -> int:
    """The legal actions, without the drafts of a die that shows the same as an earlier one."""
    actions = state.legal
    for die in range(1, MAX_PLAYERS):
        for earlier in range(die):
            # Each comparison is a factor, since a branch on the dice would be mispredicted.
            repeats_green = state.green[die] == state.green[earlier]
            actions &= ~((repeats_green * DRAFTS_OF_FIRST_GREEN) << (4 * die))
            repeats_yellow = state.yellow[die] == state.yellow[earlier]
            actions &= ~((repeats_yellow * DRAFTS_OF_FIRST_YELLOW) << die)
    return actions


@inlined
def uniform_probability(action: int, actions: int) -> float:
    """The probability of `action` in a uniform choice among the bit set `actions`."""
    return 1 / count_bits(actions) if (actions >> action) & 1 else 0.0


@compiled
def round_chances(
    rules: Record, state: Record, player: int, rivals: Styles, weights: Array
) -> Chances:
    """Everyone's chance to win, as `player` expects the round to go on.

    At a decision the chances are

        styles.greedy * (the mean after the actions of `greedy`)
        + styles.lookahead * (the mean after the actions of `lookahead`)
        + styles.expert * (those after the action that is best for the mover)

    where `styles` is `rivals` if a rival has a choice, and otherwise wholly `expert`.
    """
    if state.phase != DECISION:
        return win_chances(rules, state, weights)

    choices = distinct_actions(state)
    styles = rivals if state.mover != player and count_bits(choices) > 1 else Styles(0.0, 0.0, 1.0)
    greedy_actions = (best_for_turn(rules, state) & choices) if styles.greedy else 0
    lookahead_actions = best_for_round(rules, state, choices) if styles.lookahead else 0

    mean = best = ZERO_CHANCES
    best_own_chance = WORST
    remaining = choices if styles.expert else (greedy_actions | lookahead_actions)
    while remaining:
        action = lowest_bit(remaining)
        after = clone(state)
        remaining &= remaining - 1
        play(rules, after, action)
        chances = round_chances(rules, after, player, rivals, weights)

        by_greedy = styles.greedy * uniform_probability(action, greedy_actions)
        mean = add_weighted(mean, by_greedy, chances)
        by_lookahead = styles.lookahead * uniform_probability(action, lookahead_actions)
        mean = add_weighted(mean, by_lookahead, chances)
        if chances[state.mover] > best_own_chance:
            best = chances
            best_own_chance = chances[state.mover]
    return add_weighted(mean, styles.expert, best)


@inlined
def best_actions(rules: Record, state: Record, rivals: Styles, weights: Array) -> int:
    """The actions that give the mover its best chance to win, as a bit set."""
    mover = int64(state.mover)
    actions = 0
    best = WORST
    remaining = distinct_actions(state)
    while remaining:
        action = lowest_bit(remaining)
        after = clone(state)
        remaining &= remaining - 1
        play(rules, after, action)
        chance = round_chances(rules, after, mover, rivals, weights)[mover]
        actions, best = keep_best(actions, best, action, chance)
    return actions


@routine(RULES, STATE, BOT, int64)
def expert(rules: Record, state: Record, bot: Record, key: int) -> int:
    greedy, lookahead = bot.parameters[0], bot.parameters[1]  # the fields of `Expert`
    rivals = Styles(greedy, (1 - greedy) * lookahead, (1 - greedy) * (1 - lookahead))
    return best_actions(on_track(rules, state), state, rivals, WEIGHTS)
