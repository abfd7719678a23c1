"""The shape of a game of Gaining Gravity: the rules that decide which loops and branches run.

The busiest routines are compiled a second time, with the default options' shape as constants. That
form is faster, and gives the same results. The shape leaves out where things start, `sideways`, the
counterweight and the length of a match.
"""

import math

from gravity_env.engine.compiler import Routine
from gravity_env.engine.constants import with_constants
from gravity_env.games.gaining_gravity.options import Options
from gravity_env.games.gaining_gravity.records import PREY_GROUP


def shape(options: Options) -> dict[str, int]:
    """The fields of the rules record that make up the shape, with their values."""
    return {
        "width": options.width,
        "last_square": options.squares - 1,
        "pieces": len(options.pieces),
        "prey": len(options.prey),
        "prey_groups": math.ceil(len(options.prey) / PREY_GROUP),
        "heaviest_prey": max(options.prey.values()),
        "piece_weight": options.piece_weight,
        "split_dice": int(options.split_dice),
        "carry": int(options.carry),
        "num_levels": options.num_levels,
    }


_DEFAULT = shape(Options.model_validate({}))


def fitted_to(options: Options, general: Routine) -> Routine:
    """The quickest form of a routine that is right for these options."""
    return with_constants(general, **_DEFAULT) if shape(options) == _DEFAULT else general
