"""Policy networks as SB3 policies. Their `shape` is plain data, so that a `.zip` can hold it.

Exported models name these classes by their path, which therefore stays.
"""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3 import DQN
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from gravity_env import load_game
from gravity_env.engine.interface import Array
from gravity_training.networks import NetworkSpec, building
from gravity_training.networks.architecture import Network
from gravity_training.networks.flat import MASKED


def shape_of(network: Network, spec: NetworkSpec, obeys_mask: bool = True) -> dict[str, Any]:
    """A policy's `shape`. One that does not obey the mask still shows it to its network."""
    board = math.prod(spec.observation_shape) - spec.num_actions * spec.row_size
    sizes = {"board": board, "actions": spec.num_actions, "row": spec.row_size}
    game = {"game": spec.game.reference, "options": spec.game.stored_options()}
    inputs = {
        "observation": list(spec.observation_shape),
        "shown": spec.observation,
        "obeys_mask": obeys_mask,
    }
    return {"network": network.model_dump(mode="json")} | sizes | game | inputs


def _observation_shape(shape: dict[str, Any]) -> tuple[int, ...]:
    return tuple(shape.get("observation", [shape["board"] + shape["actions"] * shape["row"]]))


def _network(shape: dict[str, Any]) -> nn.Module:
    # Release 0.1.0 wrote no game, and its networks ask for none.
    game: Any = load_game(shape["game"], **shape["options"]) if "game" in shape else None
    spec = NetworkSpec(
        game, _observation_shape(shape), shape["actions"], shape["row"], shape.get("shown")
    )
    return building.build(Network(**shape["network"]), spec)


def _split(given: Tensor, shape: dict[str, Any]) -> tuple[Tensor, Tensor | None]:
    """The observation, and the mask if one follows it."""
    flat, size = given.float().flatten(1), shape["board"] + shape["actions"] * shape["row"]
    observation = flat[:, :size].unflatten(1, _observation_shape(shape))
    return observation, flat[:, size:] != 0 if flat.shape[1] > size else None


def adam(network: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(network.parameters(), learning_rate, eps=1e-5, fused=True)


def _optimizer(policy: Any, network: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    """Fused Adam, unless `policy_kwargs` ask for another."""
    kind, keywords = policy.optimizer_class, policy.optimizer_kwargs
    usual = {"eps": 1e-5, "fused": True} if kind is torch.optim.Adam else {}
    return kind(network.parameters(), lr=learning_rate, **usual | keywords)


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
        self.optimizer = _optimizer(self, self.network, lr_schedule(1))
        self._needs_mask = building.needs_mask(Network(**self.shape["network"]))

    def outputs(self, given: Tensor, legal: Tensor) -> tuple[Tensor, Tensor]:
        """The network's scores and values."""
        return self.network(_split(given, self.shape)[0], legal)

    def log_chances(self, given: Tensor, masks: Any = None) -> tuple[Tensor, Tensor]:
        """The logarithm of each action's probability, and the value as a column."""
        observation, legal = _split(given, self.shape)
        size = (observation.shape[0], self.shape["actions"])
        if masks is not None:
            legal = torch.as_tensor(masks, device=observation.device).reshape(size).bool()
        elif legal is None and self._needs_mask:
            legal = observation.new_ones(size, dtype=torch.bool)
        scores, values = self.network(observation, legal)
        if legal is not None and self.shape.get("obeys_mask", True):
            scores = scores.masked_fill(~legal, MASKED)
        return scores.log_softmax(1), values[:, None]

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logs, values = self.log_chances(obs, action_masks)
        # The Gumbel-max trick: the largest log plus noise is a draw from the distribution.
        noise = 0 if deterministic else -(-torch.rand_like(logs).clamp_(1e-20).log()).log()
        actions = (logs + noise).argmax(1)
        return actions, values, logs.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logs, values = self.log_chances(obs, action_masks)
        return values, logs.gather(1, actions[:, None])[:, 0], -(logs.softmax(1) * logs).sum(1)

    def get_distribution(self, obs: Tensor, action_masks: Any = None) -> Any:
        return self.action_dist.proba_distribution(self.log_chances(obs, action_masks)[0])

    def predict_values(self, obs: Tensor) -> Tensor:
        return self.log_chances(obs)[1]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"shape": self.shape}  # type: ignore[misc]


class MaskablePolicy(_ActorCritic, MaskableActorCriticPolicy):  # type: ignore[misc]
    """For MaskablePPO."""


class Policy(_ActorCritic, ActorCriticPolicy):  # type: ignore[misc]
    """For PPO, A2C and their like. It obeys a mask that follows the observation."""


class _QNetwork(QNetwork):
    """Duelling action values, with illegal ones so low that no maximum picks them."""

    def __init__(self, shape: dict[str, Any], **settings: Any):
        super().__init__(**settings)
        del self.q_net
        self.shape, self.network = shape, _network(shape)

    def forward(self, obs: Any) -> Tensor:
        observation, legal = _split(obs, self.shape)
        assert legal is not None
        scores, values = self.network(observation, legal)
        scores = scores.masked_fill(~legal, MASKED)
        return scores - scores.amax(1, keepdim=True) + values[:, None]


class QPolicy(DQNPolicy):
    """For DQN. The mask follows the observation.

    An exported one explores by itself, since SB3's `DQN` would draw from all the actions.
    """

    def __init__(self, *arguments: Any, shape: dict[str, Any], **settings: Any):
        self.shape = shape
        super().__init__(*arguments, **settings)
        self.optimizer = _optimizer(self, self.q_net, self.optimizer.defaults["lr"])

    @property
    def network(self) -> Any:
        return self.q_net.network

    def make_q_net(self) -> QNetwork:
        return _QNetwork(self.shape, **self._update_features_extractor(self.net_args)).to(
            self.device
        )

    def _predict(self, obs: Any, deterministic: bool = True) -> Tensor:
        best, rate = super()._predict(obs), self.shape.get("exploration")
        if deterministic or not rate:
            return best
        drawn = obs[:, -self.shape["actions"] :].float().multinomial(1)[:, 0]
        return drawn.where(torch.rand(len(best), device=best.device) < rate, best)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"shape": self.shape}


class MaskedDQN(DQN):
    """DQN that explores among the legal actions only, and in each slot separately."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Array, Any]:
        actions, state = self.policy.predict(observation, state, episode_start, deterministic)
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
