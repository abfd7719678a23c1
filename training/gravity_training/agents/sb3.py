"""An SB3 policy as an agent. `sb3_models` finds out what a model was shown in training."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor

from gravity_env import Game, InputError
from gravity_env.engine.interface import Array
from gravity_training import policies
from gravity_training.agents.conditions import Conditions
from gravity_training.agents.in_torch import TorchAgent, inference_of
from gravity_training.networks.inference import Inference
from gravity_training.preprocessing import Preprocessing

_NO_MEMORY = np.empty((0, 0), np.float32)
_OURS = (policies.MaskablePolicy, policies.Policy)  # their networks are shown the mask


class SB3Agent(TorchAgent):
    """An SB3 policy that nothing else holds, so that its weights stay as they are."""

    def __init__(
        self,
        policy: BasePolicy,
        game: Game,
        name: str,
        parameters: Mapping[str, Any],
        seed: int | None,
        conditions: Conditions,
    ):
        self.policy: Any = policy
        policy.set_training_mode(False)
        observation, steps = conditions.observation, conditions.preprocessing
        _, self.takes_mask = inputs_of(policy, game, name, [observation], steps)
        self._lstm_shape: tuple[int, ...] = (0,)
        if isinstance(policy, RecurrentActorCriticPolicy):
            lstm = policy.lstm_actor
            self._lstm_shape = (2, lstm.num_layers, lstm.hidden_size)  # hidden and cell states
        super().__init__(game, name, parameters, seed, conditions, math.prod(self._lstm_shape))

    def why_no_values(self) -> str | None:
        if isinstance(self.policy, ARSPolicy):
            return "ARS learns none"
        return super().why_no_values()

    def scores_and_values(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        policy = self.policy
        if isinstance(policy, _OURS):
            scores, values = policy.log_probs_and_values(self._as_input(observation, mask), mask)
            return scores, values[:, 0]
        scores = self._scores_in_torch(observation, mask, _NO_MEMORY)
        if isinstance(policy, ARSPolicy):
            return scores, torch.full_like(scores[:, 0], math.nan)
        if isinstance(policy, DQNPolicy | QRDQNPolicy):
            lowest = scores.amin(1, keepdim=True)
            return scores, scores.where(mask.to(scores.device), lowest).amax(1)
        return scores, policy.predict_values(self._as_input(observation, mask))[:, 0]

    def _trace(self) -> Inference | None:
        network = policies.network_of(self.policy)
        return None if network is None or self.takes_mask else inference_of(network)

    def _scores_in_torch(self, observation: Tensor, mask: Tensor, memory: Array) -> Tensor:
        policy = self.policy
        inputs = self._as_input(observation, mask)
        if isinstance(policy, _OURS):
            scores, _values = policy.log_probs_and_values(inputs, mask)
            return scores
        if isinstance(policy, DQNPolicy):
            return policy.q_net(inputs)
        if isinstance(policy, QRDQNPolicy):
            return policy.quantile_net(inputs).mean(1)
        if isinstance(policy, ARSPolicy):
            return policy.action_net(policy.extract_features(inputs, policy.features_extractor))
        if isinstance(policy, RecurrentActorCriticPolicy):
            return self._recurrent_scores(inputs, memory[:, -math.prod(self._lstm_shape) :])
        return policy.get_distribution(inputs).distribution.logits

    def _recurrent_scores(self, inputs: Tensor, lstm_memory: Array) -> Tensor:
        """`lstm_memory` has a row for each game, and is updated."""
        by_game = torch.tensor(lstm_memory, device=self.policy.device).view(-1, *self._lstm_shape)
        lstm_states = tuple(by_game.movedim(0, 2).contiguous())  # two of (layers, games, size)
        episode_starts = by_game.new_zeros(len(by_game))  # a new game's memory is zeros already
        actions, lstm_states = self.policy.get_distribution(inputs, lstm_states, episode_starts)
        lstm_memory[:] = torch.stack(lstm_states).movedim(2, 0).flatten(1).cpu().numpy()
        return actions.distribution.logits

    def _as_input(self, observation: Tensor, mask: Tensor) -> Tensor:
        if self.takes_mask:
            observation = torch.cat([observation.flatten(1), mask], 1)
        shape = self.policy.observation_space.shape
        return observation.reshape(-1, *shape).to(self.policy.device)


def inputs_of(
    policy: BasePolicy, game: Game, name: str, observations: Iterable[str], steps: Preprocessing
) -> tuple[str, bool]:
    """Which of the `observations` has the policy's size, and whether the mask must follow it."""
    shapes = {one: steps.shape_after(game.observation(one).shape) for one in observations}
    # A later entry takes the place of an earlier one, so an exact shape is preferred.
    by_shape: dict[tuple[int, ...] | None, tuple[str, bool]] = {}
    for observation, shape in shapes.items():
        by_shape[(math.prod(shape) + game.num_actions,)] = (observation, True)
    for observation, shape in shapes.items():
        by_shape[(math.prod(shape),)] = (observation, False)
    for observation, shape in shapes.items():
        by_shape[shape] = (observation, False)

    taken = policy.observation_space.shape
    if policy.action_space != spaces.Discrete(game.num_actions) or taken not in by_shape:
        raise InputError(
            f"{name} was not trained on {game!r}: it maps {taken} to {policy.action_space}, but "
            f"needs {' or '.join(map(str, shapes.values()))} to Discrete({game.num_actions}). "
            "For other inputs, add :frame_stack=N or :observation=module:attribute to its name."
        )
    return by_shape[taken]


def new_policy(
    kind: Any, inputs: spaces.Space[Any], actions: spaces.Space[Any], keywords: Mapping[str, Any]
) -> Any:
    """An SB3 policy that is built only to play."""
    if issubclass(kind, ARSPolicy):
        return kind(inputs, actions, **keywords)
    return kind(inputs, actions, ConstantSchedule(0.0), **keywords)


def without_compile_marks(weights: Mapping[str, Any]) -> dict[str, Any]:
    """The weights under the names that they had before any `torch.compile`."""
    return {name.replace("_orig_mod.", ""): tensor for name, tensor in weights.items()}
