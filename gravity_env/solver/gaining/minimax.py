"""Backward induction on the graph, with both players at their best."""

import numpy as np

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_env.solver.gaining.graph import THROW_EDGE, WIN_NODES, Graph

DRAW = 0.5  # the value of endless play


def induct(graph: Graph, chances: Array, steps: int) -> tuple[Array, float]:
    """Back up the mover's chance before a throw, by position, through `steps` pairs of turns.

    Returns the new chances, and the largest change in the last step.

    Starting from a draw everywhere gives the values of a set that is drawn after so many turns,
    and those tend to the values of a set in which endless play is a draw.
    """
    values = np.full(len(graph.starts) - 1, DRAW)  # player 0's chance at each node
    values[-WIN_NODES:] = 1, 0
    before_throws = graph.by_layer(values)[:, -1]  # a view, by player and position
    before_throws[:] = chances, 1 - chances

    for _ in range(steps):
        previous = before_throws[0].copy()
        _sweep(graph, values)
    return before_throws[0], float(abs(before_throws[0] - previous).max())


@entry
def _sweep(graph: Graph, values: Array) -> None:
    """Update each node in order: to the mean after a throw, or else to its mover's best."""
    player_1_start = (len(values) - WIN_NODES) // 2
    for node in range(len(values) - WIN_NODES):
        start, end = graph.starts[node], graph.starts[node + 1]
        if start == end:
            continue

        mean = 0.0
        lowest, highest = 1.0, 0.0
        for edge in range(start, end):
            value = values[graph.targets[edge]]
            mean += graph.chances[edge] * value
            lowest = min(lowest, value)
            highest = max(highest, value)
        best = highest if node < player_1_start else lowest
        values[node] = mean if graph.actions[start] == THROW_EDGE else best
