"""The yardstick bots of Gravity Delta. Their play is part of v0 and never changes."""

from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.grids import (
    Grid,
    bit_set,
    columns,
    full,
    row_max,
    row_sum,
    rows,
    transposed,
    where,
)
from gravity_env.engine.interface import BOT, DECISION, MAX_PLAYERS, NOBODY, WON
from gravity_env.engine.intrinsics import clone, lowest_bit
from gravity_env.games.gravity_delta.records import FIRST_SHOVE, RULES, STATE, on_track
from gravity_env.games.gravity_delta.rules import (
    after_doubles,
    after_move,
    doubles,
    pairs,
    play,
    shoves_and_pushes,
    winner,
)
from gravity_env.games.gravity_delta.track import level_of, marker, space
from gravity_env.games.values import TIE, WORST, keep_best

WIN = 1000.0
_WHOLE_WIN = 3000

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


@inlined
def standing(rules: Record, tracks: Grid, player: int) -> Grid:
    """`score` times the number of rivals, which makes it whole."""
    spaces, won = tracks >> 2, winner(rules, tracks)
    lead = rules.players * level_of(spaces, marker(player)) - row_sum(spaces)
    return where(won == NOBODY, lead, where(won == player, _WHOLE_WIN, -_WHOLE_WIN))


@inlined
def among(actions: int, scores: Grid) -> Grid:
    """The scores of the cells in a bit set, and the worst of all elsewhere."""
    return where(actions & 1 << 4 * rows() + columns(), scores, -2 * _WHOLE_WIN)


@inlined
def highest(scores: Grid) -> Grid:
    return row_max(transposed(row_max(scores)))


@compiled
def doubles_scores(rules: Record, track: int, mover: int, value: int) -> Grid:
    """The mover's standing after each shove or push. Cell 0 is FIRST_SHOVE."""
    scores = full(0)
    for column in range(2):
        after = after_doubles(rules, track, mover, FIRST_SHOVE + 4 * column + rows(), value)
        scores = where(columns() == column, standing(rules, after, mover), scores)
    return among(shoves_and_pushes(rules, track, mover) >> FIRST_SHOVE, transposed(scores))


@inlined
def draft_scores(rules: Record, state: Record) -> Grid:
    """The mover's standing after the best turn that starts with each draft."""
    mover, greens, scores = int64(state.mover), pairs(state)[0], full(0)
    for die in range(MAX_PLAYERS):
        after = after_move(rules, state.track, mover, greens - state.yellow[die])
        scores = where(columns() == die, standing(rules, after, mover), scores)
    rest = doubles(state)
    while rest:
        face = int64(state.green[lowest_bit(rest) >> 2])
        alike = (greens == face) & (pairs(state)[1] == face)
        rest &= ~bit_set(alike)
        scores = where(alike, highest(doubles_scores(rules, state.track, mover, face)), scores)
    return among(state.legal, scores)


@compiled
def greediest(rules: Record, state: Record) -> int:
    """The actions that leave the mover its best score at the end of its turn."""
    if state.doubles:
        scores = doubles_scores(rules, state.track, int64(state.mover), int64(state.doubles))
        return bit_set(scores == highest(scores)) << FIRST_SHOVE
    scores = draft_scores(rules, state)
    return bit_set(scores == highest(scores))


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


@inlined
def best_for_round(rules: Record, state: Record, choices: int) -> int:
    """Those of `choices` that leave the mover its best score at the end of the round."""
    actions, best = 0, WORST
    while choices:
        action, after = lowest_bit(choices), clone(state)
        choices &= choices - 1
        play(rules, after, action)
        actions, best = keep_best(actions, best, action, round_scores(rules, after)[state.mover])
    return actions


@routine(RULES, STATE, BOT, int64)
def greedy(rules: Record, state: Record, bot: Record, key: int) -> int:
    return greediest(on_track(rules, state), state)


@routine(RULES, STATE, BOT, int64)
def lookahead(rules: Record, state: Record, bot: Record, key: int) -> int:
    return best_for_round(on_track(rules, state), state, state.legal)
