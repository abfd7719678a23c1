"""The best response to a fixed policy, with bounds that meet even where play can be endless.

The *hero* is the player who responds. Each sweep tightens a lower and an upper bound on its chance
at every node (Haddad and Monmege's interval iteration).

Sweeps alone would leave the upper bound at 1 in a *loop*: a set of nodes within which the hero can
keep the game for ever (an end component). There the hero's true choice is between a draw and the
best way out, so after each sweep the bounds are held to that.
"""

from collections.abc import Callable

import numpy as np
import scipy

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_env.solver.gaining.graph import THROW_EDGE, WIN_NODES, Graph
from gravity_env.solver.gaining.minimax import DRAW

Policy = Callable[[Array], Array]
"""A function from some nodes to the probability of each action at each."""

_NODES_AT_ONCE = 16_384  # that a policy is asked about
_HERO_CHOOSES = -1.0  # in place of the probability of an edge that is an action of the hero's
_NO_LOOP = -1
_LOWER, _UPPER = 0, 1  # the columns of the bounds


class Response:
    """Bounds at every node on the chance of the hero, when the other player follows `policy`.

    Attributes:
        bounds: the lower and the upper bound, in the shape (nodes, 2). `sweep` tightens them.
    """

    def __init__(self, graph: Graph, hero: int, policy: Policy):
        self._graph = graph
        self._hero = hero
        self._edge_counts = np.diff(graph.starts)
        self._chances = self._edge_chances(policy)

        self.bounds = np.tile([0.0, 1.0], (len(self._edge_counts), 1))
        self.bounds[self._edge_counts == 0] = DRAW
        win_nodes = self.bounds[-WIN_NODES:]
        win_nodes[hero] = 1.0
        win_nodes[1 - hero] = 0.0

        self._loops = self._find_loops()
        self._loop_nodes = np.flatnonzero(self._loops != _NO_LOOP)
        self._best_exits = np.empty(self._loops.max() + 1)  # by loop

    @property
    def before_throws(self) -> Array:
        """A view of the bounds at the chance nodes, in the shape (2, 2, positions).

        The first axis is for the lower and the upper bound. The second is for the hero's throw and
        the other player's.
        """
        by_layer = self.bounds[:-WIN_NODES].reshape(2, -1, self._graph.positions, 2)
        by_player = by_layer[:, -1]
        hero_first = by_player if self._hero == 0 else by_player[::-1]
        return np.moveaxis(hero_first, -1, 0)

    def sweep(self, times: int) -> None:
        """Tighten the bounds by this many passes through the graph."""
        graph, chances = self._graph, self._chances
        for _ in range(times):
            _sweep(graph, chances, self.bounds)
            self._best_exits[:] = DRAW
            _deflate(graph, chances, self._loops, self._loop_nodes, self._best_exits, self.bounds)

    def _edge_chances(self, policy: Policy) -> Array:
        """The probability of each edge, from the dice or from `policy`, or else _HERO_CHOOSES."""
        graph = self._graph
        chances = np.where(graph.actions == THROW_EDGE, graph.chances, _HERO_CHOOSES)

        # The other player's decisions. The policy is asked only where there is a choice.
        nodes = np.arange(len(self._edge_counts))
        decisions = graph.by_layer(nodes)[1 - self._hero, :-1].ravel()
        forced = decisions[self._edge_counts[decisions] == 1]
        chances[graph.starts[forced]] = 1
        choices = decisions[self._edge_counts[decisions] > 1]
        for start in range(0, len(choices), _NODES_AT_ONCE):
            asked = choices[start : start + _NODES_AT_ONCE]
            _write_policy(graph, asked, np.ascontiguousarray(policy(asked), float), chances)
        return chances

    def _find_loops(self) -> Array:
        """A number for each node that is the same throughout a loop, or _NO_LOOP.

        All nodes start in one candidate loop. Each round drops the nodes that leak out of their
        candidate, and splits the rest into strongly connected components, until no node is dropped.
        """
        graph = self._graph
        num_nodes = len(self._edge_counts)
        loops = np.where(self._edge_counts > 0, 0, _NO_LOOP)
        previous_count = -1
        while True:
            while _drop_leaks(graph, self._chances, loops):
                pass
            is_in_loop = loops != _NO_LOOP
            if is_in_loop.sum() in (0, previous_count):
                return loops
            previous_count = is_in_loop.sum()

            # The matrix of the edges that can be taken, and that stay within their candidate.
            source_loops = np.repeat(loops, self._edge_counts)
            stays = (
                (source_loops != _NO_LOOP)
                & (source_loops == loops[graph.targets])
                & (self._chances != 0)
            )
            starts = np.concatenate([[0], stays.cumsum()])[graph.starts]
            edges = (np.ones(starts[-1]), graph.targets[stays], starts)
            matrix = scipy.sparse.csr_matrix(edges, (num_nodes, num_nodes))
            matrix.sum_duplicates()

            _, components = scipy.sparse.csgraph.connected_components(matrix, connection="strong")
            loops = np.where(is_in_loop, components.astype(np.int64), _NO_LOOP)


