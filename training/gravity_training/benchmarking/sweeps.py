"""`--sweep`: an entry for each combination of some settings' values."""

import json
import math
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.storage.documents import parse_settings
from gravity_training.benchmarking.entries import SuiteEntry, SweepPoint, shareable
from gravity_training.benchmarking.results import MAX_NAME_LENGTH
from gravity_training.run import inputs

MAX_ENTRIES = 50

Sweeps = dict[str, list[Any]]
"""The values of each swept key."""

_EXAMPLE = "--sweep 'hyperparameters.ent_coef=[0, 0.01, 0.1]'"

# The keys that are no settings of an entry, by what to do instead.
_NOT_SWEEPABLE = {
    "Every entry runs with several seeds already. Choose them with seeds=[0, 1, 2].": (
        "seed",
        "seeds",
    ),
    "Every entry has the same budget. The learning curves show the scores of earlier steps.": (
        "budget",
        "total_timesteps",
        "n_timesteps",
    ),
    "It belongs to the task, and not to an entry. Write a suite with a task for each value.": (
        *("tasks", "game", "options", "env_kwargs"),
        *("opponents", "curriculum", "evaluation"),
    ),
    "Name the entry with only=NAME, and write the key as it is inside that entry.": ("algorithms",),
    "It is no setting of a run.": ("name", "skips", "searches", "baseline", "swept", "tune"),
}


def parse_sweeps(given: Iterable[str]) -> Sweeps:
    """Read arguments such as `hyperparameters.ent_coef=[0, 0.01]`, and refuse a grid too large."""
    sweeps: Sweeps = {}
    for argument in given:
        key, values = _parse_sweep(argument)
        if key in sweeps:
            raise InputError(f"{key} is swept twice. List all its values in one --sweep.")
        sweeps[key] = values
    _check_size(sweeps, entries=1)
    for key, values in sweeps.items():
        for place, value in enumerate(values):
            if value in values[:place]:
                raise InputError(f"The sweep of {key} lists {brief(value)} twice. Keep one.")
    return sweeps


def entries_to_run(
    to_run: Mapping[str, SuiteEntry],
    sweeps: Sweeps,
    in_suite: Mapping[str, SuiteEntry],
    folder: Path,
) -> dict[str, SuiteEntry]:
    """The entries to run in place of these. Beside learners, agents stay as they are."""
    names = [name for name, entry in to_run.items() if not entry.agent] or list(to_run)
    _check_size(sweeps, len(names))
    found = {}
    for name, entry in to_run.items():
        if name not in names:
            found[name] = entry
            continue
        if name in in_suite:
            entry = entry.model_copy(update={"baseline": entry.baseline or name})
        swept = _swept_entries(name, entry, sweeps, folder)
        if clash := next((one for one in swept if one in in_suite), None):
            raise InputError(f"The suite has an entry called {brief(clash)}, as the sweep would.")
        found |= swept
    return found


def label(values: Mapping[str, Any]) -> str:
    """Some swept values in few letters, such as `ent_coef=0.01 network.trunk=[64]`."""
    return " ".join(f"{short_key(key)}={as_typed(value)}" for key, value in values.items())


def short_key(key: str) -> str:
    return key.removeprefix("hyperparameters.").removeprefix("parameters.")


def as_typed(value: Any) -> str:
    """A swept value as it could be written in the sweep."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _parse_sweep(argument: str) -> tuple[str, list[Any]]:
    key, equals, text = argument.partition("=")
    key = key.strip().removeprefix("entry.")
    if not (equals and all(key.split("."))):
        raise InputError(
            f"A sweep is a key and a list of its values, as in {_EXAMPLE}; not {brief(argument)}."
        )
    for advice, keys in _NOT_SWEEPABLE.items():
        if key.partition(".")[0] in keys:
            raise InputError(f"{key} cannot be swept. {advice}")
    try:
        (values,) = parse_settings([argument]).values()
    except InputError as error:
        raise InputError(f"{error} Put the whole sweep in quotes, as in {_EXAMPLE}.") from None
    if not isinstance(values, list) or not values:
        raise InputError(
            f"The sweep of {key} needs a list of values in brackets, as in {_EXAMPLE}; "
            f"not {brief(text)}."
        )
    try:
        json.dumps(values, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError(
            f"The sweep of {key} may hold finite numbers, text, true, false, null, lists and "
            f"mappings, unlike {brief(text)}."
        ) from None
    return key, values


def _check_size(sweeps: Sweeps, entries: int) -> None:
    """Refuse sweeps that would make too many entries out of so many."""
    count = entries * math.prod(map(len, sweeps.values()))
    if count > MAX_ENTRIES:
        choose = "sweep one entry with only=NAME" if entries > 1 else "search with `gravity tune`"
        raise InputError(
            f"A sweep may make {MAX_ENTRIES} entries, and this one would make {count:,}. "
            f"List fewer values, or {choose}."
        )


def _swept_entries(
    name: str, entry: SuiteEntry, sweeps: Sweeps, folder: Path
) -> dict[str, SuiteEntry]:
    """By name, the entry with each combination of values. `folder` is where the suite lies."""
    entries = {}
    for combination in product(*sweeps.values()):
        values = dict(zip(sweeps, combination, strict=True))
        point = SweepPoint(entry=name, values=shareable(values))
        full_name = f"{name} {label(point.values)}"
        changed = entry.with_changes(values, folder, source=brief(full_name))
        entries[_shortened(full_name)] = changed.model_copy(update={"swept": point})
    return entries


def _shortened(name: str) -> str:
    """A name that is too long ends in a digest of the whole, which keeps it apart from others."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    ending = f"... #{inputs.digest(name.encode())[:6]}"
    return name[: MAX_NAME_LENGTH - len(ending)] + ending
