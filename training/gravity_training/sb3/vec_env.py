"""The native Stable-Baselines3 `VecEnv`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from gravity_env import Game, InputError
from gravity_env.engine.interface import Array
from gravity_env.envs.spaces import reset_option
from gravity_env.envs.vector import GravityVectorEnv
from gravity_env.errors import whole_number

# What SB3 may ask of a slot, as if each were an environment of its own.
_SHARED_ATTRIBUTES = ("game", "observation_name", "opponents", "render_mode", "metadata", "spec")
_METHODS = ("action_masks", "render", "position", "set_opponents")


class GravityVecEnv(VecEnv):
    """SB3's view of a `GravityVectorEnv`. Every step returns new arrays, as SB3 needs."""

    def __init__(self, game: str | Game, num_envs: int, **settings: Any):
        self.env = env = GravityVectorEnv(game, num_envs, autoreset_mode="same_step", **settings)
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self.metadata = env.metadata
        self._actions = np.empty(0)

    def reset(self) -> Array:
        positions = [reset_option(options, "position") for options in self._options]
        are_all_same = positions.count(positions[0]) == len(positions)
        # One reset serves all slots if they start alike. Otherwise each slot gets its own.
        for slot, position in enumerate(positions[:1] if are_all_same else positions):
            mask = None if are_all_same else np.arange(self.num_envs) == slot
            options = {"position": position, "reset_mask": mask}
            observation, info = self.env.reset(seed=self._seeds, options=options)

        self._reset_seeds()
        self._reset_options()
        self.reset_infos = _by_slot(info)
        return observation

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, terminated, truncated, info = self.env.step(self._actions)
        done = terminated | truncated
        if "final_info" in info:
            info["illegal_action"] |= info["final_info"]["illegal_action"]
        infos = _by_slot(info | {"TimeLimit.truncated": truncated & ~terminated})

        # As in SB3's own vector environments, a finished slot's info tells of the finished game.
        for slot in np.flatnonzero(done).tolist():
            self.reset_infos[slot] = infos[slot].copy()
            infos[slot]["seat"] = int(info["final_info"]["seat"][slot])
            infos[slot]["terminal_observation"] = info["final_obs"][slot].copy()
        return observation, rewards, done, infos

    def offer_memory(self, observations: Array) -> None:
        """Say where the next step's observations will be copied, so a subclass can write there."""

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        """Say that nothing reads the infos of the steps within, so a subclass may omit them."""
        yield

    def action_masks(self) -> Array:
        """The legal actions in each slot, as booleans."""
        return self.env.action_masks()

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in (*_SHARED_ATTRIBUTES, *_METHODS, "observation_space", "action_space")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if not self.has_attr(attr_name):
            raise AttributeError(f"The environments have no attribute {attr_name!r}.")
        slots = list(self._get_indices(indices))
        if attr_name in _METHODS:
            return [partial(self._call_in, slot, attr_name) for slot in slots]
        owner = self.env if attr_name in _SHARED_ATTRIBUTES else self
        return [getattr(owner, attr_name)] * len(slots)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Swap the `opponents` of all slots, in the games in progress too."""
        if attr_name != "opponents":
            raise AttributeError(f"Only 'opponents' can be set, not {attr_name!r}.")
        self.env_method("set_opponents", value, indices=indices)

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name not in _METHODS:
            raise AttributeError(f"The environments have no method {method_name!r}.")
        if method_name == "position":
            states = self.env.batch.states
            return [states[slot].to_dict() for slot in self._get_indices(indices)]

        is_partial = indices is not None and len(set(self._get_indices(indices))) < self.num_envs
        if is_partial and method_name == "set_opponents":
            raise InputError("Opponents are set for all slots at once. For a mix, use a Pool.")
        results = list(self.env.call(method_name, *method_args, **kwargs))
        if indices is None:
            return results
        return [results[slot] for slot in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[Array | None]:
        return self.env_method("render")

    def close(self) -> None:
        self.env.close()

    def _call_in(self, slot: int, name: str, *arguments: Any) -> Any:
        return self.env_method(name, *arguments, indices=slot)[0]


def _by_slot(info: dict[str, Any]) -> list[dict[str, Any]]:
    """Turn Gymnasium's dict of arrays into SB3's list with a dict for each slot.

    `map` and `zip` keep the loop over the slots out of Python.
    """
    columns = (
        zip(repeat(key), values if values.ndim > 1 else values.tolist())
        for key, values in info.items()
        if not key.startswith(("_", "final_"))
    )
    return list(map(dict, zip(*columns, strict=True)))


def make_vec_env(
    game: str | Game, num_envs: int = 1, seed: int | None = None, **settings: Any
) -> GravityVecEnv:
    """An SB3 `VecEnv` of single-agent games, with masks for MaskablePPO.

    `settings` are `opponents`, `seat`, `observation`, `illegal_action`, `threads`, `render_mode`,
    `starts` and the game's rule options, as for `gymnasium.make`.
    """
    env = GravityVecEnv(game, num_envs, **settings)
    if seed is not None:
        env.seed(whole_number("seed", seed, 0))
    return env
