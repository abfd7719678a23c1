"""Every way that one player's pieces and prey can stand. A position is a pair of such *sides*.

Each player numbers the squares from its own seat, so the same sides serve both. A side's number is
the rank of its *key*, which is a hash of the side.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, entry, inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.randomness import derive
from gravity_env.games.gaining_gravity.options import MAX_PIECES, ROWS, Options
from gravity_env.games.gaining_gravity.records import STATE, pieces
from gravity_env.games.game import Game

Weights = tuple[int, ...]

# Added to a square and to a banked weight in a key, so that neither looks like a carried weight.
_SQUARE_TAG = 16
_BANKED_TAG = 256


class Sides(NamedTuple):
    """All the sides of a game, in the order of their numbers."""

    records: Array  # states in which player 0's fields are the side
    keys: Array  # ascending, for `side_of`


def count_sides(options: Options) -> int:
    """How many sides there are, without listing them."""
    num_pieces = len(options.pieces)
    total = 0
    for gathered, orders in enumerate(_count_orders(options)):
        for laden in range(num_pieces + 1):
            if gathered == len(options.prey) and laden == 0:
                continue  # all the prey is home, so the set is over
            # Choose the laden pieces, and cut an order into the banked prey and their loads.
            splits = math.comb(gathered, laden) * math.comb(num_pieces, laden)
            placements = _laden_squares(options) ** laden * options.squares ** (num_pieces - laden)
            total += orders * splits * placements
    return total


def all_sides(game: Game) -> Sides:
    records = np.zeros(count_sides(game.options), STATE)
    for record, side in zip(records, _list_sides(game.options), strict=True):
        lying, banked, loads, squares = side
        record["lying"][0] = lying
        record["banked_count"][0] = len(banked)
        record["banked"][0, : len(banked)] = banked
        for piece, (square, carried) in enumerate(zip(squares, loads, strict=True)):
            record["square"][0, piece] = square
            record["load"][0, piece] = sum(carried)
            record["carried_count"][0, piece] = len(carried)
            record["carried"][0, piece, : len(carried)] = carried

    keys = np.empty(len(records), np.int64)
    _write_keys(game.own_rules, records, keys)
    assert len(np.unique(keys)) == len(keys), "two sides share a key"
    return Sides(records[keys.argsort()], np.sort(keys))


def _laden_squares(options: Options) -> int:
    """On how many squares a piece can carry prey. They are the first ones, on the far half."""
    return ROWS * options.width if options.carry else 0


def _count_orders(options: Options) -> list[int]:
    """By number of prey gathered, the ways to pick those and to put their weights in order."""
    # Bring in the prey of one weight at a time: pick some, and slot them in among the others.
    orders = [1]
    for same_weight in Counter(options.prey.values()).values():
        extended = [0] * (len(orders) + same_weight)
        for others, ways in enumerate(orders):
            for taken in range(same_weight + 1):
                picks = math.comb(same_weight, taken)
                slots = math.comb(others + taken, taken)
                extended[others + taken] += ways * picks * slots
        orders = extended
    return orders


def _list_sides(options: Options) -> Iterator[tuple[int, Weights, list[Weights], tuple[int, ...]]]:
    """Each side's lying prey as a bit set, its banked prey, and its pieces' loads and squares."""
    weights = list(options.prey.values())
    far_half = range(_laden_squares(options))
    whole_board = range(options.squares)
    for lying in range(1 << len(weights)):
        gathered = [weight for prey, weight in enumerate(weights) if not (lying >> prey) & 1]
        for banked, *loads in _splits(gathered, len(options.pieces)):
            if len(banked) == len(weights):
                continue  # all the prey is home, so the set is over
            places = (far_half if carried else whole_board for carried in loads)
            for squares in itertools.product(*places):
                yield lying, banked, loads, squares


def _splits(gathered: list[int], num_pieces: int) -> Iterator[list[Weights]]:
    """Every way to deal weights, in any order, to the blue squares and then to each piece."""
    for order in set(itertools.permutations(gathered)):
        for cuts in itertools.combinations_with_replacement(range(len(order) + 1), num_pieces):
            yield [order[start:end] for start, end in itertools.pairwise([0, *cuts, len(order)])]


@inlined
def _key(rules: Record, state: Record, player: int) -> int:
    """A hash of a player's side."""
    key = derive(0, state.lying[player])
    for piece in range(pieces(rules)):
        key = derive(key, _SQUARE_TAG + state.square[player, piece])
        for prey in range(state.carried_count[player, piece]):
            key = derive(key, state.carried[player, piece, prey])
    for prey in range(state.banked_count[player]):
        key = derive(key, _BANKED_TAG + state.banked[player, prey])
    return key


@entry
def _write_keys(rules_array: Array, records: Array, keys: Array) -> None:
    for index in range(len(records)):
        keys[index] = _key(rules_array[0], records[index], 0)


@inlined
def side_of(rules: Record, keys: Array, state: Record, player: int) -> int:
    """The number of a player's side, by a binary search for its key."""
    key = _key(rules, state, player)
    low, high = 0, len(keys) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low


@inlined
def position_of(rules: Record, keys: Array, state: Record) -> int:
    """The number of a position, from the mover's seat."""
    own = side_of(rules, keys, state, int64(state.mover))
    rival = side_of(rules, keys, state, 1 - state.mover)
    return own * len(keys) + rival


@inlined
def put_side(rules: Record, state: Record, player: int, side: Record) -> None:
    """Give a player the pieces and prey of `side`, which is one of `Sides.records`."""
    state.lying[player] = side.lying[0]
    state.banked_count[player] = side.banked_count[0]
    for prey in range(rules.prey):
        state.banked[player, prey] = side.banked[0, prey]
    for piece in range(MAX_PIECES):
        state.square[player, piece] = side.square[0, piece]
        state.load[player, piece] = side.load[0, piece]
        state.carried_count[player, piece] = side.carried_count[0, piece]
        for prey in range(rules.prey):
            state.carried[player, piece, prey] = side.carried[0, piece, prey]
