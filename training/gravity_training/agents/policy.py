"""Policy networks as agents. They score whole batches, and choose among the legal actions only."""

from abc import abstractmethod
from collections.abc import Iterable

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from gravity_env import Agent, Game, State, States
from gravity_env.agents.agent import sample
from gravity_env.agents.spec import Spec
from gravity_env.engine.interface import Array
from gravity_env.schema import Schema
from gravity_training.agents.preprocessing import Preprocessing
from gravity_training.checkpoint import Checkpoint
from gravity_training.networks import NetworkSpec, building


class _Parameters(Schema):
    sample: bool = False


class PolicyAgent(Agent):
    """Takes its best action, or with the parameter `sample` draws one by its probabilities."""

    observation: str

    def __init__(
        self, spec: Spec, game: Game, seed: int | None, observation: str, steps: Preprocessing
    ):
        super().__init__(game, spec.text, seed)
        self.sample = _Parameters.parse(spec.parameters, f"Parameters of {spec.target}").sample
        self.observation, self.preprocessing = observation, steps
        self.memory_size = steps.memory_size(game.observation(observation).shape)
        self.hidden: list[int] = []  # the entries that are shown as 0

    @abstractmethod
    def _scores(self, observation: Tensor, mask: Tensor, memory: Array) -> Tensor:
        """The last columns of `memory` are the network's own."""

    def come_from(self, checkpoint: Checkpoint) -> None:
        """An agent that never saw a match's score is shown 0-0 throughout."""
        if self.game.keeps_score and not checkpoint.game.keeps_score:
            self.hidden = list(self.game.observation(self.observation).score)

    def scores(self, states: States, memory: Array | None = None) -> Array:
        """A logit or an action value for each action, legal or not. It updates `memory`."""
        memory = self.new_memory(len(states)) if memory is None else memory
        with torch.inference_mode():
            return self._scores(*self._inputs(states, memory), memory).cpu().numpy()

    def choose(self, states: States, keys: Array) -> Array:
        return self.choose_with_memory(states, keys, self.new_memory(len(states)))

    def choose_with_memory(self, states: States, keys: Array, memory: Array) -> Array:
        scores = self._legal_scores(states, memory)
        return sample(softmax(scores, axis=1), keys) if self.sample else scores.argmax(axis=1)

    def probabilities(self, states: Iterable[State]) -> Array:
        """For each decision, the chance that it plays each action, if it remembers nothing."""
        scores = self._legal_scores(States.decisions(self.game, states), None)
        return softmax(scores, axis=1) if self.sample else np.eye(scores.shape[1])[scores.argmax(1)]

    def _inputs(self, states: States, memory: Array) -> tuple[Tensor, Tensor]:
        observation = states.observe(self.observation)
        if self.hidden:
            observation.reshape(len(states), observation[:1].size)[:, self.hidden] = 0
        seen = self.preprocessing.apply(observation, memory)
        return torch.from_numpy(seen), torch.from_numpy(states.action_mask)

    def _legal_scores(self, states: States, memory: Array | None) -> Array:
        if not len(states):
            return np.empty((0, self.game.num_actions))
        scores, mask = self.scores(states, memory), states.action_mask
        if not np.isfinite(scores[mask]).all():
            raise FloatingPointError("the network's output is not finite")
        return np.where(mask, scores.astype(np.float64), -np.inf)


class NetworkAgent(PolicyAgent):
    """A policy network, ours or a user's, with weights of its own that nothing changes."""

    def __init__(self, checkpoint: Checkpoint, spec: Spec, game: Game, seed: int | None = None):
        super().__init__(spec, game, seed, checkpoint.observation, checkpoint.preprocessing)
        self.come_from(checkpoint)
        inputs = NetworkSpec.of(game, self.observation, self.preprocessing)
        self.network = building.frozen(
            lambda: building.build(checkpoint.network, inputs),
            checkpoint.weights,
            spec.target,
        )
        self.thread_safe = not checkpoint.code()

    def values(self, states: Iterable[State]) -> Array:
        """For each decision, the reward that the mover expects against its training opponents."""
        decisions = States.decisions(self.game, states)
        with torch.inference_mode():
            inputs = self._inputs(decisions, self.new_memory(len(decisions)))
            return self.network(*inputs)[1].numpy()

    def _scores(self, observation: Tensor, mask: Tensor, memory: Array) -> Tensor:
        return self.network(observation, mask)[0]
