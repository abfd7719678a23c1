"""An entry's settings with every default written out, and how two entries' settings differ."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from gravity_env.schema import Schema
from gravity_training.benchmarking.entries import OPPONENT_KEYS, SET_BY_SUITE, shareable
from gravity_training.benchmarking.results import Name
from gravity_training.config import zoo
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schedules import is_line
from gravity_training.config.schema import SELF, Config
from gravity_training.networks import is_policy_name
from gravity_training.run.identity import flattened

_SECTIONS = ("network", "hyperparameters", "league")
# SB3's arguments for its console and for continuous actions, whose defaults would only be clutter.
_HIDDEN_ARGUMENTS = ("verbose", "stats_window_size", "use_sde", "sde_sample_freq")


class Setting(NamedTuple):
    """The value that a key has on some tasks. A key inside a section has a dot."""

    key: str
    value: Any
    tasks: list[str]


class Change(NamedTuple):
    """A key that has another value than in the baseline. None is for a key that is not set."""

    key: str
    baseline_value: Any
    value: Any
    tasks: list[str]


class ResolvedSettings(Schema):
    """An entry's settings on each task, as plain data. Its network may depend on the task."""

    common: dict[str, Any] = {}
    by_task: dict[Name, dict[str, Any]] = {}  # what each task has beside the common ones

    @classmethod
    def of(cls, configs: Mapping[str, Config]) -> Self:
        """The settings of an entry, from its config on each task."""
        flat = {task: _flat_settings(config) for task, config in configs.items()}
        first = next(iter(flat.values()), {})
        common = {
            key: value
            for key, value in first.items()
            if all(settings.get(key) == value for settings in flat.values())
        }
        by_task = {
            task: {key: value for key, value in settings.items() if key not in common}
            for task, settings in flat.items()
        }
        return cls(common=common, by_task=by_task)

    def on(self, task: str) -> dict[str, Any]:
        """All the settings on one task."""
        return self.common | self.by_task[task]

    def listed(self, tasks: Iterable[str]) -> list[Setting]:
        """Each key with each value that it has on these tasks."""
        found: dict[str, Setting] = {}
        for task in filter(self.by_task.__contains__, tasks):
            for key, value in self.on(task).items():
                setting = found.setdefault(json.dumps([key, value]), Setting(key, value, []))
                setting.tasks.append(task)
        return list(found.values())

    def changes_from(self, baseline: "ResolvedSettings", tasks: Iterable[str]) -> list[Change]:
        """All that differs from the baseline, on those of the tasks that both have."""
        found: dict[str, Change] = {}
        for task in tasks:
            if task not in self.by_task or task not in baseline.by_task:
                continue
            old, new = baseline.on(task), self.on(task)
            for key in old | new:
                values = (old.get(key), new.get(key))
                if values[0] != values[1]:
                    change = found.setdefault(json.dumps([key, *values]), Change(key, *values, []))
                    change.tasks.append(task)
        return list(found.values())


def value_in_words(value: Any) -> str:
    """A setting's value as a reader would write it."""
    if value is None:
        return "not set"
    if is_line(value):
        line = f"from {value_in_words(value['start'])} to {value_in_words(value['end'])}"
        until = value.get("until", 1)
        return line if until == 1 else f"{line} in the first {value_in_words(until)} of the run"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _flat_settings(config: Config) -> dict[str, Any]:
    """The keys of a config that are the entry's and not the task's, without those left unset."""
    algorithm = ALGORITHMS[config.algorithm]
    resolved = shareable(config.resolved())
    left_out = {"version", *SET_BY_SUITE, *OPPONENT_KEYS, *algorithm.ignores}
    if not any(SELF in stage.opponents for stage in config.stages()):
        left_out.add("league")
    if config.network.kind == "afterstate":  # it has inputs of its own
        left_out.add("observation")

    # The defaults of a class's further arguments are in its signature, and not in the config.
    for key in algorithm.keys() or ():
        default = algorithm.default_of(key)
        is_replaced = zoo.place_of(key, algorithm) is not None  # as by our DQN's `exploration`
        is_plain = isinstance(default, str | int | float | tuple)
        if is_plain and not is_replaced and key not in _HIDDEN_ARGUMENTS:
            resolved["hyperparameters"].setdefault(key, _as_json(default))

    flat = flattened(resolved, _SECTIONS, ignoring=left_out)
    # No config has this key. It is shown since a class that replaces `ppo` can differ in it.
    if algorithm.model and not is_policy_name(config.network.kind):
        flat["masks_in_training"] = algorithm.learner_class().obeys_mask
    return {key: value for key, value in flat.items() if value not in (None, {})}


def _as_json(default: Any) -> Any:
    """An argument's default as plain data, or else as its text, as for infinity."""
    try:
        return json.loads(json.dumps(default, allow_nan=False))
    except (TypeError, ValueError):
        return str(default)
