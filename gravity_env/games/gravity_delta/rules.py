"""The rules of Gravity Delta. They throw no dice: each die comes in as an outcome.

`play` knows no cap, which is the game that bots search; `apply` adds the cap and the throws.
"""

from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import CHANCE, DECISION, MAX_PLAYERS, NOBODY, TRUNCATED, WON
from gravity_env.games.gravity_delta.records import (
    ARRIVED,
    FIRST_PUSH,
    FIRST_SHOVE,
    RULES,
    SENT,
    STATE,
)
from gravity_env.games.gravity_delta.track import (
    BLACK_HOLE,
    bottom_of,
    fly,
    has_arrived,
    pull,
    push,
    riders,
    shove,
    space,
)


@inlined
def seat_after(rules: Record, player: int, seats: int) -> int:
    seat = player + seats
    return seat if seat < rules.players else seat - rules.players


@inlined
def drafts(state: Record) -> int:
    """Every pair of an unused green and an unused yellow die, as a bit set of actions."""
    yellows = actions = 0
    for die in range(MAX_PLAYERS):
        yellows |= (state.yellow[die] > 0) << die
    for die in range(MAX_PLAYERS):
        actions |= (state.green[die] > 0) * yellows << 4 * die
    return actions


@inlined
def shoves_and_pushes(rules: Record, track: int, mover: int) -> int:
    """The ways to resolve doubles, as a bit set of actions."""
    actions = 0b11 << FIRST_PUSH if riders(track, mover) else 0
    for seats in range(1, rules.players):
        in_hole = space(track, seat_after(rules, mover, seats)) == BLACK_HOLE
        actions |= (0b01 if in_hole else 0b11) << FIRST_SHOVE + 2 * (seats - 1)
    return actions


@inlined
def after_doubles(rules: Record, track: int, mover: int, action: int, value: int) -> int:
    """The track after a shove or a push by `value` spaces. Even actions send others forward."""
    distance = -value if action & 1 else value
    if action >= FIRST_PUSH:
        return push(track, rules.home_ship, mover, distance)
    shoved = seat_after(rules, mover, (action - FIRST_SHOVE >> 1) + 1)
    return shove(track, rules.home_ship, shoved, distance)


@inlined
def after_move(rules: Record, track: int, mover: int, difference: int) -> int:
    """The track after a draft in which green less yellow is `difference`."""
    return fly(track, rules.home_ship, mover, difference * pull(track, rules.home_ship, mover))


@inlined
def winner(rules: Record, track: int) -> int:
    """The lowest marker at the Home Ship, or NOBODY."""
    return bottom_of(track, rules.home_ship) if has_arrived(track, rules.home_ship) else NOBODY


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
        state.track = after_doubles(rules, state.track, mover, action, int64(state.doubles))
        state.doubles = 0
    else:
        green, yellow = state.green[action >> 2], state.yellow[action & 3]
        state.green[action >> 2] = state.yellow[action & 3] = 0
        if green == yellow:
            state.doubles, state.legal = green, shoves_and_pushes(rules, state.track, mover)
            return
        state.track = after_move(rules, state.track, mover, green - yellow)
    state.winner = winner(rules, state.track)
    if state.winner == NOBODY:
        end_turn(rules, state)
    else:
        state.phase, state.legal, state.reason = WON, 0, ARRIVED if state.winner == mover else SENT


@inlined
def take_throw(rules: Record, state: Record, face: int) -> None:
    """Set the next die of a round's throw: the green ones first, each colour from its smallest."""
    if state.thrown < rules.players:
        state.green[state.thrown] = face
    else:
        state.yellow[state.thrown - rules.players] = face
    state.thrown += 1
    if state.thrown == 2 * rules.players:
        state.phase, state.thrown, state.legal = DECISION, 0, drafts(state)


@inlined
def take_outcome(rules: Record, state: Record, outcome: int) -> None:
    """Apply the draw of the first starter, or one die."""
    if state.mover == NOBODY:
        state.mover = state.starter = outcome
    else:
        take_throw(rules, state, outcome)


@routine(RULES, STATE, int64)
def apply(rules: Record, state: Record, move: int) -> int:
    if state.phase == DECISION:
        play(rules, state, move)
        if state.round >= rules.max_rounds:
            state.phase = TRUNCATED
    else:
        take_outcome(rules, state, move)
    return 0


@routine(RULES, STATE, int64)
def resume(rules: Record, state: Record, _: int) -> int:
    """Work out the legal actions of a position that was read in. Returns the mover's pull."""
    mover = int64(state.mover)
    if state.phase == DECISION and state.doubles:
        state.legal = shoves_and_pushes(rules, state.track, mover)
    elif state.phase == DECISION:
        state.legal = drafts(state)
    return pull(state.track, rules.home_ship, mover)
