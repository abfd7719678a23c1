"""Backing one mover's turn up, for every throw at once. Nearly all of a solve is spent here.

A *stage* holds a cell for each track, yellow hand and green hand that a mover can leave behind,
and ends with a row for each player who may have won. The starter is always seat 0.

The best of the drafts is found one colour at a time: first the best yellow die for each green one,
along whole rows of green hands, and then the best green die.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.grids import first_cell, first_row, full, in_each_row
from gravity_env.engine.interface import NOBODY, Array
from gravity_env.engine.intrinsics import lowest_bit
from gravity_env.games.gravity_delta.records import ACTIONS
from gravity_env.games.gravity_delta.rules import (
    after_doubles,
    after_move,
    shoves_and_pushes,
    winner,
)
from gravity_env.games.values import TIE, WORST
from gravity_env.solver.delta.cells import (
    CELL_BYTES,
    LANES,
    VECTOR_BYTES,
    WIDTH,
    Cells,
    add,
    add_if_tied,
    averaged,
    filled,
    gather,
    key_at,
    load,
    maximum,
    multiply,
    new_cells,
    rotated,
    store,
    with_keys,
)
from gravity_env.solver.delta.tracks import row_of

# How a mover chooses. The HERO's cells hold a lower and an upper bound, and it maximises each. An
# OPPONENT follows keys that were set beforehand, and a HEEDLESS one has the same key whatever dice
# it leaves. If all are SELFISH, a cell holds the next two seats' chances, and the mover's as key.
HERO, OPPONENT, HEEDLESS, SELFISH = range(4)


class Turn(NamedTuple):
    """One mover's turn, with the working memory of one thread."""

    mover: int
    rows: Array  # for `row_of`
    stage: Array  # what the mover leaves behind
    yellows: Array  # the hands that the mover may face
    greens: Array
    places: Array  # by green hand and die, the address in `by_green` of taking that die
    weights: Array  # the chance of each green hand, in every lane of a cell
    doubles: Array  # by face, a row of the stage with the second decision made
    drafts: Array  # by green face and yellow face, the address of the row that it leads to
    options: Array  # the addresses of the rows to choose from
    by_green: Array  # by green face and the hand left, the sum of the best yellow drafts
    sums: Array


def new_turn(mover: int, rows: Array, stage: Array, yellows: Array, greens: Array) -> Turn:
    green_faces, yellow_faces = greens["face"].max() + 1, yellows["face"].max() + 1
    by_green, weights = new_cells(green_faces, stage.shape[2]), new_cells(len(greens))
    weights[:] = greens["chance"][:, None]
    places = by_green.ctypes.data + CELL_BYTES * (greens["face"] * stage.shape[2] + greens["rest"])
    doubles = new_cells(yellow_faces, *stage.shape[1:3])
    drafts, options = np.zeros((green_faces, yellow_faces), np.int64), np.zeros(ACTIONS, np.int64)
    work = (places, weights, doubles, drafts, options, by_green, new_cells(WIDTH))
    return Turn(mover, rows, stage, yellows, greens, *work)


@inlined
def address(array: Any, row: int) -> int:
    return int64(array.ctypes.data) + row * array.strides[0]


@inlined
def row_after(rules: Record, turn: Turn, track: int) -> int:
    """The address of the stage's row for the track that a turn ends with."""
    won = first_cell(winner(rules, in_each_row(track)))
    if won == NOBODY:
        return address(turn.stage, row_of(rules, turn.rows, track, 0))
    return address(turn.stage, len(turn.stage) - rules.players + won)


@inlined
def best_of_rows(options: Array, count: int, offset: int, style: int) -> Cells:
    """The sum of the best among the cells at one offset in several rows, with their key."""
    top, total = filled(WORST), filled(0.0)
    for option in range(count):
        top = maximum(top, load(options[option] + offset))
    if style == HERO:
        return top
    for option in range(count):
        total = add_if_tied(total, load(options[option] + offset), top)
    return with_keys(total, top)


@inlined
def drop_worse_rows(options: Array, count: int) -> int:
    """Keep the rows that a HEEDLESS mover likes best, so that the others need not be read."""
    best, kept = WORST, 0
    for option in range(count):
        best = max(best, key_at(options[option]))
    for option in range(count):
        options[kept] = options[option]
        kept += key_at(options[kept]) >= best - TIE
    return kept


