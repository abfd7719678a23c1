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
    """Several agents that share a seat. Each game draws one of them for that seat, by weight.

    Args:
        agents: the agents, or their names.
        weights: a weight for each agent, of any scale. By default all are equal.
    """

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
    """The `Agent` or the `Pool` that `seat` names. Every name in a pool is made into an `Agent`.

    A mapping from names to weights also stands for a pool, for settings that must be plain data.
    """
    if isinstance(seat, Mapping):
        seat = Pool(list(seat), list(seat.values()))
    if not isinstance(seat, Pool):
        return make_agent(seat, game)
    agents = tuple(make_agent(agent, game) for agent in seat.agents)
    return seat if agents == seat.agents else Pool(agents, seat.weights)


class Seats:
    """Who plays in a batch, and whether the compiled loop or Python makes their moves.

    The loop knows each player by a number, its *role*. A role below MAX_PLAYERS is an index into
    `seats`, and the role MAX_PLAYERS + i is the pool's agent i. A role keeps its player, whereas
    the seat in which it plays may change from game to game.

    Args:
        seats: for each seat, `None` for the caller, or else what `resolve` takes.
        watched: whether Python must see every move, so that no agent may move inside the loop.
    """

    def __init__(self, game: Game, seats: Sequence[Any], watched: bool):
        if not isinstance(seats, list | tuple) or len(seats) != game.num_players:
            raise InputError(
                f"seats must list {game.num_players} agents or None, not {brief(seats)}."
            )
        self.game = game

        # By id, so that seats that were given the same object share one agent or pool.
        resolved = {id(seat): None if seat is None else resolve(seat, game) for seat in seats}
        self.players = tuple(resolved[id(seat)] for seat in seats)
        pools = {seat for seat in self.players if isinstance(seat, Pool)}
        if len(pools) > 1:
            raise InputError("A batch takes one Pool, which may stand in several seats.")
        self.pool = next(iter(pools), None)

        self._agents: dict[int, Agent] = {}  # by role
        if self.pool:
            self._agents.update(enumerate(self.pool.agents, MAX_PLAYERS))
        for role, seat in enumerate(self.players):
            if isinstance(seat, Agent):
                self._agents[role] = seat

        # For each agent that watches the moves, a mask of its roles.
        self._watchers: dict[Agent, Array] = {}
        for role, agent in self._agents.items():
            if agent.watches:
                self._watchers.setdefault(agent, np.zeros(loop.MAX_ROLES, bool))[role] = True
        watched = watched or self.has_watchers  # a move inside the loop could not be shown

        # For each agent that is asked in Python, a mask of its roles. A mask has one more entry,
        # always false, which the index NOBODY (-1) reads.
        self._asked: dict[Agent, Array] = {}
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
        """What a swap of agents must keep.

        For each seat, that is `None` for the caller, the size of a pool, or 0 for one agent.
        """
        shape: list[int | None] = []
        for seat in self.players:
            if seat is None:
                shape.append(None)
            elif isinstance(seat, Pool):
                shape.append(len(seat.agents))
            else:
                shape.append(0)
        return shape

    def fill_config(self, config: Array) -> None:
        """Write who plays each role into the loop's config."""
        for role, agent in self._agents.items():
            config["played_by"][0, role] = loop.PYTHON if agent in self._asked else loop.COMPILED
        for role, bot in self.in_loop.items():
            config["bots"][0, role] = bot.record()[0]
        if self.pool:
            pool_roles = np.flatnonzero([seat is self.pool for seat in self.players])
            config["played_by"][0, pool_roles] = loop.POOL
            totals = np.cumsum(self.pool.weights)
            config["pool_totals"][0, : len(totals)] = totals / totals[-1]
        config["has_caller"] = None in self.players

    def swapped_roles(self, before: "Seats") -> list[int]:
        """The roles whose agent differs from the one in `before`."""
        return [role for role, agent in self._agents.items() if agent is not before._agents[role]]

    def ask_agents(self, slots: Array, states: Array, memories: Memories) -> Array:
        """Ask each Python agent once, for all the slots that wait for it.

        Returns an action for every slot. Those of the slots that do not wait mean nothing.
        """
        actions, keys = np.empty((2, len(slots)), np.int64)
        loop.write_choice_keys(slots, keys)
        waiting = slots["waiting"].astype(np.intp)
        for agent, has_role in self._asked.items():
            asked = np.flatnonzero(has_role[waiting])
            if asked.size:
                if agent.memory_size:
                    memories.follow(slots["episodes"])
                decisions = States.unchecked(self.game, states.take(asked))
                actions[asked] = memories.ask(agent, decisions, keys[asked], asked)
        return actions

    def show_watchers(
        self, slots: Array, states: Array, indices: Array, actions: Array, memories: Memories
    ) -> None:
        """Show the agents that watch which `actions` the slots at `indices` are about to take."""
        for agent, has_role in self._watchers.items():
            memories.follow(slots["episodes"])
            its_seats = has_role[slots["roles"][indices, : self.game.num_players]]
            decisions = States.unchecked(self.game, states.take(indices))
            memories.show(agent, decisions, actions[indices], indices, its_seats)
