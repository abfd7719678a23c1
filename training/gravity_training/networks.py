"""The PyTorch networks. A policy network maps observations to action scores and a value."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from gravity_env import InputError
from gravity_env.engine.interface import Array
from gravity_training.hyperparameters import Network
from gravity_training.tensor_files import Tensors

MASKED = -1e9  # finite, so that a probability of 0 times its logarithm is 0


def layers(widths: Sequence[int]) -> nn.Sequential:
    """Linear layers, each followed by ReLU."""
    pairs = ((nn.Linear(a, b), nn.ReLU(inplace=True)) for a, b in pairwise(widths))
    return nn.Sequential(*(layer for pair in pairs for layer in pair))


class Mlp(nn.Module):
    """One trunk for the actor and the critic, which halves the work of two."""

    def __init__(self, shape: Network, size: int, actions: int):
        super().__init__()
        self.trunk = layers([size, *shape.trunk])
        self.out = nn.Linear(shape.trunk[-1], actions + 1)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        out = self.out(self.trunk(observation))
        return out[:, :-1], out[:, -1]


class SharedHead(nn.Module):
    """Scores each legal action from its row and a summary of the board, with the same weights.

    The value is the board's, plus the mean of the rows' own under the policy.
    """

    def __init__(self, shape: Network, board: int, actions: int, row: int):
        super().__init__()
        self.board, self.actions, self.row = board, actions, row
        self.trunk = layers([board, *shape.trunk])
        self.context = nn.Linear(shape.trunk[-1], shape.head[0] + 1)
        self.rows = nn.Linear(row, shape.head[0], bias=False)
        self.head = layers(shape.head)
        self.out = nn.Linear(shape.head[-1], 2)
        self.empty_row = nn.Parameter(torch.zeros(()))  # what an unmasked learner must push down

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        count, actions = len(observation), self.actions
        context = self.context(self.trunk(observation[:, : self.board]))
        # Only about a third of the rows are legal, and the others are all zeros: skip them.
        legal = observation[:, self.board :: self.row] != 0
        sample, action = legal.nonzero(as_tuple=True)
        # Whole rows are copied from a sliding window, which is faster than by two indices.
        starts = sample * observation.shape[1] + action * self.row + self.board
        windows = (max(0, observation.numel() - self.row + 1), self.row)
        rows = observation.contiguous().as_strided(windows, (1, 1)).index_select(0, starts)
        hidden = self.rows(rows) + context[:, 1:].index_select(0, sample)
        score, worth = self.out(self.head(hidden.relu_())).unbind(1)
        place = sample * actions + action
        scores = (
            self.empty_row.expand(count * actions).scatter(0, place, score).view(count, actions)
        )
        chances = scores.detach().masked_fill(~legal, MASKED).softmax(1).view(-1)[place]
        return scores, context[:, 0].index_add(0, sample, chances * worth)


def policy_network(shape: Network, board: int, actions: int, row: int) -> nn.Module:
    if shape.kind == "shared_head":
        return SharedHead(shape, board, actions, row)
    return Mlp(shape, board + actions * row, actions)


def weights_of(network: nn.Module) -> Tensors:
    """A copy, which later training leaves alone."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, Array], source: str) -> None:
    """Give a network these weights. One built on the `meta` device gets its memory from them."""
    needed = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    found = {name: array.shape for name, array in weights.items()}
    for name in needed | found:
        if needed.get(name) != found.get(name):
            raise InputError(
                f"{source} does not fit the network: its tensor {name!r} has the shape "
                f"{found.get(name)}, and {needed.get(name)} is needed."
            )
    tensors = {name: torch.tensor(array) for name, array in weights.items()}
    network.load_state_dict(tensors, assign=next(network.parameters()).is_meta)
