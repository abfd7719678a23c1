"""`Agent`: anything that chooses actions."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gravity_env.agents.replies import ReplyLog
from gravity_env.engine.interface import Array
from gravity_env.errors import AgentError, InputError, brief, whole_number
from gravity_env.games.game import Game
from gravity_env.games.state import State, States
from gravity_env.registry import with_own_frames


class Agent(ABC):
    """A player of one game. Subclasses write `choose`; callers use `act` or `act_batch`."""

    digest: str | None = None
    """The SHA-256 of the file that the agent came from, if it came from one."""
    trained_with: Mapping[str, Any] = {}
    """The rule options that had other values in the agent's training, with those values."""
    observation: str | None = None
    """The observation that the agent acts on, if it uses one."""
    thread_safe = False
    """Whether several threads may call `choose` at once."""
    slow = False
    """Whether the agent thinks so long that the arena should give it few games at a time."""
    seat_blind = False
    """Whether the agent surely plays alike from every seat. That halves `exploitability`'s work."""
    memory_size = 0
    """How many floats the agent remembers within a game. `choose_with_memory` gets them."""
    reply_log: ReplyLog | None = None
    """The replies of an agent that answers in words, from which a result takes its counts."""

    def __init__(self, game: Game, name: str | None = None, seed: int | None = None):
        self.game = game
        self.name = name or type(self).__name__
        # With no seed, entropy is drawn at the first use, so that copies of a new agent differ.
        self._rng = None if seed is None else np.random.default_rng(whole_number("seed", seed, 0))

    @abstractmethod
    def choose(self, states: States, keys: Array) -> Array:
        """Return one legal action for each of many decisions, as an array of integers.

        `keys` holds 64 random bits for each decision. An agent that takes all its randomness from
        them plays the same for the same seed, however its games are batched.
        """

    def choose_with_memory(self, states: States, keys: Array, memory: Array) -> Array:
        """Like `choose`, with a row of `memory` for each game, to read and to update in place.

        A row is all zeros when a game begins.
        """
        return self.choose(states, keys)

    def watch(self, states: States, actions: Array, memory: Array) -> None:  # noqa: B027
        """Note the other players' decisions in `memory`, in place. By default this does nothing.

        An agent with a memory is shown each decision of another seat, in the order of play.
        `states` holds the positions before the decisions, whose `current_player` decides, and
        `actions` holds the actions that were taken.
        """

    @property
    def watches(self) -> bool:
        """Whether the agent has a memory and its own `watch`. Any other agent is shown nothing."""
        return bool(self.memory_size) and type(self).watch is not Agent.watch

    def new_memory(self, games: int = 1) -> Array:
        """A blank memory for `games` new games. Pass it to each `act` or `act_batch` in them."""
        return np.zeros((games, self.memory_size), np.float32)

    def act(self, state: State, memory: Array | None = None) -> int:
        """The action for one decision. An agent that remembers needs its game's `memory`."""
        return int(self.act_batch([state], memory)[0])

    def act_batch(self, states: Iterable[State], memory: Array | None = None) -> Array:
        """The action for each of many decisions. An agent that remembers needs their `memory`."""
        decisions = States.decisions(self.game, states)
        if memory is None and self.memory_size:
            raise InputError(
                f"Agent {self.name!r} remembers earlier positions. Make agent.new_memory(n) when "
                "n games begin, and pass it with each of their decisions: act(state, memory)."
            )
        if memory is not None and np.shape(memory) != (len(decisions), self.memory_size):
            raise InputError(f"The memory must come from agent.new_memory({len(decisions)}).")
        return self.answer(decisions, self._keys(len(decisions)), memory)

    def answer(self, states: States, keys: Array, memory: Array | None = None) -> Array:
        """Call `choose_with_memory`, and check the actions that it returns.

        An exception or an illegal action becomes an `AgentError`, which names this agent and the
        position at fault.
        """
        if memory is None:
            memory = self.new_memory(len(states))
        try:
            actions = np.asarray(self.choose_with_memory(states, keys, memory))
        except AgentError:
            raise
        except Exception as error:
            if len(states) > 1:  # ask again by halves, to find the position at fault
                middle = len(states) // 2
                self.answer(states[:middle], keys[:middle], memory[:middle])
                self.answer(states[middle:], keys[middle:], memory[middle:])
            raise self.raised(error, states[0]) from error

        if actions.shape != (len(states),) or actions.dtype.kind not in "iu":
            what = f"answered {brief(actions.tolist())}, not one integer for each decision,"
            raise self.fault(what, states[0])

        actions = actions.astype(np.int64)
        # No game has an action 63, so a larger one is clipped to a bit that is never set.
        legal_bits = (states.array["legal"] >> actions.clip(0, 63)) & 1
        is_legal = (actions >= 0) & (legal_bits == 1)
        if not is_legal.all():
            index = int(is_legal.argmin())
            raise self.fault(f"played the illegal action {actions[index]}", states[index])
        return actions

    def checked_watch(self, states: States, actions: Array, memory: Array) -> None:
        """Call `watch`. An exception becomes an `AgentError` that names the agent and position."""
        try:
            self.watch(states, actions.copy(), memory)
        except AgentError:
            raise
        except Exception as error:
            if len(states) > 1:  # show them again by halves, to find the position at fault
                middle = len(states) // 2
                self.checked_watch(states[:middle], actions[:middle], memory[:middle])
                self.checked_watch(states[middle:], actions[middle:], memory[middle:])
            raise self.raised(error, states[0]) from error

    def fault(self, what: str, state: State) -> AgentError:
        """The error which says that this agent did `what` in a position."""
        return AgentError(
            f"Agent {self.name!r} {what} in the position {json.dumps(state.to_dict())}, "
            f"where the legal actions are {state.legal_actions()}."
        )

    def raised(self, error: Exception, state: State) -> AgentError:
        """The `fault` for an exception, followed by the frames that lie in the user's files."""
        _summary, first_frame, frames = with_own_frames(error).partition("\n  File ")
        return AgentError(f"{self.fault(f'raised {error!r}', state)}{first_frame}{frames}")

    def _keys(self, count: int) -> Array:
        """Random keys for `count` decisions, from the agent's own generator."""
        return self._generator().integers(2**63, size=count)

    def _key(self) -> int:
        """The same as `_keys(1)[0]`, but much faster."""
        return int(self._generator().bit_generator.random_raw()) >> 1

    def _generator(self) -> np.random.Generator:
        if self._rng is None:
            self._rng = np.random.default_rng()
        return self._rng

    def __repr__(self) -> str:
        return f"<agent {self.name!r} for {self.game!r}>"


def uniforms(keys: Array) -> Array:
    """A uniform number from 0 up to 1 for each key, taken from the key's low 48 bits."""
    return (keys & (2**48 - 1)) / 2**48


def sample(weights: Array, keys: Array) -> Array:
    """For each row of `weights`, an index drawn in proportion to them with that row's key."""
    running_sums = np.cumsum(weights, axis=1, dtype=np.float64)
    thresholds = uniforms(keys) * running_sums[:, -1]
    return np.asarray((running_sums <= thresholds[:, None]).sum(axis=1))
