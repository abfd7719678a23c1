"""A config's file of positions, as its learner uses it."""

import warnings

from gravity_env import Game, InputError, Starts, read_positions
from gravity_env.errors import GravityWarning
from gravity_env.records.positions import Positions
from gravity_training.config.schema import Config


def positions_of(config: Config, game: Game) -> Positions:
    """The positions of a config that names some."""
    assert config.positions is not None
    try:
        positions = read_positions(config.positions.file, game)
    except InputError as error:
        raise InputError(f"positions: {error}") from None
    if exam := positions.provenance.exam:
        warnings.warn(
            f"{config.positions.file} holds positions of the exam {exam}, so that exam will "
            "flatter the agent that is trained on them.",
            GravityWarning,
            stacklevel=1,
        )
    return positions


def starts_of(config: Config, game: Game) -> Starts | None:
    """Where the config has a share of its training games begin, if it does."""
    if config.positions is None:
        return None
    return Starts(positions_of(config, game).states, config.positions.share)
