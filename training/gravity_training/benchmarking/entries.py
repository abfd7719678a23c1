"""An entry of a suite: an algorithm with its settings, or an agent that learns nothing."""

import inspect
import json
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from gravity_env import InputError
from gravity_env.errors import GravityWarning, brief, unknown
from gravity_env.registry import imported, is_reference
from gravity_env.schema import Schema, canonical
from gravity_env.storage.documents import read_yaml, with_values
from gravity_training.benchmarking import inheriting
from gravity_training.benchmarking.results import MAX_NAME_LENGTH, Name
from gravity_training.config import dialects
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import Config, config_path
from gravity_training.run import inputs

SET_BY_SUITE = ("game", "options", "seed", "total_timesteps", "evaluation", "tune")
SETTINGS = [key for key in Config.model_fields if key not in SET_BY_SUITE]
OPPONENT_KEYS = ("opponents", "curriculum")  # the task alone says whom an entry trains against

_ZOO_KEYS_SET_BY_SUITE = ("n_timesteps", "env_kwargs")
_KEYS_OF_AN_AGENT = ("agent", "searches", "skips", "baseline", "swept")
_KEYS_OF_NO_CONFIG = (*_KEYS_OF_AN_AGENT, "config", "defaults_from")
_KEYS_OF_PARTS = ("callbacks", "callback", "wrappers", "vec_env_wrapper")  # ours, and the Zoo's


class SweepPoint(Schema):
    """Where in a sweep an entry lies."""

    entry: Name  # the one that was swept
    values: dict[str, Any] = Field(min_length=1)  # by swept key

    @property
    def sweep(self) -> tuple[str, frozenset[str]]:
        """What all points of one sweep share: the entry, and the keys."""
        return self.entry, frozenset(self.values)


class SuiteEntry(Schema):
    """An entry, with the keys of docs/benchmarks.md. Any further key is a training config's."""

    model_config = ConfigDict(extra="allow")

    algorithm: str | None = None
    config: str | None = None  # a training config to take settings from
    parameters: dict[str, Any] = {}  # for a generator
    agent: str | None = None  # in place of an algorithm: one that learns nothing, such as a bot
    searches: bool = False  # whether it uses the rules to look ahead; ours say so themselves
    skips: tuple[Name, ...] = ()  # tasks
    baseline: Name | None = None  # the entry that the report compares it with
    defaults_from: str | None = None  # an algorithm whose defaults it has, in place of its own's
    swept: SweepPoint | None = None  # set by `--sweep`

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """Refuse the suite's own keys. `Config` checks the rest, which may be hyperparameters."""
        if not isinstance(data, dict):
            return data
        for key, value in data.items():
            if key in (*SET_BY_SUITE, *_ZOO_KEYS_SET_BY_SUITE):
                allowed = [one for one in SETTINGS if one not in OPPONENT_KEYS]
                raise unknown("key", key, dict.fromkeys([*cls.model_fields, *allowed]))
            if key in OPPONENT_KEYS and value:
                raise InputError(
                    f"an entry takes no `{key}`: its task says whom it trains against. To compare "
                    "opponents, make a task for each."
                )
            if data.get("agent") and value and key not in _KEYS_OF_AN_AGENT:
                raise InputError(f"an `agent` learns nothing, so it takes no {key}.")
        return data

    @property
    def own_observation(self) -> Any:
        """The observation that it names itself, and not through its `config`."""
        return (self.model_extra or {}).get("observation")

    def settings(self, folder: Path) -> dict[str, Any]:
        """Its keys of a training config, laid key by key over those of its `config` file.

        That file is looked for in `folder` first. An agent's one setting is `agent`.
        """
        if self.agent:
            return {"agent": self.agent}
        settings = dict(self.model_extra or {})
        if self.parameters:
            settings["parameters"] = self.parameters
        if self.algorithm:
            settings["algorithm"] = self.algorithm
        if self.config:
            settings = dialects.merged(_read_config(self.config, folder), settings)
        if self.defaults_from:
            settings["defaults_from"] = self.defaults_from
        left_out = (*SET_BY_SUITE, *OPPONENT_KEYS)
        return {key: value for key, value in settings.items() if key not in left_out}

    def with_changes(self, values: Mapping[str, Any], folder: Path, source: str) -> Self:
        """The same entry with some keys set, as overrides set them. All else stays as it was.

        `folder` is as for `settings`, and an `InputError` starts with `source`.
        """
        if not values:
            return self
        keys = self.model_dump(exclude_defaults=True)
        try:
            if self.agent or values.keys() & {"agent", "config"}:
                keys = with_values(keys, values)
            else:
                if "algorithm" in values and not self.defaults_from:
                    keys |= inheriting.source_of_defaults(
                        self.settings(folder), values["algorithm"]
                    )
                # The keys beside a `config` file may be a part of a config, in any dialect.
                keys = with_values(keys, values) if self.config else _overridden(keys, values)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        return self.parse(keys, source)

    def with_agent_recognised(self) -> Self:
        """The same entry as an `agent`, if its `algorithm` names an agent of the user's."""
        if not (self.algorithm and is_reference(self.algorithm) and _is_agent(self.algorithm)):
            return self
        keys = self.model_dump(exclude_unset=True)
        keys["agent"] = keys.pop("algorithm")
        return self.parse(keys, brief(self.algorithm))


