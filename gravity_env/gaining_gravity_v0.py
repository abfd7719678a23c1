"""Gaining Gravity as a PettingZoo environment, AEC or parallel."""

from typing import Any

from gravity_env.envs.aec import GravityAEC
from gravity_env.envs.parallel import GravityParallel


def env(**settings: Any) -> GravityAEC:
    """Takes `observation`, `render_mode` and the game's options."""
    return GravityAEC("gaining_gravity_v0", **settings)


raw_env = env  # the checks are built in, so there are no wrappers to leave out


def parallel_env(**settings: Any) -> GravityParallel:
    """Takes what `env` takes, and `waiting_mask`. Only the mover's action counts."""
    return GravityParallel("gaining_gravity_v0", **settings)
