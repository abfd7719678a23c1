"""A policy's program as a bot, which a batch plays inside its loop, one decision at a time."""

import math

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, Routine, inlined, routine
from gravity_env.engine.interface import ANY_RULES, ANY_STATE, BOT, Array
from gravity_env.engine.intrinsics import call, count_bits, lowest_bit, on_stack, record_at
from gravity_env.nn.matrices import Matrix, get, put
from gravity_env.nn.memory import ACTIONS, BATCH, LANDINGS, SAMPLES, VIEW, value_of
from gravity_env.nn.program import Program, run_forward

# A routine allocates nothing, so a decision must fit in this much of the stack.
_MOST_OBSERVED = 4096
_MOST_OUTPUTS = 49_152
_MOST_ACTIONS = 64

_PLAYER = np.dtype(
    [
        ("observe", "i8"),  # the address of the observation's routine
        ("draws", "i8"),  # whether it draws an action by the softmax, or takes the best
        ("steps", "i8"),  # the address of the program's
        ("step_count", "i8"),
        ("scores", VIEW),
    ]
)
_WORK = np.dtype(
    [
        ("outputs", "f4", _MOST_OUTPUTS),
        ("observation", "f4", _MOST_OBSERVED),
        ("samples", "i8", _MOST_ACTIONS),  # all 0, since there is one sample
        ("actions", "i8", _MOST_ACTIONS),
        ("batch", BATCH),
    ]
)


class Player:
    """Holds what the routine of a bot reads. Keep it for as long as its `record` is in use.

    Args:
        program: its first output is a score for each legal action.
        observe: the routine of the observation that the program reads.
        draws: whether it draws its actions by the softmax of the scores, or takes the best.
    """

    def __init__(self, program: Program, observe: Routine, draws: bool):
        self._program = program
        steps = program.steps
        fields = (observe.address, draws, steps.ctypes.data, len(steps), program.outputs[0])
        self._data = np.array([fields], _PLAYER)

    def record(self) -> Array:
        """A BOT record, in an array of one."""
        bots = np.zeros(1, BOT)
        bots["routine"] = _choose.address
        bots["data"] = self._data.ctypes.data
        return bots


def can_play(program: Program, observation_size: int, num_actions: int) -> bool:
    """Whether a `Player` can run the program: it reads no bags, and it fits on the stack."""
    per_row = program.floats_per_row
    if per_row[LANDINGS] or any(not layer.layer.inputs for layer in program.layers):
        return False
    outputs = per_row[SAMPLES] + per_row[ACTIONS] * num_actions
    return observation_size <= _MOST_OBSERVED and outputs <= _MOST_OUTPUTS


@inlined
def _batch_of_one(work: Record, legal: int) -> Record:
    count = count_bits(legal)
    for row in range(count):
        work.samples[row] = 0
        work.actions[row] = lowest_bit(legal)
        legal &= legal - 1
    batch = work.batch
    batch.observations = work.observation.ctypes.data
    batch.observation_step = _MOST_OBSERVED
    batch.picks = work.samples.ctypes.data
    batch.outputs = work.outputs.ctypes.data
    batch.rows[SAMPLES].count = 1
    batch.rows[ACTIONS].count = count
    batch.rows[ACTIONS].samples = work.samples.ctypes.data
    batch.rows[ACTIONS].actions = work.actions.ctypes.data
    batch.rows[LANDINGS].count = 0
    return batch


@inlined
def _best(scores: Matrix) -> int:
    best = 0
    for row in range(1, scores.rows):
        best = row if get(scores, row, 0) > get(scores, best, 0) else best
    return best


@inlined
def _drawn(scores: Matrix, key: int) -> int:
    """A row, by the softmax of the scores, which it overwrites with running sums."""
    highest, total = get(scores, _best(scores), 0), 0.0
    for row in range(scores.rows):
        total += math.exp(get(scores, row, 0) - highest)
        put(scores, row, 0, total)
    threshold, drawn = total * (key & 2**48 - 1) / 2**48, 0
    for row in range(scores.rows - 1):
        drawn += get(scores, row, 0) <= threshold  # a branch here would be mispredicted
    return drawn


@routine(ANY_RULES, ANY_STATE, BOT, int64)
def _choose(rules: Record, state: Record, bot: Record, key: int) -> int:
    if count_bits(state.legal) == 1:
        return state.legal
    player, work = record_at(bot.data, _PLAYER), on_stack(_WORK)
    call(player.observe, (rules, state, int64(state.mover), work.observation))
    batch = _batch_of_one(work, state.legal)
    run_forward(player.steps, player.step_count, batch)
    scores = value_of(batch, player.scores)
    return 1 << work.actions[_drawn(scores, key) if player.draws else _best(scores)]
