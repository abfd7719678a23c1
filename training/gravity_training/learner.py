"""What the trainer needs of an algorithm."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch

from gravity_env import Game, InputError
from gravity_training.checkpoint import Checkpoint
from gravity_training.config import Config
from gravity_training.networks import load_weights, weights_of
from gravity_training.tensor_files import Tensors, prefixed, under

MAX_BUFFER_BYTES = 8 * 2**30


class Learner(ABC):
    """Learns one update at a time, taking its randomness from the global generators."""

    metrics: tuple[str, ...]  # the keys that `advance` may report
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer

    def __init__(self, config: Config, game: Game, trust: bool = False):
        """`trust` allows SB3 `.zip` files among the opponents."""
        self.config, self.game = config, game
        self.timesteps = 0
        self.progress = 0.0  # the share of the budget that is spent, which its caller keeps

    @abstractmethod
    def advance(self) -> tuple[int, int, dict[str, float]]:
        """Play and learn for one update. Returns the games finished, those won, and metrics."""

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        config, weights = self.config, weights_of(self.network)
        return Checkpoint(
            self.game, config.algorithm, config.observation, config.network, weights, training
        )

    def start_from(self, checkpoint: Checkpoint) -> None:
        own = self.checkpoint({})
        if (checkpoint.network, checkpoint.observation) != (own.network, own.observation):
            raise InputError(
                f"start_from has the observation {checkpoint.observation!r} and the network "
                f"{checkpoint.network.model_dump_json()}. Give the config the same."
            )
        load_weights(self.network, checkpoint.weights, "start_from")

    def export(self, path: Path) -> None:  # noqa: B027 (most have nothing to export)
        """Write the model in its library's own format, if it has one."""

    def save(self) -> tuple[Tensors, dict[str, Any]]:
        """All that `restore` needs: tensors, and data fit for JSON."""
        tensors = prefixed("network", weights_of(self.network))
        for index, state in self.optimizer.state_dict()["state"].items():
            tensors |= prefixed(
                f"optimizer/{index}", {k: v.cpu().numpy() for k, v in state.items()}
            )
        return tensors, {"timesteps": self.timesteps}

    def restore(self, tensors: Tensors, notes: dict[str, Any]) -> None:
        self.timesteps = int(notes["timesteps"])
        load_weights(self.network, under("network", tensors), "The saved state")
        state = {}
        for index, parameter in enumerate(self.network.parameters()):
            if saved := under(f"optimizer/{index}", tensors):
                shapes = {"step": (), "exp_avg": parameter.shape, "exp_avg_sq": parameter.shape}
                state[index] = {k: torch.tensor(saved[k].reshape(s)) for k, s in shapes.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})


def check_buffer(samples: int, floats: int, remedy: str) -> None:
    if (size := 4 * samples * floats) > MAX_BUFFER_BYTES:
        raise InputError(
            f"The buffer would take {size / 2**30:,.0f} GB, and the limit is "
            f"{MAX_BUFFER_BYTES // 2**30} GB. Lower {remedy}."
        )
