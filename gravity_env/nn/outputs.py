"""A policy's outputs as plain arrays, and the backward pass from gradients that are given as such.

The graph's first output is a score for each legal action, and its second a value for each sample.
Outside, the scores are (n, actions) and the values (n,), for the n `rows` of `observations` and of
`masks`. The arrays are contiguous: float32, but for the boolean masks and the int64 rows.
"""

from gravity_env.engine.compiler import compiled, entry
from gravity_env.engine.crew import job, share_out
from gravity_env.engine.interface import Array
from gravity_env.nn.matrices import add, get
from gravity_env.nn.memory import ACTIONS, grad_of, integers, value_of
from gravity_env.nn.passes import (
    FAULT,
    TILE,
    backward,
    clear_grads,
    forward,
    output_view,
    samples_of_shard,
    shards_of,
    tile_of,
    tiles_in,
)

Inputs = tuple[Array, Array, Array]
"""The observations, the masks, and the rows of both that are the samples."""


@entry
def write_outputs(
    crew: int,
    passes: int,
    observations: Array,
    masks: Array,
    rows: Array,
    scores: Array,
    values: Array,
) -> int:
    """Write the `scores` and `values` of the samples. Pass this function to `Passes.run`.

    The scores of illegal actions are left as they are.
    """
    work = job(_write_tile, (passes, (observations, masks, rows), scores, values))
    return share_out(crew, tiles_in(len(rows)), work)


@compiled
def _write_tile(
    number: int, thread: int, passes: int, inputs: Inputs, scores: Array, values: Array
) -> int:
    observations, masks, rows = inputs
    first = number * TILE
    if not forward(passes, thread, observations, masks, rows[first : first + TILE]):
        return FAULT
    tile = tile_of(passes, thread)
    samples, actions = integers(tile.rows[ACTIONS].samples), integers(tile.rows[ACTIONS].actions)
    tile_scores = value_of(tile, output_view(passes, 0))
    for row in range(tile_scores.rows):
        scores[first + samples[row], actions[row]] = get(tile_scores, row, 0)
    tile_values = value_of(tile, output_view(passes, 1))
    for sample in range(tile_values.rows):
        values[first + sample] = get(tile_values, sample, 0)
    return 0


@entry
def backpropagate(
    crew: int,
    passes: int,
    observations: Array,
    masks: Array,
    rows: Array,
    grad_scores: Array,
    grad_values: Array,
) -> int:
    """Backpropagate the outputs' gradients. Pass this function to `Passes.differentiate`.

    Each tile's forward pass is run again, since none is kept.
    """
    inputs = (observations, masks, rows)
    work = job(_backpropagate_shard, (passes, inputs, grad_scores, grad_values))
    return share_out(crew, shards_of(passes), work)


@compiled
def _backpropagate_shard(
    shard: int, thread: int, passes: int, inputs: Inputs, grad_scores: Array, grad_values: Array
) -> int:
    observations, masks, rows = inputs
    tile = tile_of(passes, thread)
    samples, actions = integers(tile.rows[ACTIONS].samples), integers(tile.rows[ACTIONS].actions)
    start, end = samples_of_shard(passes, shard, len(rows))
    for first in range(start, end, TILE):
        tile_rows = rows[first : min(first + TILE, end)]
        if not forward(passes, thread, observations, masks, tile_rows):
            return FAULT
        clear_grads(passes, thread)
        tile_grad_scores = grad_of(tile, output_view(passes, 0))
        for row in range(tile_grad_scores.rows):
            add(tile_grad_scores, row, 0, grad_scores[first + samples[row], actions[row]])
        tile_grad_values = grad_of(tile, output_view(passes, 1))
        for sample in range(tile_grad_values.rows):
            add(tile_grad_values, sample, 0, grad_values[first + sample])
        backward(passes, thread, shard)
    return 0
