"""`Shortcut`: a policy network that a batch runs inside its loop, without calling its agent.

The shortcut makes the choice that the agent would make in Python, one decision at a time. Wherever
it cannot, it returns no action, and the batch asks the agent after all. So every error is raised by
the agent.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, inlined, routine
from gravity_env.engine.interface import ANY_RULES, ANY_STATE, BOT, Array
from gravity_env.engine.intrinsics import call, count_bits, lowest_bit, on_stack, record_at
from gravity_env.games.game import Game
from gravity_env.games.landings import READING, read_tile
from gravity_env.games.observations import FunctionObservation
from gravity_env.nn.lanes import LANES
from gravity_env.nn.matrices import Matrix, get
from gravity_env.nn.memory import (
    ACTIONS,
    BATCH,
    LANDINGS,
    ROW_KINDS,
    SAMPLES,
    VIEW,
    integers,
    value_of,
)
from gravity_env.nn.operations import Graph, Linear, SparseLinear
from gravity_env.nn.program import Program, readers_of, run_forward

# With more, the weights leave the processor's cache, and one product for a whole batch is quicker.
_MAX_DENSE_WEIGHTS = 250_000

# A routine allocates nothing, so a decision must fit in this much of the stack.
_MAX_OBSERVED = 8192
_MAX_OUTPUTS = 49_152
_MAX_ACTIONS = 64
_MAX_ENTRIES = 4096  # in the bag of a board, and in those of its landings together
_MAX_LANDINGS = 256

_CACHE_LINE = 64  # bytes

_SHORTCUT = np.dtype(
    [
        ("observe", "i8"),  # the address of the observation's routine
        ("hidden", "i8"),  # an address: an int64 for each entry that the network is shown as 0
        ("hidden_count", "i8"),
        ("read_landings", "i8"),  # the address of the game's routine, or 0 if none is needed
        ("read_tile", "i8"),  # the address of the routine that calls that one
        ("rules", "i8"),  # the address of the game's rules
        ("board_inputs", "i8"),
        ("landing_inputs", "i8"),
        ("steps", "i8"),  # the address of the program's steps
        ("step_count", "i8"),
        ("floats_per_row", "i8", len(ROW_KINDS)),
        ("logits", VIEW),
        ("draws", "i8"),  # whether it draws an action by the softmax, or takes the best
    ]
)
_ROOM_FOR_BAGS = np.dtype(
    [
        ("indices", "i4", _MAX_ENTRIES),
        ("values", "f4", _MAX_ENTRIES),
        ("ends", "i8", _MAX_LANDINGS),
        ("actions", "i8", _MAX_LANDINGS),
        ("samples", "i8", _MAX_LANDINGS),
    ]
)
_WORK = np.dtype(
    [
        ("observation", "f4", _MAX_OBSERVED),
        ("batch", BATCH),
        ("samples", "i8", _MAX_ACTIONS),  # all 0, since there is one sample
        ("actions", "i8", _MAX_ACTIONS),
        ("running_sums", "f8", _MAX_ACTIONS),
        ("outputs", "f4", _MAX_OUTPUTS + LANES),  # with room to start on a cache line
        ("reading", READING),
        ("board", _ROOM_FOR_BAGS),
        ("landings", _ROOM_FOR_BAGS),
    ]
)


@dataclass(frozen=True)
class PolicyGraph:
    """All that decides a policy network's choice in a position.

    Attributes:
        graph: the network, whose first output is a logit for each legal action.
        hidden: the entries of the observation that the network is shown as 0.
        draws: whether an action is drawn by the softmax of the logits, or the best is taken.
    """

    game: Game
    observation: str
    graph: Graph
    weights: Mapping[str, Array]
    hidden: Sequence[int]
    draws: bool

    def shortcut(self) -> "Shortcut | None":
        """The policy's compiled form.

        There is none if Python has to make the observation, or if the policy is too large to gain.
        """
        observation = self.game.observation(self.observation)
        if isinstance(observation, FunctionObservation) or observation.size > _MAX_OBSERVED:
            return None
        dense_weights = sum(layer.depth * layer.width for layer in self.layers(Linear))
        if dense_weights > _MAX_DENSE_WEIGHTS:
            return None
        return Shortcut(self)

    def graph_of_logits(self) -> Graph:
        return self.graph._replace(outputs=self.graph.outputs[:1])

    def layers(self, kind: type[Any]) -> list[Any]:
        """The operations of one kind that the logits depend on."""
        used = (self.graph.operations[place] for place in readers_of(self.graph_of_logits()))
        return [operation for operation in used if isinstance(operation, kind)]


class Shortcut:
    """A policy as a compiled bot.

    This object owns the memory that the bot's routine reads, so keep it for as long as its `record`
    is in use.
    """

    def __init__(self, policy: PolicyGraph):
        self._policy = policy
        self._program = Program(policy.graph_of_logits(), policy.weights)
        self._hidden = np.array(policy.hidden, np.int64)
        self._data = data = np.zeros(1, _SHORTCUT)
        data["observe"] = policy.game.observation(policy.observation).routine.address
        data["hidden"] = self._hidden.ctypes.data
        data["hidden_count"] = len(self._hidden)
        if policy.layers(SparseLinear):
            landings = policy.game.landings
            assert landings is not None
            data["read_landings"] = landings.read.address
            data["read_tile"] = read_tile.address
            data["rules"] = policy.game.rules.ctypes.data
            data["board_inputs"] = landings.board_inputs
            data["landing_inputs"] = landings.landing_inputs
        data["steps"] = self._program.steps.ctypes.data
        data["step_count"] = len(self._program.steps)
        data["floats_per_row"] = self._program.floats_per_row
        data["logits"] = self._program.outputs[0]
        data["draws"] = policy.draws

    def record(self) -> Array:
        """A BOT record, in an array of one. Its routine returns a set of one action, or of none."""
        bots = np.zeros(1, BOT)
        bots["routine"] = _choose.address
        bots["data"] = self._data.ctypes.data
        return bots

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is built anew, since the addresses held here mean nothing to it."""
        return Shortcut, (self._policy,)


