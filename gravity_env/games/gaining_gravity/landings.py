"""The inputs of the network `landing`, read from the planes of Gaining Gravity.

The network sees the board from each *landing*: a square on which the turn can end. A first leg
leads to as many landings as the other die has legs. The inputs hold only geometry: the network has
to learn what picking up, unloading, knocking and tilting are worth. Left and right count the same,
and nothing depends on the board's width. Stored networks need each input to keep its meaning.

Rows and columns are those of the planes. Player 0 is the mover here, and player 1 is the rival.
"""

from typing import Any

import numpy as np
from numba import float64, int64

from gravity_env.engine.compiler import FLOATS, Record, compiled, inlined, routine
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import array_at, lowest_bit, on_stack
from gravity_env.games.encoding import PER_PIP
from gravity_env.games.gaining_gravity import planes as channels
from gravity_env.games.gaining_gravity.board import STEPS
from gravity_env.games.gaining_gravity.options import MAX_PIECES, MAX_PREY, ROWS
from gravity_env.games.gaining_gravity.records import ACTIONS_PER_PIECE, DIRECTIONS, LINES, RULES
from gravity_env.games.landings import (
    BAGS,
    InputTables,
    add_input,
    clamp_index,
    end_landing,
    rounded,
)

# How many values of each quantity are told apart.
ACROSS = 7  # the distance between two columns
EDGE_DISTANCES = 4  # the distance to the nearer edge of the board
COUNTS = 8  # the number of lying prey
MOMENTS = 21
LOADS = 7

WINDOW = (2 * LINES - 1) * ACROSS  # the places that one square can have, seen from another
HOLDS_PREY = 0.25  # a square of a plane of prey is above this if a prey lies there

# Rows of the channel BY_ROW.
SHOWN_OPTIONS = tuple(
    channels.ROW_NAMES.index(name)
    for name in ("counterweight", "piece_weight", "carry", "sideways")
)
SIDEWAYS = channels.ROW_NAMES.index("sideways")

# The inputs of the board. A first axis of 2 is for the mover and the rival.
BOARD = InputTables()
LINE = BOARD.add(2, LINES)  # the line on which a piece stands
LOAD_ON_LINE = BOARD.add(2, LINES)  # the piece's load, at that line
LOAD = BOARD.add(2, LOADS)
LYING = BOARD.add(2, COUNTS)  # how many prey are still lying
LYING_WEIGHT = BOARD.add(2)
BLUE_LINE_FULL = BOARD.add(2)  # whether the banked prey fill line 6
RIVALS_PREY = BOARD.add(WINDOW)  # seen from the rival's first piece
MOMENT = BOARD.add(MOMENTS + 1)  # one-hot from -limit to +limit, and then the moment itself
HEAVIER = BOARD.add(LOADS)  # the first piece's load, less that of the rival's
OPTIONS = BOARD.add(len(SHOWN_OPTIONS))
LAST_LEG = BOARD.add(1)  # whether only one die is left

# The inputs of a landing.
LANDING = InputTables()
PREY = LANDING.add(WINDOW)  # the mover's prey that would be left, seen from the landing
RIVAL = LANDING.add(3, WINDOW)  # at a rival piece's place: 1, the mover's load, the rival's load
# The landing's line. The first axis is for a single leg, for two legs via the rival's half, and for
# two via line 0 or the own half. The second is for 1, the load, and the prey taken by each leg.
END = LANDING.add(3, 4, LINES)
VIA = LANDING.add(3, LINES)  # the line between two legs: 1, the load, and the prey taken there
EDGE = LANDING.add(EDGE_DISTANCES)
TAKEN = LANDING.add(2)  # how many prey the turn takes, and their weight
RIVAL_ON_THE_WAY = LANDING.add(1)  # whether the first of two legs ends on a rival piece

# The pieces and prey that the planes show. A piece's `weight` is its load.
_TOKEN = np.dtype([("row", "i8"), ("column", "i8"), ("weight", "f8")])
_SIDE = np.dtype([("count", "i8"), ("prey", _TOKEN, MAX_PREY), ("pieces", _TOKEN, MAX_PIECES)])
_BOARD = np.dtype([("width", "i8"), ("area", "i8"), ("pieces", "i8"), ("sides", _SIDE, 2)])


