"""The `VecEnv` wrappers around a learner's games, and the checks that its agent can do without.

A checkpoint normalises and stacks its observations as `VecNormalize` and `VecFrameStack` did. It
could not repeat what any other wrapper does to them, so such a change is refused.
"""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import (
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.registry import imported, reference_to, users_code
from gravity_training.agents.wrappers import wrappers_of
from gravity_training.config.sections import Part, with_keywords
from gravity_training.sb3.masks import AppendMask

_KNOWN = (VecNormalize, VecFrameStack, VecMonitor, AppendMask)


def wrapped(env: VecEnv, parts: Iterable[Part]) -> VecEnv:
    """`env` inside a config's `wrappers`, the first of them innermost."""
    for name, keywords in with_keywords(parts):
        kind = imported("wrapper", name)
        with users_code(f"The wrapper {name!r} failed when built as Class(venv, **keywords)"):
            wrapper = kind(env, **copy.deepcopy(keywords))
        if not isinstance(wrapper, VecEnvWrapper):
            raise InputError(f"The wrapper {name!r} must be a VecEnvWrapper, not {brief(wrapper)}.")
        if wrapper.action_space != env.action_space:
            raise InputError(f"The wrapper {name!r} changes the actions, which must be the game's.")
        has_same_shape = wrapper.observation_space.shape == env.observation_space.shape
        if not has_same_shape and kind is not VecFrameStack:
            raise _refusal([wrapper])
        env = wrapper
    return env


def stacking_first(parts: Iterable[Part]) -> list[Part]:
    """The same wrappers, with any `VecFrameStack` moved inside `VecNormalize`.

    SB3's replay buffers take their raw observations from `VecNormalize`, and fail unless those have
    the shape of the stacked frames.
    """
    ordered: list[Part] = []
    normalizer_at = None
    for part in parts:
        ((name, _),) = with_keywords([part])
        kind = imported("wrapper", name)
        if kind is VecFrameStack and normalizer_at is not None:
            ordered.insert(normalizer_at, part)
            continue
        if kind is VecNormalize and normalizer_at is None:
            normalizer_at = len(ordered)
        ordered.append(part)
    return ordered


def has_own_wrappers(env: VecEnv | None) -> bool:
    return any(type(wrapper) not in _KNOWN for wrapper in wrappers_of(env))


def check_outputs(env: Any, observations: Any, rewards: Any = None) -> None:
    """Refuse what a stack of wrappers has just returned, if a checkpoint could not do the same.

    The observations are followed outward from the games. `VecNormalize` and `VecFrameStack` keep
    what they were given, so each stretch of other wrappers can be checked on its own.
    """
    own = [wrapper for wrapper in wrappers_of(env) if type(wrapper) not in _KNOWN]
    has_a_reward_each = np.shape(rewards) == (env.num_envs,)
    if rewards is not None and not (has_a_reward_each and np.isfinite(rewards).all()):
        raise InputError(f"{_named(own)} must give a finite reward for each slot.")
    if not np.isfinite(observations).all():
        raise InputError(f"{_named(own)} gave an observation with NaN or an infinity in it.")

    expected = env.unwrapped.observations
    stretch: list[VecEnvWrapper] = []
    for wrapper in wrappers_of(env):
        if type(wrapper) is VecNormalize:
            _check_stretch(stretch, expected, wrapper.old_obs)
            expected = wrapper.normalize_obs(wrapper.old_obs)
            stretch = []
        elif type(wrapper) is VecFrameStack:
            stack: Any = wrapper.stacked_obs
            frames = np.split(stack.stacked_obs, stack.n_stack, stack.stack_dimension)
            _check_stretch(stretch, expected, frames[-1])
            expected = stack.stacked_obs
            stretch = []
        elif type(wrapper) is AppendMask:
            observations = observations[:, : expected[0].size].reshape(expected.shape)
        elif type(wrapper) not in _KNOWN:
            stretch.append(wrapper)
    _check_stretch(stretch, expected, observations)


class Checked(VecEnvWrapper):
    """Checks each step of a `Learner`'s wrappers. An SB3 model has a callback for that."""

    def reset(self) -> Any:
        observations = self.venv.reset()
        check_outputs(self.venv, observations)
        return observations

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        check_outputs(self.venv, observations, rewards)
        return np.asarray(observations, np.float32), rewards, dones, infos


def _check_stretch(wrappers: list[VecEnvWrapper], given: Any, returned: Any) -> None:
    may_change = any(getattr(type(wrapper), "training_only", False) for wrapper in wrappers)
    if wrappers and not may_change and not np.array_equal(given, returned):
        raise _refusal(wrappers)


def _named(wrappers: list[VecEnvWrapper]) -> str:
    return "The wrapper " + " or ".join(repr(reference_to(type(one))) for one in wrappers)


def _refusal(wrappers: list[VecEnvWrapper]) -> InputError:
    return InputError(
        f"{_named(wrappers)} changes the observations, and a checkpoint could not do the same "
        "where it plays; it can for VecNormalize and VecFrameStack. Make the change in a function "
        "of your own, as `observation: module:attribute`. If it is only noise, which the agent "
        "should play without, give the class `training_only = True`."
    )
