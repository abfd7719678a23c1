"""Our policy networks as SB3 policies.

Exported models name these classes by their path, which therefore stays. Each policy is built from a
`shape`: plain data that a `.zip` can hold, which `shape_of` describes.

A policy finds the legal actions in the first of these places that has them:

1. the argument `action_masks`;
2. the end of its input, if that is a flat observation followed by the mask;
3. the first entry of each action's row, in an observation such as `features`.

With none of those, every action counts as legal.
"""

import math
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from gravity_env import load_game
from gravity_training.networks import NetworkSpec, building
from gravity_training.networks.architecture import Network
from gravity_training.networks.layers import MASKED


def shape_of(network: Network, spec: NetworkSpec, obeys_mask: bool = True) -> dict[str, Any]:
    """A policy's `shape`, which has these keys:

    network        the network's architecture
    board          how many entries of the observation come before the actions' rows
    actions        the number of actions
    row            the length of each action's row, or 0 if there are no rows
    game, options  the game, as `load_game` takes it
    observation    the shape of one observation
    shown          the observation's name, or None if it is normalised or stacked
    obeys_mask     whether illegal actions get no probability; the network sees the mask anyway
    """
    return {
        "network": network.model_dump(mode="json"),
        "board": math.prod(spec.observation_shape) - spec.num_actions * spec.row_size,
        "actions": spec.num_actions,
        "row": spec.row_size,
        "game": spec.game.reference,
        "options": spec.game.stored_options(),
        "observation": list(spec.observation_shape),
        "shown": spec.observation,
        "obeys_mask": obeys_mask,
    }


def _migrated(shape: dict[str, Any]) -> dict[str, Any]:
    """A `shape` with the keys filled in that the first exports lacked.

    Those had flat observations as the game gives them, and named no game.
    """
    first_form = {
        "game": None,
        "observation": [shape["board"] + shape["actions"] * shape["row"]],
        "shown": "features" if shape["row"] else "board",
        "obeys_mask": True,
    }
    return first_form | shape


def _build_network(shape: dict[str, Any]) -> nn.Module:
    game: Any = shape["game"] and load_game(shape["game"], **shape["options"])
    observation_shape = tuple(shape["observation"])
    spec = NetworkSpec(game, observation_shape, shape["actions"], shape["row"], shape["shown"])
    return building.build(Network(**shape["network"]), spec)


