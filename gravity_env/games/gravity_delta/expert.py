"""The `expert` of Gravity Delta: an expectimax to the round's end over the values of value.py.

It cannot know who its rivals are. So it hedges: a later player may draft as `greedy` does, or as
`lookahead` does, or so as to maximise its own chance to win.
"""

from typing import NamedTuple

from numba import int64
from pydantic import Field

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import BOT, DECISION, MAX_PLAYERS, Array
from gravity_env.engine.intrinsics import clone, count_bits, lowest_bit
from gravity_env.games.gravity_delta.bots import best_for_round, greediest
from gravity_env.games.gravity_delta.records import OF_A_GREEN, OF_A_YELLOW, RULES, STATE, on_track
from gravity_env.games.gravity_delta.rules import play
from gravity_env.games.gravity_delta.value import WEIGHTS, win_chances
from gravity_env.games.values import NOTHING, WORST, Chances, added, keep_best
from gravity_env.schema import Real, Schema


class Expert(Schema):
    greedy: Real = Field(0.4, ge=0, le=1)  # the probability that a rival plays as that bot does
    lookahead: Real = Field(0.5, ge=0, le=1)  # the same, given that it does not play as `greedy`


class Styles(NamedTuple):
    """The probabilities of the ways in which a player may choose."""

    greedy: float
    lookahead: float
    expert: float


@inlined
def distinct_actions(state: Record) -> int:
    """The legal actions, less the drafts of a die that shows the same as an earlier one."""
    actions = state.legal
    for die in range(1, MAX_PLAYERS):
        for earlier in range(die):
            actions &= ~((state.green[die] == state.green[earlier]) * OF_A_GREEN << 4 * die)
            actions &= ~((state.yellow[die] == state.yellow[earlier]) * OF_A_YELLOW << die)
    return actions


@inlined
def share_of(action: int, actions: int) -> float:
    """The probability of `action` in a uniform choice among `actions`."""
    return 1 / count_bits(actions) if actions >> action & 1 else 0.0


@compiled
def round_chances(
    rules: Record, state: Record, player: int, rivals: Styles, weights: Array
) -> Chances:
    """Everyone's chance to win, as `player` expects the round to go on."""
    if state.phase != DECISION:
        return win_chances(rules, state, weights)
    choices = distinct_actions(state)
    styles = rivals if state.mover != player and count_bits(choices) > 1 else Styles(0.0, 0.0, 1.0)
    greedy = greediest(rules, state) & choices if styles.greedy else 0
    lookahead = best_for_round(rules, state, choices) if styles.lookahead else 0
    mean = best = NOTHING
    most, rest = WORST, choices if styles.expert else greedy | lookahead
    while rest:
        action, after = lowest_bit(rest), clone(state)
        rest &= rest - 1
        play(rules, after, action)
        chances = round_chances(rules, after, player, rivals, weights)
        mean = added(mean, styles.greedy * share_of(action, greedy), chances)
        mean = added(mean, styles.lookahead * share_of(action, lookahead), chances)
        if chances[state.mover] > most:
            best, most = chances, chances[state.mover]
    return added(mean, styles.expert, best)


@inlined
def best_plays(rules: Record, state: Record, rivals: Styles, weights: Array) -> int:
    mover, actions, best, rest = int64(state.mover), 0, WORST, distinct_actions(state)
    while rest:
        action, after = lowest_bit(rest), clone(state)
        rest &= rest - 1
        play(rules, after, action)
        chance = round_chances(rules, after, mover, rivals, weights)[mover]
        actions, best = keep_best(actions, best, action, chance)
    return actions


@routine(RULES, STATE, BOT, int64)
def expert(rules: Record, state: Record, bot: Record, key: int) -> int:
    greedy, lookahead = bot.parameters[0], bot.parameters[1]
    rivals = Styles(greedy, (1 - greedy) * lookahead, (1 - greedy) * (1 - lookahead))
    return best_plays(on_track(rules, state), state, rivals, WEIGHTS)
