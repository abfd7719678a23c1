"""The geometry of a Gaining Gravity board, worked out once into the tables of the rules record."""

import itertools

import numpy as np

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import CHANCE, NOBODY, Array
from gravity_env.games.gaining_gravity.options import MAX_PREY, ROWS, Options
from gravity_env.games.gaining_gravity.records import FACES, PREY_GROUP, RULES, STATE

# The steps in (line, column) of each direction, clockwise from forward.
STEPS = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))


def build_rules(options: Options) -> Array:
    array = np.zeros(1, RULES)
    rules, squares = array[0], options.squares
    for name in ("width", "piece_weight", "limit", "sets_to_win", "max_turns", "split_dice"):
        rules[name] = getattr(options, name)
    rules["carry"], rules["last_square"] = options.carry, squares - 1
    rules["pieces"], rules["prey"] = len(options.pieces), len(options.prey)
    rules["heaviest_prey"] = max(options.prey.values())
    rows, rules["column"][:squares] = np.divmod(np.arange(squares), options.width)
    rules["line"][:squares] = rows - ROWS
    for prey, (square, weight) in enumerate(options.prey.items()):
        rules["prey_square"][prey] = square
        rules["prey_bit"][square], rules["prey_weight"][square] = 1 << prey, weight
    _table_chances(rules, options, _table_legs(rules, options))

    initial = np.ndarray(1, STATE, buffer=array, offset=RULES.fields["initial"][1])[0]  # type: ignore[index]
    initial["phase"] = CHANCE
    initial["mover"] = initial["winner"] = initial["moved_piece"] = NOBODY
    initial["lying"] = (1 << len(options.prey)) - 1
    initial["square"][:, : len(options.pieces)] = options.pieces
    return array


def _table_legs(rules: Record, options: Options) -> Array:
    """Fill the tables of legs, and return whether each die joins each pair of squares."""
    joins = np.zeros((FACES + 1, options.squares, options.squares), np.float32)
    lines, columns = rules["line"][: options.squares], rules["column"][: options.squares]
    for die, (direction, (down, across)) in itertools.product(range(1, FACES + 1), enumerate(STEPS)):
        if down == 0 and not options.sideways:
            continue
        line, column = lines + die * down, columns + die * across
        start = np.flatnonzero((abs(line) <= ROWS) & (column >= 0) & (column < options.width))
        target = start + die * (down * options.width + across)
        rules["on_board"][start, die] |= 1 << direction
        rules["target"][start, die, direction] = target
        rules["rival_prey"][start, die, direction] = rules["prey_bit"][options.squares - 1 - target]
        rules["leg_between"][start, target] = 8 * die + direction
        rules["prey_in_line"][start] |= rules["prey_bit"][target]
        joins[die, start, target] = 1
    return joins


def _table_chances(rules: Record, options: Options, joins: Array) -> None:
    squares = options.squares
    throws = itertools.product(joins[1:], repeat=2)
    reach = np.mean([one + other + one @ other + other @ one > 0 for one, other in throws], axis=0)
    rules["reach"][:squares, :squares] = reach
    worth = np.zeros((squares, MAX_PREY))
    weights = np.array(list(options.prey.values()))
    worth[:, : len(weights)] = reach[:, list(options.prey)] * (weights + 1) / (weights.max() + 1)
    subsets = np.arange(1 << PREY_GROUP) >> np.arange(PREY_GROUP)[:, None] & 1
    rules["prospects"][:squares] = worth.reshape(squares, -1, PREY_GROUP) @ subsets
