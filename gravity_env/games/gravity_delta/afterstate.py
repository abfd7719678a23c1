"""The inputs of a value network for a position between two rounds of Gravity Delta.

Checkpoints depend on these inputs, so they never change.
"""

import math

from numba import int64

from gravity_env.engine.compiler import Record, routine
from gravity_env.engine.sparse_network import INPUTS, put, put_one_of
from gravity_env.games.afterstates import Afterstates
from gravity_env.games.encoding import dotted_labels, numbered
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import RULES, STATE, on_track
from gravity_env.games.gravity_delta.rules import apply, seat_after
from gravity_env.games.gravity_delta.track import count_riders, height, location, pull_on, space

# How many distances the inputs tell apart. A longer distance counts as the longest.
TO_HOME = 24  # to the Home Ship
TO_HOLE = 8  # to the Black Hole
APART = 13  # between two players, in each direction
GAPS = 2 * APART + 3  # on one space a player is below the other, above it, or in the Black Hole

PULLS = 3  # -1, 0 and 1
_ACTIVE_PER_PLAYER = 6  # its progress, and one input in each of five one-hot groups


def afterstates(options: Options) -> Afterstates:
    """The game's `Afterstates`, with a label for each input in the order of `encode`."""
    players = options.players
    player_labels = [
        "progress",
        *numbered("to_home", TO_HOME, 1),
        *numbered("space", TO_HOLE),
        *numbered("pull", PULLS, -1),
        *numbered("height", players),
        *numbered("riders", players),
    ]
    labels: list[str] = []
    for seats in range(players):
        gap_labels = dotted_labels(numbered("to_mover", seats), numbered("gap", GAPS, -(GAPS // 2)))
        labels += dotted_labels([f"mover_{seats}"], player_labels + gap_labels)

    pairs_of_players = math.comb(players, 2)
    active = _ACTIVE_PER_PLAYER * players + pairs_of_players
    return Afterstates(apply, encode, len(labels), active, labels=tuple(labels))


@routine(RULES, STATE, INPUTS)
def encode(rules: Record, state: Record, inputs: Record) -> int:
    """Set the inputs of each player, in the order in which they will move. Returns their number."""
    rules = on_track(rules, state)
    track = state.track
    starter = int64(state.mover)
    index = 0
    for seats in range(rules.players):
        player = seat_after(rules, starter, seats)
        own_space = space(track, player)
        put(inputs, index, 4 * own_space / rules.home_ship - 2)  # the progress, from -2 to 2
        index = put_one_of(inputs, index + 1, TO_HOME, rules.home_ship - own_space - 1)
        index = put_one_of(inputs, index, TO_HOLE, own_space)
        index = put_one_of(inputs, index, PULLS, pull_on(track, rules.home_ship, player) + 1)
        index = put_one_of(inputs, index, rules.players, height(track, player))
        index = put_one_of(inputs, index, rules.players, count_riders(track, player))

        for earlier in range(seats):
            other = seat_after(rules, starter, earlier)
            # Adding the sign of `above`, without a branch, keeps gaps 1 and -1 for one stack.
            above = location(track, other) - location(track, player)
            gap = space(track, other) - own_space + (above > 0) - (above < 0)
            index = put_one_of(inputs, index, GAPS, gap + GAPS // 2)
    return index
