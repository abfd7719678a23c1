"""A config's SB3 callbacks, and the logger that they write to."""

import copy
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter, Logger

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.registry import imported, users_code
from gravity_training.config.sections import Part, with_keywords


class Callbacks(BaseCallback):
    """SB3 learns here one update at a time, and these still start once and end once."""

    unsaved = ("started", "stopped", "facts", "names")

    def __init__(self, parts: Iterable[Part]):
        super().__init__()
        self.names, self.members = list[str](), list[BaseCallback]()
        self.started = self.stopped = False
        self.facts: dict[str, Any] = {}  # of the whole run, for their `locals`
        for name, keywords in with_keywords(parts):
            kind = imported("callback", name)
            with users_code(f"The callback {name!r} failed when built as Class(**keywords)"):
                self.members.append(callback := kind(**copy.deepcopy(keywords)))
            if not isinstance(callback, BaseCallback):
                raise InputError(
                    f"The callback {name!r} must be an SB3 BaseCallback, not {brief(callback)}."
                )
            self.names.append(name)

    def finish(self) -> None:
        if self.started:
            self.started = False
            self._each("on_training_end")

    def _init_callback(self) -> None:
        if not self.started:
            self._each("init_callback", self.model)

    def _on_training_start(self) -> None:
        if not self.started:
            self._each("on_training_start", self.locals | self.facts, self.globals)
        self.started = True

    def _on_rollout_start(self) -> None:
        self._each("on_rollout_start")

    def _on_step(self) -> bool:
        for name, answer in zip(self.names, self._each("on_step"), strict=True):
            if answer is None:
                raise InputError(
                    f"The callback {name!r} returned None from _on_step, which SB3 takes for "
                    "stop. Return True to go on, or False to end the run."
                )
            self.stopped |= not answer
        return not self.stopped

    def _on_rollout_end(self) -> None:
        self._each("on_rollout_end")

    def update_child_locals(self, locals_: dict[str, Any]) -> None:
        self._each("update_locals", locals_)

    def _each(self, method: str, *arguments: Any) -> list[Any]:
        answers = []
        for name, callback in zip(self.names, self.members, strict=True):
            with users_code(f"The callback {name!r} failed in {method}"):
                answers.append(getattr(callback, method)(*arguments))
        return answers


class Recorder(Logger):
    """Keeps the numbers that were recorded since it was last asked, for the run's own logs."""

    def __init__(self) -> None:
        super().__init__(None, [])
        self._recent: dict[str, Any] = {}

    def record(self, key: str, value: Any, exclude: Any = None) -> None:
        super().record(key, value, exclude)
        self._recent[key] = value

    def record_mean(self, key: str, value: float | None, exclude: Any = None) -> None:
        if key not in self._recent:  # a mean is of one update
            self.name_to_value.pop(key, None), self.name_to_count.pop(key, None)
        super().record_mean(key, value, exclude)
        self._recent[key] = self.name_to_value.get(key)

    def recent(self) -> dict[str, float]:
        recent, self._recent = self._recent, {}
        values = {k: v.item() if getattr(v, "shape", None) == () else v for k, v in recent.items()}
        return {k: float(v) for k, v in values.items() if isinstance(v, numbers.Real)}

    def publish(self, timesteps: int, values: Mapping[str, float]) -> None:
        """Hand a row of the run's log to the outputs that callbacks have added."""
        for output in self.output_formats:
            if isinstance(output, KVWriter):
                with users_code(f"The logger's output {type(output).__name__} failed"):
                    output.write(dict(values), dict.fromkeys(values, ("",)), timesteps)
