"""Every track that a round can start from, and the row of a table that belongs to each.

A table counts seats from the round's starter, so one row serves all starters.
"""

import itertools
import math

import numpy as np

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import Array
from gravity_env.games.gravity_delta.rules import seat_after
from gravity_env.games.gravity_delta.track import BLACK_HOLE, level, pack

START = 0  # the row in which everyone is in the Black Hole


def count_tracks(players: int, length: int) -> int:
    """Markers that are out of the Black Hole go on a space, or on top of an earlier one."""
    return sum(
        math.comb(players, out) * math.perm(length - 2 + out, out) for out in range(players + 1)
    )


def all_tracks(players: int, length: int) -> Array:
    """The tracks with nobody at the Home Ship, in ascending order."""
    spaces = np.indices([length] * players).reshape(players, -1)
    shared = (spaces[:, None] == spaces) & (spaces != BLACK_HOLE)
    tracks = []
    for order in map(np.array, itertools.permutations(range(players))):
        heights = (shared & (order[:, None] > order)[..., None]).sum(axis=1)
        tracks.append(pack(list(spaces), list(heights)))
    return np.unique(tracks)


def index_rows(tracks: Array, players: int, length: int) -> Array:
    """What `row_of` looks a track up in."""
    levels = [level(tracks, seat) for seat in range(players)]  # type: ignore[arg-type]
    rows = np.zeros([4 * length] * players, np.int32)
    rows[tuple(reversed(levels))] = np.arange(len(tracks))
    return rows.ravel()


@inlined
def row_of(rules: Record, rows: Array, track: int, starter: int) -> int:
    key = 0
    for seats in range(rules.players - 1, -1, -1):
        key = 4 * rules.home_ship * key + level(track, seat_after(rules, starter, seats))
    return rows[key]
