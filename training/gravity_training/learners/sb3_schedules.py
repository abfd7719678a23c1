"""A config's schedules, as an SB3 model follows them."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from stable_baselines3.common.utils import LinearSchedule

from gravity_env import InputError
from gravity_training.config.schedules import Schedule

_TAKE_A_FUNCTION = ("learning_rate", "clip_range", "clip_range_vf")
_READ_ONCE = ("exploration_initial_eps", "exploration_final_eps", "exploration_fraction")
_BUFFERS = ("rollout_buffer", "replay_buffer")  # they keep their own gamma and gae_lambda


def as_function(schedule: Schedule[Any]) -> Callable[[float], float]:
    """A schedule as SB3 takes one: a function of the share of the run that remains."""
    if schedule.function:
        return partial(_at_remaining, schedule)
    return LinearSchedule(schedule.start, schedule.end, schedule.until)


def _at_remaining(schedule: Schedule[Any], remaining: float) -> float:
    return schedule.at(min(1.0, 1 - remaining))  # the last rollout may pass the run's end


def is_constant(schedule: Schedule[Any]) -> bool:
    return not schedule.function and schedule.start == schedule.end


def split_schedules(
    settings: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter]
) -> tuple[dict[str, Any], dict[str, Schedule[Any]]]:
    """The arguments for an SB3 class, and the schedules of those that it takes only as numbers."""
    arguments = dict(settings)
    numbers = {}
    for name, schedule in settings.items():
        if not isinstance(schedule, Schedule):
            continue
        annotation = parameters[name].annotation if name in parameters else ""
        if is_constant(schedule):
            arguments[name] = schedule.start
        elif name in _TAKE_A_FUNCTION or "Callable" in str(annotation):
            arguments[name] = as_function(schedule)
        else:
            arguments[name] = schedule.at(0)
            numbers[name] = schedule
    return arguments, numbers


class ScheduledNumbers:
    """Sets a model's plain numbers, such as `ent_coef`, before each update.

    Once a callback has set one of them to something else, it is the callback's.
    """

    def __init__(self, model: Any, schedules: Mapping[str, Schedule[Any]]):
        for name in schedules:
            if name in _READ_ONCE or not isinstance(getattr(model, name, None), float):
                raise InputError(
                    f"hyperparameters.{name} cannot follow a schedule, since "
                    f"{type(model).__name__} reads it only once. Give a number."
                )
        self._model = model
        self._schedules = schedules
        self.take_over()

    def take_over(self) -> None:
        """Regard the model's present numbers as set by their schedules."""
        self._values = {name: getattr(self._model, name) for name in self._schedules}

    def set_to(self, progress: float) -> None:
        buffers = [getattr(self._model, name, None) for name in _BUFFERS]
        for name, schedule in self._schedules.items():
            if getattr(self._model, name) != self._values[name]:
                continue
            self._values[name] = schedule.at(progress)
            for holder in (self._model, *buffers):
                if hasattr(holder, name):
                    setattr(holder, name, self._values[name])

    def state_dict(self) -> dict[str, Any]:
        return dict(self._values)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._values = dict(state)


def schedule_names(model: Any) -> list[str]:
    """The attributes of a model that are functions of the share of the run that remains."""
    return [
        name
        for name, value in vars(model).items()
        if callable(value) and (name in _TAKE_A_FUNCTION or name.endswith("_schedule"))
    ]


def follow_clock(model: Any, progress: Callable[[], float]) -> None:
    """Make a model's schedules follow a budget of seconds, where SB3 counts only steps."""

    def on_the_clock(schedule: Callable[[float], float]) -> Callable[[float], float]:
        return lambda _: schedule(1 - progress())

    for name in schedule_names(model):
        setattr(model, name, on_the_clock(getattr(model, name)))
