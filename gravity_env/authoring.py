"""Everything that a game of your own needs to import. `examples/pig.py` uses most of it.

This includes `Game` and `register_game`, and Numba's `int64`.
"""

from typing import Any

import numpy as np
from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, compiled, inlined, routine
from gravity_env.engine.interface import (
    BOT,
    CHANCE,
    DECISION,
    HEADER,
    NOBODY,
    RULES_HEADER,
    TRUNCATED,
    WON,
)
from gravity_env.engine.intrinsics import clone
from gravity_env.engine.randomness import below, derive
from gravity_env.engine.sparse_network import INPUTS, put, put_one_of
from gravity_env.games.afterstates import Afterstates
from gravity_env.games.game import BotKind, Game
from gravity_env.games.landings import BAGS, Landings, add_input, end_landing
from gravity_env.games.observations import Observation
from gravity_env.games.registration import register_game
from gravity_env.games.state import impossible
from gravity_env.games.wording import Wording
from gravity_env.pictures.scene import Box, Line, Polygon, Scene, Text
from gravity_env.schema import Real, Schema, Whole
from gravity_env.solver.problem import Problem, Responding
from gravity_env.solver.problems import register_solver

__all__ = [
    "BAGS",
    "BOT",
    "CHANCE",
    "DECISION",
    "FLOATS",
    "INPUTS",
    "NOBODY",
    "TRUNCATED",
    "WON",
    "Afterstates",
    "BotKind",
    "Box",
    "Game",
    "Landings",
    "Line",
    "Observation",
    "Polygon",
    "Problem",
    "Real",
    "Record",
    "Responding",
    "Scene",
    "Schema",
    "Text",
    "Whole",
    "Wording",
    "add_input",
    "below",
    "clone",
    "compiled",
    "derive",
    "end_landing",
    "impossible",
    "inlined",
    "int64",
    "put",
    "put_one_of",
    "register_game",
    "register_solver",
    "routine",
    "rules_record",
    "state_record",
]


def state_record(**fields: Any) -> np.dtype[Any]:
    """The dtype of a state: `legal`, `phase`, `mover`, `winner` and `reason`, then `fields`.

    >>> state_record(scores=("i2", 2), turn="i2").names[-2:]
    ('scores', 'turn')
    """
    return np.dtype([*HEADER, *fields.items()], align=True)


def rules_record(**fields: Any) -> np.dtype[Any]:
    """The dtype of the rules: `players` and the engine's own fields, then `fields`."""
    return np.dtype([*RULES_HEADER, *fields.items()], align=True)