@inlined
def resolve_doubles(rules: Record, turn: Turn, track: int, face: int, style: int) -> int:
    """Make the best shove or push for every hand, and return the address of the result."""
    count, rest = 0, shoves_and_pushes(rules, track, turn.mover)
    while rest:
        after = first_row(after_doubles(rules, track, turn.mover, full(lowest_bit(rest)), face))
        turn.options[count] = row_after(rules, turn, after)
        rest &= rest - 1
        count += 1
    if style == HEEDLESS:
        count = drop_worse_rows(turn.options, count)
    if count == 1:
        return turn.options[0]
    row = address(turn.doubles, face)
    for offset in range(0, turn.doubles.strides[0], VECTOR_BYTES):
        best = best_of_rows(turn.options, count, offset, style)
        store(row + offset, best if style == HERO else with_keys(averaged(best), best))
    return row


@compiled
def find_drafts(rules: Record, turn: Turn, track: int, style: int) -> None:
    for green in range(1, turn.drafts.shape[0]):
        for yellow in range(1, turn.drafts.shape[1]):
            if green == yellow:
                row = resolve_doubles(rules, turn, track, green, style)
            else:
                after = after_move(rules, track, turn.mover, full(green - yellow))
                row = row_after(rules, turn, first_row(after))
            turn.drafts[green, yellow] = row


@inlined
def choose_yellows(turn: Turn, hand: Record, style: int) -> None:
    dice, stride = len(hand.face), turn.stage.strides[1]
    for green in range(1, len(turn.by_green)):
        for die in range(dice):
            turn.options[die] = turn.drafts[green, hand.face[die]] + hand.rest[die] * stride
        row = address(turn.by_green, green)
        for offset in range(0, stride, VECTOR_BYTES):
            store(row + offset, best_of_rows(turn.options, dice, offset, style))


@inlined
def taking(places: Array, hand: int, die: int) -> Cells:
    a, b = places[hand, die], places[hand + 1, die]
    return gather(a, b, places[hand + 2, die], places[hand + 3, die])


@inlined
def choose_greens(turn: Turn, hand: int, style: int) -> Cells:
    """The outcome of the whole turn for WIDTH green hands, from number `hand` on."""
    dice, top, total = len(turn.greens[0].face), filled(WORST), filled(0.0)
    for die in range(dice):
        top = maximum(top, taking(turn.places, hand, die))
    if style == HERO:
        return top
    for die in range(dice):
        total = add_if_tied(total, taking(turn.places, hand, die), top)
    return rotated(with_keys(averaged(total), top)) if style == SELFISH else averaged(total)


@entry
def back_up(game: Array, turn: Turn, style: int, tracks: Array, due: Array, out: Array) -> None:
    """Fill the rows `due` of the stage before the turn. Keys that were set beforehand stay."""
    for row in due:
        find_drafts(game[0], turn, tracks[row], style)
        at = address(out, row)
        for yellow in range(len(turn.yellows)):
            choose_yellows(turn, turn.yellows[yellow], style)
            for green in range(0, len(turn.greens), WIDTH):
                cells = choose_greens(turn, green, style)
                store(at, cells if style == SELFISH else with_keys(cells, load(at)))
                at += VECTOR_BYTES


@entry
def average(game: Array, turn: Turn, style: int, tracks: Array, due: Array, out: Array) -> None:
    """Add the mean over all throws of the first mover's turn to the rows `due` of `out`."""
    for row in due:
        find_drafts(game[0], turn, tracks[row], style)
        for yellow in range(len(turn.yellows)):
            choose_yellows(turn, turn.yellows[yellow], style)
            total = filled(0.0)
            for green in range(0, len(turn.greens), WIDTH):
                weights = load(address(turn.weights, green))
                total = add(total, multiply(weights, choose_greens(turn, green, style)))
            store(address(turn.sums, 0), total)
            for lane in range(LANES):
                mean = turn.sums[0, lane] + turn.sums[1, lane] + turn.sums[2, lane]
                out[row, lane] += turn.yellows[yellow].chance * (mean + turn.sums[3, lane])
