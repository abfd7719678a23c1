"""Policy networks as agents. They score whole batches, and choose among the legal actions only."""

from abc import abstractmethod
from collections.abc import Iterable

import numpy as np
import torch
from scipy.special import softmax

from gravity_env import Agent, Game, InputError, State, States
from gravity_env.agents.agent import sample
from gravity_env.agents.spec import Spec
from gravity_env.engine.interface import Array
from gravity_env.schema import Schema
from gravity_training.checkpoint import Checkpoint
from gravity_training.networks import load_weights, policy_network


class _Parameters(Schema):
    sample: bool = False


class PolicyAgent(Agent):
    """Takes its best action, or with the parameter `sample` draws one by its probabilities."""

    observation: str

    def __init__(self, spec: Spec, game: Game, seed: int | None):
        super().__init__(game, spec.text, seed)
        self.sample = _Parameters.parse(spec.parameters, f"Parameters of {spec.target}").sample

    @abstractmethod
    def scores(self, states: States) -> Array:
        """A logit or an action value for each action, legal or not."""

    def choose(self, states: States, keys: Array) -> Array:
        scores = self._legal_scores(states)
        return sample(softmax(scores, axis=1), keys) if self.sample else scores.argmax(axis=1)

    def probabilities(self, states: Iterable[State]) -> Array:
        """For each decision, the chance that it plays each action."""
        scores = self._legal_scores(States.decisions(self.game, states))
        return softmax(scores, axis=1) if self.sample else np.eye(scores.shape[1])[scores.argmax(1)]

    def _legal_scores(self, states: States) -> Array:
        scores, mask = self.scores(states), states.action_mask
        if not np.isfinite(scores[mask]).all():
            raise FloatingPointError("the network's output is not finite")
        return np.where(mask, scores.astype(np.float64), -np.inf)


class CheckpointAgent(PolicyAgent):
    """One of our own networks, with weights of its own that nothing changes."""

    thread_safe = True

    def __init__(self, checkpoint: Checkpoint, spec: Spec, game: Game, seed: int | None = None):
        super().__init__(spec, game, seed)
        self.digest, self.observation = checkpoint.digest, checkpoint.observation
        shape = game.observation(self.observation)
        if checkpoint.network.kind == "shared_head" and not shape.row:
            raise InputError(f"{spec.target} has a shared head, but an observation with no rows.")
        with torch.device("meta"):  # so that building it draws nothing from torch's generator
            sizes = (shape.board_size, shape.num_actions, len(shape.row))
            self.network = policy_network(checkpoint.network, *sizes)
        load_weights(self.network, checkpoint.weights, spec.target)
        self._never_saw_a_score = not checkpoint.game.keeps_score

    def scores(self, states: States) -> Array:
        return self._forward(states)[0]

    def values(self, states: Iterable[State]) -> Array:
        """For each decision, the reward that the mover expects against its training opponents."""
        return self._forward(States.decisions(self.game, states))[1]

    def _forward(self, states: States) -> tuple[Array, Array]:
        observation = states.observe(self.observation)
        if self._never_saw_a_score:
            observation[:, list(self.game.observation(self.observation).score)] = 0
        with torch.inference_mode():
            scores, values = self.network(torch.from_numpy(observation))
        return scores.numpy(), values.numpy()
