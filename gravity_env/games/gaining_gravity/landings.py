"""Gaining Gravity's planes as the network `landing` sees them: from where a turn can end.

A first leg leads to as many landings as the other die has legs. Only geometry is used: what picking
up, unloading, knocking and tilting are worth is for the network to learn. Left and right count the
same, and nothing depends on the width. Stored networks need each input to keep its meaning.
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
from gravity_env.games.gaining_gravity.records import LINES, RULES
from gravity_env.games.landings import BAGS, InputTables, add_input, end_landing, whole, within

# How many distances across, counts of prey, moments and loads are told apart.
ACROSS, COUNTS, MOMENTS, LOADS = 7, 8, 21, 7
WINDOW = (2 * LINES - 1) * ACROSS  # the places that one square can have, seen from another
SHOWN_OPTIONS = tuple(
    channels.ROW_NAMES.index(name)
    for name in ("counterweight", "piece_weight", "carry", "sideways")
)
SIDEWAYS = channels.ROW_NAMES.index("sideways")

# The inputs of the board. A first axis of 2 is for the mover and the rival.
BOARD = InputTables()
LINE = BOARD.add(2, LINES)  # the line on which a piece stands
LOAD_ON_LINE = BOARD.add(2, LINES)  # its load, at that line
LOAD = BOARD.add(2, LOADS)
LYING = BOARD.add(2, COUNTS)  # how many prey are still lying
LYING_WEIGHT = BOARD.add(2)
BLUE_LINE_FULL = BOARD.add(2)
RIVALS_PREY = BOARD.add(WINDOW)  # seen from the rival's first piece
MOMENT = BOARD.add(MOMENTS + 1)  # the nearest of some values, and then the moment itself
HEAVIER = BOARD.add(LOADS)  # the first piece's load, less that of the rival's
OPTIONS = BOARD.add(len(SHOWN_OPTIONS))
LAST_LEG = BOARD.add(1)  # whether only one die is left

# The inputs of a landing.
LANDING = InputTables()
PREY = LANDING.add(WINDOW)  # the mover's prey that would be left, seen from the landing
RIVAL = LANDING.add(3, WINDOW)  # a rival's piece; the mover's load; that piece's load
# The landing's line: after one leg, or by the half that the first of two ends in. Then 1, the load,
# and the prey taken by each leg.
END = LANDING.add(3, 4, LINES)
VIA = LANDING.add(3, LINES)  # the line between two legs: 1, the load, and the prey taken there
EDGE = LANDING.add(4)  # the distance to the nearer side
TAKEN = LANDING.add(2)  # how many prey the turn takes, and their weight
RIVAL_ON_THE_WAY = LANDING.add(1)

_THING = np.dtype([("row", "i8"), ("column", "i8"), ("weight", "f8")])
_SIDE = np.dtype([("count", "i8"), ("prey", _THING, MAX_PREY), ("pieces", _THING, MAX_PIECES)])
_BOARD = np.dtype([("width", "i8"), ("area", "i8"), ("pieces", "i8"), ("sides", _SIDE, 2)])


@inlined
def _at(board: Record, seen: Array, channel: int, row: int, column: int) -> float:
    return seen[channel * board.area + row * board.width + column]


@inlined
def _offset(rows: int, columns: int) -> int:
    """The place in a window of what lies so many rows and columns away."""
    return (rows + LINES - 1) * ACROSS + min(abs(columns), ACROSS - 1)


@compiled
def _find_things(board: Record, seen: Array) -> None:
    """List the prey and the pieces. A piece's weight is its load."""
    for player in range(2):
        side = board.sides[player]
        for number in range(board.pieces):
            plane = (channels.PIECES + player * board.pieces + number) * board.area
            square = 0
            while square < board.area - 1 and seen[plane + square] < 0.5:
                square += 1
            piece = side.pieces[number]
            piece.row, piece.column = square // board.width, square % board.width
            piece.weight = abs(seen[channels.LOAD * board.area + square]) / channels.PER_LOAD
        count = 0
        for row in range(ROWS + 1) if player == 0 else range(ROWS, LINES):
            for column in range(board.width):
                weight = _at(board, seen, player, row, column)
                if weight > 0.25 and count < MAX_PREY:
                    prey = side.prey[count]
                    prey.row, prey.column = row, column
                    prey.weight = weight / channels.PER_WEIGHT
                    count += 1
        side.count = count


