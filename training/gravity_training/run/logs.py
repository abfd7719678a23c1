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
from gravity_env.storage.files import escape_formula, writing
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
    """A run's `progress.csv` and its TensorBoard file.

    Both are written at once and in the caller's thread, so that a full disk raises an error there.
    A value with a new name gets a new column.

    Args:
        columns: the first columns of the CSV file.
        timesteps: the step at which the run starts or resumes. Anything logged after it is dropped.
        size: what `size()` gave at that step.
    """

    def __init__(self, folder: RunFolder, columns: Sequence[str], timesteps: int, size: int):
        folder.tensorboard.mkdir(exist_ok=True)
        events = folder.tensorboard / "events.out.tfevents.gravity"
        events.touch()
        os.truncate(events, min(size, events.stat().st_size))
        self._event_file = events.open("ab")
        self._event_writer = RecordWriter(self._event_file)

        self._csv_path = folder.csv
        self._csv_file = self._reopen_csv(columns, timesteps)

        if not self._event_file.tell():
            first_event = Event(wall_time=time.time(), file_version="brain.Event:2")
            self._event_writer.write(first_event.SerializeToString())

    def write(self, timesteps: int, values: Mapping[str, float], records: Sequence[Record]) -> None:
        """Add a row, from the run's own values and from what its logger has recorded."""
        row = numbers_in(records, "csv") | dict(values)
        cells = {escape_formula(name): f"{value:.6g}" for name, value in row.items()}
        if cells.keys() - self._columns:
            self._csv_file.close()
            self._csv_file = self._reopen_csv(list(row), timesteps)
        writer = csv.DictWriter(self._csv_file, self._columns)
        writer.writerow({"timesteps": timesteps} | cells)
        self._csv_file.flush()

        own_records = [Record(timesteps, name, value, ()) for name, value in values.items()]
        self.write_events([*records, *own_records])

    def write_events(self, records: Sequence[Record]) -> None:
        """Write records to TensorBoard's file alone, each at its own step."""
        for step, group in groupby(records, key=lambda record: record.step):
            shown = [record for record in group if "tensorboard" not in record.excluded]
            numbers = numbers_in(shown)
            values = [Summary.Value(tag=tag, simple_value=value) for tag, value in numbers.items()]
            event = Event(wall_time=time.time(), step=step, summary=Summary(value=values))
            self._event_writer.write(event.SerializeToString())

            others = {record.key: record.value for record in shown if _number(record.value) is None}
            if others:
                self._event_file.write(_as_events(others, step))
        self._event_file.flush()

    def size(self) -> int:
        """The bytes in TensorBoard's file so far, to which a resumed run cuts it back."""
        return self._event_file.tell()

    def close(self) -> None:
        for file in (self._csv_file, self._event_file):
            with suppress(OSError):  # only a write that has failed already is left to flush
                file.close()

    def _reopen_csv(self, columns: Sequence[str], timesteps: int) -> IO[str]:
        """Rewrite the CSV file with its rows up to this step, and open it for appending.

        Any of `columns` that the file lacks are added.
        """
        header = ["timesteps"]
        rows: list[list[str]] = []
        if timesteps and self._csv_path.exists():
            with self._csv_path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                header, *rows = list(csv.reader(file)) or [header]

        first_cells = [row[:1] for row in rows]  # a slice, since a row may be empty
        if [str(timesteps)] in first_cells:
            last_kept = first_cells.index([str(timesteps)])
            del rows[last_kept + 1 :]

        new = [name for name in map(escape_formula, ["timesteps", *columns]) if name not in header]
        self._columns = [*header, *dict.fromkeys(new)]
        with writing(self._csv_path) as file:
            padded = (row + [""] * (len(self._columns) - len(row)) for row in rows)
            csv.writer(file).writerows([self._columns, *padded])
        return self._csv_path.open("a", encoding="utf-8", errors="backslashreplace", newline="")


def numbers_in(records: Sequence[Record], output: str | None = None) -> dict[str, float]:
    """The latest number under each column's name, but for those that `output` must leave out."""
    numbers = {}
    for record in records:
        number = _number(record.value)
        is_left_out = record.key in _UNLOGGED or output in record.excluded
        if number is not None and not is_left_out:
            column = _RENAMED.get(record.key, record.key.removeprefix("train/"))
            numbers[column] = number
    return numbers


def publish(logger: Logger, timesteps: int, row: Mapping[str, float]) -> None:
    """Hand a row of the run's log to the outputs that callbacks have added to its logger."""
    for output in logger.output_formats:
        if isinstance(output, KVWriter) and not isinstance(output, HumanOutputFormat):
            with users_code(f"The logger's output {type(output).__name__} failed"):
                output.write(dict(row), dict.fromkeys(row, ("",)), timesteps)


def _number(value: Any) -> float | None:
    """A logged value as a float, or None if it is no single number."""
    if type(value) is float:  # most are, and the checks below are slow
        return value
    if getattr(value, "shape", None) == ():
        value = value.item()
    return float(value) if isinstance(value, Real) else None


def _as_events(values: dict[str, Any], step: int) -> bytes:
    """Text, pictures and histograms as the bytes of TensorBoard events, as SB3 writes them.

    Files of events can be joined, so the bytes can be appended to the run's file.
    """
    with tempfile.TemporaryDirectory() as folder:
        output = TensorBoardOutputFormat(folder)
        output.write(values, dict.fromkeys(values, ("",)), step)
        output.close()
        return b"".join(path.read_bytes() for path in Path(folder).iterdir())
