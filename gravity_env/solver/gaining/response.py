"""The best response to a fixed policy, with bounds that meet even where play can be endless.

An upper bound would never leave 1 in a *loop*: a set of nodes within which the hero can keep the
game for ever (an end component). There its true choice is between a draw and the best way out, so
the bounds are held to that (Haddad and Monmege's interval iteration).
"""

from collections.abc import Callable

import numpy as np
import scipy

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_env.solver.gaining.graph import Graph
from gravity_env.solver.gaining.minimax import DRAW

Policy = Callable[[Array], Array]
"""From nodes to the chance of each action at each."""

_AT_ONCE = 16_384
_CHOSEN = -1.0  # in place of the chance of an edge that is the hero's to take
_NO_LOOP = -1


class Response:
    """Bounds at every node on the chance of the hero, when the other player follows `policy`."""

    def __init__(self, graph: Graph, hero: int, policy: Policy):
        self._graph, self._hero = graph, hero
        self._counts = np.diff(graph.starts)
        self._chances = self._fixed_chances(policy)
        self.bounds = np.tile([0.0, 1.0], (len(self._counts), 1))
        self.bounds[self._counts == 0] = DRAW
        self.bounds[-2:] = np.eye(2)[hero, :, None]
        loops = self._find_loops()
        self._looping = np.flatnonzero(loops != _NO_LOOP)
        self._loops = loops
        self._exits = np.empty(loops.max() + 1)

    @property
    def before_throws(self) -> Array:
        """A view by bound, by whether the other player is to throw, and by position."""
        throws = self.bounds[:-2].reshape(2, -1, self._graph.positions, 2)[:, -1]
        return np.moveaxis(throws[:: 1 - 2 * self._hero], -1, 0)

    def sweep(self, times: int) -> None:
        for _ in range(times):
            _sweep(self._graph, self._chances, self.bounds)
            self._exits[:] = DRAW
            _deflate(
                self._graph, self._chances, self._loops, self._looping, self._exits, self.bounds
            )

    def _fixed_chances(self, policy: Policy) -> Array:
        graph, nodes = self._graph, np.arange(len(self._counts))
        chances = np.where(graph.actions < 0, graph.chances, _CHOSEN)
        decisions = graph.by_layer(nodes)[1 - self._hero, :-1].ravel()
        chances[graph.starts[decisions[self._counts[decisions] == 1]]] = 1
        choices = decisions[self._counts[decisions] > 1]
        for start in range(0, len(choices), _AT_ONCE):
            asked = choices[start : start + _AT_ONCE]
            _write_policy(graph, asked, np.ascontiguousarray(policy(asked), float), chances)
        return chances

    def _find_loops(self) -> Array:
        """A number for each node that is the same throughout a loop, or _NO_LOOP."""
        graph, size = self._graph, len(self._counts)
        loops, found = np.where(self._counts > 0, 0, _NO_LOOP), -1
        while True:
            while _drop_leaks(graph, self._chances, loops):
                pass
            inside = loops != _NO_LOOP
            if inside.sum() in (0, found):
                return loops
            own = np.repeat(loops, self._counts)
            stays = (own != _NO_LOOP) & (own == loops[graph.targets]) & (self._chances != 0)
            starts = np.concatenate([[0], stays.cumsum()])[graph.starts]
            edges = (np.ones(starts[-1]), graph.targets[stays], starts)
            matrix = scipy.sparse.csr_matrix(edges, (size, size))
            matrix.sum_duplicates()
            parts = scipy.sparse.csgraph.connected_components(matrix, connection="strong")[1]
            loops, found = np.where(inside, parts.astype(np.int64), _NO_LOOP), inside.sum()


@entry
def _write_policy(graph: Graph, nodes: Array, policy: Array, chances: Array) -> None:
    for index in range(len(nodes)):
        for edge in range(graph.starts[nodes[index]], graph.starts[nodes[index] + 1]):
            chances[edge] = policy[index, graph.actions[edge]]


@entry
def _drop_leaks(graph: Graph, chances: Array, loops: Array) -> int:
    """Take out the nodes from which the hero cannot be sure to stay in their loop. Counts them."""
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
    for node in range(len(bounds)):
        start, end = graph.starts[node], graph.starts[node + 1]
        if start == end:
            continue
        lower = upper = 0.0
        if chances[start] == _CHOSEN:
            for edge in range(start, end):
                lower = max(lower, bounds[graph.targets[edge], 0])
                upper = max(upper, bounds[graph.targets[edge], 1])
        else:
            for edge in range(start, end):
                lower += chances[edge] * bounds[graph.targets[edge], 0]
                upper += chances[edge] * bounds[graph.targets[edge], 1]
        bounds[node, 0], bounds[node, 1] = max(lower, bounds[node, 0]), min(upper, bounds[node, 1])


@entry
def _deflate(
    graph: Graph, chances: Array, loops: Array, looping: Array, exits: Array, bounds: Array
) -> None:
    for node in looping:
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            if chances[edge] == _CHOSEN and loops[graph.targets[edge]] != loops[node]:
                exits[loops[node]] = max(exits[loops[node]], bounds[graph.targets[edge], 1])
    for node in looping:
        bounds[node, 0] = max(bounds[node, 0], DRAW)
        bounds[node, 1] = min(bounds[node, 1], exits[loops[node]])
