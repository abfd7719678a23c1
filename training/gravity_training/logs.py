"""A run's CSV and TensorBoard logs, which a resumed run continues."""

import csv
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from gravity_training.run_folder import RunFolder


class Logs:
    """Both are written at once and in this thread, so that a full disk is an error of the caller's.

    `sizes` is what an earlier `sizes()` gave: whatever was logged after that is dropped.
    """

    def __init__(self, folder: RunFolder, columns: Sequence[str], sizes: Sequence[int] = (0, 0)):
        folder.tensorboard.mkdir(exist_ok=True)
        paths = (folder.csv, folder.tensorboard / "events.out.tfevents.gravity")
        for path, size in zip(paths, sizes, strict=True):
            path.touch()
            os.truncate(path, min(size, path.stat().st_size))
        self._text, self._binary = paths[0].open("a", newline=""), paths[1].open("ab")
        self._rows = csv.DictWriter(self._text, ["timesteps", *columns])
        self._events = RecordWriter(self._binary)
        if not self._text.tell():
            self._rows.writeheader()
        if not self._binary.tell():
            self._events.write(
                Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString()
            )

    def write(self, timesteps: int, values: Mapping[str, float]) -> None:
        self._rows.writerow({"timesteps": timesteps} | {k: f"{v:.6g}" for k, v in values.items()})
        summary = Summary(value=[Summary.Value(tag=k, simple_value=v) for k, v in values.items()])
        event = Event(wall_time=time.time(), step=timesteps, summary=summary)
        self._events.write(event.SerializeToString())
        self._text.flush()
        self._binary.flush()

    def sizes(self) -> tuple[int, int]:
        return self._text.tell(), self._binary.tell()

    def close(self) -> None:
        for file in (self._text, self._binary):
            with suppress(OSError):  # only a write that has failed already is left to flush
                file.close()
