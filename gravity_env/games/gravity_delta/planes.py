"""The `planes` observation of Gravity Delta, which never changes.

A plane is one row, with a column for each space from the Black Hole to the Home Ship. With levels,
the row goes on to the end of the longest track. Players come in seat order from the observer on.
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

# The first channels. From MARKERS on, each player has a channel for its marker. Then come a channel
# for each green die, one for each yellow die, and those of TURN.
TRACK, HOME_SHIP, PULL, MARKERS = range(4)
TURN = ("doubles", "mover", "starter", "cap")
DOUBLES_IN_TURN = TURN.index("doubles")
STARTER_IN_TURN = TURN.index("starter")

SEATS_PER_UNIT = 4  # the channels "mover" and "starter" are divided by this


def observation(options: Options) -> Observation:
    """The observation `planes`, with a label for each channel."""
    players = options.players
    spaces = longest_track(options) + 1
    scalars = (*numbered("green", players), *numbered("yellow", players), *TURN)
    labels = ("track", "home_ship", "pull", *numbered("marker", players))
    labels += tuple(SCALAR + name for name in scalars)
    return Observation(planes, len(labels) * spaces, ACTIONS, labels=labels, plane=(1, spaces))


@inlined
def seats_away(rules: Record, player: int, other: int) -> float:
    """How many seats after `player` another sits, over SEATS_PER_UNIT. It is -1 for NOBODY."""
    if other == NOBODY:
        return -1.0
    # This is `(other - player) % players` without a division.
    seats = other - player + rules.players * (other < player)
    return seats / SEATS_PER_UNIT


@routine(RULES, STATE, int64, FLOATS)
def planes(rules: Record, state: Record, player: int, pointer: Array) -> int:
    """Write the planes that `player` sees. An entry's index is channel * spaces + space."""
    rules = on_track(rules, state)
    spaces = rules.longest_track + 1
    players = rules.players
    track = state.track
    green_channel = MARKERS + players
    yellow_channel = MARKERS + 2 * players
    turn_channel = MARKERS + 3 * players
    out = array_at(pointer, 0, (turn_channel + len(TURN)) * spaces)

    # The channels before the dice are maps of the track. All but the first start as zeros.
    fill(out, TRACK * spaces, rules.home_ship + 1, 1.0)
    fill(out, rules.home_ship + 1, green_channel * spaces - rules.home_ship - 1, 0.0)
    out[HOME_SHIP * spaces + rules.home_ship] = 1
    for seats in range(players):
        other = seat_after(rules, player, seats)
        out[PULL * spaces + space(track, other)] = pull_on(track, rules.home_ship, other)
        out[(MARKERS + seats) * spaces + space(track, other)] = 1 + height(track, other)

    # Each of the other channels repeats one number.
    for die in range(players):
        fill(out, (green_channel + die) * spaces, spaces, state.green[die] * PER_PIP)
        fill(out, (yellow_channel + die) * spaces, spaces, state.yellow[die] * PER_PIP)
    turn_values = (
        state.doubles * PER_PIP,
        seats_away(rules, player, state.mover),
        seats_away(rules, player, NOBODY if state.mover == NOBODY else state.starter),
        cap_nearness(rules.max_rounds - state.round),
    )
    for index in range(len(TURN)):
        fill(out, (turn_channel + index) * spaces, spaces, turn_values[index])
    return 0
