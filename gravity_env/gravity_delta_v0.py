"""Gravity Delta as a PettingZoo AEC environment."""

from typing import Any

from gravity_env.envs.aec import GravityAEC


def env(**settings: Any) -> GravityAEC:
    """Takes `observation`, `render_mode` and the game's options."""
    return GravityAEC("gravity_delta_v0", **settings)


raw_env = env  # the checks are built in, so there are no wrappers to leave out
