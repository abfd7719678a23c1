"""The inputs of the network `landing`, read from Gravity Delta's planes.

A *landing* is where an action sends a marker. A draft of doubles has one for each shove and push
that can follow it. The inputs hold only distances, each up to a limit, so they do not depend on the
track's length. Seats count from the mover, who is seat 0. Stored networks need each input to keep
its meaning. landings_in_torch.py computes the same inputs for ONNX.
"""

import numpy as np
from numba import float64, int64

from gravity_env.engine.compiler import FLOATS, Record, compiled, inlined, routine
from gravity_env.engine.interface import MAX_PLAYERS, Array
from gravity_env.engine.intrinsics import array_at, lowest_bit, on_stack
from gravity_env.games.encoding import PER_PIP
from gravity_env.games.gravity_delta import planes as channels
from gravity_env.games.gravity_delta.records import ACTIONS, FIRST_PUSH, FIRST_SHOVE, RULES
from gravity_env.games.landings import (
    BAGS,
    InputTables,
    add_input,
    clamp_index,
    end_landing,
    rounded,
)

SEATS = MAX_PLAYERS

# How many values the inputs tell apart. A value beyond them counts as the nearest.
TO_HOME = 24  # distances to the Home Ship
TO_HOLE = 8  # distances to the Black Hole, or to a neighbour
GAPS = 29  # from one space to another: -14 to 14
MOVES = 23  # the spaces that a pair of dice moves a marker: -11 to 11
SIGNS = 3  # -1, 0 and 1
PER_SPACE = TO_HOME + TO_HOLE  # a space is described by its distances to both ends

# Another marker has had its turn in this round (0), drafts later (1), or rides along (2).
ROLES = 3
RIDER = 2

# Two inputs are amounts of spaces, and not one-hot.
LEAD_UNIT = 8
MAX_LEAD = 4.0  # in that unit
TRAVEL_UNIT = 4

# The inputs of the board. Each name is the first index of a table of that shape.
BOARD = InputTables()
SPACE = BOARD.add(SEATS, PER_SPACE)
APART = BOARD.add(SEATS, SEATS, GAPS)  # the gap between each two markers
PULL = BOARD.add(SEATS, SIGNS)
HEIGHT = BOARD.add(SEATS, SEATS)  # in its stack
LATER_PLAYERS = BOARD.add(SEATS)  # how many players are still to draft in this round
HAS_DOUBLES = BOARD.add(1)
LEAD = BOARD.add(SEATS)  # over the mover

# The inputs of a landing. In the first three tables, the first axis is the seat that is sent.
LANDING = InputTables()
ARRIVAL = LANDING.add(SEATS, PER_SPACE)  # where the marker lands
AROUND = LANDING.add(SEATS, SEATS, ROLES, GAPS)  # each other marker's gap from there
TRAVEL = LANDING.add(SEATS)  # how far the marker went
PUSH = LANDING.add(2 + PER_SPACE)  # a push's direction, and where the riders go
# A *reply* is a move that the remaining dice offer to a later player.
REPLY_MOVE = LANDING.add(SEATS, SEATS, MOVES)  # by the number of later players, and the seat
REPLY_GAP = LANDING.add(SEATS, 2, GAPS)  # its end from the mover, by seat and whether it is doubles
REPLY_TO_HOME = LANDING.add(SEATS, TO_HOME)  # its end from the Home Ship, by seat
# A marker's *neighbours* are the nearest masses ahead of it and behind it, after the landing.
NEARER_SIDE = LANDING.add(SEATS, 2, SIGNS)  # by seat, and whether that player drafts later
TO_NEIGHBOUR = LANDING.add(SEATS, 2, TO_HOLE)  # by seat, and ahead or behind

_NO_DIE = -1

# The position that the planes show.
_POSITION = np.dtype(
    [
        ("players", "i8"),
        ("home_ship", "i8"),
        ("doubles", "i8"),
        ("later_players", "i8"),
        ("space", "i8", SEATS),
        ("height", "i8", SEATS),
        ("pull", "i8", SEATS),
        ("green", "i8", SEATS),
        ("yellow", "i8", SEATS),
        ("space_after", "i8", SEATS),  # after the landing that is being described
    ]
)


