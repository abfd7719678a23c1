"""The backup of one mover's turn, for every throw at once. Nearly all of a solve is spent here.

A *stage* is an array of the cells (see cells.py) that a mover can leave behind. Its shape is

    (tracks + players, yellow hands, green hands, LANES)

where the last `players` rows are for a game that each player has won. The starter is always seat 0.
A backup makes the stage before a turn from the stage after it:

    before[track, yellows, greens] = the best, over a die y of yellows and a die g of greens,
                                     of after[track after (g, y), yellows - y, greens - g]

The best draft is found one colour at a time: first the best yellow die for each green face, along
whole rows of green hands, and then the best green die. Rows are passed around as addresses.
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

# A mover's *style* is how it chooses:
#   HERO        maximises both chances of a cell, which are a lower and an upper bound.
#   OPPONENT    picks uniformly among the best keys, which keys.py has set beforehand.
#   DICE_BLIND  is an OPPONENT whose key is the same whatever dice it leaves.
#   MAXN        maximises its own chance, as all the others do. That chance is the key, and the
#               cell's other two are those of the next two seats.
HERO, OPPONENT, DICE_BLIND, MAXN = range(4)


class Turn(NamedTuple):
    """One mover's turn, with the working memory of one thread."""

    mover: int
    rows: Array  # for `row_of`
    stage: Array  # what the mover leaves behind
    yellows: Array  # the hands that the mover may face; see hands.py
    greens: Array
    green_addresses: Array  # by green hand and die, the cell in `by_green` for taking that die
    green_probabilities: Array  # of each green hand, in every lane of a cell
    doubles: Array  # by face, a row like the stage's, with the shove or push chosen
    drafts: Array  # by green face and yellow face, the address of the row that it leads to
    choices: Array  # the addresses of the rows to choose from
    by_green: Array  # by green face and the green hand left, the sum of the best yellow drafts
    sums: Array  # WIDTH cells, through which a vector is read lane by lane


def new_turn(mover: int, rows: Array, stage: Array, yellows: Array, greens: Array) -> Turn:
    """A `Turn` with fresh working memory."""
    green_faces = greens["face"].max() + 1  # arrays are indexed by face, and there is no face 0
    yellow_faces = yellows["face"].max() + 1
    _, yellow_hands_left, green_hands_left, _ = stage.shape

    by_green = new_cells(green_faces, green_hands_left)
    green_cells = greens["face"] * green_hands_left + greens["rest"]
    green_probabilities = new_cells(len(greens))
    green_probabilities[:] = greens["probability"][:, None]
    return Turn(
        mover=mover,
        rows=rows,
        stage=stage,
        yellows=yellows,
        greens=greens,
        green_addresses=by_green.ctypes.data + CELL_BYTES * green_cells,
        green_probabilities=green_probabilities,
        doubles=new_cells(yellow_faces, yellow_hands_left, green_hands_left),
        drafts=np.zeros((green_faces, yellow_faces), np.int64),
        choices=np.zeros(ACTIONS, np.int64),
        by_green=by_green,
        sums=new_cells(WIDTH),
    )


@inlined
def address(array: Any, row: int) -> int:
    """The address of `array[row]`."""
    return int64(array.ctypes.data) + row * array.strides[0]


@inlined
def row_after(rules: Record, turn: Turn, track: int) -> int:
    """The address of the stage's row for the track that a turn ends with."""
    winning_player = first_cell(winner(rules, in_each_row(track)))
    if winning_player == NOBODY:
        return address(turn.stage, row_of(rules, turn.rows, track, 0))
    return address(turn.stage, len(turn.stage) - rules.players + winning_player)


@inlined
def best_of_rows(choices: Array, count: int, offset: int, style: int) -> Cells:
    """The best among the cells that lie `offset` bytes into the first `count` rows of `choices`.

    For the HERO that is the maximum in each lane. For the others it is the sum of the cells that
    tie for the best key, with that key.
    """
    top = filled(WORST)
    total = filled(0.0)
    for choice in range(count):
        top = maximum(top, load(choices[choice] + offset))
    if style == HERO:
        return top
    for choice in range(count):
        total = add_if_tied(total, load(choices[choice] + offset), top)
    return with_keys(total, top)


@inlined
def drop_worse_rows(choices: Array, count: int) -> int:
    """Move the rows that a DICE_BLIND mover likes best to the front, and return their number.

    Such a mover has one key for a whole row, so the other rows need not be read.
    """
    best = WORST
    kept = 0
    for choice in range(count):
        best = max(best, key_at(choices[choice]))
    for choice in range(count):
        choices[kept] = choices[choice]
        kept += key_at(choices[kept]) >= best - TIE  # a branch here would be mispredicted
    return kept


