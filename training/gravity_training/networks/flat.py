"""Networks for flat observations."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from gravity_env import InputError
from gravity_training.networks import NetworkSpec

MASKED = -1e9  # finite, so that a probability of 0 times its logarithm is 0


def layers(widths: Sequence[int]) -> nn.Sequential:
    """Linear layers, each followed by ReLU."""
    pairs = ((nn.Linear(a, b), nn.ReLU(inplace=True)) for a, b in pairwise(widths))
    return nn.Sequential(*(layer for pair in pairs for layer in pair))


class Mlp(nn.Module):
    """One trunk for the actor and the critic, which halves the work of two. It has no head."""

    def __init__(self, spec: NetworkSpec, trunk: Sequence[int], head: Sequence[int] = ()):
        super().__init__()
        self.trunk = layers([math.prod(spec.observation_shape), *trunk])
        self.out = nn.Linear(trunk[-1], spec.num_actions + 1)

    def forward(
        self, observation: Tensor, action_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        out = self.out(self.trunk(observation.flatten(1)))
        return out[:, :-1], out[:, -1]


class SharedHead(nn.Module):
    """Scores each legal action from its row and a summary of the board, with the same weights.

    The value is the board's, plus the mean of the rows' own under the policy. Without a mask it
    reads the first entry of each row, which says whether the action is legal.
    """

    def __init__(self, spec: NetworkSpec, trunk: Sequence[int], head: Sequence[int]):
        super().__init__()
        if not spec.row_size:
            raise InputError(
                "The network 'shared_head' needs a row for each action, and it has an observation "
                "with no rows, or stacked frames. Use 'mlp'."
            )
        self.actions, self.row = spec.num_actions, spec.row_size
        self.board = spec.observation_shape[0] - self.actions * self.row
        self.trunk = layers([self.board, *trunk])
        self.context = nn.Linear(trunk[-1], head[0] + 1)
        self.rows = nn.Linear(self.row, head[0], bias=False)
        self.head = layers(head)
        self.out = nn.Linear(head[-1], 2)
        self.empty_row = nn.Parameter(torch.zeros(()))  # what an unmasked learner must push down

    def forward(
        self, observation: Tensor, action_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        count, actions = len(observation), self.actions
        context = self.context(self.trunk(observation[:, : self.board]))
        # Only about a third of the rows are legal, and the others are all zeros: skip them.
        legal = observation[:, self.board :: self.row] != 0 if action_mask is None else action_mask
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
