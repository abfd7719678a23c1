"""A run's CSV and TensorBoard logs, which a resumed run continues."""

import csv
import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from numbers import Real
from pathlib import Path
from typing import IO, Any

from stable_baselines3.common.logger import (
    HumanOutputFormat,
    KVWriter,
    Logger,
    TensorBoardOutputFormat,
)
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from gravity_env.registry import users_code
from gravity_env.storage.files import as_text, writing
from gravity_training.learners.recorder import Record
from gravity_training.run_folder import RunFolder

# The run has its own clock and counts, which a resumed run continues.
_UNLOGGED = (
    "time/fps",
    "time/time_elapsed",
    "time/total_timesteps",
    "time/iterations",
    "time/episodes",
    "timesteps",
    "train/n_updates",
    "train/clip_range",
)
_RENAMED = {"rollout/exploration_rate": "exploration"}


class Logs:
    """Both are written at once and in this thread, so that a full disk is an error of the caller's.

    Whatever was logged after step `timesteps` is dropped; `size` is what `size()` gave then. A
    value with a new name gets a new column.
    """

    def __init__(self, folder: RunFolder, columns: Sequence[str], timesteps: int, size: int):
        folder.tensorboard.mkdir(exist_ok=True)
        events = folder.tensorboard / "events.out.tfevents.gravity"
        events.touch()
        os.truncate(events, min(size, events.stat().st_size))
        self._path, self._binary = folder.csv, events.open("ab")
        self._events, self._text = RecordWriter(self._binary), self._rewritten(columns, timesteps)
        if not self._binary.tell():
            self._events.write(
                Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString()
            )

    def write(self, timesteps: int, values: Mapping[str, float], records: Sequence[Record]) -> None:
        """Add a row, from the run's own values and from what its logger has recorded."""
        row = numbers_in(records, "csv") | dict(values)
        cells = {as_text(name): f"{value:.6g}" for name, value in row.items()}
        if cells.keys() - self._columns:
            self._text.close()
            self._text = self._rewritten(list(row), timesteps)
        csv.DictWriter(self._text, self._columns).writerow({"timesteps": timesteps} | cells)
        self._text.flush()
        own = [Record(timesteps, name, value, ()) for name, value in values.items()]
        self.write_events([*records, *own])

    def write_events(self, records: Sequence[Record]) -> None:
        """Write records to TensorBoard's file alone, each at its own step."""
        for step, group in groupby(records, key=lambda record: record.step):
            shown = [record for record in group if "tensorboard" not in record.excluded]
            numbers = numbers_in(shown)
            values = [Summary.Value(tag=tag, simple_value=one) for tag, one in numbers.items()]
            event = Event(wall_time=time.time(), step=step, summary=Summary(value=values))
            self._events.write(event.SerializeToString())
            if others := {one.key: one.value for one in shown if _number(one.value) is None}:
                self._binary.write(_as_events(others, step))
        self._binary.flush()

    def size(self) -> int:
        return self._binary.tell()

    def close(self) -> None:
        for file in (self._text, self._binary):
            with suppress(OSError):  # only a write that has failed already is left to flush
                file.close()

    def _rewritten(self, columns: Sequence[str], timesteps: int) -> IO[str]:
        """Keep the rows up to this step, under these columns too, and open the file for more."""
        header, rows = ["timesteps"], []
        if timesteps and self._path.exists():
            with self._path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                header, *rows = list(csv.reader(file)) or [header]
        steps = [row[:1] for row in rows]
        if [str(timesteps)] in steps:
            del rows[steps.index([str(timesteps)]) + 1 :]
        new = [name for name in map(as_text, ["timesteps", *columns]) if name not in header]
        self._columns = [*header, *dict.fromkeys(new)]
        with writing(self._path) as file:
            padded = (row + [""] * (len(self._columns) - len(row)) for row in rows)
            csv.writer(file).writerows([self._columns, *padded])
        return self._path.open("a", encoding="utf-8", errors="backslashreplace", newline="")


def numbers_in(records: Sequence[Record], output: str | None = None) -> dict[str, float]:
    """The latest number under each column's name, but for those that `output` must leave out."""
    numbers = {}
    for record in records:
        number = _number(record.value)
        is_left_out = record.key in _UNLOGGED or output in record.excluded
        if number is not None and not is_left_out:
            numbers[_RENAMED.get(record.key, record.key.removeprefix("train/"))] = number
    return numbers


def publish(logger: Logger, timesteps: int, row: Mapping[str, float]) -> None:
    """Hand a row of the run's log to the outputs that callbacks have added to its logger."""
    for output in logger.output_formats:
        if isinstance(output, KVWriter) and not isinstance(output, HumanOutputFormat):
            with users_code(f"The logger's output {type(output).__name__} failed"):
                output.write(dict(row), dict.fromkeys(row, ("",)), timesteps)


def _number(value: Any) -> float | None:
    if type(value) is float:  # most are, and the checks below are slow
        return value
    if getattr(value, "shape", None) == ():
        value = value.item()
    return float(value) if isinstance(value, Real) else None


def _as_events(values: dict[str, Any], step: int) -> bytes:
    """Text, pictures and histograms, as SB3 writes them. Files of events can be joined."""
    with tempfile.TemporaryDirectory() as folder:
        output = TensorBoardOutputFormat(folder)
        output.write(values, dict.fromkeys(values, ("",)), step)
        output.close()
        return b"".join(path.read_bytes() for path in Path(folder).iterdir())