@inlined
def _start_batch(work: Record, legal: int) -> None:
    """Make `work.batch` a batch of one sample, with these legal actions."""
    count = count_bits(legal)
    for row in range(count):
        work.samples[row] = 0
        work.actions[row] = lowest_bit(legal)
        legal &= legal - 1

    batch = work.batch
    batch.observations = work.observation.ctypes.data
    batch.observation_step = _MAX_OBSERVED
    batch.picks = work.samples.ctypes.data
    # The address is rounded up to the start of a cache line.
    batch.outputs = (int64(work.outputs.ctypes.data) + (_CACHE_LINE - 1)) & -_CACHE_LINE
    batch.rows[SAMPLES].count = 1
    batch.rows[ACTIONS].count = count
    batch.rows[ACTIONS].samples = work.samples.ctypes.data
    batch.rows[ACTIONS].actions = work.actions.ctypes.data
    batch.rows[LANDINGS].count = 0


@inlined
def _give_room(bags: Record, size: int, room: Record) -> None:
    """Point `bags`, for a layer of `size` inputs, at the arrays of `room`."""
    bags.size = size
    bags.entry_room = _MAX_ENTRIES
    bags.bag_room = _MAX_LANDINGS
    bags.indices = room.indices.ctypes.data
    bags.values = room.values.ctypes.data
    bags.ends = room.ends.ctypes.data
    bags.actions = room.actions.ctypes.data
    bags.samples = room.samples.ctypes.data


@inlined
def _read_landings(shortcut: Record, work: Record) -> bool:
    """Fill the batch's bags of inputs. Returns whether they fit, and are valid."""
    reading = work.reading
    reading.read = shortcut.read_landings
    reading.rules = shortcut.rules
    _give_room(reading.bags[0], shortcut.board_inputs, work.board)
    _give_room(reading.bags[1], shortcut.landing_inputs, work.landings)
    return call(shortcut.read_tile, (reading, work.batch)) == 0


@inlined
def _has_room(shortcut: Record, batch: Record) -> bool:
    """Whether the outputs of all the network's operations fit on the stack."""
    floats = 0
    for kind in range(len(batch.rows)):
        floats += shortcut.floats_per_row[kind] * batch.rows[kind].count
    return floats <= _MAX_OUTPUTS


@inlined
def _are_finite(logits: Matrix) -> bool:
    total = 0.0
    for row in range(logits.rows):
        total += get(logits, row, 0)
    return math.isfinite(total)


@inlined
def _best_row(logits: Matrix) -> int:
    best = 0
    for row in range(1, logits.rows):
        best = row if get(logits, row, 0) > get(logits, best, 0) else best
    return best


@inlined
def _sampled_row(logits: Matrix, key: int, running_sums: Array) -> int:
    """A row, by the softmax of the logits, as `agent.sample` draws it."""
    highest = np.float64(get(logits, _best_row(logits), 0))
    total = 0.0
    for row in range(logits.rows):
        total += math.exp(get(logits, row, 0) - highest)
        running_sums[row] = total

    threshold = total * (key & (2**48 - 1)) / 2**48
    drawn = 0
    for row in range(logits.rows - 1):
        drawn += running_sums[row] <= threshold  # a branch here would be mispredicted
    return drawn


@routine(ANY_RULES, ANY_STATE, BOT, int64)
def _choose(rules: Record, state: Record, bot: Record, key: int) -> int:
    """The policy's action as a bit set of one, or the empty set if the agent must be asked."""
    if count_bits(state.legal) == 1:
        return state.legal

    shortcut = record_at(bot.data, _SHORTCUT)
    work = on_stack(_WORK)
    call(shortcut.observe, (rules, state, int64(state.mover), work.observation))
    for number in range(shortcut.hidden_count):
        work.observation[integers(shortcut.hidden)[number]] = 0

    _start_batch(work, state.legal)
    if shortcut.read_landings and not _read_landings(shortcut, work):
        return 0
    if not _has_room(shortcut, work.batch):
        return 0

    run_forward(shortcut.steps, shortcut.step_count, work.batch)
    logits = value_of(work.batch, shortcut.logits)
    if not _are_finite(logits):
        return 0
    row = _sampled_row(logits, key, work.running_sums) if shortcut.draws else _best_row(logits)
    return 1 << work.actions[row]