@entry
def _write_policy(graph: Graph, nodes: Array, policy: Array, chances: Array) -> None:
    """Copy `policy`, which has a row for each of `nodes`, to the chances of those nodes' edges."""
    for index in range(len(nodes)):
        for edge in range(graph.starts[nodes[index]], graph.starts[nodes[index] + 1]):
            chances[edge] = policy[index, graph.actions[edge]]


@entry
def _drop_leaks(graph: Graph, chances: Array, loops: Array) -> int:
    """Drop the nodes from which the hero cannot be sure to stay in their loop, and count them."""
    dropped = 0
    for node in range(len(loops)):
        if loops[node] == _NO_LOOP:
            continue
        may_stay = may_be_forced_out = False
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            stays = loops[graph.targets[edge]] == loops[node]
            may_stay |= stays
            may_be_forced_out |= chances[edge] > 0 and not stays
        if may_be_forced_out or not may_stay:
            loops[node] = _NO_LOOP
            dropped += 1
    return dropped


@entry
def _sweep(graph: Graph, chances: Array, bounds: Array) -> None:
    """Tighten each node's bounds in order: to the best where the hero chooses, else to the mean."""
    for node in range(len(bounds)):
        start, end = graph.starts[node], graph.starts[node + 1]
        if start == end:
            continue

        lower = upper = 0.0
        if chances[start] == _HERO_CHOOSES:
            for edge in range(start, end):
                lower = max(lower, bounds[graph.targets[edge], _LOWER])
                upper = max(upper, bounds[graph.targets[edge], _UPPER])
        else:
            for edge in range(start, end):
                lower += chances[edge] * bounds[graph.targets[edge], _LOWER]
                upper += chances[edge] * bounds[graph.targets[edge], _UPPER]
        bounds[node, _LOWER] = max(lower, bounds[node, _LOWER])
        bounds[node, _UPPER] = min(upper, bounds[node, _UPPER])


@entry
def _deflate(
    graph: Graph, chances: Array, loops: Array, loop_nodes: Array, best_exits: Array, bounds: Array
) -> None:
    """Hold the bounds in each loop between a draw and the upper bound of the best way out.

    `best_exits` has an entry for each loop, and must come in filled with DRAW.
    """
    for node in loop_nodes:
        loop = loops[node]
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            target = graph.targets[edge]
            if chances[edge] == _HERO_CHOOSES and loops[target] != loop:
                best_exits[loop] = max(best_exits[loop], bounds[target, _UPPER])

    for node in loop_nodes:
        bounds[node, _LOWER] = max(bounds[node, _LOWER], DRAW)
        bounds[node, _UPPER] = min(bounds[node, _UPPER], best_exits[loops[node]])