def _network_inputs(obs: Tensor, action_masks: Any, shape: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """The observations in the network's shape, and the legal actions as booleans."""
    flat = obs.float().flatten(1)
    size = shape["board"] + shape["actions"] * shape["row"]  # of the observation, without a mask
    if action_masks is not None:
        masks = torch.as_tensor(action_masks, device=flat.device).reshape(-1, shape["actions"])
    elif flat.shape[1] > size:
        masks = flat[:, size:]
    elif shape["row"] and shape["shown"]:
        masks = flat[:, shape["board"] :: shape["row"]]
    else:
        masks = flat.new_ones(len(flat), shape["actions"])
    return flat[:, :size].unflatten(1, shape["observation"]), masks.bool()


def adam(network: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(network.parameters(), learning_rate, eps=1e-5, fused=True)


def _optimizer(policy: Any, network: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    """Fused Adam, unless `policy_kwargs` ask for another optimiser."""
    optimizer_class = policy.optimizer_class
    defaults = {"eps": 1e-5, "fused": True} if optimizer_class is torch.optim.Adam else {}
    settings = defaults | policy.optimizer_kwargs
    return optimizer_class(network.parameters(), lr=learning_rate, **settings)


class _ActorCritic:
    """A mixin that gives an SB3 actor-critic policy one of our networks in place of its own.

    It also does without SB3's distributions where it can, since their checks are slow.
    """

    network: nn.Module
    optimizer: torch.optim.Optimizer
    action_dist: Any

    def __init__(self, *arguments: Any, shape: dict[str, Any], **settings: Any):
        self.shape = _migrated(shape)
        settings.pop("use_sde", None)  # A2C and PPO pass it, but it is for continuous actions
        super().__init__(*arguments, **settings)

    def _build(self, lr_schedule: Any) -> None:
        self.network = _build_network(self.shape)
        self.optimizer = _optimizer(self, self.network, lr_schedule(1))

    def logits_and_values(self, obs: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor]:
        """The masked logits, of shape (n, actions), and the values, of shape (n,)."""
        observations, legal = _network_inputs(obs, action_masks, self.shape)
        logits, values = self.network(observations, legal)
        if self.shape["obeys_mask"]:
            logits = logits.masked_fill(~legal, MASKED)
        return logits, values

    def log_probs_and_values(self, obs: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor]:
        """The logarithm of each action's probability, and the values as a column."""
        logits, values = self.logits_and_values(obs, action_masks)
        return logits.log_softmax(1), values[:, None]

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self.log_probs_and_values(obs, action_masks)
        if deterministic:
            actions = log_probs.argmax(1)
        else:
            # The Gumbel-max trick: the largest sum is a draw from the distribution.
            uniforms = torch.rand_like(log_probs).clamp_(1e-20)
            actions = (log_probs - (-uniforms.log()).log()).argmax(1)
        return actions, values, log_probs.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self.log_probs_and_values(obs, action_masks)
        entropy = -(log_probs.softmax(1) * log_probs).sum(1)
        return values, log_probs.gather(1, actions[:, None])[:, 0], entropy

    def get_distribution(self, obs: Tensor, action_masks: Any = None) -> Any:
        log_probs, _values = self.log_probs_and_values(obs, action_masks)
        return self.action_dist.proba_distribution(log_probs)

    def predict_values(self, obs: Tensor, action_masks: Any = None) -> Tensor:
        _logits, values = self.logits_and_values(obs, action_masks)
        return values[:, None]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"shape": self.shape}  # type: ignore[misc]


class MaskablePolicy(_ActorCritic, MaskableActorCriticPolicy):  # type: ignore[misc]
    """The policy for the algorithms that pass masks: MaskablePPO and MaskableA2C."""


class Policy(_ActorCritic, ActorCriticPolicy):  # type: ignore[misc]
    """The policy for PPO, A2C and their like, which pass no masks."""


class DuellingQNetwork(QNetwork):
    """Action values, with the illegal ones so low that no maximum picks them.

    Q(s, a) = value(s) + logit(s, a) - max over legal b of logit(s, b)
    """

    def __init__(self, shape: dict[str, Any], **settings: Any):
        super().__init__(**settings)
        del self.q_net
        self.shape = shape
        self.network = _build_network(shape)

    def forward(self, obs: Any, action_masks: Any = None) -> Tensor:
        observations, legal = _network_inputs(obs, action_masks, self.shape)
        logits, values = self.network(observations, legal)
        logits = logits.masked_fill(~legal, MASKED)
        return values[:, None] + (logits - logits.amax(1, keepdim=True))


class QPolicy(DQNPolicy):
    """The policy for DQN.

    An exported policy explores by itself, since SB3's `DQN` would draw from all the actions, legal
    or not.
    """

    def __init__(self, *arguments: Any, shape: dict[str, Any], **settings: Any):
        self.shape = _migrated(shape)
        super().__init__(*arguments, **settings)
        self.optimizer = _optimizer(self, self.q_net, self.optimizer.defaults["lr"])

    @property
    def network(self) -> Any:
        return self.q_net.network

    def make_q_net(self) -> QNetwork:
        settings = self._update_features_extractor(self.net_args)
        return DuellingQNetwork(self.shape, **settings).to(self.device)

    def _predict(self, obs: Any, deterministic: bool = True) -> Tensor:
        best = super()._predict(obs)
        exploration_rate = self.shape.get("exploration")
        if deterministic or not exploration_rate:
            return best

        _observations, legal = _network_inputs(obs, None, self.shape)
        drawn = legal.float().multinomial(1)[:, 0]
        explores = torch.rand(len(best), device=best.device) < exploration_rate
        return drawn.where(explores, best)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"shape": self.shape}


class LayersOfPolicy(nn.Module):
    """The layers of SB3's own actor-critic policy as a policy network, so that it can be traced."""

    features_extractor: nn.Module
    pi_features_extractor: nn.Module
    vf_features_extractor: nn.Module
    mlp_extractor: Any
    action_net: nn.Module
    value_net: nn.Module

    def __init__(self, policy: Any):
        super().__init__()
        self._modules = policy._modules  # the same dict, so that it sees a layer being replaced
        self.shares_features = policy.share_features_extractor

    def forward(self, observation: Tensor, action_mask: Tensor) -> tuple[Tensor, Tensor]:
        if self.shares_features:
            latent_pi, latent_vf = self.mlp_extractor(self.features_extractor(observation))
        else:
            latent_pi = self.mlp_extractor.forward_actor(self.pi_features_extractor(observation))
            latent_vf = self.mlp_extractor.forward_critic(self.vf_features_extractor(observation))
        return self.action_net(latent_pi), self.value_net(latent_vf)[:, 0]


_layers_of: WeakKeyDictionary[nn.Module, LayersOfPolicy] = WeakKeyDictionary()


def network_of(policy: Any) -> nn.Module | None:
    """The policy network that makes an actor-critic policy's logits and values, if there is one.

    A subclass may make them in any other way, and so has none.
    """
    if type(policy) in (MaskablePolicy, Policy):
        return policy.network
    if type(policy) not in (MaskableActorCriticPolicy, ActorCriticPolicy):
        return None

    inputs, actions = policy.observation_space, policy.action_space
    is_plain = isinstance(inputs, spaces.Box) and inputs.dtype == np.float32  # SB3 scales images
    if not (is_plain and isinstance(actions, spaces.Discrete)):
        return None
    if policy not in _layers_of:
        no_game: Any = None
        _layers_of[policy] = LayersOfPolicy(policy)
        building.note_spec(_layers_of[policy], NetworkSpec(no_game, inputs.shape, int(actions.n)))
    return _layers_of[policy]
