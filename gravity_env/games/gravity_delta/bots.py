"""`greedy` and `lookahead`, the yardstick bots of Gravity Delta.

Both maximise `score`: `greedy` at the end of its turn, and `lookahead` at the end of the round.
Each returns its best actions as a bit set. Their play is part of v0 and never changes.
"""

from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.grids import (
    SIDE,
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
    draft_faces,
    drafts_of_doubles,
    play,
    shoves_and_pushes,
    winner,
)
from gravity_env.games.gravity_delta.track import HEIGHT_BITS, entry_of, marker, space
from gravity_env.games.values import TIE, WORST, keep_best

WIN = 1000.0
_INTEGER_WIN = 3000  # a win in `integer_score`
_ILLEGAL = -2 * _INTEGER_WIN  # below any `integer_score`

Scores = tuple[float, float, float, float]
"""Every seat's `score`."""


@inlined
def score(rules: Record, state: Record, player: int) -> float:
    """A player's space minus the mean of the others' spaces, or WIN or -WIN if the game is won."""
    if state.phase == WON:
        return WIN if state.winner == player else -WIN
    sum_of_others = -space(state.track, player)
    for other in range(MAX_PLAYERS):
        sum_of_others += space(state.track, other)
    return space(state.track, player) - sum_of_others / (rules.players - 1)


@inlined
def integer_score(rules: Record, tracks: Grid, player: int) -> Grid:
    """A score that ranks tracks as `score` does, in the integers that a grid holds.

    Until the game is won, it is `score` times the number of rivals.
    """
    spaces = tracks >> HEIGHT_BITS
    winners = winner(rules, tracks)
    lead = rules.players * entry_of(spaces, marker(player)) - row_sum(spaces)
    return where(winners == NOBODY, lead, where(winners == player, _INTEGER_WIN, -_INTEGER_WIN))


@inlined
def masked(actions: int, scores: Grid) -> Grid:
    """The scores of the cells in the bit set `actions`, and _ILLEGAL in the other cells."""
    cell_bits = 1 << (SIDE * rows() + columns())
    return where(actions & cell_bits, scores, _ILLEGAL)


@inlined
def highest(scores: Grid) -> Grid:
    """The highest of all the scores, in every cell."""
    return row_max(transposed(row_max(scores)))


@compiled
def doubles_scores(rules: Record, track: int, mover: int, face: int) -> Grid:
    """The mover's `integer_score` after each shove or push. Cell n is action FIRST_SHOVE + n."""
    scores = full(0)
    for column in range(2):  # the eight actions, four at a time
        after = after_doubles(rules, track, mover, FIRST_SHOVE + SIDE * column + rows(), face)
        scores = where(columns() == column, integer_score(rules, after, mover), scores)
    return masked(shoves_and_pushes(rules, track, mover) >> FIRST_SHOVE, transposed(scores))


@inlined
def draft_scores(rules: Record, state: Record) -> Grid:
    """The mover's `integer_score` after the best turn that starts with each draft."""
    mover = int64(state.mover)
    greens = draft_faces(state)[0]
    scores = full(0)
    for die in range(MAX_PLAYERS):
        after = after_move(rules, state.track, mover, greens - state.yellow[die])
        scores = where(columns() == die, integer_score(rules, after, mover), scores)

    # Doubles score as their best shove or push, which is found once for each face.
    remaining = drafts_of_doubles(state)
    while remaining:
        face = int64(state.green[lowest_bit(remaining) >> 2])  # a draft is 4 * green + yellow
        same_doubles = (greens == face) & (draft_faces(state)[1] == face)
        remaining &= ~bit_set(same_doubles)
        best = highest(doubles_scores(rules, state.track, mover, face))
        scores = where(same_doubles, best, scores)
    return masked(state.legal, scores)


@compiled
def best_for_turn(rules: Record, state: Record) -> int:
    """The actions that leave the mover its best score at the end of its turn, as a bit set."""
    if state.doubles:
        scores = doubles_scores(rules, state.track, int64(state.mover), int64(state.doubles))
        return bit_set(scores == highest(scores)) << FIRST_SHOVE
    scores = draft_scores(rules, state)
    return bit_set(scores == highest(scores))


@compiled
def round_scores(rules: Record, state: Record) -> Scores:
    """Every player's score at the end of the round, if each maximises its own (max^n).

    Where a mover's best actions tie, the result is the mean of their scores.
    """
    if state.phase != DECISION:
        return (
            score(rules, state, 0),
            score(rules, state, 1),
            score(rules, state, 2),
            score(rules, state, 3),
        )

    sum_0 = sum_1 = sum_2 = sum_3 = 0.0  # for each seat, over the best actions so far
    ties = 0
    best = WORST
    remaining = state.legal
    while remaining:
        after = clone(state)
        play(rules, after, lowest_bit(remaining))
        remaining &= remaining - 1
        scores = round_scores(rules, after)
        if scores[state.mover] > best + TIE:
            ties = 1
            best = scores[state.mover]
            sum_0, sum_1, sum_2, sum_3 = scores
        elif scores[state.mover] >= best - TIE:
            ties += 1
            sum_0 = sum_0 + scores[0]
            sum_1 = sum_1 + scores[1]
            sum_2 = sum_2 + scores[2]
            sum_3 = sum_3 + scores[3]
    return sum_0 / ties, sum_1 / ties, sum_2 / ties, sum_3 / ties


@inlined
def best_for_round(rules: Record, state: Record, choices: int) -> int:
    """Those of the bit set `choices` that leave the mover its best score at the round's end."""
    actions = 0
    best = WORST
    while choices:
        action = lowest_bit(choices)
        after = clone(state)
        choices &= choices - 1
        play(rules, after, action)
        actions, best = keep_best(actions, best, action, round_scores(rules, after)[state.mover])
    return actions


@routine(RULES, STATE, BOT, int64)
def greedy(rules: Record, state: Record, bot: Record, key: int) -> int:
    return best_for_turn(on_track(rules, state), state)


@routine(RULES, STATE, BOT, int64)
def lookahead(rules: Record, state: Record, bot: Record, key: int) -> int:
    return best_for_round(on_track(rules, state), state, state.legal)
