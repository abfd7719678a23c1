"""Backward induction on the graph, with both players at their best."""

import numpy as np

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_env.solver.gaining.graph import THROW_EDGE, Graph

DRAW = 0.5


def induct(graph: Graph, chances: Array, steps: int) -> tuple[Array, float]:
    """The mover's chance in each position `steps` pairs of turns earlier, and its last change.

    Starting from a draw everywhere gives the values of a set that is drawn after so many turns,
    and those tend to the values of a set in which endless play is a draw.
    """
    values = np.full(len(graph.starts) - 1, DRAW)
    values[-2:] = 1, 0
    throws = graph.by_layer(values)[:, -1]
    throws[:] = chances, 1 - chances
    for _ in range(steps):
        before = throws[0].copy()
        _sweep(graph, values)
    return throws[0], float(abs(throws[0] - before).max())


@entry
def _sweep(graph: Graph, values: Array) -> None:
    for node in range(len(values) - 2):
        start, end = graph.starts[node], graph.starts[node + 1]
        if start == end:
            continue
        mean, low, high = 0.0, 1.0, 0.0
        for edge in range(start, end):
            value = values[graph.targets[edge]]
            mean += graph.chances[edge] * value
            low, high = min(low, value), max(high, value)
        best = high if node < len(values) // 2 - 1 else low
        values[node] = mean if graph.actions[start] == THROW_EDGE else best
