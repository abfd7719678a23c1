"""The `planes` observation of Gravity Delta, which is fixed for good.

A plane is one row, with a column for each space from the Black Hole to the Home Ship, and with
levels on to the end of the longest track. Players come in seat order from the observer on.
docs/gravity-delta.md draws every channel.
"""

from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, inlined, routine
from gravity_env.engine.interface import NOBODY, Array
from gravity_env.engine.intrinsics import array_at
from gravity_env.games.encoding import PER_PIP, cap_nearness, fill, numbered
from gravity_env.games.gravity_delta.levels import longest_track
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.records import ACTIONS, RULES, STATE, on_track
from gravity_env.games.gravity_delta.rules import seat_after
from gravity_env.games.gravity_delta.track import height, pull_on, space
from gravity_env.games.observations import SCALAR, Observation

# The channels. After the markers come the green dice, the yellow dice and the turn.
TRACK, HOME_SHIP, PULL, MARKERS = range(4)
TURN = ("doubles", "mover", "starter", "cap")


def observation(options: Options) -> Observation:
    players, spaces = options.players, longest_track(options) + 1
    scalars = (*numbered("green", players), *numbered("yellow", players), *TURN)
    labels = ("track", "home_ship", "pull", *numbered("marker", players))
    labels += tuple(SCALAR + name for name in scalars)
    return Observation(planes, len(labels) * spaces, ACTIONS, labels=labels, plane=(1, spaces))


@inlined
def seats_away(rules: Record, player: int, other: int) -> float:
    """In units of 4 seats. Before the first starter is drawn, it is -1."""
    return -1.0 if other == NOBODY else (other - player + rules.players * (other < player)) / 4


@routine(RULES, STATE, int64, FLOATS)
def planes(rules: Record, state: Record, player: int, pointer: Array) -> int:
    rules = on_track(rules, state)
    spaces, players, track = rules.longest_track + 1, rules.players, state.track
    greens, yellows, turn = MARKERS + players, MARKERS + 2 * players, MARKERS + 3 * players
    out = array_at(pointer, 0, (turn + len(TURN)) * spaces)
    fill(out, TRACK * spaces, rules.home_ship + 1, 1.0)
    fill(out, rules.home_ship + 1, greens * spaces - rules.home_ship - 1, 0.0)
    out[HOME_SHIP * spaces + rules.home_ship] = 1
    for seats in range(players):
        other = seat_after(rules, player, seats)
        out[PULL * spaces + space(track, other)] = pull_on(track, rules.home_ship, other)
        out[(MARKERS + seats) * spaces + space(track, other)] = 1 + height(track, other)
    for die in range(players):
        fill(out, (greens + die) * spaces, spaces, state.green[die] * PER_PIP)
        fill(out, (yellows + die) * spaces, spaces, state.yellow[die] * PER_PIP)
    numbers = (
        state.doubles * PER_PIP,
        seats_away(rules, player, state.mover),
        seats_away(rules, player, NOBODY if state.mover == NOBODY else state.starter),
        cap_nearness(rules.max_rounds - state.round),
    )
    for number in range(len(TURN)):
        fill(out, (turn + number) * spaces, spaces, numbers[number])
    return 0
