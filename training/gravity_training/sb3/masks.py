"""Getting the legal actions to a network, where SB3 passes no masks."""

import math
from typing import Any

import numpy as np
import sb3_contrib
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from gravity_env.engine.interface import Array
from gravity_training.policies import MaskablePolicy


def legal_actions(env: VecEnv) -> Array:
    """The masks that sb3-contrib would get from `env`, as booleans of shape (slots, actions)."""
    return get_action_masks(env).reshape(env.num_envs, -1).astype(bool, copy=False)


def collect_masked_rollouts(
    model: Any, env: VecEnv, callback: BaseCallback, *arguments: Any, **keywords: Any
) -> bool:
    """sb3-contrib's `collect_rollouts`, for any on-policy model with a maskable policy.

    The library values the rollout's last observation without its mask. The values of our networks
    depend on the mask, so that one is taken again, before a callback sees the advantages.
    """
    if isinstance(model.policy, MaskablePolicy):
        callback = _LastValueWithMask(model, callback)
    return sb3_contrib.MaskablePPO.collect_rollouts(model, env, callback, *arguments, **keywords)


class _LastValueWithMask(CallbackList):
    def __init__(self, model: Any, callback: BaseCallback):
        super().__init__([callback])
        self.model = model

    @torch.no_grad()
    def _on_rollout_end(self) -> None:
        policy: Any = self.model.policy
        observations = obs_as_tensor(self.locals["new_obs"], self.model.device)
        values = policy.predict_values(observations, legal_actions(self.locals["env"]))
        self.locals["rollout_buffer"].compute_returns_and_advantage(values, self.locals["dones"])
        super()._on_rollout_end()


def space_with_mask(observation_space: Any, action_space: Any) -> spaces.Box:
    """The space of a flat observation that is followed by the mask."""
    size = math.prod(observation_space.shape) + int(action_space.n)
    bound = observation_space.high.max()
    return spaces.Box(-bound, bound, (size,))


class AppendMask(VecEnvWrapper):
    """Puts the mask after the flattened observation, for an SB3 class that passes no masks."""

    def __init__(self, venv: VecEnv):
        super().__init__(venv, space_with_mask(venv.observation_space, venv.action_space))

    def reset(self) -> Array:
        return self._with_mask(self.venv.reset())

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        shown = self._with_mask(observations)
        for slot in np.flatnonzero(dones):
            last = infos[slot].get("terminal_observation")
            if last is not None:
                infos[slot]["terminal_observation"] = np.append(last, shown[slot, last.size :])
        return shown, rewards, dones, infos

    def _with_mask(self, observations: Any) -> Array:
        return np.hstack([observations.reshape(self.num_envs, -1), legal_actions(self.venv)])