@inlined
def _entry(board: Record, planes: Array, channel: int, row: int, column: int) -> float:
    return planes[channel * board.area + row * board.width + column]


@inlined
def _offset(rows: int, columns: int) -> int:
    """The place in a window of what lies so many rows and columns away."""
    return (rows + LINES - 1) * ACROSS + min(abs(columns), ACROSS - 1)


@compiled
def _find_tokens(board: Record, planes: Array) -> None:
    """Fill `board.sides` with each player's pieces and lying prey."""
    for player in range(2):
        side = board.sides[player]
        for number in range(board.pieces):
            plane = (channels.PIECES + player * board.pieces + number) * board.area
            square = 0
            while square < board.area - 1 and planes[plane + square] < 0.5:
                square += 1
            piece = side.pieces[number]
            piece.row, piece.column = square // board.width, square % board.width
            piece.weight = abs(planes[channels.LOAD * board.area + square]) / channels.PER_LOAD

        # A player's prey lies on the far half, and its channel has the player's number.
        count = 0
        for row in range(ROWS + 1) if player == 0 else range(ROWS, LINES):
            for column in range(board.width):
                weight = _entry(board, planes, player, row, column)
                if weight > HOLDS_PREY and count < MAX_PREY:
                    prey = side.prey[count]
                    prey.row, prey.column = row, column
                    prey.weight = weight / channels.PER_WEIGHT
                    count += 1
        side.count = count


@inlined
def _describe_side(board: Record, planes: Array, player: int, bags: Record) -> None:
    """Add the board's inputs for one player."""
    side = board.sides[player]
    for number in range(board.pieces):
        piece = side.pieces[number]
        add_input(bags, LINE + player * LINES + piece.row, 1.0)
        add_input(bags, LOAD_ON_LINE + player * LINES + piece.row, piece.weight / 2)
        add_input(bags, LOAD + player * LOADS + clamp_index(rounded(piece.weight), LOADS), 1.0)

    lying_weight = 0.0
    for number in range(side.count):
        prey = side.prey[number]
        lying_weight += prey.weight
        if player == 1:
            offset = _offset(prey.row - side.pieces[0].row, prey.column - side.pieces[0].column)
            add_input(bags, RIVALS_PREY + offset, (prey.weight + 1) / 2)
    add_input(bags, LYING + player * COUNTS + min(side.count, COUNTS - 1), 1.0)
    add_input(bags, LYING_WEIGHT + player, lying_weight / 4)

    # The last square of the player's line 6.
    row, column = (1, 0) if player else (LINES - 2, board.width - 1)
    is_full = _entry(board, planes, channels.GATHERED, row, column) > 0
    add_input(bags, BLUE_LINE_FULL + player, float64(is_full))


