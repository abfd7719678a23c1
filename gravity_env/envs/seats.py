"""Who plays in a batch: the caller, compiled bots, Python agents, or draws from a `Pool`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Compiled, MayHaveShortcut
from gravity_env.agents.memories import Memories
from gravity_env.agents.registry import AgentLike, make_agent
from gravity_env.engine.interface import MAX_PLAYERS, Array
from gravity_env.envs import loop
from gravity_env.errors import InputError, brief
from gravity_env.games.game import Game
from gravity_env.games.state import States, as_array

if TYPE_CHECKING:
    from gravity_env.agents.shortcut import Shortcut


class Pool:
    """Stands in a seat for several agents. Each game draws one of them for that seat, by weight."""

    def __init__(self, agents: Sequence[AgentLike], weights: Sequence[float] | None = None):
        self.agents = tuple(agents)
        if isinstance(agents, str) or not 1 <= len(agents) <= loop.MAX_POOL:
            raise InputError(f"A pool lists 1 to {loop.MAX_POOL} agents, not {brief(agents)}.")
        given = np.ones(len(agents)) if weights is None else as_array(weights)
        is_numbers = given.shape == (len(agents),) and given.dtype.kind in "biuf"
        if not is_numbers or (given < 0).any() or not 0 < given.sum(dtype=float) < np.inf:
            raise InputError(
                f"A pool needs a weight per agent, none below 0, not all 0: {brief(weights)}"
            )
        self.weights = tuple((given.astype(float) / given.sum(dtype=float)).tolist())


def resolve(seat: Any, game: Game) -> Agent | Pool:
    """An agent or a pool, with every name in it made into an `Agent`.

    A mapping from names to weights stands for a pool, where only plain data can be given.
    """
    if isinstance(seat, Mapping):
        seat = Pool(list(seat), list(seat.values()))
    if not isinstance(seat, Pool):
        return make_agent(seat, game)
    agents = tuple(make_agent(agent, game) for agent in seat.agents)
    return seat if agents == seat.agents else Pool(agents, seat.weights)


class Seats:
    """A batch's seats. A *role* is an index into them, or from MAX_PLAYERS on into the pool."""

    def __init__(self, game: Game, seats: Sequence[Any], watched: bool):
        if not isinstance(seats, list | tuple) or len(seats) != game.num_players:
            raise InputError(
                f"seats must list {game.num_players} agents or None, not {brief(seats)}."
            )
        self.game = game
        resolved = {id(seat): None if seat is None else resolve(seat, game) for seat in seats}
        self.players = tuple(resolved[id(seat)] for seat in seats)
        pools = {seat for seat in self.players if isinstance(seat, Pool)}
        if len(pools) > 1:
            raise InputError("A batch takes one Pool, which may stand in several seats.")
        self.pool = next(iter(pools), None)
        self._agents = dict(enumerate(self.pool.agents if self.pool else (), MAX_PLAYERS))
        self._agents |= {
            role: seat for role, seat in enumerate(self.players) if isinstance(seat, Agent)
        }
        self._watchers: dict[Agent, Array] = {}  # by agent that watches, whether it has each role
        for role, agent in self._agents.items():
            if agent.watches:
                self._watchers.setdefault(agent, np.zeros(loop.MAX_ROLES, bool))[role] = True
        watched = watched or self.has_watchers  # a move inside the loop could not be shown
        self._asked: dict[Agent, Array] = {}  # by Python agent, whether it has each role
        self.in_loop: dict[int, Compiled | Shortcut] = {}  # by role, what the loop runs itself
        for role, agent in self._agents.items():
            if watched or not isinstance(agent, Compiled):
                self._asked.setdefault(agent, np.zeros(loop.MAX_ROLES + 1, bool))[role] = True
            if not watched and isinstance(agent, Compiled):
                self.in_loop[role] = agent
            elif not watched and isinstance(agent, MayHaveShortcut) and agent.shortcut:
                self.in_loop[role] = agent.shortcut

    @property
    def asks_python(self) -> bool:
        return bool(self._asked)

    @property
    def has_watchers(self) -> bool:
        return bool(self._watchers)

    def shape(self) -> list[int | None]:
        """What must not change during games: the caller's seats, and the pool's with its size."""
        return [
            None if seat is None else len(seat.agents) if isinstance(seat, Pool) else 0
            for seat in self.players
        ]

    def fill(self, config: Array) -> None:
        """Write who answers for each role into the loop's config."""
        for role, agent in self._agents.items():
            config["answered_by"][0, role] = loop.PYTHON if agent in self._asked else loop.COMPILED
        for role, bot in self.in_loop.items():
            config["bots"][0, role] = bot.record()[0]
        if self.pool:
            config["answered_by"][0, np.flatnonzero([s is self.pool for s in self.players])] = (
                loop.POOL
            )
            totals = np.cumsum(self.pool.weights)
            config["pool_totals"][0, : len(totals)] = totals / totals[-1]
        config["has_caller"] = None in self.players

    def new_agents(self, before: "Seats") -> list[int]:
        """The roles that another agent had before."""
        return [role for role, agent in self._agents.items() if agent is not before._agents[role]]

    def answers(self, slots: Array, states: Array, memories: Memories) -> Array:
        """An action for each slot that waits for a Python agent, asking each agent once."""
        actions, keys = np.empty((2, len(slots)), np.int64)
        loop.write_choice_keys(slots, keys)
        waiting = slots["waiting"].astype(np.intp)
        for agent, has_role in self._asked.items():
            if (asked := np.flatnonzero(has_role[waiting])).size:
                if agent.memory_size:
                    memories.follow(slots["episodes"])
                decisions = States.unchecked(self.game, states.take(asked))
                actions[asked] = memories.ask(agent, decisions, keys[asked], asked)
        return actions

    def show(
        self, slots: Array, states: Array, indices: Array, actions: Array, memories: Memories
    ) -> None:
        """Show the agents that watch which `actions` the slots at `indices` are about to take."""
        for agent, has_role in self._watchers.items():
            memories.follow(slots["episodes"])
            sits = has_role[slots["roles"][indices, : self.game.num_players]]
            decisions = States.unchecked(self.game, states.take(indices))
            memories.show(agent, decisions, actions[indices], indices, sits)
