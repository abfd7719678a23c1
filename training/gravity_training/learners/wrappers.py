"""The `VecEnv` wrappers around a learner's games."""

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecFrameStack, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from gravity_env import InputError
from gravity_env.engine.interface import Array
from gravity_env.errors import brief
from gravity_env.registry import imported, users_code
from gravity_training.config.sections import Part, with_keywords


def wrapped(env: VecEnv, parts: Iterable[Part]) -> VecEnv:
    """`env` inside a config's `wrappers`, the first of them innermost."""
    for name, keywords in with_keywords(parts):
        inside, kind = _Tap(env), imported("wrapper", name)
        with users_code(f"The wrapper {name!r} failed when built as Class(venv, **keywords)"):
            wrapper = kind(inside, **copy.deepcopy(keywords))
        if not isinstance(wrapper, VecEnvWrapper):
            raise InputError(f"The wrapper {name!r} must be a VecEnvWrapper, not {brief(wrapper)}.")
        env = _Checked(wrapper, name, inside)
    return env


class _Tap(VecEnvWrapper):
    """Remembers the observations that went into a wrapper."""

    unsaved = ("passed",)
    passed: Any = None

    def reset(self) -> Any:
        self.passed = np.array(observation := self.venv.reset())
        return observation

    def step_wait(self) -> VecEnvStepReturn:
        stepped = self.venv.step_wait()
        self.passed = np.array(stepped[0])
        return stepped


class _Checked(VecEnvWrapper):
    """Names a wrapper that fails, and refuses one whose observations a checkpoint would lack."""

    def __init__(self, wrapper: VecEnvWrapper, name: str, inside: _Tap):
        super().__init__(wrapper)
        self._what, self._inside = f"The wrapper {name!r}", inside
        self._is_kept = type(wrapper) in (VecNormalize, VecFrameStack)
        self._may_change = self._is_kept or getattr(type(wrapper), "training_only", False)
        if wrapper.action_space != inside.action_space:
            raise InputError(f"{self._what} changes the actions, which an agent's are not free to.")
        if not self._is_kept and wrapper.observation_space.shape != inside.observation_space.shape:
            raise self._refusal()

    def reset(self) -> Any:
        with users_code(f"{self._what} failed in reset"):
            return self._checked(self.venv.reset())

    def step_async(self, actions: Array) -> None:
        with users_code(f"{self._what} failed in step_async"):
            self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        with users_code(f"{self._what} failed in step_wait"):
            observation, rewards, done, infos = self.venv.step_wait()
            if np.shape(rewards) != (self.num_envs,) or not np.isfinite(rewards).all():
                raise InputError(f"{self._what} must give a finite reward for each slot.")
            return self._checked(observation), rewards, done, infos

    def _checked(self, observation: Any) -> Array:
        if np.shape(observation)[1:] != self.observation_space.shape:
            raise self._refusal()
        if not np.isfinite(observation).all():
            raise InputError(f"{self._what} gave an observation with NaN or an infinity in it.")
        if not (self._may_change or np.array_equal(observation, self._inside.passed)):
            raise self._refusal()
        return np.asarray(observation, np.float32)

    def _refusal(self) -> InputError:
        return InputError(
            f"{self._what} changes the observations, and a checkpoint could not do the same where "
            "it plays; it can for VecNormalize and VecFrameStack. Make the change in a function of "
            "your own, as `observation: module:attribute`. If it is only noise, which the agent "
            "should play without, give the class `training_only = True`."
        )


class AppendMask(VecEnvWrapper):
    """Puts the mask after the flattened observation, for the algorithms that pass no masks."""

    def __init__(self, env: VecEnv):
        inner: Any = env.observation_space
        size, bound = math.prod(inner.shape) + env.action_space.n, inner.high.max()  # type: ignore[attr-defined]
        super().__init__(env, spaces.Box(-bound, bound, (int(size),)))

    def reset(self) -> Array:
        return self._with_mask(self.venv.reset())

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, done, infos = self.venv.step_wait()
        shown = self._with_mask(observation)
        for slot in np.flatnonzero(done) if infos[0] else ():
            if (last := infos[slot].get("terminal_observation")) is not None:
                infos[slot]["terminal_observation"] = np.append(last, shown[slot, last.size :])
        return shown, rewards, done, infos

    def _with_mask(self, observation: Any) -> Array:
        masks = self.unwrapped.action_masks()  # type: ignore[attr-defined]
        return np.hstack([observation.reshape(self.num_envs, -1), masks])
