"""The registry of policy networks, and `NetworkSpec`. This module does not import torch."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gravity_env import Game, InputError
from gravity_env.errors import brief
from gravity_env.registry import Registry
from gravity_training.preprocessing import NO_PREPROCESSING, Preprocessing

MASKED = -1e9  # the logit of an illegal action: finite, so that 0 times its log-probability is 0


@dataclass(frozen=True)
class NetworkSpec:
    """What a network must take and give. It is the first argument of a network's class.

    Attributes:
        game: the game to be played.
        observation_shape: the shape of one observation, after any stacking of frames.
        num_actions: how many scores the network must give.
        row_size: if the observation ends in a row for each action, the length of one; else 0.
        observation: the observation's name, or `None` if it is normalised or stacked.
    """

    game: Game
    observation_shape: tuple[int, ...]
    num_actions: int
    row_size: int = 0
    observation: str | None = None

    @property
    def observation_size(self) -> int:
        """The number of entries in one observation."""
        return math.prod(self.observation_shape)

    @classmethod
    def of(
        cls, game: Game, observation: str, steps: Preprocessing = NO_PREPROCESSING
    ) -> "NetworkSpec":
        """The spec for an observation of `game`, after these steps of preprocessing."""
        kind = game.observation(observation)
        shape = steps.shape_after(kind.shape)
        row_size = len(kind.row) if shape == kind.shape else 0
        name = None if steps.steps else observation
        return cls(game, shape, game.num_actions, row_size, name)


def _adapt(name: str, thing: Any) -> Any:
    """`thing`, if it can build a network."""
    if not callable(thing) or _is_built_network(thing):
        raise InputError(
            f"The network {name!r} must be a class, built as Class(spec, **parameters), "
            f"not {brief(thing)}."
        )
    return thing


def _is_built_network(thing: Any) -> bool:
    return hasattr(thing, "forward") and not isinstance(thing, type)


NETWORKS = Registry("network", _adapt)


def register_network(name: str, network: Any) -> None:
    """Let configs call a network by a short name, and checkpoints use it without `trust`.

    `network` is a `torch.nn.Module` class, or one as `module:attribute`. It is built as
    `Class(spec, **parameters)`, and its `forward(observation, action_mask)` gives a score for each
    action, of shape (n, actions), and a value, of shape (n,).
    """
    NETWORKS.register(name, network)


def is_policy_name(kind: object) -> bool:
    """Whether a network's kind is SB3's name for a policy of its own, such as `MlpPolicy`."""
    return isinstance(kind, str) and bool(re.fullmatch(r"[A-Z]\w*Policy", kind))


def check_shapes(
    needed: Mapping[str, tuple[int, ...]], weights: Mapping[str, Any], source: str
) -> None:
    """Refuse weights that are not exactly the tensors which a network needs."""
    found = {name: np.shape(array) for name, array in weights.items()}
    for name in {**needed, **found}:
        if needed.get(name) != found.get(name):
            raise InputError(
                f"{source} does not fit the network: its tensor {name!r} has the shape "
                f"{found.get(name)}, and {needed.get(name)} is needed."
            )


OUR_NETWORKS = {
    "mlp": f"{__name__}.flat:Mlp",
    "shared_head": f"{__name__}.flat:SharedHead",
    "cnn": f"{__name__}.convolutional:Convolutional",
    "landing": f"{__name__}.landing:Landing",
}
for _name, _reference in OUR_NETWORKS.items():
    register_network(_name, _reference)
