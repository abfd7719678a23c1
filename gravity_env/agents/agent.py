"""`Agent`: anything that chooses actions."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.errors import AgentError, brief, whole_number
from gravity_env.games.game import Game
from gravity_env.games.state import State, States


class Agent(ABC):
    """A player of one game. Subclasses write `choose`; callers use `act` or `act_batch`."""

    digest: str | None = None
    """The SHA-256 of the file that the agent came from, if it came from one."""
    observation: str | None = None
    """The observation that the agent acts on, if it uses one."""
    thread_safe = False
    """Whether several threads may call `choose` at once."""
    slow = False
    """Whether it thinks so long that the arena should give it few games at a time."""

    def __init__(self, game: Game, name: str | None = None, seed: int | None = None):
        self.game = game
        self.name = name or type(self).__name__
        self._rng = np.random.default_rng(None if seed is None else whole_number("seed", seed, 0))

    @abstractmethod
    def choose(self, states: States, keys: Array) -> Array:
        """One legal action for each of many decisions.

        `keys` holds 64 random bits for each. An agent that takes all its randomness from them
        plays the same for the same seed, however its games are batched.
        """

    def act(self, state: State) -> int:
        """The action for one decision."""
        return int(self.act_batch([state])[0])

    def act_batch(self, states: Iterable[State]) -> Array:
        """The action for each of many decisions."""
        decisions = States.decisions(self.game, states)
        return self.answer(decisions, self._keys(len(decisions)))

    def answer(self, states: States, keys: Array) -> Array:
        """`choose`, checked: an `AgentError` names this agent and the position at fault."""
        try:
            actions = np.asarray(self.choose(states, keys))
        except AgentError:
            raise
        except Exception as error:
            if len(states) > 1:  # ask again by halves, to find the position at fault
                half = len(states) // 2
                self.answer(states[:half], keys[:half])
                self.answer(states[half:], keys[half:])
            raise self.fault(f"raised {error!r}", states[0]) from error
        if actions.shape != (len(states),) or actions.dtype.kind not in "iu":
            what = f"answered {brief(actions.tolist())}, not one integer for each decision,"
            raise self.fault(what, states[0])
        actions = actions.astype(np.int64)
        legal = (actions >= 0) & (states.array["legal"] >> actions.clip(0, 63) & 1 == 1)
        if not legal.all():
            index = int(legal.argmin())
            raise self.fault(f"played the illegal action {actions[index]}", states[index])
        return actions

    def fault(self, what: str, state: State) -> AgentError:
        return AgentError(
            f"Agent {self.name!r} {what} in the position {json.dumps(state.to_dict())}, "
            f"where the legal actions are {state.legal_actions()}."
        )

    def _keys(self, count: int) -> Array:
        return self._rng.integers(2**63, size=count)

    def __repr__(self) -> str:
        return f"<agent {self.name!r} for {self.game!r}>"


def uniforms(keys: Array) -> Array:
    """A number from 0 up to 1 for each key."""
    return (keys & (2**48 - 1)) / 2**48


def sample(weights: Array, keys: Array) -> Array:
    """For each row of `weights`, an index drawn in proportion to them with that row's key."""
    totals = np.cumsum(weights, axis=1, dtype=np.float64)
    return np.asarray((totals <= (uniforms(keys) * totals[:, -1])[:, None]).sum(axis=1))
