"""The parts of our networks that torch has no layer for, written in torch.

Each function marked `@operation` stands for an operation of `gravity_env.nn`, which a trace puts
in its place. In the shapes, n counts the samples, a their legal actions and l their landings.

`without_torch` also runs this file, flat.py and landing.py. So outside an `@operation` they may use
only those parts of torch for which it has a stand-in.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gravity_env import Game, InputError
from gravity_env.games.landings import LandingReader
from gravity_env.nn.bags import Bags
from gravity_training.networks import MASKED as MASKED
from gravity_training.networks.symbols import operation


def relu_layers(widths: Sequence[int]) -> nn.Sequential:
    """Linear layers from each width to the next, each followed by ReLU."""
    stack = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        stack.append(nn.Linear(inputs, outputs))
        stack.append(nn.ReLU(inplace=True))
    return stack


class LegalActions(NamedTuple):
    """The legal actions of a batch, sample by sample."""

    mask: Tensor  # (n, actions)
    sample: Tensor  # (a,)
    action: Tensor  # (a,)


class LandingRows(NamedTuple):
    """The landings of a batch, action by action."""

    sample: Tensor  # (l,)
    action: Tensor  # (l,): the action's place among the batch's legal actions


@operation
def legal_actions(mask: Tensor) -> LegalActions:
    sample, action = mask.nonzero(as_tuple=True)
    return LegalActions(mask, sample, action)


@operation
def action_rows(observation: Tensor, legal: LegalActions, start: int) -> Tensor:
    """Each legal action's row, where the entries from `start` on are a row for every action."""
    size, actions = observation.shape[1], legal.mask.shape[1]
    width = (size - start) // actions
    if torch.compiler.is_exporting():  # ONNX has no views
        rows = observation[:, start:].reshape(-1, width)
        return rows.index_select(0, legal.sample * actions + legal.action)
    # A view of every run of `width` entries spares copying the illegal actions' rows.
    runs = observation.contiguous().as_strided(
        (max(0, observation.numel() - width + 1), width), (1, 1)
    )
    return runs.index_select(0, legal.sample * size + start + legal.action * width)


@operation
def read_landings(
    observation: Tensor, legal: LegalActions, game: Game
) -> tuple[Bags | Tensor, Bags | Tensor, LandingRows]:
    """The sparse inputs of each board and of each landing, as the game's `Landings` gives them."""
    assert game.landings is not None
    if torch.compiler.is_exporting():  # a compiled routine cannot enter the file
        if game.landings.in_torch is None:
            raise InputError(
                f"The network 'landing' reads {game.title} with a compiled routine, which an ONNX "
                "file cannot hold. Give the game's Landings the same reader as `in_torch`."
            )
        boards, landings, sample, action = game.landings.in_torch(torch, observation, legal.mask)
        places = legal.mask.flatten().long().cumsum(0) - 1
        return boards, landings, LandingRows(sample, places[sample * legal.mask.shape[1] + action])
    flat = observation.detach().flatten(1).cpu().numpy()
    found = LandingReader(game, len(flat)).read(
        flat, np.arange(len(flat)), legal.mask.cpu().numpy()
    )
    sample = torch.tensor(found.samples, device=observation.device)
    action = torch.tensor(found.actions, device=observation.device)
    return found.boards, found.landings, LandingRows(sample, action)


@operation
def sparse_product(inputs: Bags | Tensor, weight: Tensor) -> Tensor:
    """`inputs @ weight`, where the inputs may be bags."""
    if isinstance(inputs, Tensor):
        return inputs @ weight
    starts = np.append(0, inputs.ends)[:-1].astype(np.int32)
    return nn.functional.embedding_bag(
        torch.tensor(inputs.indices, device=weight.device),
        weight,
        torch.tensor(starts, device=weight.device),
        mode="sum",
        per_sample_weights=torch.tensor(inputs.values, device=weight.device),
    )


class SparseLinear(nn.Module):
    """A linear layer with no bias on sparse inputs: a weighted sum of a few rows of its weight."""

    def __init__(self, inputs: int, outputs: int):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * 0.05)

    def forward(self, inputs: Bags | Tensor) -> Tensor:
        return sparse_product(inputs, self.weight)


@operation
def add_context(hidden: Tensor, context: Tensor, rows: LegalActions | LandingRows) -> Tensor:
    """Add to each row of `hidden` its sample's row of `context`."""
    return hidden + context.index_select(0, rows.sample)


@operation
def soft_maximum(
    scores: Tensor, values: Tensor, landings: LandingRows, legal: LegalActions
) -> tuple[Tensor, Tensor]:
    """Each legal action's score and value, (a,), from those of its landings, (l,).

    The score is the log-sum-exp of the landings' scores. The value is the mean of their values
    under the softmax of their scores, through which no gradient flows.
    """
    zeros, action = scores.new_zeros(legal.action.shape), landings.action
    highest = (zeros + MASKED).scatter_reduce(0, action, scores.detach(), "amax")
    exponentials = (scores - highest[action]).exp()
    totals = zeros.scatter_add(0, action, exponentials)
    shares = (exponentials / totals[action]).detach()
    return highest + totals.log(), zeros.scatter_add(0, action, shares * values)


@operation
def logits_and_values(
    scores: Tensor,
    action_values: Tensor,
    board_values: Tensor,
    legal: LegalActions,
    illegal: Tensor,
) -> tuple[Tensor, Tensor]:
    """What a policy network returns, from each legal action's score and value, (a,).

    The logits, (n, actions), are the scores, and `illegal` for the other actions. A sample's value,
    (n,), is its board's, plus the mean of its actions' values under the policy, through which no
    gradient flows.
    """
    samples, actions = legal.mask.shape
    place = legal.sample * actions + legal.action
    logits = illegal.expand(samples * actions).scatter(0, place, scores).view(samples, actions)
    policy = logits.detach().masked_fill(~legal.mask, MASKED).softmax(1).view(-1)[place]
    return logits, board_values.scatter_add(0, legal.sample, policy * action_values)
