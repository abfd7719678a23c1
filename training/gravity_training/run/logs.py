"""A run's CSV and TensorBoard logs, which a resumed run continues."""

import csv
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from gravity_env.storage.files import as_text, writing
from gravity_training.run_folder import RunFolder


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

    def write(self, timesteps: int, values: Mapping[str, float]) -> None:
        cells = {as_text(name): f"{value:.6g}" for name, value in values.items()}
        if cells.keys() - self._columns:
            self._text.close()
            self._text = self._rewritten(list(values), timesteps)
        csv.DictWriter(self._text, self._columns).writerow({"timesteps": timesteps} | cells)
        summary = Summary(value=[Summary.Value(tag=k, simple_value=v) for k, v in values.items()])
        event = Event(wall_time=time.time(), step=timesteps, summary=summary)
        self._events.write(event.SerializeToString())
        self._text.flush()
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
