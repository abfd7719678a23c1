"""A config's SB3 callbacks."""

import copy
from collections.abc import Iterable
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, CallbackList

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.registry import imported, reference_to, users_code
from gravity_training.config.sections import Part, with_keywords


def new_callbacks(parts: Iterable[Part]) -> list[BaseCallback]:
    callbacks = []
    for name, keywords in with_keywords(parts):
        kind = imported("callback", name)
        with users_code(f"The callback {name!r} failed when built as Class(**keywords)"):
            callback = kind(**copy.deepcopy(keywords))
        if not isinstance(callback, BaseCallback):
            raise InputError(
                f"The callback {name!r} must be an SB3 BaseCallback, not {brief(callback)}."
            )
        callbacks.append(callback)
    return callbacks


class Callbacks(CallbackList):
    """SB3's list of callbacks, which also remembers how far they have come.

    Attributes:
        is_running: whether they have been told of the training's start, and not yet of its end.
        has_stopped: whether one has asked to end the run.
    """

    def __init__(self, callbacks: list[BaseCallback], config: dict[str, Any]):
        super().__init__(callbacks)
        self._config = config
        self.is_running = False
        self.has_stopped = False

    def _on_training_start(self) -> None:
        self.locals["config"] = self._config
        super()._on_training_start()
        self.is_running = True

    def _on_step(self) -> bool:
        for callback in self.callbacks:
            goes_on = callback.on_step()
            if goes_on is None:
                raise InputError(
                    f"The callback {reference_to(type(callback))!r} returned None from _on_step, "
                    "which SB3 takes for stop. Return True to go on, or False to end the run."
                )
            if not goes_on:
                self.has_stopped = True
        return not self.has_stopped

    def _on_training_end(self) -> None:
        self.is_running = False
        super()._on_training_end()