@inlined
def _describe_side(board: Record, seen: Array, player: int, bags: Record) -> None:
    side = board.sides[player]
    for number in range(board.pieces):
        piece = side.pieces[number]
        add_input(bags, LINE + player * LINES + piece.row, 1.0)
        add_input(bags, LOAD_ON_LINE + player * LINES + piece.row, piece.weight / 2)
        add_input(bags, LOAD + player * LOADS + within(whole(piece.weight), LOADS), 1.0)
    total = 0.0
    for number in range(side.count):
        prey = side.prey[number]
        total += prey.weight
        if player == 1:
            offset = _offset(prey.row - side.pieces[0].row, prey.column - side.pieces[0].column)
            add_input(bags, RIVALS_PREY + offset, (prey.weight + 1) / 2)
    add_input(bags, LYING + player * COUNTS + min(side.count, COUNTS - 1), 1.0)
    add_input(bags, LYING_WEIGHT + player, total / 4)
    row, column = (1, 0) if player else (LINES - 2, board.width - 1)
    is_full = _at(board, seen, channels.GATHERED, row, column) > 0
    add_input(bags, BLUE_LINE_FULL + player, float64(is_full))


@compiled
def _describe_board(board: Record, seen: Array, bags: Record) -> None:
    for player in range(2):
        _describe_side(board, seen, player, bags)
    moment = _at(board, seen, channels.MOMENT, 0, 0)
    add_input(bags, MOMENT + within(whole((moment + 1) * (MOMENTS - 1) / 2), MOMENTS), 1.0)
    add_input(bags, MOMENT + MOMENTS, 3 * moment)
    heavier = board.sides[0].pieces[0].weight - board.sides[1].pieces[0].weight
    add_input(bags, HEAVIER + within(whole(heavier) + LOADS // 2, LOADS), 1.0)
    for place in range(len(SHOWN_OPTIONS)):
        add_input(bags, OPTIONS + place, _at(board, seen, channels.BY_ROW, SHOWN_OPTIONS[place], 0))
    dice = _at(board, seen, channels.DIE_0, 0, 0) * _at(board, seen, channels.DIE_1, 0, 0)
    add_input(bags, LAST_LEG, float64(dice == 0))


@compiled
def _describe_landing(
    board: Record, seen: Array, load: float, via: Any, end: Any, bags: Record
) -> None:
    """The turn ends on `end`. `via` is the square between its legs, or `end` if one leg is left."""
    row, column = end
    has_two_legs = via != end
    first_prey = _at(board, seen, channels.OWN_PREY, via[0], via[1]) * has_two_legs
    last_prey = _at(board, seen, channels.OWN_PREY, row, column)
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
    way = (1 + (via[0] >= ROWS)) * has_two_legs  # no branch, which would be mispredicted
    line = END + way * 4 * LINES + row
    add_input(bags, line, 1.0)
    add_input(bags, line + LINES, load / 2)
    add_input(bags, line + 2 * LINES, first_prey)
    add_input(bags, line + 3 * LINES, last_prey)
    if has_two_legs:
        add_input(bags, VIA + via[0], 1.0)
        add_input(bags, VIA + LINES + via[0], load / 2)
        add_input(bags, VIA + 2 * LINES + via[0], first_prey)
    add_input(bags, EDGE + min(column, board.width - 1 - column, 3), 1.0)
    add_input(bags, TAKEN, float64(first_prey > 0) + float64(last_prey > 0))
    add_input(bags, TAKEN + 1, 2 * (first_prey + last_prey))


@inlined
def _describe_action(board: Record, seen: Array, action: int, bags: Record) -> None:
    """An action has a landing for each leg that the other die then allows, or else its own."""
    piece = board.sides[0].pieces[action // 16]
    die = action // 8 % 2
    face = whole(_at(board, seen, channels.DIE_0 + die, 0, 0) / PER_PIP)
    other_face = whole(_at(board, seen, channels.DIE_1 - die, 0, 0) / PER_PIP)
    down, across = STEPS[action % 8]
    via = within(piece.row + face * down, LINES), within(piece.column + face * across, board.width)
    may_go_sideways = _at(board, seen, channels.BY_ROW, SIDEWAYS, 0) > 0.5
    has_second_leg = False
    for direction in range(len(STEPS) if other_face > 0 else 0):
        down, across = STEPS[direction]
        row, column = via[0] + other_face * down, via[1] + other_face * across
        is_leg = (down != 0 or may_go_sideways) and 0 <= row < LINES and 0 <= column < board.width
        if is_leg and _at(board, seen, channels.OTHER_PREY, row, column) < 0.25:
            _describe_landing(board, seen, piece.weight, via, (row, column), bags)
            end_landing(bags, action)
            has_second_leg = True
    if not has_second_leg:
        _describe_landing(board, seen, piece.weight, via, via, bags)
        end_landing(bags, action)


@routine(RULES, FLOATS, int64, BAGS, BAGS)
def read(rules: Record, planes: Array, legal: int, board_bags: Record, landings: Record) -> int:
    board = on_stack(_BOARD)
    board.width = rules.width
    board.area = LINES * rules.width
    board.pieces = rules.pieces
    seen = array_at(planes, 0, (channels.PIECES + 2 * board.pieces) * board.area)
    _find_things(board, seen)
    _describe_board(board, seen, board_bags)
    while legal:
        _describe_action(board, seen, lowest_bit(legal), landings)
        legal &= legal - 1
    return 0
