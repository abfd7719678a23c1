"""The geometry of a Gaining Gravity board, worked out once into the tables of the rules record."""

import itertools

import numpy as np

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import CHANCE, NOBODY, Array
from gravity_env.engine.levels import rules_and_boards
from gravity_env.games.gaining_gravity import levels
from gravity_env.games.gaining_gravity.options import ROWS, Options
from gravity_env.games.gaining_gravity.records import (
    FACES,
    LAYOUT,
    MAX_GROUPS,
    MAX_WEIGHT,
    PREY_GROUP,
    RULES,
    STATE,
)
from gravity_env.games.gaining_gravity.shape import shape

# The steps in (line, column) of each direction, clockwise from forward.
STEPS = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))
_AT_ONCE = 2000  # layouts, which keeps the arrays in between small


def build_rules(options: Options, numbers: range) -> Array:
    """`numbers` are those of the levels, if there are any."""
    array, layouts = rules_and_boards(RULES, LAYOUT, 1 + len(numbers))
    rules, squares = array[0], options.squares
    for name, value in shape(options).items():
        rules[name] = value
    for name in ("limit", "sets_to_win", "max_turns", "start_level"):
        rules[name] = getattr(options, name)
    rows, rules["column"][:squares] = np.divmod(np.arange(squares), options.width)
    rules["line"][:squares] = rows - ROWS
    _table_chances(rules, options, _table_legs(rules, options))
    _table_layouts(rules, layouts[:1], np.frombuffer("".join(options.layout).encode(), "u1")[None])
    for first in range(0, len(numbers), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        _table_layouts(rules, layouts[1:][some], levels.marks(numbers[some]))

    initial = np.ndarray(1, STATE, buffer=array, offset=RULES.fields["initial"][1])[0]  # type: ignore[index]
    initial["phase"] = CHANCE
    initial["mover"] = initial["winner"] = initial["moved_piece"] = NOBODY
    initial["lying"] = (1 << len(options.prey)) - 1
    initial["square"][:, : len(options.pieces)] = options.pieces
    return array


def _table_legs(rules: Record, options: Options) -> Array:
    """Fill the tables of legs, and return whether each face joins each pair of squares."""
    squares = options.squares
    lines, columns = rules["line"][:squares], rules["column"][:squares]
    rules["square_step"] = [down * options.width + across for down, across in STEPS]
    rules["line_step"] = [down for down, _ in STEPS]
    for face, (direction, (down, across)) in itertools.product(
        range(1, FACES + 1), enumerate(STEPS)
    ):
        if down == 0 and not options.sideways:
            continue
        line, column = lines + face * down, columns + face * across
        start = np.flatnonzero((abs(line) <= ROWS) & (column >= 0) & (column < options.width))
        target = start + face * (down * options.width + across)
        rules["leg_between"][start, target] = 8 * face + direction

    legs = rules["leg_between"][:squares, :squares].astype(np.int64)
    leg_bits, joins = (legs > 0) << legs, legs >> 3 == np.arange(FACES + 1)[:, None, None]
    rival_prey = [squares - 1 - square for square in options.prey]
    rules["on_board"][:squares] = _by_face(leg_bits.sum(axis=1))
    rules["onto_rival_prey"][:, :, :squares] = _by_face(_subset_sums(leg_bits[:, rival_prey]))
    whole_half = range(squares - ROWS * options.width, squares)
    may_be_prey = whole_half if options.num_levels else rival_prey  # so `roomy` holds on any level
    clear_legs = np.delete(joins, may_be_prey, axis=2).sum(axis=2)
    has_room = clear_legs >= 2 * len(options.pieces)
    rules["roomy"][:squares, : FACES + 1] = _by_face(leg_bits @ has_room.T)
    return joins[1:].astype(np.float32)


def _by_face(legs: Array) -> Array:
    """Split bit sets of legs along a new last axis, into a bit set of directions for each face."""
    return np.ascontiguousarray(legs, "<i8")[..., None].view(np.uint8)


def _table_chances(rules: Record, options: Options, joins: Array) -> None:
    throws = itertools.product(joins, repeat=2)
    reach = np.mean([one + other + one @ other + other @ one > 0 for one, other in throws], axis=0)
    rules["reach"][: options.squares, : options.squares] = reach
    rules["reaching_throws"][: options.squares, : options.squares] = np.rint(36 * reach)
    work = np.array(list(options.prey.values())) + 1
    np.fill_diagonal(reach, 0)  # a prey on the square itself is no prospect
    worth = reach[:, list(options.prey)] * work / work.max()
    rules["prospects"][..., : options.squares] = _subset_sums(worth)


def _table_layouts(rules: Record, layouts: Array, marks: Array) -> None:
    """Fill each layout from its row of characters. Prey are numbered in the order of those."""
    (count, half), last = marks.shape, rules["last_square"]
    weights = np.where((marks > ord("0")) & (marks <= ord("9")), marks - ord("0"), 0)
    bits = (weights > 0) << np.cumsum(weights > 0, axis=1) >> 1
    starts = last - np.nonzero(marks == ord("P"))[1]
    layouts["start"][:, : rules["pieces"]] = starts.reshape(count, -1)
    layouts["prey_square"][:, : rules["prey"]] = np.nonzero(weights)[1].reshape(count, -1)
    layouts["prey_weight"][:, :half], layouts["prey_bit"][:, :half] = weights, bits
    for weight in range(MAX_WEIGHT):
        layouts["heavier"][:, weight] = (bits * (weights > weight)).sum(axis=1)
    in_line = rules["leg_between"][last - np.arange(half)] != 0  # a leg joins two squares both ways
    layouts["rival_prey_in_line"] = bits.astype(float) @ in_line


def _subset_sums(by_prey: Array) -> Array:
    """Turn a table by square and prey into its sums by group, subset of it and square."""
    padded = np.pad(by_prey, [(0, 0), (0, MAX_GROUPS * PREY_GROUP - by_prey.shape[1])])
    subsets = np.arange(1 << PREY_GROUP) >> np.arange(PREY_GROUP)[:, None] & 1
    return np.moveaxis(padded.reshape(-1, MAX_GROUPS, PREY_GROUP) @ subsets, 0, -1)