@inlined
def resolve_doubles(rules: Record, turn: Turn, track: int, face: int, style: int) -> int:
    """Make the best shove or push for every hand, and return the address of the resulting row."""
    count = 0
    remaining = shoves_and_pushes(rules, track, turn.mover)
    while remaining:
        action = lowest_bit(remaining)
        after = first_row(after_doubles(rules, track, turn.mover, full(action), face))
        turn.choices[count] = row_after(rules, turn, after)
        remaining &= remaining - 1
        count += 1

    if style == DICE_BLIND:
        count = drop_worse_rows(turn.choices, count)
    if count == 1:
        return turn.choices[0]

    row = address(turn.doubles, face)
    for offset in range(0, turn.doubles.strides[0], VECTOR_BYTES):
        best = best_of_rows(turn.choices, count, offset, style)
        store(row + offset, best if style == HERO else with_keys(averaged(best), best))
    return row


@compiled
def find_drafts(rules: Record, turn: Turn, track: int, style: int) -> None:
    """Fill `turn.drafts` for one track."""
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
    """Fill `turn.by_green` with the best dice to take from one yellow hand."""
    dice = len(hand.face)
    hand_bytes = turn.stage.strides[1]  # from one yellow hand to the next
    for green in range(1, len(turn.by_green)):
        for die in range(dice):
            turn.choices[die] = turn.drafts[green, hand.face[die]] + hand.rest[die] * hand_bytes
        row = address(turn.by_green, green)
        for offset in range(0, hand_bytes, VECTOR_BYTES):
            store(row + offset, best_of_rows(turn.choices, dice, offset, style))


@inlined
def after_taking(green_addresses: Array, hand: int, die: int) -> Cells:
    """The cells for taking `die` from each of WIDTH green hands, from number `hand` on."""
    return gather(
        green_addresses[hand, die],
        green_addresses[hand + 1, die],
        green_addresses[hand + 2, die],
        green_addresses[hand + 3, die],
    )


@inlined
def choose_greens(turn: Turn, hand: int, style: int) -> Cells:
    """The outcome of the whole turn for WIDTH green hands, from number `hand` on."""
    dice = len(turn.greens[0].face)
    top = filled(WORST)
    total = filled(0.0)
    for die in range(dice):
        top = maximum(top, after_taking(turn.green_addresses, hand, die))
    if style == HERO:
        return top
    for die in range(dice):
        total = add_if_tied(total, after_taking(turn.green_addresses, hand, die), top)
    # Among MAXN players, the cells go on to the previous seat, whose chance must be their key.
    return rotated(with_keys(averaged(total), top)) if style == MAXN else averaged(total)


@entry
def back_up(game: Array, turn: Turn, style: int, tracks: Array, batch: Array, out: Array) -> None:
    """Fill the rows `batch` of `out`, the stage before the turn. Keys from keys.py stay."""
    for row in batch:
        find_drafts(game[0], turn, tracks[row], style)
        target = address(out, row)
        for yellow in range(len(turn.yellows)):
            choose_yellows(turn, turn.yellows[yellow], style)
            for green in range(0, len(turn.greens), WIDTH):
                cells = choose_greens(turn, green, style)
                store(target, cells if style == MAXN else with_keys(cells, load(target)))
                target += VECTOR_BYTES


@entry
def average(game: Array, turn: Turn, style: int, tracks: Array, batch: Array, out: Array) -> None:
    """Back up the starter's turn, and add its mean over all throws to the rows `batch` of `out`.

    `out` has the shape (tracks, LANES).
    """
    for row in batch:
        find_drafts(game[0], turn, tracks[row], style)
        for yellow in range(len(turn.yellows)):
            choose_yellows(turn, turn.yellows[yellow], style)
            total = filled(0.0)
            for green in range(0, len(turn.greens), WIDTH):
                probabilities = load(address(turn.green_probabilities, green))
                total = add(total, multiply(probabilities, choose_greens(turn, green, style)))

            # The sum of the WIDTH cells in `total` is the mean over the green hands.
            store(address(turn.sums, 0), total)
            for lane in range(LANES):
                mean = (
                    turn.sums[0, lane]
                    + turn.sums[1, lane]
                    + turn.sums[2, lane]
                    + turn.sums[3, lane]
                )
                out[row, lane] += turn.yellows[yellow].probability * mean
