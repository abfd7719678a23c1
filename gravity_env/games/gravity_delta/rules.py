"""The rules of Gravity Delta. They throw no dice: each die comes in as an outcome.

`play` takes an action and ignores `max_rounds`, so it is the game that bots search. `apply` adds
`max_rounds` and the chance nodes.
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
from gravity_env.engine.levels import is_level_due, level_field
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
    marker,
    move_with_riders,
    pull,
    pull_on,
    push,
    shove,
    space,
)

# A shove or a push is two neighbouring bits in a set of actions: forward, and then back.
_FORWARD_ONLY = 0b01
_BOTH_WAYS = 0b11


@inlined
def seat_after(rules: Record, player: int, seats: Grid) -> Grid:
    """The player who sits `seats` after `player`. It is an integer or a grid, as `seats` is."""
    seat = player + seats
    # This is `seat % players` without a division, which is slow and which grids lack.
    return seat - rules.players * (seat >= rules.players)


@inlined
def draft_faces(state: Record) -> tuple[Grid, Grid]:
    """The green and the yellow face of each draft, with a row for each green die.

    The columns are the yellow dice, so a cell's number, 4 * row + column, is the draft's action.
    """
    return transposed(in_each_row(state.green)), in_each_row(state.yellow)


@inlined
def drafts(state: Record) -> int:
    """Every pair of an unused green and an unused yellow die, as a bit set of actions."""
    greens, yellows = draft_faces(state)
    return bit_set(greens * yellows)  # a die that is taken is 0


@inlined
def drafts_of_doubles(state: Record) -> int:
    """The drafts of two equal faces, as a bit set of actions."""
    greens, yellows = draft_faces(state)
    return bit_set(where(greens == yellows, greens, 0))


@inlined
def shoves_and_pushes(rules: Record, track: int, mover: int) -> int:
    """The ways to resolve doubles, as a bit set of actions."""
    actions = (_BOTH_WAYS << FIRST_PUSH) if count_riders(track, mover) else 0
    for seats in range(1, rules.players):
        in_hole = space(track, seat_after(rules, mover, seats)) == BLACK_HOLE
        ways = _FORWARD_ONLY if in_hole else _BOTH_WAYS
        actions |= ways << (FIRST_SHOVE + 2 * (seats - 1))
    return actions


@inlined
def after_doubles(rules: Record, track: int, mover: int, actions: Grid, face: int) -> Grid:
    """The tracks after shoves or pushes by `face` spaces. Each row of `actions` is one action."""
    tracks = in_each_row(track)
    distance = where(actions & 1, -face, face)  # an odd action sends the others back
    target = seat_after(rules, mover, ((actions - FIRST_SHOVE) >> 1) + 1)
    shoved = shove(tracks, rules.home_ship, marker(target), distance)
    pushed = push(tracks, rules.home_ship, marker(mover), distance)
    return where(actions < FIRST_PUSH, shoved, pushed)


@inlined
def after_move(rules: Record, track: int, mover: int, differences: Grid) -> Grid:
    """The tracks after ordinary moves. Each row of `differences` is one green minus yellow."""
    tracks = in_each_row(track)
    own = marker(mover)
    distance = differences * pull(tracks, rules.home_ship, own)
    return move_with_riders(tracks, rules.home_ship, own, distance)


@inlined
def winner(rules: Record, tracks: Grid) -> Grid:
    """The player of the lowest marker at the Home Ship, or NOBODY."""
    return bottom_of(tracks, rules.home_ship)


@inlined
def end_turn(rules: Record, state: Record) -> None:
    """Pass the turn to the next seat, and end the round if everyone has played."""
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
        green_die = action >> 2  # a draft is 4 * green_die + yellow_die
        yellow_die = action & 3
        green = state.green[green_die]
        yellow = state.yellow[yellow_die]
        state.green[green_die] = 0
        state.yellow[yellow_die] = 0
        if green == yellow:
            state.legal = shoves_and_pushes(rules, state.track, mover)
            state.doubles = green
            return
        after = after_move(rules, state.track, mover, full(green - yellow))

    state.winner = first_cell(winner(rules, after))
    state.track = first_row(after)
    if state.winner == NOBODY:
        end_turn(rules, state)
    else:
        state.phase = WON
        state.legal = 0
        state.reason = ARRIVED if state.winner == mover else SENT


@inlined
def begin_round(state: Record) -> None:
    """Give the starter its decision, once all the dice are thrown."""
    state.legal = drafts(state)
    state.phase = DECISION
    state.thrown = 0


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
        state.level = level_field(rules, outcome)
        state.level_track = track_length(outcome)
    elif state.mover == NOBODY:
        state.mover = state.starter = outcome
    else:
        take_throw(rules, state, outcome)


@routine(RULES, STATE, int64)
def apply(rules: Record, state: Record, move: int) -> int:
    """Apply an action at a decision, or an outcome at a chance node."""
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
    mover = int64(state.mover)
    rules = on_track(rules, state)
    if state.phase == DECISION and state.doubles:
        state.legal = shoves_and_pushes(rules, state.track, mover)
    elif state.phase == DECISION:
        state.legal = drafts(state)
    return pull_on(state.track, rules.home_ship, mover)
