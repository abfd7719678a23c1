"""An agent as one torch module, from the environment's observation to masked scores."""

import copy
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gravity_training.agents.policy import NetworkAgent, PolicyAgent
from gravity_training.networks.flat import MASKED, SharedHead
from gravity_training.networks.landing import Landing
from gravity_training.onnx import delta, gaining

INPUTS, OUTPUTS = ["observation", "action_mask"], ["scores", "value"]
_READERS = {"gaining_gravity_v0": gaining.read, "gravity_delta_v0": delta.read}


class Graph(nn.Module):
    """For an agent with no memory. It works on a copy, and leaves the agent as it is."""

    def __init__(self, agent: PolicyAgent):
        super().__init__()
        self.agent, part = (
            copy.copy(agent),
            "network" if isinstance(agent, NetworkAgent) else "policy",
        )
        self.model = copy.deepcopy(getattr(agent, part)).cpu()
        setattr(self.agent, part, self.model)
        for module in self.model.modules():
            if plain := _PLAIN.get(type(module).forward):
                module.forward = MethodType(plain, module)
        shown = np.ones(agent.game.observation(agent.observation).shape, np.float32)
        shown.flat[agent.hidden] = 0
        self.shown = torch.tensor(shown) if agent.hidden else None
        self.normalisers = [
            (torch.tensor(mean), torch.tensor(deviation), clip)
            for mean, deviation, clip in agent.preprocessing.normalisers()
        ]
        # A user's potential is a function of states, which the file is not given.
        self.has_value = not agent.why_no_values() and agent.value_units.potential is None
        self.progress = agent.game.observation(agent.observation).progress
        self.eval()

    def forward(self, observation: Tensor, action_mask: Tensor) -> tuple[Tensor, ...]:
        if self.shown is not None:
            observation = observation * self.shown
        raw = observation
        for mean, deviation, clip in self.normalisers:
            observation = ((observation - mean) / deviation).clamp(-clip, clip)
        scores, values = self.agent.scores_and_values(observation, action_mask)
        scores = scores.where(action_mask, MASKED)
        if not self.has_value:
            return (scores,)
        units = self.agent.value_units  # as in `ValueUnits.in_game_units`
        values = values / units.reward_scale
        if units.potential_weight:
            values = values + units.potential_weight * raw.flatten(1)[:, self.progress]
        return scores, values


def _shared_head(
    self: SharedHead, observation: Tensor, action_mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`SharedHead.forward` on every row, since ONNX has no sliding windows to pick the legal."""
    context = self.context(self.trunk(observation[:, : self.board]))
    rows = observation[:, self.board :].unflatten(1, (self.actions, self.row))
    legal = rows[:, :, 0] != 0 if action_mask is None else action_mask
    score, worth = self.out(self.head((self.rows(rows) + context[:, None, 1:]).relu())).unbind(2)
    chances = score.where(legal, MASKED).softmax(1) * legal
    return score.where(legal, self.empty_row), context[:, 0] + (chances * worth).sum(1)


def _landing(self: Landing, observation: Tensor, action_mask: Tensor) -> tuple[Tensor, Tensor]:
    """`Landing.forward` without its compiled reader."""
    boards, landings, slots = _READERS[self.game](observation, action_mask)
    context = self.context(self.trunk((boards @ self.board.weight).relu()))
    hidden = landings @ self.rows.weight + context[slots.sample, 1:]
    score, worth = self.out(self.head(hidden.relu())).unbind(1)
    scores, worths = slots.spread(score, MASKED), slots.spread(worth, 0.0)
    values = context[:, 0] + (scores.flatten(1).softmax(1) * worths.flatten(1)).sum(1)
    return scores.logsumexp(2).where(action_mask, self.empty_row), values


_PLAIN: dict[Any, Callable[..., Any]] = {
    SharedHead.forward: _shared_head,
    Landing.forward: _landing,
}
