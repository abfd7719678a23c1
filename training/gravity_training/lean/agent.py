"""One of our networks as an agent that skips torch, for a run's league and its evaluations."""

import numpy as np

from gravity_env import Agent, States
from gravity_env.agents.agent import uniforms
from gravity_env.engine.interface import Array
from gravity_training.agents.policy import NetworkAgent
from gravity_training.lean import ppo_loss
from gravity_training.lean.passes import PASSES


class LeanAgent(Agent):
    """It plays as the agent that it is made from, but for rounding."""

    def __init__(self, agent: NetworkAgent):
        super().__init__(agent.game, agent.name)
        self.observation, self.memory_size = agent.observation, agent.memory_size
        self.network, self._agent = agent.network, agent
        self._pass = PASSES[type(agent.network)](agent.network)

    def choose(self, states: States, keys: Array) -> Array:
        return self.choose_with_memory(states, keys, self.new_memory(len(states)))

    def choose_with_memory(self, states: States, keys: Array, memory: Array) -> Array:
        count, masks = len(states), states.action_mask
        seen = self._agent.shown(states, memory).reshape(count, -1)
        scores, worths, values = self._pass.forward(seen, np.arange(count), masks)
        if not np.isfinite(scores).all():
            raise FloatingPointError("the network's output is not finite")
        actions = np.empty(count, np.int64)
        if self._agent.sample:
            scratch = (np.empty_like(scores), actions, np.empty_like(values))
            ppo_loss.draw(scores, worths, values, masks, uniforms(keys), *scratch)
        else:
            ppo_loss.best(scores, masks, actions)
        return actions


def lean(agent: Agent) -> Agent:
    """The same agent, quicker if it can be. It then serves one thread only."""
    is_ours = isinstance(agent, NetworkAgent) and type(agent.network) in PASSES
    return LeanAgent(agent) if is_ours else agent  # type: ignore[arg-type]
