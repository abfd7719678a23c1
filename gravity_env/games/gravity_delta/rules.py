"""The rules of Gravity Delta. They throw no dice: each die comes in as an outcome.

`play` knows no cap, which is the game that bots search; `apply` adds the cap and the throws.
"""

from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.grids import (
    Grid,
    bit_set,
    first_cell,
    first_row,
    full,
    in_each_row,
    transposed,
    where,
)
from gravity_env.engine.interface import CHANCE, DECISION, NOBODY, TRUNCATED, WON
from gravity_env.engine.levels import is_level_due, place_of
from gravity_env.games.gravity_delta.levels import track_length
from gravity_env.games.gravity_delta.records import (
    ARRIVED,
    FIRST_PUSH,
    FIRST_SHOVE,
    RULES,
    SENT,
    STATE,
    on_track,
)
from gravity_env.games.gravity_delta.track import (
    BLACK_HOLE,
    bottom_of,
    count_riders,
    fly,
    marker,
    pull,
    pull_on,
    push,
    shove,
    space,
)


@inlined
def seat_after(rules: Record, player: int, seats: Grid) -> Grid:
    """An integer or a grid, as `seats` is."""
    seat = player + seats
    return seat - rules.players * (seat >= rules.players)


@inlined
def pairs(state: Record) -> tuple[Grid, Grid]:
    """The green and the yellow face of each draft. Cell 4 * green + yellow is that action."""
    return transposed(in_each_row(state.green)), in_each_row(state.yellow)


@inlined
def drafts(state: Record) -> int:
    """Every pair of an unused green and an unused yellow die, as a bit set of actions."""
    greens, yellows = pairs(state)
    return bit_set(greens * yellows)


@inlined
def doubles(state: Record) -> int:
    """The drafts of two equal faces."""
    greens, yellows = pairs(state)
    return bit_set(where(greens == yellows, greens, 0))


@inlined
def shoves_and_pushes(rules: Record, track: int, mover: int) -> int:
    """The ways to resolve doubles, as a bit set of actions."""
    actions = 0b11 << FIRST_PUSH if count_riders(track, mover) else 0
    for seats in range(1, rules.players):
        in_hole = space(track, seat_after(rules, mover, seats)) == BLACK_HOLE
        actions |= (0b01 if in_hole else 0b11) << FIRST_SHOVE + 2 * (seats - 1)
    return actions


@inlined
def after_doubles(rules: Record, track: int, mover: int, actions: Grid, value: int) -> Grid:
    """The tracks after shoves or pushes by `value` spaces. Even actions send others forward."""
    tracks, distance = in_each_row(track), where(actions & 1, -value, value)
    target = seat_after(rules, mover, (actions - FIRST_SHOVE >> 1) + 1)
    shoved = shove(tracks, rules.home_ship, marker(target), distance)
    pushed = push(tracks, rules.home_ship, marker(mover), distance)
    return where(actions < FIRST_PUSH, shoved, pushed)


@inlined
def after_move(rules: Record, track: int, mover: int, differences: Grid) -> Grid:
    """The tracks after drafts in which green less yellow is as in `differences`."""
    tracks, one = in_each_row(track), marker(mover)
    return fly(tracks, rules.home_ship, one, differences * pull(tracks, rules.home_ship, one))


@inlined
def winner(rules: Record, tracks: Grid) -> Grid:
    """The lowest marker at the Home Ship, or NOBODY."""
    return bottom_of(tracks, rules.home_ship)


@inlined
def end_turn(rules: Record, state: Record) -> None:
    state.mover = seat_after(rules, state.mover, 1)
    state.legal = drafts(state)
    if state.mover == state.starter:
        state.mover = state.starter = seat_after(rules, state.starter, 1)
        state.phase = CHANCE
        state.round += 1


@compiled
def play(rules: Record, state: Record, action: int) -> None:
    """Take a legal action, and end the turn, the round or the game if that is due."""
    mover = int64(state.mover)
    if action >= FIRST_SHOVE:
        after = after_doubles(rules, state.track, mover, full(action), int64(state.doubles))
        state.doubles = 0
    else:
        green, yellow = state.green[action >> 2], state.yellow[action & 3]
        state.green[action >> 2] = state.yellow[action & 3] = 0
        if green == yellow:
            state.doubles, state.legal = green, shoves_and_pushes(rules, state.track, mover)
            return
        after = after_move(rules, state.track, mover, full(green - yellow))
    state.track, state.winner = first_row(after), first_cell(winner(rules, after))
    if state.winner == NOBODY:
        end_turn(rules, state)
    else:
        state.phase, state.legal, state.reason = WON, 0, ARRIVED if state.winner == mover else SENT


@inlined
def begin_round(state: Record) -> None:
    state.phase, state.thrown, state.legal = DECISION, 0, drafts(state)


@inlined
def take_throw(rules: Record, state: Record, face: int) -> None:
    """Set the next die of a round's throw: the green ones first, each colour from its smallest."""
    if state.thrown < rules.players:
        state.green[state.thrown] = face
    else:
        state.yellow[state.thrown - rules.players] = face
    state.thrown += 1
    if state.thrown == 2 * rules.players:
        begin_round(state)


@inlined
def take_outcome(rules: Record, state: Record, outcome: int) -> None:
    """Apply the draw of the level or of the first starter, or one die."""
    if is_level_due(rules, state):
        state.level, state.level_track = place_of(rules, outcome), track_length(outcome)
    elif state.mover == NOBODY:
        state.mover = state.starter = outcome
    else:
        take_throw(rules, state, outcome)


@routine(RULES, STATE, int64)
def apply(rules: Record, state: Record, move: int) -> int:
    if state.phase == DECISION:
        play(on_track(rules, state), state, move)
        if state.round >= rules.max_rounds:
            state.phase = TRUNCATED
    else:
        take_outcome(rules, state, move)
    return 0


@routine(RULES, STATE, int64)
def resume(rules: Record, state: Record, _: int) -> int:
    """Work out the legal actions of a position that was read in. Returns the mover's pull."""
    mover, rules = int64(state.mover), on_track(rules, state)
    if state.phase == DECISION and state.doubles:
        state.legal = shoves_and_pushes(rules, state.track, mover)
    elif state.phase == DECISION:
        state.legal = drafts(state)
    return pull_on(state.track, rules.home_ship, mover)
