"""The geometry of a Gaining Gravity board, worked out once into the tables of the rules record."""

import itertools

import numpy as np

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import CHANCE, NOBODY, Array
from gravity_env.games.gaining_gravity.options import ROWS, Options
from gravity_env.games.gaining_gravity.records import FACES, MAX_GROUPS, PREY_GROUP, RULES, STATE

# The steps in (line, column) of each direction, clockwise from forward.
STEPS = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))


def build_rules(options: Options) -> Array:
    array = np.zeros(1, RULES)
    rules, squares = array[0], options.squares
    for name in ("width", "piece_weight", "limit", "sets_to_win", "max_turns", "split_dice"):
        rules[name] = getattr(options, name)
    rules["carry"], rules["last_square"] = options.carry, squares - 1
    rules["pieces"], rules["prey"] = len(options.pieces), len(options.prey)
    rules["prey_groups"] = -(-len(options.prey) // PREY_GROUP)
    rules["heaviest_prey"] = max(options.prey.values())
    rows, rules["column"][:squares] = np.divmod(np.arange(squares), options.width)
    rules["line"][:squares] = rows - ROWS
    for prey, (square, weight) in enumerate(options.prey.items()):
        rules["prey_square"][prey] = square
        rules["prey_bit"][square], rules["prey_weight"][square] = 1 << prey, weight
        rules["heavier"][:weight] |= 1 << prey
    _table_chances(rules, options, _table_legs(rules, options))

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
    for face, (direction, (down, across)) in itertools.product(
        range(1, FACES + 1), enumerate(STEPS)
    ):
        if down == 0 and not options.sideways:
            continue
        line, column = lines + face * down, columns + face * across
        start = np.flatnonzero((abs(line) <= ROWS) & (column >= 0) & (column < options.width))
        target = start + face * (down * options.width + across)
        rules["target"][start, face, direction] = target
        rules["leg_between"][start, target] = 8 * face + direction
        rules["prey_in_line"][start] |= rules["prey_bit"][target]

    legs = rules["leg_between"][:squares, :squares].astype(np.int64)
    leg_bits, joins = (legs > 0) << legs, legs >> 3 == np.arange(FACES + 1)[:, None, None]
    rival_prey = [squares - 1 - square for square in options.prey]
    rules["on_board"][:squares] = leg_bits.sum(axis=1)
    rules["onto_rival_prey"][..., :squares] = _subset_sums(leg_bits[:, rival_prey])
    clear_legs = np.delete(joins, rival_prey, axis=2).sum(axis=2)
    rules["roomy"][:squares] = leg_bits @ (clear_legs >= 2 * len(options.pieces)).T
    return joins[1:].astype(np.float32)


def _table_chances(rules: Record, options: Options, joins: Array) -> None:
    throws = itertools.product(joins, repeat=2)
    reach = np.mean([one + other + one @ other + other @ one > 0 for one, other in throws], axis=0)
    rules["reach"][: options.squares, : options.squares] = reach
    work = np.array(list(options.prey.values())) + 1
    worth = reach[:, list(options.prey)] * work / work.max()
    rules["prospects"][..., : options.squares] = _subset_sums(worth)


def _subset_sums(by_prey: Array) -> Array:
    """Turn a table by square and prey into its sums by group, subset of it and square."""
    padded = np.pad(by_prey, [(0, 0), (0, MAX_GROUPS * PREY_GROUP - by_prey.shape[1])])
    subsets = np.arange(1 << PREY_GROUP) >> np.arange(PREY_GROUP)[:, None] & 1
    return np.moveaxis(padded.reshape(-1, MAX_GROUPS, PREY_GROUP) @ subsets, 0, -1)
