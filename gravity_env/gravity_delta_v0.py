"""Gravity Delta as a PettingZoo environment, AEC or parallel."""

from typing import Any

from gravity_env.envs.aec import GravityAEC
from gravity_env.envs.parallel import GravityParallel


def env(**settings: Any) -> GravityAEC:
    """Make the AEC environment. The settings are those of `GravityAEC`.

    They are `observation`, `render_mode`, `illegal_action` and the game's rule options.
    """
    return GravityAEC("gravity_delta_v0", **settings)


raw_env = env  # the checks are built in, so there are no wrappers to leave out


def parallel_env(**settings: Any) -> GravityParallel:
    """Make the parallel environment, in which only the mover's action counts.

    The settings are those of `env`, and `waiting_mask`.
    """
    return GravityParallel("gravity_delta_v0", **settings)
