"""Every game's ids in the registries of PettingZoo and Gymnasium."""

import gymnasium
import pettingzoo

from gravity_env.games import GAMES


def register_all() -> None:
    for game in GAMES:
        arguments = {"game": f"{game.name}_v{game.version}"}
        pettingzoo.register(
            "aec",
            f"gravity_env/{game.name}-v{game.version}",
            entry_point="gravity_env.envs.aec:GravityAEC",
            kwargs=arguments,
        )
        gymnasium.register(
            f"gravity_env/{game.title.replace(' ', '')}-v{game.version}",
            entry_point="gravity_env.envs.single:GravityEnv",
            vector_entry_point="gravity_env.envs.vector:GravityVectorEnv",
            kwargs=arguments,
        )
