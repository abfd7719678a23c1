"""Solving one set of Gaining Gravity.

A table holds the chances of one player, the hero. It has a row for the hero's throw and one for the
other player's, and a column for each position as the thrower sees it. The rules are the same from
either seat, so one table serves a hero in either.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Bot
from gravity_env.engine.interface import Array
from gravity_env.errors import InputError
from gravity_env.games.gaining_gravity.options import MIN_WIDTH, ROWS, Options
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
from gravity_env.solver.policies import AgentPolicy, bot_policy
from gravity_env.solver.problem import (
    PROCESS_BYTES,
    Responding,
    Responses,
    after_induction,
    with_status,
    with_tighter_bounds,
)
from gravity_env.solver.table import Table

MAX_SWEEPS = 3000  # of backward induction, and again of a best response, in one solve
SWEEPS_AT_ONCE = 10
_CONVERGED = 1e-7  # a change this small no longer improves a table of float32
_NODE_BYTES = 170  # a node with its edges, and the copies that the search for loops makes
_MAX_PREY_OFFERED = 6  # by `what_fits`


class GainingProblem(Responding):
    """One set of Gaining Gravity, solved on the graph of all its decisions."""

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
        offers = []
        for width in sorted(widths):
            fitting = [
                prey
                for prey in range(1, _MAX_PREY_OFFERED + 1)
                if _bytes_needed(_simple_options(width, prey)) <= room
            ]
            if fitting:
                offers.append(f"{max(fitting)} at width {width}")
        most = " or ".join(offers) or "none"
        return f"What would fit: `--game miniature`, or one piece and prey of weight 1, {most}."

    def check_opponent(self, against: str) -> None:
        sets = self.game.options.sets_to_win
        if sets != 1:
            self.check_size()
            raise InputError(f"Only single sets are solved: sets_to_win must be 1, not {sets}.")

    def improve(self, table: Table, tolerance: float, threads: int) -> Iterator[Table]:
        """Find the equilibrium, if the table has one. Then bound the best response."""
        graph = self.graph()
        while len(table.equilibrium) and not _is_induction_over(table):
            chances, drift = minimax.induct(graph, table.equilibrium[0], SWEEPS_AT_ONCE)
            table = after_induction(table, chances[None], SWEEPS_AT_ONCE, drift)
            yield table

        # Start from the table's bounds. `lower` and `upper` are views, which the sweeps update.
        response = self.response(graph, 0, self._opponent_policy(table, threads))
        lower, upper = response.before_throws
        np.maximum(lower, table.lower, out=lower)
        np.minimum(upper, table.upper, out=upper)
        for _ in range(0, MAX_SWEEPS, SWEEPS_AT_ONCE):
            response.sweep(SWEEPS_AT_ONCE)
            table = with_tighter_bounds(table, lower, upper, SWEEPS_AT_ONCE)
            yield with_status(table, bounds=self.opening_bounds(response))

    def graph(self) -> Graph:
        return build_graph(self.game, self._sides)

    def response(self, graph: Graph, hero: int, policy: Callable[[States], Array]) -> Response:
        """A best response, yet to be swept, to a policy that gives each action's probability."""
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
        policy = AgentPolicy(agent, threads, seed)
        graph = self.graph()

        def respond_to(seat: int) -> tuple[tuple[float, float], Array]:
            """The opening bounds and the lower bounds of the response to the agent in a seat."""
            has_choice = graph.by_layer(np.diff(graph.starts))[seat, :-1] > 1
            choices = int(has_choice.sum())
            asked = 0

            def ask(states: States) -> Array:
                nonlocal asked
                progress(f"asking the agent in seat {seat}", asked, choices)
                asked += len(states)
                # The agent gets states of its own game, which has the cap on turns that it knows.
                return policy(States.unchecked(agent.game, states.array))

            response = self.response(graph, 1 - seat, ask)
            for _ in range(0, MAX_SWEEPS, SWEEPS_AT_ONCE):
                response.sweep(SWEEPS_AT_ONCE)
                low, high = self.opening_bounds(response)
                if high - low <= tolerance:
                    break
                done = math.log(high - low) / math.log(tolerance)
                progress(f"responding to seat {seat}", done, 1.0)
            lower, _upper = response.before_throws
            return (low, high), lower.astype(np.float32, order="C")

        bounds_0, values_0 = respond_to(0)
        bounds_1, values_1 = (bounds_0, values_0) if agent.seat_blind else respond_to(1)

        # The bounds are by the agent's seat, and the values by the hero's, which is the other.
        return Responses([bounds_0, bounds_1], policy.exact, np.stack([values_1, values_0]))

    def opening_bounds(self, response: Response) -> tuple[float, float]:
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
        rules, keys = self.game.own_rules, self._sides.keys
        search.write_action_values(rules, keys, values, self.fields(states), out)

    def equilibrium_policy(self, table: Table, states: Array) -> Array:
        out = np.full((len(states), self.game.num_actions), -1.0)  # below any legal action
        self.write_action_values(table, self.playing_values(table), states, out)
        return np.asarray(out == out.max(axis=1, keepdims=True))

    def values_at_cap(self, values: Array, states: Array, heroes: Array) -> Array:
        out = np.empty(len(states))
        rules, keys = self.game.own_rules, self._sides.keys
        search.write_values_between_turns(rules, keys, values, self.fields(states), heroes, out)
        return out

    def classify(self, states: Array) -> tuple[Array, Array]:
        fields = self.fields(states)
        is_second_leg = fields["moved_piece"] >= 0
        return is_second_leg.astype(np.int64), fields["turn"]

    def _opponent_policy(self, table: Table, threads: int) -> Callable[[States], Array]:
        """The policy of the table's opponent, which picks evenly among its best actions."""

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


def _simple_options(width: int, prey: int) -> Options:
    """Options with a board of this width, one piece, and so many prey of weight 1."""
    marks = ("P" + "1" * prey).ljust(ROWS * width, ".")
    rows = [marks[start : start + width] for start in range(0, ROWS * width, width)]
    return Options.parse({"layout": rows}, "")


def _is_induction_over(table: Table) -> bool:
    """Whether the equilibrium is final. It must not change once bounds against it exist."""
    status = table.status
    return status.sweeps > 0 or status.inductions >= MAX_SWEEPS or status.drift <= _CONVERGED
