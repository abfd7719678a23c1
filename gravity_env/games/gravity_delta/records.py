"""The state and the rules of Gravity Delta as fixed-size records."""

import numpy as np

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.interface import CHANCE, HEADER, MAX_PLAYERS, NOBODY, RULES_HEADER, Array
from gravity_env.engine.intrinsics import record_after
from gravity_env.engine.levels import LEVEL_RULES, rules_and_boards
from gravity_env.games.gravity_delta.levels import LONGEST, longest_track
from gravity_env.games.gravity_delta.options import Options

GREEN_DICE = (6, 8, 10, 12)
YELLOW_DICE = (4, 6, 8, 10)

FIRST_SHOVE, FIRST_PUSH, ACTIONS = 16, 22, 24
OF_A_GREEN, OF_A_YELLOW = 0x000F, 0x1111  # the drafts of die 0 of each colour, as bit sets

WAYS_TO_WIN = ("arrived", "sent")  # on the winner's own turn, or by another's shove or push
ARRIVED, SENT = range(2)

STATE = np.dtype(
    [
        *HEADER,
        ("round", "i2"),
        ("starter", "i1"),
        ("doubles", "i1"),  # their value while the second decision is due, else 0
        ("track", "i8"),  # see track.py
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
        *LEVEL_RULES,  # a board is such a record too; see `on_track`
        ("home_ship", "i8"),
        ("max_rounds", "i8"),
        ("longest_track", "i8"),
    ],
    align=True,
)


def build_rules(options: Options) -> Array:
    rules, tracks = rules_and_boards(RULES, RULES, 1 + LONGEST)
    rules["players"], rules["longest_track"] = options.players, longest_track(options)
    rules["home_ship"], rules["max_rounds"] = options.track_length, options.max_rounds
    rules["num_levels"], rules["start_level"] = options.num_levels, options.start_level
    initial = rules["initial"]
    initial["phase"], initial["mover"], initial["winner"] = CHANCE, NOBODY, NOBODY
    tracks[:] = rules
    tracks["home_ship"][1:] = range(1, 1 + LONGEST)
    return rules


@inlined
def on_track(rules: Record, state: Record) -> Record:
    """The rules with the Home Ship where the state's level has it. A routine asks once."""
    return record_after(rules, state.level_track, RULES)
