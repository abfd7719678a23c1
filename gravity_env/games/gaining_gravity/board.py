"""The geometry of a Gaining Gravity board, worked out once into the tables of the rules record."""

import itertools

import numpy as np

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import CHANCE, NOBODY, Array
from gravity_env.engine.levels import rules_and_boards
from gravity_env.games.gaining_gravity import levels
from gravity_env.games.gaining_gravity.options import ROWS, Options
from gravity_env.games.gaining_gravity.records import (
    DIRECTIONS,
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
_LEVELS_AT_ONCE = 2000  # keeps the temporary arrays small


def build_rules(options: Options, level_numbers: range) -> Array:
    """An array of one rules record, followed in memory by the layouts. See records.py."""
    array, layouts = rules_and_boards(RULES, LAYOUT, 1 + len(level_numbers))
    rules = array[0]
    for name, value in shape(options).items():
        rules[name] = value
    for name in ("limit", "sets_to_win", "max_turns", "start_level"):
        rules[name] = getattr(options, name)

    rows, columns = np.divmod(np.arange(options.squares), options.width)
    rules["line"][: options.squares] = rows - ROWS
    rules["column"][: options.squares] = columns
    joins = _fill_legs(rules, options)
    _fill_chances(rules, options, joins)

    own_marks = np.frombuffer("".join(options.layout).encode(), "u1")
    _fill_layouts(rules, layouts[:1], own_marks[None])
    level_layouts = layouts[1:]
    for first in range(0, len(level_numbers), _LEVELS_AT_ONCE):
        chunk = slice(first, first + _LEVELS_AT_ONCE)
        _fill_layouts(rules, level_layouts[chunk], levels.marks(level_numbers[chunk]))

    # The header holds the initial state in the form common to all games. View it with our fields.
    offset = RULES.fields["initial"][1]  # type: ignore[index]
    initial = np.ndarray(1, STATE, buffer=array, offset=offset)[0]
    initial["phase"] = CHANCE
    initial["mover"] = initial["winner"] = initial["moved_piece"] = NOBODY
    initial["lying"] = (1 << len(options.prey)) - 1
    initial["square"][:, : len(options.pieces)] = options.pieces
    return array


def _fill_legs(rules: Record, options: Options) -> Array:
    """Fill the tables of legs.

    Returns an array of shape (6, squares, squares), which is 1 where a face joins two squares.
    """
    squares = options.squares
    lines, columns = rules["line"][:squares], rules["column"][:squares]
    rules["square_step"] = [down * options.width + across for down, across in STEPS]
    rules["line_step"] = [down for down, _ in STEPS]
    for face in range(1, FACES + 1):
        for direction, (down, across) in enumerate(STEPS):
            if down == 0 and not options.sideways:
                continue
            line, column = lines + face * down, columns + face * across
            is_on_board = (abs(line) <= ROWS) & (column >= 0) & (column < options.width)
            start = np.flatnonzero(is_on_board)
            target = start + face * (down * options.width + across)
            rules["leg_between"][start, target] = DIRECTIONS * face + direction

    # `legs` and `leg_bits` are by start and target square. `leg_bits` has each leg as a bit set, in
    # which a sum is a union. `joins` is by face, from 0 on, and then by the two squares.
    legs = rules["leg_between"][:squares, :squares].astype(np.int64)
    leg_bits = (legs > 0) << legs
    joins = (legs >> 3) == np.arange(FACES + 1)[:, None, None]
    rival_prey = [squares - 1 - square for square in options.prey]
    rules["on_board"][:squares] = _by_face(leg_bits.sum(axis=1))
    rules["onto_rival_prey"][:, :, :squares] = _by_face(_subset_sums(leg_bits[:, rival_prey]))

    # A square has room for a face if more of its legs avoid rival prey than the other pieces could
    # block. With levels, that prey may lie anywhere on the player's own half.
    own_half = range(squares - ROWS * options.width, squares)
    may_hold_prey = own_half if options.num_levels else rival_prey
    clear_legs = np.delete(joins, may_hold_prey, axis=2).sum(axis=2)
    has_room = clear_legs >= 2 * len(options.pieces)  # by face and square
    rules["sure_of_second_leg"][:squares, : FACES + 1] = _by_face(leg_bits @ has_room.T)
    return joins[1:].astype(np.float32)


def _by_face(legs: Array) -> Array:
    """Split bit sets of legs along a new last axis, into a bit set of directions for each face.

    A leg's bit is 8 * face + direction, so each face is one byte of a little-endian integer.
    """
    return np.ascontiguousarray(legs, "<i8")[..., None].view(np.uint8)


def _fill_chances(rules: Record, options: Options, joins: Array) -> None:
    """Fill `reach`, `reaching_throws` and `prospects`, from what `_fill_legs` returns."""
    # A throw joins two squares by either die alone, or by both in either order.
    throws = itertools.product(joins, repeat=2)
    is_joined = [one + other + one @ other + other @ one > 0 for one, other in throws]
    reach = np.mean(is_joined, axis=0)
    rules["reach"][: options.squares, : options.squares] = reach
    rules["reaching_throws"][: options.squares, : options.squares] = np.rint(36 * reach)

    work = np.array(list(options.prey.values())) + 1
    np.fill_diagonal(reach, 0)  # a prey on the square itself is no prospect
    prospects = reach[:, list(options.prey)] * work / work.max()  # by square and prey
    rules["prospects"][..., : options.squares] = _subset_sums(prospects)


def _fill_layouts(rules: Record, layouts: Array, marks: Array) -> None:
    """Fill LAYOUT records from `marks`, which has a row of character codes for each.

    A row covers the squares of lines -5 to -1. The prey are numbered in the order of their squares.
    """
    count, half_squares = marks.shape
    last_square = rules["last_square"]
    is_digit = (marks > ord("0")) & (marks <= ord("9"))
    weights = np.where(is_digit, marks - ord("0"), 0)
    is_prey = weights > 0
    prey_bits = (is_prey << np.cumsum(is_prey, axis=1)) >> 1  # 1, 2, 4 and so on, or 0 for no prey

    # A "P" is a piece of the rival's, so the player's own starts on the opposite square.
    _, rival_starts = np.nonzero(marks == ord("P"))
    _, prey_squares = np.nonzero(weights)
    layouts["start"][:, : rules["pieces"]] = (last_square - rival_starts).reshape(count, -1)
    layouts["prey_square"][:, : rules["prey"]] = prey_squares.reshape(count, -1)
    layouts["prey_weight"][:, :half_squares] = weights
    layouts["prey_bit"][:, :half_squares] = prey_bits
    for weight in range(MAX_WEIGHT):
        layouts["heavier"][:, weight] = (prey_bits * (weights > weight)).sum(axis=1)

    # A leg joins two squares both ways, so the legs from the rival's prey are also those onto it.
    is_in_line = rules["leg_between"][last_square - np.arange(half_squares)] != 0
    layouts["rival_prey_in_line"] = prey_bits.astype(float) @ is_in_line


def _subset_sums(by_prey: Array) -> Array:
    """Sum a table of shape (squares, prey) over every subset of each group of prey.

    The result has the shape (MAX_GROUPS, 2 ** PREY_GROUP, squares).
    """
    missing_prey = MAX_GROUPS * PREY_GROUP - by_prey.shape[1]
    by_group = np.pad(by_prey, [(0, 0), (0, missing_prey)]).reshape(-1, MAX_GROUPS, PREY_GROUP)
    is_member = (np.arange(1 << PREY_GROUP) >> np.arange(PREY_GROUP)[:, None]) & 1  # prey, subset
    return np.moveaxis(by_group @ is_member, 0, -1)
