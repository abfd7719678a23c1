"""`Landings`: how a game tells the network `landing` where its actions lead.

A landing is a place to which a legal action can lead. The game's routine reads an observation, and
describes the board and each landing by sparse inputs: a bag of (index, value) for each.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import float32, int32, int64

from gravity_env.engine.compiler import Record, Routine, compiled, entry, inlined, routine
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import call, lowest_bit, record_at
from gravity_env.errors import InputError
from gravity_env.nn.bags import Bags, LandingBags
from gravity_env.nn.lanes import pointer
from gravity_env.nn.memory import ACTIONS, BATCH, LANDINGS, SAMPLES, integers
from gravity_env.nn.passes import TILE

if TYPE_CHECKING:
    from gravity_env.games.game import Game

# The record that `add_input` and `end_landing` fill. Once its arrays are full, they go on counting
# entries and bags, so that the reader knows how much room to make.
BAGS = np.dtype(
    [
        ("size", "i8"),  # how many inputs there are
        ("has_stray", "i8"),  # whether an index was out of range
        ("entries", "i8"),  # how many (index, value) pairs have been added
        ("entry_room", "i8"),  # how many the arrays can hold
        ("bags", "i8"),  # how many bags have been ended
        ("bag_room", "i8"),  # how many the arrays can hold
        # The addresses of two arrays with an item for each entry, and of three for each bag.
        ("indices", "i8"),
        ("values", "i8"),
        ("ends", "i8"),
        ("actions", "i8"),
        ("samples", "i8"),
    ]
)
# The state of one `LandingReader`, as compiled code sees it.
READING = np.dtype(
    [
        ("read", "i8"),  # the address of the game's routine
        ("rules", "i8"),  # the address of the rules record
        ("bags", BAGS, 2),  # at _BOARD_BAGS and _LANDING_BAGS
        # Each legal action of each sample has a row. This is the row of the next sample's first
        # legal action, or -1 after a fault.
        ("next_row", "i8"),
        ("follows_mask", "i8"),  # whether the landings were those of the legal actions, in order
        ("gap", "u1", 128),  # so that two threads' readers share no cache line
    ]
)
_BOARD_BAGS, _LANDING_BAGS = 0, 1
_FLOAT_BYTES = 4


@dataclass(frozen=True)
class Landings:
    """What the network `landing` needs of a game. Checkpoints need each index to keep its meaning.

    Attributes:
        read: a routine `(RULES, FLOATS, int64, BAGS, BAGS)`. It gets the rules, one observation,
            the legal actions as a bit set, and two records to fill: `board` and `landings`. It
            describes the position with `add_input(board, ...)`. Then, for each legal action from
            the lowest on, it describes one or more landings, each with `add_input(landings, ...)`
            and then `end_landing(landings, action)`.
        board_inputs: how many inputs a board has.
        landing_inputs: how many inputs a landing has.
        observation: the name of the observation that `read` is given.
        in_torch: the same as `read`, in torch's operations. Only the export to ONNX needs it. It
            is called as `in_torch(torch, observations, masks)`, so that a game need not import
            torch. It returns the boards' inputs and the landings', as dense rows, and the sample
            and the action of each landing, in the order of `read`.
    """

    read: Routine
    board_inputs: int
    landing_inputs: int
    observation: str = "planes"
    in_torch: Callable[[Any, Any, Any], tuple[Any, Any, Any, Any]] | None = None


@inlined
def add_input(bags: Record, index: int, value: float) -> None:
    """Add `value` to one input of the board, or of the landing that is being described."""
    if not 0 <= index < bags.size:
        bags.has_stray = True
    place = min(bags.entries, bags.entry_room - 1)
    pointer(bags.indices, int32)[place] = int32(index)
    pointer(bags.values, float32)[place] = float32(value)
    bags.entries += value != 0  # keeps only a nonzero value; a branch would be mispredicted


@inlined
def end_landing(bags: Record, action: int) -> None:
    """Finish a landing of `action`, whose inputs are those added since the last one."""
    place = min(bags.bags, bags.bag_room - 1)
    pointer(bags.ends, int64)[place] = bags.entries
    pointer(bags.actions, int64)[place] = int64(action)
    bags.bags += 1


@inlined
def clamp_index(value: int, size: int) -> int:
    """`value`, clamped to the range from 0 to `size` - 1."""
    return max(0, min(size - 1, value))


@inlined
def rounded(value: float) -> int:
    """`value` rounded to an integer, and clamped so that no observation can make it overflow."""
    return int(np.floor(max(-1e4, min(1e4, value)) + 0.5))


class InputTables:
    """Gives indices to a game's inputs, by laying tables of them end to end."""

    def __init__(self) -> None:
        self.size = 0

    def add(self, *shape: int) -> int:
        """Add a table of this shape, and return its first index."""
        first = self.size
        self.size += math.prod(shape)
        return first


