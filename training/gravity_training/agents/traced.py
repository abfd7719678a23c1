"""A checkpoint of `mlp`, `shared_head` or `landing` as an agent. It plays without torch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gravity_env import Game
from gravity_env.engine.interface import Array
from gravity_training.agents.conditions import Conditions
from gravity_training.agents.policy import Forward, PolicyAgent
from gravity_training.checkpoint import Checkpoint
from gravity_training.networks import NetworkSpec
from gravity_training.networks.inference import Inference
from gravity_training.networks.without_torch import graph_of


class TracedAgent(PolicyAgent):
    """It runs its network's graph in compiled code, on a copy of the checkpoint's weights."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        game: Game,
        name: str,
        parameters: Mapping[str, Any],
        seed: int | None = None,
    ):
        parameters = checkpoint.search | dict(parameters)
        super().__init__(game, name, parameters, seed, Conditions.of(checkpoint))
        weights = {key: np.array(array, np.float32) for key, array in checkpoint.weights.items()}
        self.checkpoint = replace(checkpoint, weights=weights)
        spec = NetworkSpec.of(game, self.observation, self.preprocessing)
        graph = graph_of(checkpoint.network, spec, weights, name)
        self._traced = Inference(graph, weights, spec)
        self.thread_safe = not self._runs_users_code(checkpoint)

    def _forward(self, observation: Array, mask: Array) -> tuple[Array, Array]:
        assert self._inference is not None
        return self._inference.forward(observation, mask)

    def _forward_for_search(self) -> Forward:
        return self._traced.forward  # it rounds as the searches of training do

    def _trace(self) -> Inference:
        return self._traced