@compiled
def _describe_board(board: Record, planes: Array, bags: Record) -> None:
    for player in range(2):
        _describe_side(board, planes, player, bags)

    moment = _entry(board, planes, channels.MOMENT, 0, 0)
    nearest = rounded((moment + 1) * (MOMENTS - 1) / 2)
    add_input(bags, MOMENT + clamp_index(nearest, MOMENTS), 1.0)
    add_input(bags, MOMENT + MOMENTS, 3 * moment)

    load_gap = board.sides[0].pieces[0].weight - board.sides[1].pieces[0].weight
    add_input(bags, HEAVIER + clamp_index(rounded(load_gap) + LOADS // 2, LOADS), 1.0)

    for place in range(len(SHOWN_OPTIONS)):
        option = _entry(board, planes, channels.BY_ROW, SHOWN_OPTIONS[place], 0)
        add_input(bags, OPTIONS + place, option)

    high_die = _entry(board, planes, channels.DIE_0, 0, 0)
    low_die = _entry(board, planes, channels.DIE_1, 0, 0)
    add_input(bags, LAST_LEG, float64(high_die * low_die == 0))


@compiled
def _describe_landing(
    board: Record, planes: Array, load: float, via: Any, end: Any, bags: Record
) -> None:
    """Add the inputs of a turn that ends on `end`, made by a piece that starts with `load`.

    `via` is the square between the two legs, or `end` for a single leg. Both are (row, column).
    """
    # Multiplying by `has_two_legs` spares branches, which would be mispredicted.
    row, column = end
    via_row, via_column = via
    has_two_legs = via != end
    first_prey = _entry(board, planes, channels.OWN_PREY, via_row, via_column) * has_two_legs
    last_prey = _entry(board, planes, channels.OWN_PREY, row, column)

    for number in range(board.sides[0].count):
        prey = board.sides[0].prey[number]
        if (prey.row, prey.column) != via and (prey.row, prey.column) != end:
            offset = _offset(prey.row - row, prey.column - column)
            add_input(bags, PREY + offset, (prey.weight + 1) / 2)

    for number in range(board.pieces):
        rival = board.sides[1].pieces[number]
        place = RIVAL + _offset(rival.row - row, rival.column - column)
        add_input(bags, place, 1.0)
        add_input(bags, place + WINDOW, min(2.0, load / 2 + first_prey + last_prey))
        add_input(bags, place + 2 * WINDOW, min(2.0, rival.weight / 2))
        if has_two_legs and (rival.row, rival.column) == via:
            add_input(bags, RIVAL_ON_THE_WAY, 4.0)

    route = (1 + (via_row >= ROWS)) * has_two_legs  # the first axis of END
    line = END + route * 4 * LINES + row
    add_input(bags, line, 1.0)
    add_input(bags, line + LINES, load / 2)
    add_input(bags, line + 2 * LINES, first_prey)
    add_input(bags, line + 3 * LINES, last_prey)
    if has_two_legs:
        add_input(bags, VIA + via_row, 1.0)
        add_input(bags, VIA + LINES + via_row, load / 2)
        add_input(bags, VIA + 2 * LINES + via_row, first_prey)

    add_input(bags, EDGE + min(column, board.width - 1 - column, EDGE_DISTANCES - 1), 1.0)
    add_input(bags, TAKEN, float64(first_prey > 0) + float64(last_prey > 0))
    add_input(bags, TAKEN + 1, 2 * (first_prey + last_prey))


@inlined
def _describe_action(board: Record, planes: Array, action: int, bags: Record) -> None:
    """Add a landing for each second leg after an action, or else one where the action ends."""
    piece = board.sides[0].pieces[action // ACTIONS_PER_PIECE]
    die = action // DIRECTIONS % 2
    face = rounded(_entry(board, planes, channels.DIE_0 + die, 0, 0) / PER_PIP)
    other_face = rounded(_entry(board, planes, channels.DIE_1 - die, 0, 0) / PER_PIP)
    down, across = STEPS[action % DIRECTIONS]
    via_row = clamp_index(piece.row + face * down, LINES)
    via_column = clamp_index(piece.column + face * across, board.width)
    via = (via_row, via_column)

    may_go_sideways = _entry(board, planes, channels.BY_ROW, SIDEWAYS, 0) > 0.5
    has_second_leg = False
    for direction in range(len(STEPS) if other_face > 0 else 0):
        down, across = STEPS[direction]
        row = via_row + other_face * down
        column = via_column + other_face * across
        is_leg = (down != 0 or may_go_sideways) and 0 <= row < LINES and 0 <= column < board.width
        if is_leg and _entry(board, planes, channels.OTHER_PREY, row, column) < HOLDS_PREY:
            _describe_landing(board, planes, piece.weight, via, (row, column), bags)
            end_landing(bags, action)
            has_second_leg = True

    if not has_second_leg:
        _describe_landing(board, planes, piece.weight, via, via, bags)
        end_landing(bags, action)


@routine(RULES, FLOATS, int64, BAGS, BAGS)
def read(rules: Record, pointer: Array, legal: int, board_bags: Record, landings: Record) -> int:
    """Describe the board and every landing of one observation. See `Landings.read`."""
    board = on_stack(_BOARD)
    board.width = rules.width
    board.area = LINES * rules.width
    board.pieces = rules.pieces
    planes = array_at(pointer, 0, (channels.PIECES + 2 * board.pieces) * board.area)
    _find_tokens(board, planes)

    _describe_board(board, planes, board_bags)
    while legal:
        _describe_action(board, planes, lowest_bit(legal), landings)
        legal &= legal - 1
    return 0
