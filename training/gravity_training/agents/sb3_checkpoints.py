"""Checkpoints whose network is one of SB3's policies: making one, and playing one."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import sb3_contrib
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import FlattenExtractor, NatureCNN

from gravity_env import Game
from gravity_env.registry import imported, reference_to, users_code
from gravity_training import policies
from gravity_training.agents.conditions import Conditions
from gravity_training.agents.sb3 import SB3Agent, new_policy, without_compile_marks
from gravity_training.agents.sb3_models import agent_for_model
from gravity_training.checkpoint import Checkpoint
from gravity_training.config import sb3_arguments
from gravity_training.networks import building
from gravity_training.networks.architecture import Network


def is_policy(kind: object) -> bool:
    """Whether `kind` is the class of an SB3 policy."""
    return isinstance(kind, type) and issubclass(kind, BasePolicy)


@cache
def library_classes() -> frozenset[str]:
    """What needs no trust: SB3's own policies and feature extractors, and torch's activations."""
    classes: list[type] = [FlattenExtractor, NatureCNN]
    for library in (stable_baselines3, sb3_contrib):
        for algorithm in vars(library).values():
            if isinstance(algorithm, type) and issubclass(algorithm, BaseAlgorithm):
                classes += algorithm.policy_aliases.values()
    activations = [f"torch.nn:{name}" for name in torch.nn.modules.activation.__all__]
    return frozenset([*map(reference_to, classes), *activations])


def stored_agent(
    checkpoint: Checkpoint,
    game: Game,
    name: str,
    parameters: Mapping[str, Any],
    seed: int | None,
) -> SB3Agent:
    """The agent for a checkpoint whose network is an SB3 policy."""
    kind = imported("network", checkpoint.network.kind)
    shape = checkpoint.preprocessing.shape_after(game.observation(checkpoint.observation).shape)
    inputs = spaces.Box(-np.inf, np.inf, shape)
    actions = spaces.Discrete(game.num_actions)

    def build() -> Any:
        with users_code(f"The policy of {name} could not be built"):
            keywords = sb3_arguments.with_classes("network", checkpoint.network.parameters)
            return new_policy(kind, inputs, actions, keywords)

    policy = building.build_for_play(build, checkpoint.weights, name)
    return SB3Agent(policy, game, name, parameters, seed, Conditions.of(checkpoint))


def checkpoint_of(model: BaseAlgorithm, game: Game, algorithm: str) -> Checkpoint | None:
    """A model that was trained outside our trainer as a checkpoint, if it can be one."""
    agent = agent_for_model(model, game)
    if isinstance(agent.policy, policies.MaskablePolicy | policies.Policy | policies.QPolicy):
        return None
    network = _architecture_of(model)
    if network is None:
        return None
    return Checkpoint(
        game,
        algorithm,
        agent.observation,
        network,
        without_compile_marks(building.weights_of(agent.policy)),
        preprocessing=agent.preprocessing,
        value_units=agent.value_units,
    )


def _architecture_of(model: BaseAlgorithm) -> Network | None:
    """How a checkpoint names a model's policy, unless its keywords cannot be written as data."""
    keywords = {
        key: value for key, value in model.policy_kwargs.items() if not key.startswith("optimizer_")
    }
    architecture = {"kind": model.policy_class, "parameters": keywords}
    try:
        return Network(**json.loads(json.dumps(architecture, default=_class_name)))
    except TypeError:
        return None


def _class_name(thing: object) -> str:
    """A class as `module:attribute`. Anything else is a `TypeError`, as `json.dumps` expects."""
    if not isinstance(thing, type) or "<locals>" in thing.__qualname__:
        raise TypeError
    name = thing.__name__
    if vars(torch.nn).get(name) is thing:
        return f"torch.nn:{name}"
    return reference_to(thing)