class _BagBuffers:
    """The arrays behind a BAGS record. Making them writes their addresses and sizes into it."""

    def __init__(self, record: Record, entries: int, bags: int):
        self.indices = np.empty(entries, np.int32)
        self.values = np.empty(entries, np.float32)
        self.ends, self.actions, self.samples = np.empty((3, bags), np.int64)
        self._record = record
        for name in ("indices", "values", "ends", "actions", "samples"):
            record[name] = getattr(self, name).ctypes.data
        record["entry_room"] = entries
        record["bag_room"] = bags

    def was_enough(self) -> bool:
        """Whether all that was last read fitted."""
        record = self._record
        # `add_input` writes a value of 0 after the last entry, so that place must be spare.
        return bool(record["entries"] < len(self.indices) and record["bags"] <= len(self.ends))

    def larger(self) -> "_BagBuffers":
        """New buffers with room for twice what was counted, and for no less than before."""
        entries = max(len(self.indices), 2 * self._record["entries"] + 1)
        bags = max(len(self.ends), 2 * self._record["bags"] + 1)
        return _BagBuffers(self._record, entries, bags)

    def bags(self) -> Bags:
        entries, bags = self._record["entries"], self._record["bags"]
        return Bags(self.indices[:entries], self.values[:entries], self.ends[:bags])


class LandingReader:
    """Runs a game's `Landings.read` on batches, in buffers that it reuses. Each thread needs one.

    A reader starts with room for about `samples` samples, and grows when a batch needs more. Python
    calls `read`, and compiled passes use the reader as a `gravity_env.nn.passes.Reader`.
    """

    def __init__(self, game: "Game", samples: int = TILE):
        assert game.landings is not None
        self._game = game
        self._read = game.landings.read
        self._size = game.observation(game.landings.observation).size

        self._reading = np.zeros(1, READING)
        self._reading["read"] = self._read.address
        self._reading["rules"] = game.rules.ctypes.data
        self._reading["follows_mask"] = True
        self.address = self._reading.ctypes.data

        self._records = self._reading["bags"][0]
        self._records["size"] = game.landings.board_inputs, game.landings.landing_inputs
        self._buffers = [
            _BagBuffers(self._records[_BOARD_BAGS], entries=64 * samples + 1, bags=samples + 1),
            _BagBuffers(
                self._records[_LANDING_BAGS], entries=512 * samples + 1, bags=32 * samples + 1
            ),
        ]

    @property
    def routine(self) -> int:
        return read_tile.address

    @property
    def most_landings(self) -> int:
        return len(self._buffers[_LANDING_BAGS].ends)

    def read(self, observations: Array, picks: Array, masks: Array) -> LandingBags:
        """The bags of the rows `picks` of flat observations. The next `read` overwrites them.

        `masks` has a row of legal actions for each pick.
        """
        actions = self._game.num_actions
        fits = observations.shape[1] in (self._size, self._size + actions)  # a mask may follow
        if not fits or masks.shape != (len(picks), actions):
            raise InputError(
                f"The network 'landing' was built for observations of {self._size} entries and "
                f"{actions} actions, and not for {observations.shape[1]} and {masks.shape[1]}."
            )

        batch = (
            np.ascontiguousarray(observations, np.float32),
            np.ascontiguousarray(picks, np.int64),
            np.ascontiguousarray(masks, bool),
        )
        while _read_all(self.address, *batch):
            self.recover()

        boards, landings = self._buffers
        count = self._records[_LANDING_BAGS]["bags"]
        return LandingBags(
            boards.bags(), landings.bags(), landings.samples[:count], landings.actions[:count]
        )

    def recover(self) -> None:
        """After a failed read, enlarge the buffers, or raise if the game's routine is at fault.

        A network indexes by the bags without checking them, so faulty ones must not reach it.
        """
        if not all(buffers.was_enough() for buffers in self._buffers):
            self._buffers = [buffers.larger() for buffers in self._buffers]
            return
        for record, name in zip(self._records, ("board_inputs", "landing_inputs"), strict=True):
            if record["has_stray"]:
                raise InputError(
                    f"The routine {self._read.place} gave add_input an index that is not from 0 "
                    f"to {record['size'] - 1}, though its Landings has {record['size']} {name}."
                )
        if not self._reading["follows_mask"]:
            raise InputError(
                f"The routine {self._read.place} must call end_landing(landings, action) at least "
                "once for each legal action, from the lowest action on, and for nothing else."
            )


