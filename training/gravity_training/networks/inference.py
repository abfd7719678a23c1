"""`Inference`: a policy network's graph with fixed weights. It needs no torch."""

from functools import partial
from typing import Any

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.games.landings import LandingReader
from gravity_env.nn.operations import Graph, SparseLinear, rounding_as_torch
from gravity_env.nn.outputs import write_outputs
from gravity_env.nn.passes import Passes
from gravity_env.storage.tensor_files import Tensors
from gravity_training.networks import MASKED, NetworkSpec


class Inference:
    """A policy network that only plays. Any number of threads may call its `forward` at once."""

    def __init__(self, graph: Graph, weights: Tensors, spec: NetworkSpec):
        self.graph = graph
        self.weights = weights
        self._spec = spec
        self._idle: list[Passes] = []

    def forward(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """The logits, (n, actions), with `MASKED` for illegal actions, and the values, (n,)."""
        # Compiled code checks no bounds, and these refuse arrays of any other size.
        count = len(masks)
        flat = np.ascontiguousarray(observations, np.float32).reshape(
            count, self._spec.observation_size
        )
        masks = np.ascontiguousarray(masks, bool).reshape(count, self._spec.num_actions)
        logits = np.full(masks.shape, MASKED, np.float32)
        values = np.empty(count, np.float32)
        passes = self._take_passes()
        passes.run(write_outputs, flat, masks, np.arange(count), logits, values)
        self._idle.append(passes)
        return logits, values

    def rounding_as_torch(self) -> "Inference":
        """The same network, with its sums made in torch's order."""
        return Inference(rounding_as_torch(self.graph), self.weights, self._spec)

    def _take_passes(self) -> Passes:
        try:
            return self._idle.pop()
        except IndexError:
            has_bags = any(isinstance(one, SparseLinear) for one in self.graph.operations)
            new_reader = partial(LandingReader, self._spec.game) if has_bags else None
            return Passes(self.graph, self.weights, self._spec.num_actions, new_reader)

    def __reduce__(self) -> tuple[Any, ...]:
        """Its passes hold addresses, which mean nothing in a copy."""
        return Inference, (self.graph, self.weights, self._spec)
