"""`landing`: a network for planes that scores each action from where it leads."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gravity_env import InputError
from gravity_training.networks import NetworkSpec
from gravity_training.networks.flat import MASKED, layers
from gravity_training.networks.landing import delta, gaining
from gravity_training.networks.landing.bags import Bags

READERS = {"gaining_gravity_v0": gaining.READER, "gravity_delta_v0": delta.READER}


class Sums(nn.Module):
    """A linear layer on sparse inputs, with no bias: a weighted sum of a few rows."""

    def __init__(self, inputs: int, outputs: int):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * 0.05)

    def forward(self, bags: Bags) -> Tensor:
        starts = np.append(0, bags.ends)[:-1].astype(np.int32)
        indices, offsets, values = (
            torch.tensor(array, device=self.weight.device)
            for array in (bags.indices, starts, bags.values)
        )
        return nn.functional.embedding_bag(
            indices, self.weight, offsets, mode="sum", per_sample_weights=values
        )


class Landing(nn.Module):
    """Its first layer is a convolution, taken only at the places where the legal actions lead.

    `head` scores each such place in the context that `trunk` gives. An action with several gets
    their soft maximum. The value is the board's, plus the mean of the places' own under the policy.
    No weight depends on the board's width or on the track's length.
    """

    def __init__(self, spec: NetworkSpec, trunk: Sequence[int], head: Sequence[int]):
        super().__init__()
        if spec.game.id not in READERS or spec.observation != "planes":
            raise InputError(
                f"The network 'landing' reads the observation 'planes' of {' or '.join(READERS)} "
                "as it is, with no normalising or stacking. Use 'cnn' for other planes."
            )
        self.game, reader = spec.game.id, READERS[spec.game.id]
        self.planes = (spec.observation_shape[0], spec.observation_shape[-1])
        self.sizes = (math.prod(spec.observation_shape), spec.num_actions)
        self.board, self.trunk = Sums(reader.sample_inputs, trunk[0]), layers(trunk)
        self.context = nn.Linear(trunk[-1], head[0] + 1)
        self.rows, self.head = Sums(reader.landing_inputs, head[0]), layers(head)
        self.out = nn.Linear(head[-1], 2)
        self.empty_row = nn.Parameter(torch.zeros(()))  # what an unmasked learner must push down

    def read(self, planes: Any, picks: Any, masks: Any, room: list[Bags]) -> list[Bags]:
        """A row of `planes` may end in its mask, as it does in an SB3 policy's buffer."""
        entries, actions = self.sizes
        fits = planes.shape[1] in (entries, entries + actions)
        if not fits or masks.shape != (len(picks), actions):
            raise InputError(
                f"The network 'landing' was built for entries and actions of {self.sizes}."
            )
        return READERS[self.game](planes, picks, masks, self.planes, room)

    def forward(self, observation: Tensor, action_mask: Tensor) -> tuple[Tensor, Tensor]:
        planes = observation.detach().flatten(1).contiguous().cpu().numpy()
        masks, count = action_mask.contiguous().cpu().numpy(), len(planes)
        room = [
            Bags.with_room(64 * count + 1, count + 1),
            Bags.with_room(512 * count + 1, 32 * count + 1),
        ]
        boards, landings = self.read(planes, np.arange(count), masks, room)
        sample, action = torch.tensor(landings.owners, device=observation.device)
        context = self.context(self.trunk(self.board(boards).relu()))
        hidden = self.rows(landings) + context[:, 1:].index_select(0, sample)
        score, worth = self.out(self.head(hidden.relu_())).unbind(1)

        place = action_mask.flatten().nonzero()[action, 0]
        highest = score.new_full((action_mask.numel(),), MASKED)
        highest.scatter_reduce_(0, place, score.detach(), "amax")
        shares = (score - highest[place]).exp()
        totals = (~action_mask).flatten().float().index_add(0, place, shares)
        scores = (highest + totals.log()).view(action_mask.shape)
        chances = (scores.softmax(1).flatten()[place] * shares / totals[place]).detach()
        values = context[:, 0].index_add(0, sample, chances * worth)
        return scores.where(action_mask, self.empty_row), values
