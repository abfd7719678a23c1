"""The state and the rules of Gravity Delta as fixed-size records."""

import numpy as np

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import CHANCE, HEADER, MAX_PLAYERS, NOBODY, RULES_HEADER, Array
from gravity_env.engine.intrinsics import record_after
from gravity_env.engine.levels import LEVEL_RULES, rules_and_boards
from gravity_env.games.gravity_delta.levels import LONGEST, longest_track
from gravity_env.games.gravity_delta.options import Options

# The sizes of the dice. Three players leave out the last of each colour.
GREEN_DICE = (6, 8, 10, 12)
YELLOW_DICE = (4, 6, 8, 10)

# The actions. An even shove or push sends the other markers toward the Home Ship.
#    0 to 15   draft a pair of dice: 4 * green die + yellow die
#   16 to 21   shove the player 1, 2 or 3 seats after the mover, forward or back
#   22 and 23  push the riders forward or back
FIRST_SHOVE = 16
FIRST_PUSH = 22
ACTIONS = 24

# The drafts that take die 0 of each colour, as bit sets of actions.
DRAFTS_OF_FIRST_GREEN = 0x000F
DRAFTS_OF_FIRST_YELLOW = 0x1111

WAYS_TO_WIN = ("arrived", "sent")  # on the winner's own turn, or by another's shove or push
ARRIVED, SENT = range(2)

STATE = np.dtype(
    [
        *HEADER,
        ("round", "i2"),
        ("starter", "i1"),
        ("doubles", "i1"),  # their face while the shove or push is due, else 0
        ("track", "i8"),  # every marker's space and height; see track.py
        ("green", "i1", MAX_PLAYERS),  # a die that is taken, or not yet thrown, is 0
        ("yellow", "i1", MAX_PLAYERS),
        ("thrown", "i1"),  # how many dice have been thrown, while a round's throw lasts
        ("level_track", "i1"),  # the length of the level's track, or 0
        ("level", "i4"),  # see engine/levels.py
    ],
    align=True,
)

RULES = np.dtype(
    [
        *RULES_HEADER,
        *LEVEL_RULES,  # each level's board is a RULES record too; see `on_track`
        ("home_ship", "i8"),  # its space
        ("max_rounds", "i8"),
        ("longest_track", "i8"),
    ],
    align=True,
)


def build_rules(options: Options) -> Array:
    """The rules record, followed in memory by a copy for each track length of the levels."""
    rules, boards = rules_and_boards(RULES, RULES, 1 + LONGEST)
    rules["players"] = options.players
    rules["longest_track"] = longest_track(options)
    rules["home_ship"] = options.track_length
    rules["max_rounds"] = options.max_rounds
    rules["num_levels"] = options.num_levels
    rules["start_level"] = options.start_level

    initial = rules["initial"]
    initial["phase"] = CHANCE
    initial["mover"] = NOBODY
    initial["winner"] = NOBODY

    # Board n has its Home Ship on space n. Board 0 is for a state that has no level.
    boards[:] = rules
    boards["home_ship"][1:] = range(1, 1 + LONGEST)
    return rules


@inlined
def on_track(rules: Record, state: Record) -> Record:
    """The rules with the Home Ship where the state's level has it.

    A routine calls this once, on the rules that it was given, and passes the result on.
    """
    return record_after(rules, state.level_track, RULES)
