"""Policy networks as agents. They score whole batches, and choose among the legal actions only."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from pydantic import Field

from gravity_env import Game, InputError, State, States
from gravity_env.agents.abilities import GivesProbabilities
from gravity_env.agents.agent import sample
from gravity_env.agents.bot import MayHaveShortcut
from gravity_env.agents.shortcut import PolicyGraph, Shortcut
from gravity_env.engine.interface import Array
from gravity_env.games.observations import FunctionObservation
from gravity_env.schema import Real
from gravity_training.agents.conditions import Conditions
from gravity_training.agents.searching import Outputs, SearchSettings, masks_for
from gravity_training.checkpoint import Checkpoint
from gravity_training.networks.inference import Inference

# With fewer simulations, an agent gains more from large batches than the arena's pace loses.
SLOW_SIMULATIONS = 256

Forward = Callable[[Array, Array], tuple[Array, Array]]
"""A network's scores and values, for observations and masks."""


class PolicyParameters(SearchSettings):
    """What may follow the name of a policy network's agent."""

    sample: bool = False
    reward_scale: Real | None = Field(default=None, gt=0)  # of the wrappers that we cannot undo


class PolicyAgent(MayHaveShortcut, GivesProbabilities):
    """A policy network that takes its best action, or with the parameter `sample` draws one.

    With the parameter `simulations`, the policy is what a search over the network finds. That
    search always throws the same dice of its own, so a position has one answer.

    A network that never saw a score plays each set of a match as a single set.
    """

    observation: str

    def __init__(
        self,
        game: Game,
        name: str,
        parameters: Mapping[str, Any],
        seed: int | None,
        conditions: Conditions,
        network_memory: int = 0,
    ):
        """`network_memory` is how many floats a recurrent network remembers within a game."""
        super().__init__(game, name, seed)
        self.parameters = PolicyParameters.parse(parameters, f"Parameters of {name}")
        self.sample = self.parameters.sample
        self.slow = self.parameters.simulations > SLOW_SIMULATIONS

        self.observation = conditions.observation
        self.preprocessing = conditions.preprocessing
        self.never_saw_a_score = conditions.never_saw_a_score
        kind = game.observation(self.observation)
        self.preprocessing.check_fit(kind.shape)
        self.memory_size = self.preprocessing.memory_size(kind.shape) + network_memory
        self.seat_blind = not isinstance(kind, FunctionObservation)

        units = conditions.value_units
        if self.parameters.reward_scale is not None:
            units = units.with_known(*units.unknown_wrappers).scaled(self.parameters.reward_scale)
        self.value_units = units

        if self.parameters.simulations:
            if self.memory_size:
                raise InputError(f"{name} has a memory, which a search cannot carry along.")
            if reason := self.why_no_values():
                raise InputError(f"{name} cannot search, which needs its values: {reason}.")

    @abstractmethod
    def _forward(self, observation: Array, mask: Array) -> tuple[Array, Array]:
        """The scores and the values, in the units of training, of a network with no memory."""

    def _scores(self, observation: Array, mask: Array, memory: Array) -> Array:
        """The network's scores. The last columns of `memory` are the network's own."""
        scores, _values = self._forward(observation, mask)
        return scores

    @abstractmethod
    def _trace(self) -> Inference | None:
        """The network in compiled code, unless it can only play in torch."""

    @cached_property
    def _inference(self) -> Inference | None:
        """The compiled network that chooses the actions, in a batch's loop and outside it."""
        traced = self._trace()
        return traced.rounding_as_torch() if traced else None

    @cached_property
    def shortcut(self) -> Shortcut | None:
        """It has one if only one pass of a traced network lies between observation and choice."""
        if self.parameters.simulations or self.preprocessing.steps or self.memory_size:
            return None
        if self.never_saw_a_score and self.game.keeps_score and not self.hidden:
            return None  # the observation does not say where it shows the score
        if self._inference is None:
            return None
        graph, weights = self._inference.graph, self._inference.weights
        policy = PolicyGraph(self.game, self.observation, graph, weights, self.hidden, self.sample)
        return policy.shortcut()

    @property
    def hidden(self) -> list[int]:
        """The entries of a match's observation that show the score, if the network never saw it."""
        if self.never_saw_a_score and self.game.keeps_score:
            return list(self.game.observation(self.observation).score)
        return []

    def why_no_values(self) -> str | None:
        """Why the agent cannot give values in the game's units, if it cannot."""
        if self.memory_size:
            return "they depend on its memory of earlier positions"
        return self.value_units.why_unknown()

    def choose(self, states: States, keys: Array) -> Array:
        return self.choose_with_memory(states, keys, self.new_memory(len(states)))

    def choose_with_memory(self, states: States, keys: Array, memory: Array) -> Array:
        logits = self._logits(states, memory)
        if self.sample:
            return sample(_softmax(logits), keys)
        return logits.argmax(axis=1)

    def probabilities(self, states: Iterable[State]) -> Array:
        """For each decision, the chance that the agent plays each action."""
        if self.memory_size:
            raise InputError(
                f"The policy of {self.name} depends on its memory of earlier positions."
            )
        decisions = States.decisions(self.game, states)
        logits = self._logits(decisions, self.new_memory(len(decisions)))
        if self.sample:
            return _softmax(logits)
        return np.eye(self.game.num_actions)[logits.argmax(axis=1)]

    def scores(self, states: States, memory: Array | None = None) -> Array:
        """A logit or an action value for each action, if it is legal. It updates `memory`."""
        if memory is None:
            memory = self.new_memory(len(states))
        observation, mask = self._inputs(self._as_trained(states), states.mover, memory)
        return self._scores(observation, mask, memory)

    def values(self, states: Iterable[State]) -> Array:
        """For each decision, the reward that the mover expects against its training opponents.

        The values are in the game's units, whatever shaping and normalising its training had. They
        are discounted if its training was.
        """
        if reason := self.why_no_values():
            raise InputError(f"{self.name} gives no values: {reason}.")
        decisions = self._as_trained(States.decisions(self.game, states))
        _scores, values = self._outputs(self._forward, decisions, decisions.mover)
        return values

    def _as_trained(self, states: States) -> States:
        """The states in the kind of game that the network learnt."""
        return states.game.as_single_sets(states) if self.never_saw_a_score else states

    def _inputs(self, states: States, players: Array, memory: Array) -> tuple[Array, Array]:
        """The observations of `players` as the network takes them, and their masks."""
        observation = states.observe(self.observation, players)
        return self.preprocessing.apply(observation, memory), masks_for(states, players)

    def _runs_users_code(self, checkpoint: Checkpoint) -> bool:
        """Such code may not be fit for several threads."""
        calls_potential = self.parameters.simulations and self.value_units.potential
        return bool(checkpoint.code() or calls_potential)

    def _forward_for_search(self) -> Forward:
        """A function like `_forward`, which a search calls many times."""
        return self._forward

    def _outputs(self, forward: Forward, states: States, players: Array) -> tuple[Array, Array]:
        """The scores, and the values in the game's units, as `players` see the states."""
        scores, values = forward(*self._inputs(states, players, self.new_memory(len(states))))
        return scores, self.value_units.in_game_units(values, states, players, self.observation)

    def _logits(self, states: States, memory: Array) -> Array:
        """The logits of the policy that is played; -inf for the illegal actions."""
        if not len(states):
            return np.empty((0, self.game.num_actions))
        if self.parameters.simulations:
            return self._searched_logits(states)
        scores = self._scores_to_choose_by(states, memory)
        mask = states.action_mask
        if not np.isfinite(scores[mask]).all():
            raise FloatingPointError("the network's output is not finite")
        return np.where(mask, scores.astype(np.float64), -np.inf)

    def _scores_to_choose_by(self, states: States, memory: Array) -> Array:
        """Torch rounds otherwise than a shortcut does, and would break some ties the other way."""
        if not (self.shortcut and self._inference):
            return self.scores(states, memory)
        inputs = self._inputs(self._as_trained(states), states.mover, memory)
        scores, _values = self._inference.forward(*inputs)
        return scores

    def _searched_logits(self, states: States) -> Array:
        outputs: Outputs = partial(self._outputs, self._forward_for_search())
        keys = np.zeros(len(states), np.int64)
        found = self.parameters.run(outputs, self._as_trained(states), keys, noise=0)
        policy = found.policy if self.sample else np.eye(self.game.num_actions)[found.action]
        with np.errstate(divide="ignore"):
            return np.log(policy)


def _softmax(logits: Array) -> Array:
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)
