"""Gaining Gravity's planes, seen from the squares on which a turn can end.

A first leg leads to as many of those as the other die has legs. Only geometry is used: what picking
up, unloading, knocking and tilting are worth is for the network to learn. Left and right count the
same, and nothing depends on the width.
"""

from typing import Any

import numpy as np
from numba import float64

from gravity_env.engine.compiler import compiled, entry, inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import on_stack
from gravity_env.games.encoding import PER_PIP
from gravity_env.games.gaining_gravity import planes as channels
from gravity_env.games.gaining_gravity.board import STEPS
from gravity_env.games.gaining_gravity.options import MAX_PIECES, MAX_PREY, ROWS
from gravity_env.games.gaining_gravity.records import LINES
from gravity_training.networks.landing.bags import (
    Bags,
    Inputs,
    Reader,
    Sizes,
    close,
    put,
    whole,
    within,
)

ACROSS, COUNTS, KNOTS, LOADS = 7, 8, 21, 7  # how many are told apart; the rest count as the last
WINDOW = (2 * LINES - 1) * ACROSS
SIDEWAYS = channels.ROW_NAMES.index("sideways")
RULES = tuple(channels.ROW_NAMES.index(n) for n in ("counterweight", "piece_weight", "carry"))

_SAMPLE = Inputs()
LINE, LOAD_ON_LINE, LOAD = _SAMPLE.table(2, LINES), _SAMPLE.table(2, LINES), _SAMPLE.table(2, LOADS)
LYING, LYING_WEIGHT = _SAMPLE.table(2, COUNTS), _SAMPLE.table(2)
BLUE_LINE_FULL, RIVALS_PREY = _SAMPLE.table(2), _SAMPLE.table(WINDOW)
MOMENT, HEAVIER, OPTIONS = _SAMPLE.table(KNOTS + 1), _SAMPLE.table(LOADS), _SAMPLE.table(5)

_LANDING = Inputs()
PREY, RIVAL = _LANDING.table(WINDOW), _LANDING.table(3, WINDOW)
END, VIA = _LANDING.table(3, 4, LINES), _LANDING.table(3, LINES)
EDGE, TAKEN, RIVAL_ON_THE_WAY = _LANDING.table(4), _LANDING.table(2), _LANDING.table(1)

_THING = np.dtype([("row", "i8"), ("column", "i8"), ("weight", "f8")])
_SIDE = np.dtype([("count", "i8"), ("prey", _THING, MAX_PREY), ("pieces", _THING, MAX_PIECES)])
_BOARD = np.dtype([("width", "i8"), ("area", "i8"), ("pieces", "i8"), ("sides", _SIDE, 2)])


@inlined
def _at(board: Any, seen: Array, channel: int, row: int, column: int) -> float:
    return seen[channel * board.area + row * board.width + column]


@inlined
def _offset(rows: int, columns: int) -> int:
    return (rows + LINES - 1) * ACROSS + min(abs(columns), ACROSS - 1)


@compiled
def _find_things(board: Any, seen: Array) -> None:
    """List the prey and the pieces. A piece's weight is its load."""
    for player in range(2):
        side, count = board.sides[player], 0
        for piece in range(board.pieces):
            start, square = (channels.PIECES + player * board.pieces + piece) * board.area, 0
            while square < board.area - 1 and seen[start + square] < 0.5:
                square += 1
            own = side.pieces[piece]
            own.row, own.column = square // board.width, square % board.width
            own.weight = abs(seen[channels.LOAD * board.area + square]) / channels.PER_LOAD
        for row in range(ROWS + 1) if player == 0 else range(ROWS, LINES):
            for column in range(board.width):
                weight = _at(board, seen, player, row, column)
                if weight > 0.25 and count < MAX_PREY:
                    prey = side.prey[count]
                    prey.row, prey.column, prey.weight = row, column, weight / channels.PER_WEIGHT
                    count += 1
        side.count = count


