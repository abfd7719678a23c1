"""The last step of reading a run's state of version 1 or 2, which needs the run's learner.

Until version 3, a model that passed no masks got them after each observation, and its replay buffer
could hold observations and rewards as `VecNormalize` had shown them. Only the learner knows the
shapes by which to take those apart.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize, unwrap_vec_normalize

from gravity_env.engine.interface import Array
from gravity_training.agents.wrappers import wrappers_of
from gravity_training.learners.learner import Learner
from gravity_training.learners.sb3 import SB3Learner
from gravity_training.sb3.masks import AppendMask, legal_actions

_MASKS_OF = {"observations": "action_masks", "next_observations": "next_action_masks"}


def load_older_state(learner: Learner, saved: dict[str, Any]) -> None:
    """Like `learner.load_state_dict`, for a state that was written before version 3."""
    if not isinstance(learner, SB3Learner):
        learner.load_state_dict(saved)
        return
    model = learner.model
    saved_model = saved["model"]
    normalizer = unwrap_vec_normalize(model.env)
    was_normalized = normalizer is not None and _holds_normalized_steps(saved)
    was_swapped = _stack_first(learner, saved)
    _split_masks(model, saved_model)
    learner.load_state_dict(saved)
    learner.scheduled_numbers.take_over()

    if normalizer and was_normalized:
        buffer = model.replay_buffer
        for name in _MASKS_OF:
            if hasattr(buffer, name):
                filled = getattr(buffer, name)[: buffer.size() + 1]
                filled[:] = normalizer.unnormalize_obs(filled)
        buffer.rewards[:] = normalizer.unnormalize_reward(buffer.rewards)
        model._last_original_obs = normalizer.unnormalize_obs(model._last_obs)
    if normalizer and was_swapped:
        normalizer.old_obs = model._last_original_obs
        stack: Any = next(one for one in wrappers_of(model.env) if type(one) is VecFrameStack)
        stack.stacked_obs.stacked_obs[:] = model._last_original_obs
    if model._last_obs is None:  # version 1 had no wrappers, and kept only the games
        _show_saved_games(model, learner.config.observation)


def _saved_wrappers(saved: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The states of the wrappers, outermost first."""
    wrapper = saved.get("_wrapped")
    while wrapper:
        yield wrapper
        wrapper = wrapper.get("venv")


def _holds_normalized_steps(saved: dict[str, Any]) -> bool:
    """A buffer held raw steps only if the normaliser's observations had the model's shape."""
    if "replay_buffer" not in saved["model"]:
        return False
    normalizer = next(one for one in _saved_wrappers(saved) if "ret_rms" in one)
    return bool(normalizer["old_obs"].shape != saved["model"]["_last_obs"].shape)


def _stack_first(learner: SB3Learner, saved: dict[str, Any]) -> bool:
    """Follow `wrappers.stacking_first`, if that has moved the stack. Returns whether it has."""
    fresh = list(wrappers_of(learner.get_env()))
    states = list(_saved_wrappers(saved))[::-1]
    normalizer_at = next((at for at, one in enumerate(states) if "ret_rms" in one), None)
    if normalizer_at is None or type(fresh[normalizer_at]) is VecNormalize:
        return False
    stack_at = next(at for at, one in enumerate(states) if "stacked_obs" in one)
    frames = fresh[normalizer_at].stacked_obs
    statistics = states[normalizer_at].get("obs_rms", {})
    for name in statistics.keys() & {"mean", "var"}:
        statistics[name] = np.concatenate([statistics[name]] * frames.n_stack, frames.repeat_axis)
    states.insert(normalizer_at, states.pop(stack_at))
    states[0].pop("venv", None)
    for inner, outer in pairwise(states):
        outer["venv"] = inner
    saved["_wrapped"] = states[-1]
    return True


def _split_masks(model: Any, saved: dict[str, Any]) -> None:
    """Take the masks off the saved observations, unless the model still gets them there."""
    shape = model.observation_space.shape

    def split(array: Array, leading_axes: int) -> tuple[Array, Array]:
        leading = array.shape[:leading_axes]
        flat = array.reshape(*leading, math.prod(array.shape[leading_axes:]))
        observations, masks = np.split(flat, [math.prod(shape)], axis=-1)
        return observations.reshape(*leading, *shape), masks != 0

    for name in ("_last_obs", "_last_original_obs"):
        if name in saved:
            saved[name] = split(saved[name], 1)[0]
    buffer = saved.get("replay_buffer", {})
    for name, masks_name in _MASKS_OF.items():
        if name in buffer:
            buffer[name]["filled"], masks = split(buffer[name]["filled"], 2)
            if masks.size and hasattr(model.replay_buffer, masks_name):
                getattr(model.replay_buffer, masks_name)[: len(masks)] = masks


def _show_saved_games(model: Any, observation: str) -> None:
    games = model.env.unwrapped
    observations = games.env.batch.states.observe(observation)
    if isinstance(model.env, AppendMask):
        observations = np.hstack([observations.reshape(model.n_envs, -1), legal_actions(games)])
    model._last_obs = observations
    model._last_episode_starts = np.ones(model.n_envs, bool)