@inlined
def _assign_owners(landings: Record, first: int, sample: int, legal: int, row: int) -> int:
    """Give each landing from `first` on its sample, and replace its action by that action's row.

    `legal` is the sample's legal actions as a bit set, and `row` is the row of the lowest. Returns
    the row of the next sample's first legal action, or -1 if the landings are not those of the
    legal actions, in order.
    """
    actions = pointer(landings.actions, int64)
    samples = pointer(landings.samples, int64)
    landing = first
    while legal:
        if landing == landings.bags or actions[landing] != lowest_bit(legal):
            return -1
        while landing < landings.bags and actions[landing] == lowest_bit(legal):
            actions[landing] = row
            samples[landing] = sample
            landing += 1
        legal &= legal - 1  # clears the lowest bit
        row += 1
    return row if landing == landings.bags else -1


@inlined
def _begin(reading: Record) -> None:
    """Empty the bags for a new batch."""
    for kind in range(2):
        bags = reading.bags[kind]
        bags.entries = bags.bags = bags.has_stray = 0
    reading.next_row = 0


@compiled
def _read_sample(reading: Record, observation: int, legal: int, sample: int) -> None:
    """Add the bags of one sample. `observation` is the address of its observation."""
    board = reading.bags[_BOARD_BAGS]
    landings = reading.bags[_LANDING_BAGS]
    first = landings.bags
    call(reading.read, (reading.rules, observation, legal, board, landings))
    end_landing(board, 0)  # ends the board's bag, whose action means nothing
    if reading.next_row >= 0 and landings.bags <= landings.bag_room:
        reading.next_row = _assign_owners(landings, first, sample, legal, reading.next_row)


@inlined
def _finish(reading: Record, samples: int) -> int:
    """Return 0 if the bags fitted and are valid, and 1 if `LandingReader.mend` is needed."""
    reading.follows_mask = reading.next_row >= 0 and reading.bags[_BOARD_BAGS].bags == samples
    for kind in range(2):
        bags = reading.bags[kind]
        if bags.has_stray or bags.entries >= bags.entry_room or bags.bags > bags.bag_room:
            return 1
    return 0 if reading.follows_mask else 1


@entry
def _read_all(address: int, observations: Array, picks: Array, masks: Array) -> int:
    """Read a batch with the READING at `address`. Returns what `_finish` does."""
    reading = record_at(address, READING)
    _begin(reading)
    for sample in range(len(picks)):
        legal = 0
        for action in range(masks.shape[1]):
            legal |= int64(masks[sample, action]) << action
        _read_sample(reading, int64(observations[picks[sample]].ctypes.data), legal, sample)
    return _finish(reading, len(picks))


@inlined
def _hand_over(bags: Record, rows: Record) -> None:
    """Point a tile's rows at the arrays of `bags`."""
    rows.count = bags.bags
    rows.indices = bags.indices
    rows.values = bags.values
    rows.ends = bags.ends
    rows.samples = bags.samples
    rows.actions = bags.actions


@routine(READING, BATCH)
def read_tile(reading: Record, tile: Record) -> int:
    """Read one tile of a compiled pass, and hand it its bags. Returns what `_finish` does."""
    picks = integers(tile.picks)
    count = tile.rows[SAMPLES].count
    # The tile has a row for each legal action, in the order of the samples.
    samples = integers(tile.rows[ACTIONS].samples)
    actions = integers(tile.rows[ACTIONS].actions)
    _begin(reading)
    row = 0
    for sample in range(count):
        legal = 0
        while row < tile.rows[ACTIONS].count and samples[row] == sample:
            legal |= 1 << actions[row]
            row += 1
        observation = tile.observations + _FLOAT_BYTES * picks[sample] * tile.observation_step
        _read_sample(reading, observation, legal, sample)

    _hand_over(reading.bags[_BOARD_BAGS], tile.rows[SAMPLES])
    _hand_over(reading.bags[_LANDING_BAGS], tile.rows[LANDINGS])
    return _finish(reading, count)
