"""Every track that a round can start from, and the row of a table that belongs to each.

A table counts seats from the round's starter, so one row serves all starters.
"""

import itertools
import math

import numpy as np

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import Array
from gravity_env.games.gravity_delta.rules import seat_after
from gravity_env.games.gravity_delta.track import BLACK_HOLE, HEIGHTS, location, pack

START = 0  # the row in which everyone is in the Black Hole


def count_tracks(players: int, length: int) -> int:
    """The length of `all_tracks`, without listing them.

    Of the markers that are outside the Black Hole, the first goes on one of length - 1 spaces. Each
    later one has one more choice, since it goes at the bottom of a space or just above a marker.
    """
    return sum(
        math.comb(players, outside) * math.perm(length - 2 + outside, outside)
        for outside in range(players + 1)
    )


def all_tracks(players: int, length: int) -> Array:
    """The tracks with nobody at the Home Ship, in ascending order. A track's index is its row."""
    spaces = np.indices([length] * players).reshape(players, -1)  # (players, placements)
    in_one_stack = (spaces[:, None] == spaces) & (spaces != BLACK_HOLE)  # by two players

    # Every order of the players gives one way to stack those that share a space.
    tracks = []
    for order in map(np.array, itertools.permutations(range(players))):
        is_above = order[:, None] > order
        heights = (in_one_stack & is_above[..., None]).sum(axis=1)
        tracks.append(pack(list(spaces), list(heights)))
    return np.unique(tracks)


def index_rows(tracks: Array, players: int, length: int) -> Array:
    """The array `rows` for `row_of`: a track's row by each player's location, flattened."""
    locations = [location(tracks, seat) for seat in range(players)]  # type: ignore[arg-type]
    rows = np.zeros([HEIGHTS * length] * players, np.int32)
    rows[tuple(reversed(locations))] = np.arange(len(tracks))
    return rows.ravel()


@inlined
def row_of(rules: Record, rows: Array, track: int, starter: int) -> int:
    """The row of a track in a round that `starter` starts."""
    index = 0
    for seats in range(rules.players - 1, -1, -1):
        player = seat_after(rules, starter, seats)
        index = HEIGHTS * rules.home_ship * index + location(track, player)
    return rows[index]
