"""An agent as one torch module, from the environment's observation to masked scores."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gravity_training.agents.in_torch import NetworkAgent
from gravity_training.agents.policy import PolicyAgent
from gravity_training.agents.traced import TracedAgent
from gravity_training.networks.layers import MASKED

INPUTS = ["observation", "action_mask"]
OUTPUTS = ["scores", "value"]


class Graph(nn.Module):
    """The module to export: a copy of an agent with no memory, whose network runs in torch.

    `forward` does all that the agent does around its network: it hides entries of the observation,
    normalises, masks the scores, and puts the value in the game's units.
    """

    def __init__(self, agent: PolicyAgent):
        super().__init__()
        if isinstance(agent, TracedAgent):
            parameters = agent.parameters.model_dump()
            agent = NetworkAgent(agent.checkpoint, agent.game, agent.name, parameters)

        self.agent: Any = copy.copy(agent)
        model_attribute = "network" if isinstance(agent, NetworkAgent) else "policy"
        self.model = copy.deepcopy(getattr(agent, model_attribute)).cpu()
        setattr(self.agent, model_attribute, self.model)

        # 0 for each entry of the observation that is hidden from the network, and 1 for the rest.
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
        unnormalised = observation
        for mean, deviation, clip in self.normalisers:
            observation = ((observation - mean) / deviation).clamp(-clip, clip)

        scores, values = self.agent.scores_and_values(observation, action_mask)
        scores = scores.where(action_mask, MASKED)
        if not self.has_value:
            return (scores,)

        units = self.agent.value_units  # as in `ValueUnits.in_game_units`
        values = values / units.reward_scale
        if units.potential_weight:
            potentials = unnormalised.flatten(1)[:, self.progress]
            values = values + units.potential_weight * potentials
        return scores, values
