"""The rules of Gravity Delta. They throw no dice: each die comes in as an outcome.

`play` knows no cap, which is the game that bots search; `apply` adds the cap and the throws.
"""

from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import CHANCE, DECISION, MAX_PLAYERS, NOBODY, TRUNCATED, WON
from gravity_env.engine.intrinsics import count_bits, lowest_bit
from gravity_env.games.gravity_delta.records import (
    ARRIVED,
    BLACK_HOLE,
    FIRST_PUSH,
    FIRST_SHOVE,
    RULES,
    SENT,
    STATE,
)

FAR = 1000


@inlined
def seat_after(rules: Record, player: int, seats: int) -> int:
    seat = player + seats
    return seat if seat < rules.players else seat - rules.players


@inlined
def sign(number: int) -> int:
    return (number > 0) - (number < 0)


@inlined
def pull(rules: Record, state: Record, player: int) -> int:
    """1 toward the Home Ship, -1 toward the Black Hole, or 0 if the masses cancel."""
    space = state.spaces[player]
    ahead, behind, excess_ahead = rules.home_ship - space, FAR, 1
    for other in range(MAX_PLAYERS):
        gap = (state.spaces[other] - space) * (state.spaces[other] != BLACK_HOLE)
        ahead = min(ahead, gap if gap > 0 else FAR)
        behind = min(behind, -gap if gap < 0 else FAR)
        excess_ahead += sign(gap)
    return sign(behind - ahead if behind != ahead else excess_ahead)


@inlined
def riders(state: Record, player: int) -> int:
    """The players above `player` in its stack, as a bit set."""
    above = 0
    for other in range(MAX_PLAYERS):
        together = state.spaces[other] == state.spaces[player]
        above |= (together & (state.heights[other] > state.heights[player])) << other
    return above


@inlined
def move_markers(rules: Record, state: Record, markers: int, lowest: int, distance: int) -> None:
    """Move a bit set of markers that lie one on another, from player `lowest` up."""
    start, base = state.spaces[lowest], state.heights[lowest]
    end = max(BLACK_HOLE, min(rules.home_ship, start + distance))
    if end == start:
        return
    underneath = 0
    for other in range(MAX_PLAYERS):
        underneath += state.spaces[other] == end
    for player in range(MAX_PLAYERS):
        moves, space, height = markers >> player & 1, state.spaces[player], state.heights[player]
        on_top = (underneath + height - base) * (end != BLACK_HOLE)
        closed_up = height - count_bits(markers) * ((space == start) & (height > base))
        state.spaces[player] = end if moves else space
        state.heights[player] = on_top if moves else closed_up
    if end == rules.home_ship:
        state.phase, state.winner = WON, lowest
        state.reason = ARRIVED if lowest == state.mover else SENT


@inlined
def fly(rules: Record, state: Record, player: int, distance: int) -> None:
    """A player's own move, which carries its riders."""
    move_markers(rules, state, 1 << player | riders(state, player), player, distance)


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
def shoves_and_pushes(rules: Record, state: Record) -> int:
    """The ways to resolve doubles, as a bit set of actions."""
    actions = 0b11 << FIRST_PUSH if riders(state, state.mover) else 0
    for seats in range(1, rules.players):
        in_hole = state.spaces[seat_after(rules, state.mover, seats)] == BLACK_HOLE
        actions |= (0b01 if in_hole else 0b11) << FIRST_SHOVE + 2 * (seats - 1)
    return actions


@compiled
def resolve_doubles(rules: Record, state: Record, action: int, value: int) -> None:
    """Shove a marker or push the riders by `value` spaces. Even actions send them forward."""
    mover, distance = int64(state.mover), -value if action & 1 else value
    if action < FIRST_PUSH:
        shoved = seat_after(rules, mover, (action - FIRST_SHOVE) // 2 + 1)
        move_markers(rules, state, 1 << shoved, shoved, distance)
        return
    pushed = rest = riders(state, mover)
    while state.heights[lowest_bit(rest)] != state.heights[mover] + 1:
        rest &= rest - 1
    move_markers(rules, state, pushed, lowest_bit(rest), distance)
    move_markers(rules, state, 1 << mover, mover, -distance)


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
    if action >= FIRST_SHOVE:
        resolve_doubles(rules, state, action, int64(state.doubles))
        state.doubles = 0
    else:
        green, yellow, mover = state.green[action >> 2], state.yellow[action & 3], int64(state.mover)
        state.green[action >> 2] = state.yellow[action & 3] = 0
        if green == yellow:
            state.doubles, state.legal = green, shoves_and_pushes(rules, state)
            return
        fly(rules, state, mover, (green - yellow) * pull(rules, state, mover))
    if state.phase == WON:
        state.legal = 0
    else:
        end_turn(rules, state)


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


@routine(RULES, STATE, int64)
def apply(rules: Record, state: Record, move: int) -> int:
    """Apply an action, the draw of the first starter, or one die."""
    if state.phase == DECISION:
        play(rules, state, move)
        if state.round >= rules.max_rounds:
            state.phase = TRUNCATED
    elif state.mover == NOBODY:
        state.mover = state.starter = move
    else:
        take_throw(rules, state, move)
    return 0


@routine(RULES, STATE, int64)
def resume(rules: Record, state: Record, _: int) -> int:
    """Work out the legal actions of a position that was set up by hand. Returns the mover's pull."""
    if state.phase == DECISION:
        state.legal = shoves_and_pushes(rules, state) if state.doubles else drafts(state)
    return pull(rules, state, int64(state.mover))
