"""The SB3 logger of a run, which also keeps what is recorded for the run's own logs."""

from typing import Any, NamedTuple

from stable_baselines3.common.logger import Logger


class Record(NamedTuple):
    step: int
    key: str
    value: Any
    excluded: tuple[str, ...]  # the formats that must leave it out


class Recorder(Logger):
    """To an algorithm and its callbacks, it is SB3's logger with no outputs of its own.

    SB3 dumps an update's losses only after the next rollout. A run wants them in the row of their
    own update, so it takes each record as it is made.
    """

    def __init__(self) -> None:
        super().__init__(None, [])
        self._since_dump: dict[str, tuple[Any, tuple[str, ...]]] = {}
        self._records: list[Record] = []

    def record(self, key: str, value: Any, exclude: Any = None) -> None:
        super().record(key, value, exclude)
        self._since_dump[key] = (value, self.to_tuple(exclude))

    def record_mean(self, key: str, value: float | None, exclude: Any = None) -> None:
        super().record_mean(key, value, exclude)
        if value is not None:
            self._since_dump[key] = (self.name_to_value[key], self.to_tuple(exclude))

    def dump(self, step: int = 0) -> None:
        self._stamp(step)
        super().dump(step)

    def take(self, step: int) -> list[Record]:
        """The records since the last call. Those that no `dump` has dated are of `step`."""
        self._stamp(step)
        records = self._records
        self._records = []
        return records

    def forget(self) -> None:
        """Begin anew, as after a `dump`, but write nothing."""
        self.name_to_value.clear()
        self.name_to_count.clear()
        self.name_to_excluded.clear()

    def _stamp(self, step: int) -> None:
        for key, (value, excluded) in self._since_dump.items():
            self._records.append(Record(step, key, value, excluded))
        self._since_dump.clear()
