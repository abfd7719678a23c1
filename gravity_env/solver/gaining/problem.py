"""Solving one set of Gaining Gravity.

A table has a row for the hero's throw and one for the other player's, and a column for each
position as the thrower sees it. The rules are the same from either seat, so it serves both.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Bot
from gravity_env.engine.interface import Array
from gravity_env.errors import InputError
from gravity_env.games.gaining_gravity.options import MIN_WIDTH, Options
from gravity_env.games.state import States
from gravity_env.solver.gaining import minimax, search
from gravity_env.solver.gaining.graph import (
    Graph,
    build_graph,
    count_layers,
    states_at,
    write_nodes,
)
from gravity_env.solver.gaining.response import Response
from gravity_env.solver.gaining.sides import Sides, all_sides, count_sides
from gravity_env.solver.policies import PolicyOf, bot_policy
from gravity_env.solver.problem import (
    PROCESS_BYTES,
    Responding,
    Responses,
    inducted,
    narrowed,
    noted,
)
from gravity_env.solver.table import Table

MOST_SWEEPS = 3000  # of each kind, in one go
SWEEPS_AT_ONCE = 10
_SETTLED = 1e-7  # the drift at which a table of float32 stops gaining
_NODE_BYTES = 170  # with its edges, and the copies that the search for loops makes


class GainingProblem(Responding):
    cap = "max_turns"
    usual_opponent = "equilibrium"
    kinds = ("first leg", "second leg", "last turns")
    late = 4

    @property
    def positions(self) -> int:
        return count_sides(self.game.options) ** 2

    @property
    def shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return (2, self.positions), (1, self.positions)

    @property
    def bytes_needed(self) -> int:
        return _bytes_needed(self.game.options)

    def what_fits(self, room: int) -> str:
        widths = {self.game.options.width, MIN_WIDTH}
        offers = [
            f"{prey} at width {width}"
            for width in sorted(widths)
            if (prey := sum(_bytes_needed(_plain(width, prey)) <= room for prey in range(1, 7)))
        ]
        most = " or ".join(offers) or "none"
        return f"What would fit: `--game miniature`, or one piece and prey of weight 1, {most}."

    def check_opponent(self, against: str) -> None:
        if (sets := self.game.options.sets_to_win) != 1:
            self.check_size()
            raise InputError(f"Only single sets are solved: sets_to_win must be 1, not {sets}.")

    def improve(self, table: Table, tolerance: float, threads: int) -> Iterator[Table]:
        graph = self.graph()
        while len(table.equilibrium) and not _has_settled(table):
            chances, drift = minimax.induct(graph, table.equilibrium[0], SWEEPS_AT_ONCE)
            table = inducted(table, chances[None], SWEEPS_AT_ONCE, drift)
            yield table
        response = self.response(graph, 0, self._policy(table, threads))
        lower, upper = response.before_throws
        np.maximum(lower, table.lower, out=lower)
        np.minimum(upper, table.upper, out=upper)
        for _ in range(0, MOST_SWEEPS, SWEEPS_AT_ONCE):
            response.sweep(SWEEPS_AT_ONCE)
            table = narrowed(table, lower, upper, SWEEPS_AT_ONCE)
            yield noted(table, bounds=self.at_start(response))

    def graph(self) -> Graph:
        return build_graph(self.game, self._sides)

    def response(self, graph: Graph, hero: int, policy: Callable[[States], Array]) -> Response:
        """A best response, yet to be swept, to the given chances of each action."""
        return Response(graph, hero, lambda nodes: policy(states_at(self.game, self._sides, nodes)))

    def best_responses(
        self,
        agent: Agent,
        tolerance: float,
        threads: int,
        seed: int,
        progress: Callable[[str, float, float], None],
    ) -> tuple[list[tuple[float, float]], bool]:
        responses = self.respond(agent, tolerance, threads, seed, progress)
        return responses.bounds, responses.exact

    def respond(
        self,
        agent: Agent,
        tolerance: float,
        threads: int,
        seed: int,
        progress: Callable[[str, float, float], None],
    ) -> Responses:
        policy, graph = PolicyOf(agent, threads, seed), self.graph()

        def respond_to(seat: int) -> tuple[tuple[float, float], Array]:
            asked, choices = 0, int((graph.by_layer(np.diff(graph.starts))[seat, :-1] > 1).sum())

            def ask(states: States) -> Array:
                nonlocal asked
                progress(f"asking the agent in seat {seat}", asked, choices)
                asked += len(states)
                return policy(
                    States.unchecked(agent.game, states.array)
                )  # its own game has its cap

            response = self.response(graph, 1 - seat, ask)
            for _ in range(0, MOST_SWEEPS, SWEEPS_AT_ONCE):
                response.sweep(SWEEPS_AT_ONCE)
                low, high = self.at_start(response)
                if high - low <= tolerance:
                    break
                done = math.log(high - low) / math.log(tolerance)
                progress(f"responding to seat {seat}", done, 1.0)
            lower, _upper = response.before_throws
            return (low, high), lower.astype(np.float32, order="C")

        bounds, values = zip(*map(respond_to, [0] if agent.seat_blind else [0, 1]), strict=True)
        # The hero sits in seat 0 when the agent is in seat 1.
        return Responses([bounds[0], bounds[-1]], policy.exact, np.stack([values[-1], values[0]]))

    def at_start(self, response: Response) -> tuple[float, float]:
        """The hero's bounds before the opening throw."""
        start = self.game.initial_state()
        outcomes, chances = zip(*start.chance_outcomes(), strict=True)
        openings = self.fields(States.of(self.game, map(start.apply, outcomes)).array)
        nodes = np.empty(len(openings), np.int64)
        write_nodes(self.game.own_rules, self._sides.keys, openings, nodes)
        lower, upper = np.clip(chances @ response.bounds[nodes], 0, 1).tolist()
        return lower, upper

    def playing_values(self, table: Table) -> Array:
        if len(table.equilibrium):
            chances = table.equilibrium[0].astype(float)
            return np.stack([chances, 1 - chances])
        # A lower bound is backed by a way to reach it; following an upper one may go in circles.
        return table.lower.astype(float)

    def write_action_values(self, table: Table, values: Array, states: Array, out: Array) -> None:
        given = (self.game.own_rules, self._sides.keys, values, self.fields(states))
        search.write_action_values(*given, out)

    def equilibrium_policy(self, table: Table, states: Array) -> Array:
        out = np.full((len(states), self.game.num_actions), -1.0)
        self.write_action_values(table, self.playing_values(table), states, out)
        return np.asarray(out == out.max(axis=1, keepdims=True))

    def values_at_cap(self, values: Array, states: Array, heroes: Array) -> Array:
        out = np.empty(len(states))
        given = (self.game.own_rules, self._sides.keys, values, self.fields(states), heroes)
        search.write_settled(*given, out)
        return out

    def classify(self, states: Array) -> tuple[Array, Array]:
        fields = self.fields(states)
        return (fields["moved_piece"] >= 0).astype(np.int64), fields["turn"]

    def _policy(self, table: Table, threads: int) -> Callable[[States], Array]:
        def policy(states: States) -> Array:
            if len(table.equilibrium):
                best = self.equilibrium_policy(table, states.array)
            else:
                best = bot_policy(Bot(self.game, table.against), states, threads)
            return np.asarray(best / best.sum(axis=1, keepdims=True))

        return policy

    @cached_property
    def _sides(self) -> Sides:
        return all_sides(self.game)


def _bytes_needed(options: Options) -> int:
    pieces = len(options.pieces)
    nodes = 2 * count_layers(pieces) * count_sides(options) ** 2
    return PROCESS_BYTES + nodes * _NODE_BYTES * pieces


def _plain(width: int, prey: int) -> Options:
    marks = ("P" + "1" * prey).ljust(5 * width, ".")
    return Options.parse({"layout": [marks[at:][:width] for at in range(0, 5 * width, width)]}, "")


def _has_settled(table: Table) -> bool:
    status = table.status
    return status.sweeps > 0 or status.inductions >= MOST_SWEEPS or status.drift <= _SETTLED
