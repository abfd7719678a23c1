"""What the PettingZoo and Gymnasium environments have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from gravity_env.errors import InputError, brief
from gravity_env.games.game import Game


def observation_box(game: Game, observation: str, *batch_shape: int) -> spaces.Box:
    """The space of one observation, or of a batch of them."""
    kind = game.observation(observation)
    return spaces.Box(-kind.bound, kind.bound, (*batch_shape, *kind.shape), np.float32)


def reset_option(options: object, key: str) -> Any:
    """The value of `key` in `reset`'s options, or `None`.

    Unknown keys are no error, since PettingZoo and Gymnasium require that.
    """
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"The options of reset() must be a dict, not {brief(options)}.")
    return None if options is None else options.get(key)
