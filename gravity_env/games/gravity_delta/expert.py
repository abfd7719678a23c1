"""The `expert` of Gravity Delta: an expectimax to the round's end over the values of value.py.

It cannot know who its rivals are. So it expects each later player to draft as `greedy` does with
some probability, and otherwise to maximise its own chance to win.
"""

from numba import int64
from pydantic import Field

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import BOT, DECISION, MAX_PLAYERS, Array
from gravity_env.engine.intrinsics import clone, count_bits, lowest_bit
from gravity_env.games.gravity_delta.bots import turn_score
from gravity_env.games.gravity_delta.records import RULES, STATE
from gravity_env.games.gravity_delta.rules import play
from gravity_env.games.gravity_delta.value import WEIGHTS, Chances, win_chances
from gravity_env.games.ties import WORST, keep_best
from gravity_env.schema import Real, Schema

_YELLOWS = 0x1111  # the drafts of yellow die 0
_GREENS = 0x000F  # the drafts of green die 0


class Expert(Schema):
    greed: Real = Field(0.5, ge=0, le=1)  # the probability that a rival plays as `greedy` does


@inlined
def distinct_actions(state: Record) -> int:
    """The legal actions, less the drafts of a die that shows the same as an earlier one."""
    actions = state.legal
    for die in range(1, MAX_PLAYERS):
        for earlier in range(die):
            actions &= ~((state.green[die] == state.green[earlier]) * _GREENS << 4 * die)
            actions &= ~((state.yellow[die] == state.yellow[earlier]) * _YELLOWS << die)
    return actions


@inlined
def greediest(rules: Record, state: Record, choices: int) -> int:
    """Those of `choices` that `greedy` likes best."""
    actions, best = 0, WORST
    while choices:
        action = lowest_bit(choices)
        choices &= choices - 1
        actions, best = keep_best(actions, best, action, turn_score(rules, state, action))
    return actions


@inlined
def plus(chances: Chances, share: float, more: Chances) -> Chances:
    a, b, c, d = chances
    return a + share * more[0], b + share * more[1], c + share * more[2], d + share * more[3]


@compiled
def round_chances(
    rules: Record, state: Record, player: int, greed: float, weights: Array
) -> Chances:
    """Everyone's chance to win, as `player` expects the round to go on."""
    if state.phase != DECISION:
        return win_chances(rules, state, weights)
    rest, share = distinct_actions(state), 0.0 if state.mover == player else greed
    greedy = greediest(rules, state, rest) if share and rest & rest - 1 else rest
    if share == 1:
        rest = greedy
    mean = best = (0.0, 0.0, 0.0, 0.0)
    most = WORST
    while rest:
        action, after = lowest_bit(rest), clone(state)
        rest &= rest - 1
        play(rules, after, action)
        chances = round_chances(rules, after, player, greed, weights)
        if greedy >> action & 1:
            mean = plus(mean, share / count_bits(greedy), chances)
        if chances[state.mover] > most:
            best, most = chances, chances[state.mover]
    return plus(mean, 1 - share, best)


@inlined
def best_plays(rules: Record, state: Record, greed: float, weights: Array) -> int:
    mover, actions, best, rest = int64(state.mover), 0, WORST, distinct_actions(state)
    while rest:
        action, after = lowest_bit(rest), clone(state)
        rest &= rest - 1
        play(rules, after, action)
        chance = round_chances(rules, after, mover, greed, weights)[mover]
        actions, best = keep_best(actions, best, action, chance)
    return actions


@routine(RULES, STATE, BOT, int64)
def expert(rules: Record, state: Record, bot: Record, key: int) -> int:
    return best_plays(rules, state, bot.parameters[0], WEIGHTS)
