"""Agents whose choice is compiled, and the scripted bots among them."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import int64

from gravity_env.agents.agent import Agent
from gravity_env.engine.compiler import Record, entry, routine
from gravity_env.engine.interface import (
    ANY_RULES,
    ANY_STATE,
    BOT,
    DECISION,
    Array,
    best_actions,
    bot_action,
    is_legal,
)
from gravity_env.engine.randomness import any_of
from gravity_env.engine.stopping import QUICK_MOVES, interruptibly, is_stopped, raise_if_stopped
from gravity_env.errors import one_of
from gravity_env.games.game import BotKind, Game
from gravity_env.games.registration import game_classes
from gravity_env.games.state import State, States, set_bits
from gravity_env.searches.mcts import Mcts, mcts

if TYPE_CHECKING:
    from gravity_env.agents.shortcut import Shortcut


@routine(ANY_RULES, ANY_STATE, BOT, int64)
def _random(rules: Record, state: Record, bot: Record, key: int) -> int:
    """The routine of the bot `random`, to which all legal actions are equally good."""
    return state.legal


@entry
def _write_choices(
    rules: Array, bots: Array, states: Array, keys: Array, best: Array, chosen: Array
) -> None:
    """For each state, write the bot's best actions as a bit set, and the one that its key picks."""
    for index in range(len(states)):
        best[index] = best_actions(rules[0], states[index], bots[0], keys[index])
        chosen[index] = any_of(keys[index], best[index])
        if is_stopped():
            return


@entry
def _choose_one(rules: Array, bots: Array, states: Array, key: int) -> int:
    """The action for the first state, or -1 if that is no decision or the action is illegal."""
    state = states[0]
    if state.phase != DECISION:
        return -1
    action = bot_action(rules[0], state, bots[0], key)
    return action if is_legal(state, action) else -1


def bot_kinds(game: Game) -> dict[str, BotKind]:
    """Every compiled bot that plays `game`, by name."""
    search = BotKind(mcts, Mcts, slow=True, uses_estimate=True)
    return {"random": BotKind(_random), **game.bots, "mcts": search}


def bot_names() -> set[str]:
    """The names of the bots of all the registered games."""
    return {"random", "mcts"}.union(*(game.bots for game in game_classes.values()))


class Compiled(Agent):
    """An agent that a batch plays inside its compiled loop.

    The agent's routine gives a set of best actions, and one of them is picked uniformly.
    """

    thread_safe = True

    @abstractmethod
    def record(self) -> Array:
        """The BOT record through which compiled code calls the agent, in an array of one."""

    def choose(self, states: States, keys: Array) -> Array:
        _best, chosen = self._best_and_chosen(states, keys)
        return chosen

    def act(self, state: State, memory: Array | None = None) -> int:
        # A batch of one would take ten times as long as a quick bot does to decide.
        is_own_state = isinstance(state, State) and state.game == self.game
        if self.slow or memory is not None or not is_own_state:
            return super().act(state, memory)

        key = self._key()
        action = _choose_one(self.game.rules, self.record(), state.to_array(), key)
        raise_if_stopped()
        if action < 0:  # ask again as a batch, which raises the error that says what is wrong
            return int(self.answer(States.decisions(self.game, [state]), np.array([key]))[0])
        return action

    def best_actions(self, state: State) -> list[int]:
        """The actions that the agent finds best at a decision, among which `act` picks."""
        best, _chosen = self._best_and_chosen([state], self._keys(1))
        return set_bits(int(best[0]))

    def best_sets(self, states: States) -> Array:
        """For each decision, the best actions as a bit set. A bot that samples uses fixed dice."""
        best, _chosen = self._best_and_chosen(states, np.zeros(len(states), np.int64))
        return best

    def _best_and_chosen(self, states: Any, keys: Array) -> tuple[Array, Array]:
        """For each decision, the best actions as a bit set, and the one that its key picks."""
        decisions = States.decisions(self.game, states)
        keys = np.array(np.broadcast_to(keys, len(decisions)), np.int64)
        best, chosen = np.empty((2, len(decisions)), np.int64)
        arguments = (self.game.rules, self.record(), decisions.array, keys)
        is_quick = not self.slow and len(decisions) <= QUICK_MOVES
        interruptibly(lambda: _write_choices(*arguments, best, chosen), is_quick)
        return best, chosen


class MayHaveShortcut(Agent):
    """An agent in Python whose choices a batch may be able to make inside its loop."""

    @property
    @abstractmethod
    def shortcut(self) -> "Shortcut | None":
        """The compiled form of the agent's policy, or None if it has none.

        A batch reads this whenever its seats change, so a subclass should cache it.
        """


class Bot(Compiled):
    """A scripted bot. `kind` is one of the names in `bot_kinds(game)`."""

    def __init__(
        self,
        game: Game,
        kind: str,
        parameters: Mapping[str, Any] | None = None,
        name: str | None = None,
        seed: int | None = None,
    ):
        super().__init__(game, name or kind, seed)
        self.kind = one_of("bot", kind, bot_kinds(game))
        bot_kind = bot_kinds(game)[kind]
        self.slow = bot_kind.slow
        self.seat_blind = not game.code  # a user's bot may know its seat
        parsed = bot_kind.parameters.parse(parameters or {}, f"Parameters of {kind}")
        self.parameters = parsed.model_dump()

    def record(self) -> Array:
        kind = bot_kinds(self.game)[self.kind]
        bots = np.zeros(1, BOT)
        bots["routine"] = kind.routine.address
        if kind.uses_estimate and self.game.estimate_routine:
            bots["estimate_routine"] = self.game.estimate_routine.address
        bots["parameters"][0, : len(self.parameters)] = list(self.parameters.values())
        return bots
