"""Every way that one player's pieces and prey can stand. A position is a pair of such *sides*.

Each player numbers the squares from its own seat, so the same sides serve both.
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


class Sides(NamedTuple):
    records: Array  # states in which player 0's fields are the side
    keys: Array  # ascending, for `side_of`


def count_sides(options: Options) -> int:
    """How many there are, without listing them."""
    orders, total = _count_orders(options), 0
    for gathered, ways in enumerate(orders):
        for loaded in range(len(options.pieces) + 1):
            free = len(options.pieces) - loaded
            squares = (ROWS * options.width * options.carry) ** loaded * options.squares**free
            shares = math.comb(gathered, loaded) * math.comb(len(options.pieces), loaded)
            is_home = gathered == len(options.prey) and not loaded
            total += 0 if is_home else ways * shares * squares
    return total


def all_sides(game: Game) -> Sides:
    records = np.zeros(count_sides(game.options), STATE)
    for record, (lying, banked, loads, squares) in zip(records, _listed(game.options), strict=True):
        record["lying"][0], record["banked_count"][0] = lying, len(banked)
        record["banked"][0, : len(banked)] = banked
        for piece, (square, carried) in enumerate(zip(squares, loads, strict=True)):
            record["square"][0, piece], record["load"][0, piece] = square, sum(carried)
            record["carried_count"][0, piece] = len(carried)
            record["carried"][0, piece, : len(carried)] = carried
    keys = np.empty(len(records), np.int64)
    _write_keys(game.own_rules, records, keys)
    assert len(np.unique(keys)) == len(keys), "two sides share a key"
    return Sides(records[keys.argsort()], np.sort(keys))


def _count_orders(options: Options) -> list[int]:
    """By number of prey gathered, the ways to pick those and to put their weights in order."""
    orders = [1]
    for alike in Counter(options.prey.values()).values():
        more = [0] * (len(orders) + alike)
        for (others, ways), taken in itertools.product(enumerate(orders), range(alike + 1)):
            more[others + taken] += (
                ways * math.comb(alike, taken) * math.comb(others + taken, taken)
            )
        orders = more
    return orders


def _listed(options: Options) -> Iterator[tuple[int, Weights, list[Weights], tuple[int, ...]]]:
    weights, far_half = list(options.prey.values()), range(ROWS * options.width * options.carry)
    for lying in range(1 << len(weights)):
        gathered = [weight for prey, weight in enumerate(weights) if not lying >> prey & 1]
        for banked, *loads in _shares(gathered, len(options.pieces)):
            places = (far_half if carried else range(options.squares) for carried in loads)
            for squares in itertools.product(*places) if len(banked) < len(weights) else ():
                yield lying, banked, loads, squares


def _shares(gathered: list[int], pieces: int) -> Iterator[list[Weights]]:
    """Every way to deal weights, in any order, to the blue squares and to each piece."""
    for order in set(itertools.permutations(gathered)):
        for cuts in itertools.combinations_with_replacement(range(len(order) + 1), pieces):
            yield [order[start:end] for start, end in itertools.pairwise([0, *cuts, len(order)])]


@inlined
def _key(rules: Record, state: Record, player: int) -> int:
    key = derive(0, state.lying[player])
    for piece in range(pieces(rules)):
        key = derive(key, 16 + state.square[player, piece])
        for prey in range(state.carried_count[player, piece]):
            key = derive(key, state.carried[player, piece, prey])
    for prey in range(state.banked_count[player]):
        key = derive(key, 256 + state.banked[player, prey])
    return key


@entry
def _write_keys(game: Array, records: Array, keys: Array) -> None:
    for index in range(len(records)):
        keys[index] = _key(game[0], records[index], 0)


@inlined
def side_of(rules: Record, keys: Array, state: Record, player: int) -> int:
    key, low, high = _key(rules, state, player), 0, len(keys) - 1
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low


@inlined
def position_of(rules: Record, keys: Array, state: Record) -> int:
    """The number of a position, from the mover's seat."""
    own = side_of(rules, keys, state, int64(state.mover))
    return own * len(keys) + side_of(rules, keys, state, 1 - state.mover)


@inlined
def put_side(rules: Record, state: Record, player: int, side: Record) -> None:
    state.lying[player], state.banked_count[player] = side.lying[0], side.banked_count[0]
    for prey in range(rules.prey):
        state.banked[player, prey] = side.banked[0, prey]
    for piece in range(MAX_PIECES):
        state.square[player, piece] = side.square[0, piece]
        state.load[player, piece] = side.load[0, piece]
        state.carried_count[player, piece] = side.carried_count[0, piece]
        for prey in range(rules.prey):
            state.carried[player, piece, prey] = side.carried[0, piece, prey]
