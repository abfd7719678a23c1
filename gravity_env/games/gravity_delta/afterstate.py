"""What a value network is told of a position between rounds. Checkpoints need it fixed for good."""

import math

from numba import int64

from gravity_env.engine.compiler import Record, routine
from gravity_env.engine.sparse_network import INPUTS, put, put_one_of
from gravity_env.games.afterstates import Afterstates
from gravity_env.games.encoding import numbered, within
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import RULES, STATE, on_track
from gravity_env.games.gravity_delta.rules import apply, seat_after
from gravity_env.games.gravity_delta.track import count_riders, height, level, pull_on, space

# How many distances are told apart: to the Home Ship, to the Black Hole, and between two players.
TO_HOME, TO_HOLE, APART = 24, 8, 13
GAPS = 2 * APART + 3  # on one space a player is below the other, above it, or in the Black Hole


def afterstates(options: Options) -> Afterstates:
    players, pairs = options.players, math.comb(options.players, 2)
    player = ["progress", *numbered("to_home", TO_HOME, 1), *numbered("space", TO_HOLE)]
    player += numbered("pull", 3, -1) + numbered("height", players) + numbered("riders", players)
    labels: list[str] = []
    for seats in range(players):
        gaps = within(numbered("to_mover", seats), numbered("gap", GAPS, -(GAPS // 2)))
        labels += within([f"mover_{seats}"], player + gaps)
    return Afterstates(apply, encode, len(labels), 6 * players + pairs, labels=tuple(labels))


@routine(RULES, STATE, INPUTS)
def encode(rules: Record, state: Record, inputs: Record) -> int:
    """Players come in the order in which they will move."""
    rules = on_track(rules, state)
    track, starter, at = state.track, int64(state.mover), 0
    for seats in range(rules.players):
        player = seat_after(rules, starter, seats)
        own = space(track, player)
        put(inputs, at, 4 * own / rules.home_ship - 2)
        at = put_one_of(inputs, at + 1, TO_HOME, rules.home_ship - own - 1)
        at = put_one_of(inputs, at, TO_HOLE, own)
        at = put_one_of(inputs, at, 3, pull_on(track, rules.home_ship, player) + 1)
        at = put_one_of(inputs, at, rules.players, height(track, player))
        at = put_one_of(inputs, at, rules.players, count_riders(track, player))
        for earlier in range(seats):
            other = seat_after(rules, starter, earlier)
            above = level(track, other) - level(track, player)
            gap = space(track, other) - own + (above > 0) - (above < 0)
            at = put_one_of(inputs, at, GAPS, gap + GAPS // 2)
    return at
