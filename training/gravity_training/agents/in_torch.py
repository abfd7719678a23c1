"""The agents whose networks run in torch: `cnn`, a user's network, and the base of SB3's."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from gravity_env import Game
from gravity_env.engine.interface import Array
from gravity_training.agents.conditions import Conditions
from gravity_training.agents.policy import Forward, PolicyAgent
from gravity_training.checkpoint import Checkpoint
from gravity_training.networks import NetworkSpec, building
from gravity_training.networks.compiled import arrays_of, playing_trace
from gravity_training.networks.inference import Inference
from gravity_training.networks.symbols import Untraceable


class TorchAgent(PolicyAgent):
    """A policy agent whose subclass works on tensors."""

    @abstractmethod
    def scores_and_values(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs of a network that has no memory. Its values are in the units of training."""

    def _scores_in_torch(self, observation: Tensor, mask: Tensor, memory: Array) -> Tensor:
        scores, _values = self.scores_and_values(observation, mask)
        return scores

    @torch.inference_mode()
    def _scores(self, observation: Array, mask: Array, memory: Array) -> Array:
        inputs = torch.from_numpy(observation), torch.from_numpy(mask)
        return self._scores_in_torch(*inputs, memory).cpu().numpy()

    @torch.inference_mode()
    def _forward(self, observation: Array, mask: Array) -> tuple[Array, Array]:
        inputs = torch.from_numpy(observation), torch.from_numpy(mask)
        scores, values = self.scores_and_values(*inputs)
        return scores.cpu().numpy(), values.cpu().numpy()


def inference_of(network: nn.Module) -> Inference | None:
    """A policy network in compiled code, unless it can only play in torch."""
    try:
        graph = playing_trace(network).graph
    except Untraceable:
        return None
    spec = building.spec_of(network)
    assert spec is not None
    return Inference(graph, arrays_of(network), spec)


class NetworkAgent(TorchAgent):
    """A checkpoint's policy network as a torch module, with weights that nothing changes."""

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
        spec = NetworkSpec.of(game, self.observation, self.preprocessing)
        self.network = building.build_for_play(
            lambda: building.build(checkpoint.network, spec), checkpoint.weights, name
        )
        self.thread_safe = not self._runs_users_code(checkpoint)
        self._for_search = self._trace() if self.parameters.simulations else None

    def scores_and_values(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(observation, mask)

    def _forward_for_search(self) -> Forward:
        return self._for_search.forward if self._for_search else self._forward

    def _trace(self) -> Inference | None:
        return inference_of(self.network)