@compiled
def _write_sample(board: Any, seen: Array, bags: Bags) -> None:
    for player in range(2):
        side = board.sides[player]
        for piece in range(board.pieces):
            own = side.pieces[piece]
            put(bags, LINE + player * LINES + own.row, 1.0)
            put(bags, LOAD_ON_LINE + player * LINES + own.row, own.weight / 2)
            put(bags, LOAD + player * LOADS + within(whole(own.weight), LOADS), 1.0)
        total = 0.0
        for number in range(side.count):
            prey, rival = side.prey[number], side.pieces[0]
            total += prey.weight
            if player:
                offset = _offset(prey.row - rival.row, prey.column - rival.column)
                put(bags, RIVALS_PREY + offset, (prey.weight + 1) / 2)
        put(bags, LYING + player * COUNTS + min(side.count, COUNTS - 1), 1.0)
        put(bags, LYING_WEIGHT + player, total / 4)
        row, column = (1, 0) if player else (LINES - 2, board.width - 1)
        is_full = _at(board, seen, channels.GATHERED, row, column) > 0
        put(bags, BLUE_LINE_FULL + player, float64(is_full))
    moment = _at(board, seen, channels.MOMENT, 0, 0)
    put(bags, MOMENT + within(whole((moment + 1) * (KNOTS - 1) / 2), KNOTS), 1.0)
    put(bags, MOMENT + KNOTS, 3 * moment)
    gap = board.sides[0].pieces[0].weight - board.sides[1].pieces[0].weight
    put(bags, HEAVIER + within(whole(gap) + LOADS // 2, LOADS), 1.0)
    for place in range(len(RULES)):
        put(bags, OPTIONS + place, _at(board, seen, channels.BY_ROW, RULES[place], 0))
    put(bags, OPTIONS + 3, _at(board, seen, channels.BY_ROW, SIDEWAYS, 0))
    dice = _at(board, seen, channels.DIE_0, 0, 0) * _at(board, seen, channels.DIE_1, 0, 0)
    put(bags, OPTIONS + 4, float64(dice == 0))


@compiled
def _write_landing(board: Any, seen: Array, load: float, via: Any, end: Any, bags: Bags) -> None:
    """The turn ends on `end`. `via` is the square between its legs, or `end` if one leg is left."""
    row, column = end
    own, has_two = board.sides[0], via != end
    first = _at(board, seen, channels.OWN_PREY, via[0], via[1]) * has_two
    last = _at(board, seen, channels.OWN_PREY, row, column)
    for number in range(own.count):
        prey = own.prey[number]
        if (prey.row, prey.column) != via and (prey.row, prey.column) != end:
            put(bags, PREY + _offset(prey.row - row, prey.column - column), (prey.weight + 1) / 2)
    for piece in range(board.pieces):
        rival = board.sides[1].pieces[piece]
        offset = RIVAL + _offset(rival.row - row, rival.column - column)
        put(bags, offset, 1.0)
        put(bags, offset + WINDOW, min(2.0, load / 2 + first + last))
        put(bags, offset + 2 * WINDOW, min(2.0, rival.weight / 2))
        if has_two and (rival.row, rival.column) == via:
            put(bags, RIVAL_ON_THE_WAY, 4.0)
    line = END + (1 + (via[0] >= ROWS)) * has_two * 4 * LINES + row
    put(bags, line, 1.0)
    put(bags, line + LINES, load / 2)
    put(bags, line + 2 * LINES, first)
    put(bags, line + 3 * LINES, last)
    if has_two:
        put(bags, VIA + via[0], 1.0)
        put(bags, VIA + LINES + via[0], load / 2)
        put(bags, VIA + 2 * LINES + via[0], first)
    put(bags, EDGE + min(column, board.width - 1 - column, 3), 1.0)
    put(bags, TAKEN, float64(first > 0) + float64(last > 0))
    put(bags, TAKEN + 1, 2 * (first + last))


@entry
def _write(
    planes: Array, picks: Array, masks: Array, sizes: Sizes, samples: Bags, landings: Bags
) -> None:
    board, legal, width = on_stack(_BOARD), 0, sizes[1]
    board.width, board.area, board.pieces = width, LINES * width, masks.shape[1] // 16
    for sample in range(len(picks)):
        seen = planes[picks[sample]]
        _find_things(board, seen)
        _write_sample(board, seen, samples)
        close(samples, sample, 0)
        sideways = _at(board, seen, channels.BY_ROW, SIDEWAYS, 0) > 0.5
        for action in range(masks.shape[1]):
            if not masks[sample, action]:
                continue
            piece, die = board.sides[0].pieces[action // 16], action // 8 % 2
            down, across = STEPS[action % 8]
            now = whole(_at(board, seen, channels.DIE_0 + die, 0, 0) / PER_PIP)
            later = whole(_at(board, seen, channels.DIE_1 - die, 0, 0) / PER_PIP)
            via = (
                within(piece.row + now * down, LINES),
                within(piece.column + now * across, width),
            )
            before = landings.counts[1]
            for direction in range(8 * (later > 0)):
                down, across = STEPS[direction]
                row, column = via[0] + later * down, via[1] + later * across
                is_leg = (down != 0 or sideways) and 0 <= row < LINES and 0 <= column < width
                if is_leg and _at(board, seen, channels.OTHER_PREY, row, column) < 0.25:
                    _write_landing(board, seen, piece.weight, via, (row, column), landings)
                    close(landings, sample, legal)
            if landings.counts[1] == before:
                _write_landing(board, seen, piece.weight, via, via, landings)
                close(landings, sample, legal)
            legal += 1


READER = Reader(_write, _SAMPLE.size, _LANDING.size)