@compiled
def _read_position(position: Record, planes: Array, spaces: int) -> None:
    """Fill `position` from flat planes that have `spaces` columns."""
    players = position.players
    position.home_ship = 0
    for space in range(spaces):
        is_home = planes[channels.HOME_SHIP * spaces + space] > 0.5
        position.home_ship = space if is_home else position.home_ship

    for seat in range(players):
        plane = (channels.MARKERS + seat) * spaces
        space = 0
        while space < spaces - 1 and planes[plane + space] < 0.5:
            space += 1
        position.space[seat] = space
        position.height[seat] = rounded(planes[plane + space]) - 1
        position.pull[seat] = (
            clamp_index(rounded(planes[channels.PULL * spaces + space]) + 1, SIGNS) - 1
        )
        # There are as many dice of a colour as seats, so this loop reads the dice too.
        position.green[seat] = rounded(planes[plane + players * spaces] / PER_PIP)
        position.yellow[seat] = rounded(planes[plane + 2 * players * spaces] / PER_PIP)

    turn = (channels.MARKERS + 3 * players) * spaces  # the first channel of TURN is the doubles
    position.doubles = rounded(planes[turn] / PER_PIP)
    starter = rounded(channels.SEATS_PER_UNIT * planes[turn + channels.STARTER_IN_TURN * spaces])
    position.later_players = clamp_index(starter + players - 1, 2 * players) % players


@inlined
def _add_space(bags: Record, table: int, position: Record, space: int) -> None:
    """Describe a space in the PER_SPACE inputs from `table` on."""
    add_input(bags, table + clamp_index(position.home_ship - space, TO_HOME), 1.0)
    add_input(bags, table + TO_HOME + clamp_index(space, TO_HOLE), 1.0)


