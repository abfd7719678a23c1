"""The yardstick bots of Gravity Delta. Their play is part of v0 and never changes."""

from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import BOT, DECISION, MAX_PLAYERS, WON
from gravity_env.engine.intrinsics import clone, lowest_bit
from gravity_env.games.gravity_delta.records import RULES, STATE
from gravity_env.games.gravity_delta.rules import play
from gravity_env.games.gravity_delta.track import space
from gravity_env.games.ties import TIE, WORST, keep_best

WIN = 1000.0

Scores = tuple[float, float, float, float]


@inlined
def score(rules: Record, state: Record, player: int) -> float:
    """A player's space less the mean of the others'."""
    if state.phase == WON:
        return WIN if state.winner == player else -WIN
    others = -space(state.track, player)
    for other in range(MAX_PLAYERS):
        others += space(state.track, other)
    return space(state.track, player) - others / (rules.players - 1)


@compiled
def turn_score(rules: Record, state: Record, action: int) -> float:
    """The mover's score after the best turn that goes on with `action`."""
    mover, after = int64(state.mover), clone(state)
    play(rules, after, action)
    if not after.doubles:
        return score(rules, after, mover)
    best, rest = WORST, after.legal
    while rest:
        resolved = clone(after)
        play(rules, resolved, lowest_bit(rest))
        rest &= rest - 1
        best = max(best, score(rules, resolved, mover))
    return best


@compiled
def round_scores(rules: Record, state: Record) -> Scores:
    """Max^n: every player's score at the end of the round, if each maximises its own."""
    if state.phase != DECISION:
        a, b = score(rules, state, 0), score(rules, state, 1)
        return a, b, score(rules, state, 2), score(rules, state, 3)
    a = b = c = d = 0.0
    ties, best, rest = 0, WORST, state.legal
    while rest:
        after = clone(state)
        play(rules, after, lowest_bit(rest))
        rest &= rest - 1
        scores = round_scores(rules, after)
        if scores[state.mover] > best + TIE:
            ties, best = 1, scores[state.mover]
            a, b, c, d = scores
        elif scores[state.mover] >= best - TIE:
            ties += 1
            a, b, c, d = a + scores[0], b + scores[1], c + scores[2], d + scores[3]
    return a / ties, b / ties, c / ties, d / ties


@routine(RULES, STATE, BOT, int64)
def greedy(rules: Record, state: Record, bot: Record, key: int) -> int:
    actions, best, rest = 0, WORST, state.legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        actions, best = keep_best(actions, best, action, turn_score(rules, state, action))
    return actions


@routine(RULES, STATE, BOT, int64)
def lookahead(rules: Record, state: Record, bot: Record, key: int) -> int:
    actions, best, rest = 0, WORST, state.legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        after = clone(state)
        play(rules, after, action)
        actions, best = keep_best(actions, best, action, round_scores(rules, after)[state.mover])
    return actions
