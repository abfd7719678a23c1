"""Our networks as SB3 policies. Their `shape` is plain data, so that a `.zip` can hold it."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3 import DQN
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from gravity_env.engine.interface import Array
from gravity_training.hyperparameters import Network
from gravity_training.networks import MASKED, policy_network


def _network(shape: dict[str, Any]) -> nn.Module:
    sizes = (shape["board"], shape["actions"], shape["row"])
    return policy_network(Network(**shape["network"]), *sizes)


def _split(observation: Tensor, shape: dict[str, Any]) -> tuple[Tensor, Tensor | None]:
    """The observation, and the mask if one follows it."""
    size = shape["board"] + shape["actions"] * shape["row"]
    return observation[:, :size], observation[:, size:] if observation.shape[1] > size else None


class _ActorCritic:
    """Stands in for SB3's network, and for its distributions, whose checks are slow."""

    network: nn.Module
    optimizer: torch.optim.Optimizer
    action_dist: Any

    def __init__(self, *arguments: Any, shape: dict[str, Any], **settings: Any):
        self.shape = shape
        super().__init__(*arguments, **settings)

    def _build(self, lr_schedule: Any) -> None:
        self.network = _network(self.shape)
        self.optimizer = adam(self.network, lr_schedule(1))

    def _log_chances(self, observation: Tensor, masks: Any = None) -> tuple[Tensor, Tensor]:
        observation, appended = _split(observation.float(), self.shape)
        scores, values = self.network(observation)
        if (masks := appended if masks is None else masks) is not None:
            illegal = torch.as_tensor(masks, device=scores.device).reshape(scores.shape) == 0
            scores = scores.masked_fill(illegal, MASKED)
        return scores.log_softmax(1), values[:, None]

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logs, values = self._log_chances(obs, action_masks)
        # The Gumbel-max trick: the largest log plus noise is a draw from the distribution.
        noise = 0 if deterministic else -(-torch.rand_like(logs).clamp_(1e-20).log()).log()
        actions = (logs + noise).argmax(1)
        return actions, values, logs.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logs, values = self._log_chances(obs, action_masks)
        return values, logs.gather(1, actions[:, None])[:, 0], -(logs.softmax(1) * logs).sum(1)

    def get_distribution(self, obs: Tensor, action_masks: Any = None) -> Any:
        return self.action_dist.proba_distribution(self._log_chances(obs, action_masks)[0])

    def predict_values(self, obs: Tensor) -> Tensor:
        return self._log_chances(obs)[1]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"shape": self.shape}  # type: ignore[misc]


class MaskablePolicy(_ActorCritic, MaskableActorCriticPolicy):  # type: ignore[misc]
    """For MaskablePPO."""


class Policy(_ActorCritic, ActorCriticPolicy):  # type: ignore[misc]
    """For PPO and A2C. It obeys a mask that follows the observation."""


def adam(network: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(network.parameters(), learning_rate, eps=1e-5, fused=True)


class _QNetwork(QNetwork):
    """Duelling action values, with illegal ones so low that no maximum picks them."""

    def __init__(self, shape: dict[str, Any], **settings: Any):
        super().__init__(**settings)
        del self.q_net
        self.shape, self.network = shape, _network(shape)

    def forward(self, obs: Any) -> Tensor:
        observation, mask = _split(obs.float(), self.shape)
        assert mask is not None
        scores, values = self.network(observation)
        scores = scores.masked_fill(mask == 0, MASKED)
        return scores - scores.amax(1, keepdim=True) + values[:, None]


class QPolicy(DQNPolicy):
    """For `MaskedDQN`. The mask follows the observation."""

    def __init__(self, *arguments: Any, shape: dict[str, Any], **settings: Any):
        self.shape = shape
        super().__init__(*arguments, **settings)
        self.optimizer = adam(self.q_net, self.optimizer.defaults["lr"])

    def make_q_net(self) -> QNetwork:
        return _QNetwork(self.shape, **self._update_features_extractor(self.net_args)).to(
            self.device
        )


class MaskedDQN(DQN):
    """DQN that explores among the legal actions only, and in each slot separately."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Array, Any]:
        actions, state = self.policy.predict(observation, state, episode_start, True)
        if deterministic:
            return actions, state
        explores = np.random.random(actions.shape) < self.exploration_rate
        return np.where(explores, self._random_legal(observation), actions), state

    def _sample_action(self, learning_starts: int, *_: Any, **__: Any) -> tuple[Array, Array]:
        warming_up = self.num_timesteps < learning_starts
        actions = (
            self._random_legal(self._last_obs) if warming_up else self.predict(self._last_obs)[0]
        )
        return actions, actions

    def _random_legal(self, observation: Any) -> Array:
        assert isinstance(self.action_space, spaces.Discrete)
        masks = observation[..., -self.action_space.n :]
        return (masks + np.random.random(masks.shape) / 2).argmax(-1)