@inlined
def _gap_index(gap: int) -> int:
    return clamp_index(gap + GAPS // 2, GAPS)


@inlined
def _drafts_later(position: Record, seat: int) -> bool:
    return 0 < seat <= position.later_players


@compiled
def _describe_board(position: Record, bags: Record) -> None:
    for seat in range(position.players):
        space = position.space[seat]
        _add_space(bags, SPACE + seat * PER_SPACE, position, space)
        add_input(bags, PULL + SIGNS * seat + position.pull[seat] + 1, 1.0)
        add_input(bags, HEIGHT + SEATS * seat + clamp_index(position.height[seat], SEATS), 1.0)
        lead = (space - position.space[0]) / LEAD_UNIT
        add_input(bags, LEAD + seat, max(-MAX_LEAD, min(MAX_LEAD, lead)))
        for other in range(seat):
            table = APART + (seat * SEATS + other) * GAPS
            add_input(bags, table + _gap_index(space - position.space[other]), 1.0)
    add_input(bags, LATER_PLAYERS + position.later_players, 1.0)
    add_input(bags, HAS_DOUBLES, float64(position.doubles > 0))


@compiled
def _describe_arrival(
    position: Record, seat: int, distance: int, carries: bool, bags: Record
) -> int:
    """Describe the marker of `seat` going by `distance`, with its riders if it `carries` them.

    This sets `position.space_after`, and returns the space where the marker lands.
    """
    start = position.space[seat]
    end = clamp_index(start + distance, position.home_ship + 1)
    _add_space(bags, ARRIVAL + seat * PER_SPACE, position, end)
    add_input(bags, TRAVEL + seat, (end - start) / TRAVEL_UNIT)
    position.space_after[seat] = end

    for other in range(position.players):
        if other != seat:
            is_above = (
                position.space[other] == start and position.height[other] > position.height[seat]
            )
            rides = carries and is_above
            position.space_after[other] = end if rides else position.space[other]
            role = RIDER if rides else int(_drafts_later(position, other))
            table = AROUND + ((seat * SEATS + other) * ROLES + role) * GAPS
            add_input(bags, table + _gap_index(position.space[other] - end), 1.0)
    return end


@inlined
def _describe_neighbours(position: Record, seat: int, bags: Record) -> int:
    """Describe how far the nearest mass lies on each side of a marker, after the landing.

    Returns the side of the nearer one: 1 for ahead, -1 for behind, and 0 for a tie.
    """
    own_space = position.space_after[seat]
    ahead = position.home_ship - own_space
    behind = position.home_ship + 1  # further than any marker can be
    for other in range(position.players):
        gap = position.space_after[other] - own_space
        ahead = min(ahead, gap) if gap > 0 else ahead
        # A marker in the Black Hole is no mass.
        behind = min(behind, -gap) if gap < 0 < position.space_after[other] else behind
    add_input(bags, TO_NEIGHBOUR + 2 * seat * TO_HOLE + clamp_index(ahead, TO_HOLE), 1.0)
    add_input(bags, TO_NEIGHBOUR + (2 * seat + 1) * TO_HOLE + clamp_index(behind, TO_HOLE), 1.0)

    side = int64(behind > ahead) - int64(behind < ahead)  # the sign, without a branch
    table = NEARER_SIDE + (2 * seat + int64(_drafts_later(position, seat))) * SIGNS
    add_input(bags, table + side + 1, 1.0)
    return side


@inlined
def _describe_reply(position: Record, seat: int, move: int, mover_space: int, bags: Record) -> None:
    """Describe a reply in which the later player `seat` goes by `move` spaces."""
    space = position.space_after[seat] + move
    table = REPLY_MOVE + (position.later_players * SEATS + seat) * MOVES
    add_input(bags, table + clamp_index(move + MOVES // 2, MOVES), 1.0)
    table = REPLY_GAP + (2 * seat + int64(move == 0)) * GAPS
    add_input(bags, table + _gap_index(space - mover_space), 1.0)
    table = REPLY_TO_HOME + seat * TO_HOME
    add_input(bags, table + clamp_index(position.home_ship - space, TO_HOME), 1.0)


@compiled
def _describe_rest_of_round(
    position: Record, taken_green: int, taken_yellow: int, mover_space: int, bags: Record
) -> None:
    """Describe each marker's neighbours, and each later player's replies with the other dice."""
    for seat in range(position.players):
        pull = _describe_neighbours(position, seat, bags) or 1  # a tie counts as forward
        if not _drafts_later(position, seat):
            continue
        for green_die in range(position.players):
            for yellow_die in range(position.players):
                if (
                    green_die != taken_green
                    and yellow_die != taken_yellow
                    and position.green[green_die] * position.yellow[yellow_die] > 0
                ):
                    move = (position.green[green_die] - position.yellow[yellow_die]) * pull
                    _describe_reply(position, seat, move, mover_space, bags)


@compiled
def _describe_shove_or_push(position: Record, action: int, face: int, bags: Record) -> int:
    """Describe a shove or a push by `face` spaces. Returns the mover's space after it."""
    distance = -face if action % 2 else face
    if action < FIRST_PUSH:
        seat = min(1 + (action - FIRST_SHOVE) // 2, position.players - 1)
        _describe_arrival(position, seat, distance, False, bags)
        return position.space[0]

    # Only the table PUSH shows where the riders go. In `space_after` they stay where they were.
    add_input(bags, PUSH + action % 2, 1.0)
    _add_space(bags, PUSH + 2, position, position.space[0] + distance)
    return _describe_arrival(position, 0, -distance, False, bags)


@inlined
def _can_follow_doubles(position: Record, action: int) -> bool:
    """Whether a shove or a push would be legal after a draft of doubles."""
    if action < FIRST_PUSH:
        seat = 1 + (action - FIRST_SHOVE) // 2
        return seat < position.players and (action % 2 == 0 or position.space[seat] > 0)
    has_riders = False
    for seat in range(1, position.players):
        has_riders |= (
            position.space[seat] == position.space[0] and position.height[seat] > position.height[0]
        )
    return has_riders


@inlined
def _describe_action(position: Record, action: int, bags: Record) -> None:
    """Describe every landing of a legal action."""
    if action >= FIRST_SHOVE:
        end = _describe_shove_or_push(position, action, position.doubles, bags)
        _describe_rest_of_round(position, _NO_DIE, _NO_DIE, end, bags)
        end_landing(bags, action)
        return

    green_die = clamp_index(action // 4, position.players)
    yellow_die = clamp_index(action % 4, position.players)
    difference = position.green[green_die] - position.yellow[yellow_die]
    if difference:
        end = _describe_arrival(position, 0, difference * position.pull[0], True, bags)
        _describe_rest_of_round(position, green_die, yellow_die, end, bags)
        end_landing(bags, action)
        return

    for second_action in range(FIRST_SHOVE, ACTIONS):
        if _can_follow_doubles(position, second_action):
            end = _describe_shove_or_push(position, second_action, position.green[green_die], bags)
            _describe_rest_of_round(position, green_die, yellow_die, end, bags)
            end_landing(bags, action)


@routine(RULES, FLOATS, int64, BAGS, BAGS)
def read(rules: Record, pointer: Array, legal: int, board: Record, landings: Record) -> int:
    """Describe the board and each legal action's landings, from the planes at `pointer`."""
    position = on_stack(_POSITION)
    position.players = rules.players
    spaces = rules.longest_track + 1
    channel_count = channels.MARKERS + 3 * rules.players + len(channels.TURN)
    planes = array_at(pointer, 0, channel_count * spaces)
    _read_position(position, planes, spaces)

    _describe_board(position, board)
    while legal:
        _describe_action(position, lowest_bit(legal), landings)
        legal &= legal - 1
    return 0
