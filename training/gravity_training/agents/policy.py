"""Policy networks as agents. They score whole batches, and choose among the legal actions only."""

from abc import abstractmethod
from collections.abc import Iterable

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from gravity_env import Agent, Game, InputError, State, States
from gravity_env.agents.agent import sample
from gravity_env.agents.spec import Spec
from gravity_env.engine.interface import Array
from gravity_env.games.observations import FunctionObservation
from gravity_training.agents.preprocessing import Preprocessing
from gravity_training.agents.searching import Outputs, Search, masks_for
from gravity_training.checkpoint import Checkpoint
from gravity_training.lean.imitation import Answers
from gravity_training.networks import NetworkSpec, building

SLOW = 256  # simulations. With fewer, it gains more from large batches than the arena's pace loses


class _Parameters(Search):
    sample: bool = False


class PolicyAgent(Agent):
    """Takes its best action, or with the parameter `sample` draws one by its probabilities.

    With the parameter `simulations`, those are what a search over its network finds. That search
    always throws the same dice of its own, so a position has one answer.
    """

    observation: str

    def __init__(
        self, spec: Spec, game: Game, seed: int | None, observation: str, steps: Preprocessing
    ):
        super().__init__(game, spec.text, seed)
        self.parameters = _Parameters.parse(spec.parameters, f"Parameters of {spec.target}")
        self.sample, self.slow = self.parameters.sample, self.parameters.simulations > SLOW
        self.observation, self.preprocessing = observation, steps
        self.seat_blind = not isinstance(game.observation(observation), FunctionObservation)
        self.hidden: list[int] = []  # the entries that are shown as 0
        self._remember(steps.memory_size(game.observation(observation).shape))

    @abstractmethod
    def _scores(self, observation: Tensor, mask: Tensor, memory: Array) -> Tensor:
        """The last columns of `memory` are the network's own."""

    @abstractmethod
    def scores_and_values(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """For a search or an export, in which there is no memory."""

    def _remember(self, floats: int) -> None:
        self.memory_size += floats
        if self.memory_size and self.parameters.simulations:
            raise InputError(f"{self.name} has a memory, which a search cannot carry along.")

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

    def _inputs(
        self, states: States, memory: Array, players: Array | None = None
    ) -> tuple[Tensor, Tensor]:
        observation = states.observe(self.observation, players)
        if self.hidden:
            observation.reshape(len(states), observation[:1].size)[:, self.hidden] = 0
        seen = self.preprocessing.apply(observation, memory)
        mask = states.action_mask if players is None else masks_for(states, players)
        return torch.from_numpy(seen), torch.from_numpy(mask)

    @torch.inference_mode()
    def outputs(self, states: States, players: Array | None = None) -> tuple[Array, Array]:
        """The network's scores and values, as seen by `players` or else by the movers."""
        inputs = self._inputs(states, self.new_memory(len(states)), players)
        scores, values = self.scores_and_values(*inputs)
        return scores.cpu().numpy(), values.cpu().numpy()

    def _legal_scores(self, states: States, memory: Array | None) -> Array:
        if not len(states):
            return np.empty((0, self.game.num_actions))
        if self.parameters.simulations:
            return self._searched(states)
        scores, mask = self.scores(states, memory), states.action_mask
        if not np.isfinite(scores[mask]).all():
            raise FloatingPointError("the network's output is not finite")
        return np.where(mask, scores.astype(np.float64), -np.inf)

    def _for_search(self) -> Outputs:
        return self.outputs

    def _searched(self, states: States) -> Array:
        found = self.parameters.run(self._for_search(), states, np.zeros(len(states), np.int64), 0)
        with np.errstate(divide="ignore"):
            return np.log(
                found.policy if self.sample else np.eye(self.game.num_actions)[found.action]
            )


class NetworkAgent(PolicyAgent):
    """A policy network, ours or a user's, with weights of its own that nothing changes."""

    def __init__(self, checkpoint: Checkpoint, spec: Spec, game: Game, seed: int | None = None):
        spec = spec._replace(parameters=checkpoint.search | spec.parameters)
        super().__init__(spec, game, seed, checkpoint.observation, checkpoint.preprocessing)
        self.come_from(checkpoint)
        inputs = NetworkSpec.of(game, self.observation, self.preprocessing)
        self.network = building.frozen(
            lambda: building.build(checkpoint.network, inputs),
            checkpoint.weights,
            spec.target,
        )
        self.thread_safe, self._shape = not checkpoint.code(), inputs.observation_shape

    def values(self, states: Iterable[State]) -> Array:
        """For each decision, the reward that the mover expects against its training opponents."""
        return self.outputs(States.decisions(self.game, states))[1]

    def _for_search(self) -> Outputs:
        answers = Answers(self.network, self._shape)  # new, since threads cannot share one

        def outputs(states: States, players: Array) -> tuple[Array, Array]:
            seen, masks = self._inputs(states, self.new_memory(len(states)), players)
            return answers.outputs(seen.numpy(), masks.numpy())

        return outputs

    def _scores(self, observation: Tensor, mask: Tensor, memory: Array) -> Tensor:
        return self.network(observation, mask)[0]

    def scores_and_values(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(observation, mask)