def entry_named(given: str) -> dict[str, Any]:
    """The entry that `--with` stands for, when it names a config file, an algorithm or an agent."""
    if Path(given).suffix in (".yaml", ".yml"):
        return {"config": os.path.abspath(os.path.expanduser(given))}
    if is_reference(given):
        return {"agent" if _is_agent(given) else "algorithm": given}
    return {"algorithm" if canonical(given) in list(ALGORITHMS) else "agent": given}


def added_entry(
    given: str,
    changes: dict[str, Any],
    in_suite: Mapping[str, SuiteEntry],
    taken: set[str],
    folder: Path,
) -> tuple[str, SuiteEntry]:
    """The name and the entry that `--with` stands for. One of the suite's own is its baseline."""
    name = str(changes.get("name") or _name_for(given, in_suite, taken))
    if name in in_suite:
        raise InputError(f"The suite has an entry called {brief(name)}. Set entry.name.")
    if given in in_suite:
        start = in_suite[given].model_copy(update={"baseline": given, "swept": None})
    else:
        start = SuiteEntry.parse(entry_named(given), brief(given))
    settings = {key: value for key, value in changes.items() if key != "name"}
    return name, start.with_changes(settings, folder, source=brief(name))


def is_searching_algorithm(settings: dict[str, Any]) -> bool:
    """Whether these settings name an algorithm of ours that looks ahead with the rules."""
    name = str(canonical(settings.get("algorithm")))
    return name in list(ALGORITHMS) and ALGORITHMS[name].searches


def shareable(settings: dict[str, Any]) -> dict[str, Any]:
    """An entry's settings as plain data, for a file that is made to be shared.

    A keyword of a callback, or of a user's wrapper, may be a token. A digest takes their place.
    """
    plain: dict[str, Any] = json.loads(json.dumps(settings))
    return plain | {key: _without_keywords(plain[key]) for key in _KEYS_OF_PARTS if key in plain}


def _name_for(entry: str, in_suite: Iterable[str], taken: set[str]) -> str:
    """The name of an entry that `--with` adds, such as `best` for runs/tune/best.yaml."""
    if entry in in_suite:
        name = f"{entry} (yours)"
    else:
        name = Path(entry).stem if "config" in entry_named(entry) else entry
    numbered = [name, *(f"{name} ({number})" for number in range(2, len(taken) + 2))]
    shortened = (one[-MAX_NAME_LENGTH:] for one in numbered)
    return next(one for one in shortened if one not in taken)


def _overridden(keys: dict[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """An entry's keys with values set. A setting replaces itself however either is spelt."""
    own_keys = {key: keys[key] for key in keys if key in _KEYS_OF_NO_CONFIG}
    own_values = {key: values[key] for key in values if key.split(".")[0] in _KEYS_OF_NO_CONFIG}
    settings = {key: keys[key] for key in keys if key not in own_keys}
    changes = {key: values[key] for key in values if key not in own_values}
    if "algorithm" in changes:
        settings = inheriting.without_unknown_hyperparameters(settings, changes["algorithm"])
    if changes:
        settings = dialects.overridden(settings, changes)
    return settings | dict(with_values(own_keys, own_values))


def _without_keywords(parts: Any) -> Any:
    """Callbacks or wrappers with a digest in place of their keywords. SB3's wrappers keep them."""
    if isinstance(parts, list):
        return [_without_keywords(part) for part in parts]
    if not isinstance(parts, dict):
        return parts
    hidden = dict(parts)
    for name, keywords in parts.items():
        if keywords and not name.startswith("stable_baselines3.common.vec_env"):
            hidden[name] = {"sha256": inputs.digest(json.dumps(keywords, sort_keys=True).encode())}
    return hidden


def _read_config(name: str, folder: Path) -> dict[str, Any]:
    beside = folder / name
    path = config_path(beside if beside.exists() else name)
    written = read_yaml(path) or {}
    if not isinstance(written, dict):
        raise InputError(f"{path} must be a mapping of keys to values, not {brief(written)}.")
    if written.get("curriculum"):
        message = f"The curriculum of {path} is not used: a suite's tasks give the opponents."
        warnings.warn(message, GravityWarning, stacklevel=1)
    return written


def _is_agent(reference: str) -> bool:
    """Whether `module:attribute` plays, as opposed to learning.

    What cannot be imported here is left as an algorithm. Running it says why it cannot.
    """
    try:
        thing = imported("algorithm", reference)
    except InputError:
        return False
    if hasattr(thing, "advance") or hasattr(thing, "learn"):  # a Learner, or SB3's
        return not isinstance(thing, type)
    if hasattr(thing, "act"):
        return True
    if not inspect.isfunction(thing) or inspect.isgeneratorfunction(thing):
        return False
    # An algorithm takes one Trial, and an agent's function takes an observation and a mask.
    parameters = inspect.signature(thing).parameters.values()
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    return sum(one.default is one.empty for one in named) == 2
