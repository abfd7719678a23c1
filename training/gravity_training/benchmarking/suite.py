"""A suite's file: tasks, algorithms, seeds and a budget."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from gravity_env import Game, InputError, load_game
from gravity_env.errors import brief, unknown
from gravity_env.registry import is_reference
from gravity_env.schema import Schema, Weights, Whole, canonical
from gravity_env.storage.documents import (
    find_document,
    parse_settings,
    read_yaml,
    shipped,
    with_values,
)
from gravity_training.benchmarking.job import CurveSettings, FixedAgentJob, RunJob
from gravity_training.benchmarking.results import Name, RunKey
from gravity_training.benchmarking.scoring import Scoring
from gravity_training.config import defaults
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import (
    SELF,
    Config,
    config_path,
    load_config,
    with_variant_beside,
)
from gravity_training.run.budget import Budget

MAX_NAMED, MAX_SEEDS, MAX_RUNS = 50, 1000, 10_000
SET_BY_SUITE = ("game", "options", "seed", "total_timesteps", "evaluation", "tune")
SETTINGS = [key for key in Config.model_fields if key not in SET_BY_SUITE]


class Task(Scoring):
    game: str
    options: dict[str, Any] = {}
    observation: str = "features"
    requires_observation: bool = False  # whether a learner that sees anything else stays out
    opponents: Weights = {"greedy": 1.0}
    against: str | tuple[str, ...] | None = None  # who scores it
    reference: str | None = None  # whose win rate is a score of 100
    track: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _for_its_game(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        game = defaults.game_of(data)
        usual = defaults.for_game({}, game) if game else {}
        if data.get("measure", "win_rate") != "win_rate":
            usual |= {"opponents": SELF, "against": "equilibrium"}
        return {key: value for key, value in usual.items() if key in cls.model_fields} | data

    @property
    def judges(self) -> tuple[str, ...]:
        """`against`, or else the one opponent that it is trained against, or else `greedy`."""
        (first, *others), usual = self.opponents, self.load_game().usual_bot
        named = self.against or (usual if others or first == SELF else first)
        return (named,) if isinstance(named, str) else named

    @property
    def judge(self) -> str:
        return self.judges[0]

    def load_game(self) -> Game:
        return load_game(self.game, **self.options)


class SuiteEntry(Schema):
    """An algorithm with its settings. Its other keys are a training config's."""

    model_config = ConfigDict(extra="allow")

    algorithm: str | None = None
    config: str | None = None  # a training config to take settings from
    parameters: dict[str, Any] = {}  # for a generator
    agent: str | None = None  # in place of an algorithm: one that learns nothing, such as a bot
    searches: bool = False  # whether it uses the rules to look ahead, as ours say for themselves
    skips: tuple[Name, ...] = ()  # tasks

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """Any other key is for `Config` to judge, since it may be a flat hyperparameter."""
        for key in data if isinstance(data, dict) else ():
            if key in (*SET_BY_SUITE, "n_timesteps", "env_kwargs"):
                raise unknown("key", key, dict.fromkeys([*cls.model_fields, *SETTINGS]))
        given = [key for key in data if data[key]] if isinstance(data, dict) else []
        keys = [key for key in given if key not in ("agent", "searches", "skips")]
        if "agent" in given and keys:
            raise InputError(f"an `agent` learns nothing, so it takes no {keys[0]}.")
        return data

    def described(self, folder: Path) -> dict[str, Any]:
        """All that its scores depend on, as plain data that needs no other file."""
        settings = self.settings(folder)
        name = canonical(settings.get("algorithm"))
        searches = self.searches or (name in list(ALGORITHMS) and ALGORITHMS[name].searches)
        marks = {"agent": self.agent, "searches": searches}
        return json.loads(json.dumps(settings | {key: one for key, one in marks.items() if one}))

    @property
    def own(self) -> str | None:
        """The user's `module:attribute`, if the algorithm is one."""
        return self.algorithm if is_reference(self.algorithm) else None

    def settings(self, folder: Path) -> dict[str, Any]:
        """Its keys of a training config. `config` is looked for in `folder` first."""
        given = dict(self.model_extra or {})
        if self.config:
            beside = folder / self.config
            path = config_path(beside if beside.exists() else self.config)
            stored = load_config(path).model_dump(mode="json", exclude_unset=True)
            stored = (
                stored if (written := read_yaml(path)).keys() - Config.model_fields else written
            )
            given = {key: value for key, value in stored.items() if key in SETTINGS} | given
            for key in {"observation", "opponents"} - set(self.model_extra or {}):
                given.pop(key, None)  # they belong to the task
        given |= {"parameters": self.parameters} if self.parameters else {}
        given = {key: value for key, value in given.items() if (key, value) != ("version", 1)}
        return given | ({"algorithm": self.algorithm} if self.algorithm else {})


def _by_name(key: str) -> BeforeValidator:
    """Read a list as a mapping by `name`, and a bare or missing value as the entry's `key`."""

    def entry(name: Any, value: Any) -> Any:
        value = {key: value} if isinstance(value, str) else {} if value is None else value
        is_bare = isinstance(value, dict) and not value.keys() & {"config", "agent"}
        return {key: name} | value if is_bare else value

    def read(given: Any) -> Any:
        if isinstance(given, str | list):
            listed, given = [given] if isinstance(given, str) else given, {}
            for item in listed:
                item = dict(item) if isinstance(item, dict) else {key: item}
                name = str(item.pop("name", item.get(key, item.get("config", item.get("agent")))))
                if name in given:
                    raise ValueError(f"two are called {brief(name)}; give each its own `name`.")
                given[name] = item
        if not isinstance(given, dict):
            return given
        return {str(name): entry(name, value) for name, value in given.items()}

    return BeforeValidator(read)


class _Count(Schema):
    seeds: Whole = Field(ge=1, le=MAX_SEEDS)


class Suite(Schema):
    """docs/benchmarks.md explains each key."""

    version: Literal[1] = 1
    tasks: Annotated[dict[Name, Task], Field(min_length=1, max_length=MAX_NAMED), _by_name("game")]
    algorithms: Annotated[
        dict[Name, SuiteEntry], Field(min_length=1, max_length=MAX_NAMED), _by_name("algorithm")
    ]
    seeds: list[Annotated[Whole, Field(ge=0, lt=2**63)]] = Field(
        default=[0, 1, 2, 3, 4], min_length=1, max_length=MAX_SEEDS
    )
    budget: Budget
    evaluation: CurveSettings = CurveSettings()
    protocol: Whole | None = None  # its own version. Results of another are stale
    baselines: str | None = None  # stored results to report beside, and not to run again
    only: Name | None = None  # the one entry to run

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any) -> Any:
        """Let a section be empty, and `seeds` be a count."""
        if not isinstance(data, dict):
            return data
        given = cls.without_empty_sections(data)
        if not isinstance(seeds := given.get("seeds", []), list):
            given["seeds"] = list(range(_Count.parse({"seeds": seeds}, "As a count").seeds))
        return given

    @field_validator("seeds")
    @classmethod
    def _different(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("each seed may be listed only once.")
        return seeds

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        if self.only is not None and self.only not in self.algorithms:
            raise unknown("entry", self.only, self.algorithms)
        return self

    def runs(self, folder: Path = Path(), trust: bool = False) -> dict[RunKey, RunJob]:
        """Every run, seed by seed, so that a suite that is cut short has some of each."""
        count = len(self.tasks) * len(self.algorithms) * len(self.seeds)
        if count > MAX_RUNS:
            raise InputError(f"A suite may have {MAX_RUNS:,} runs, and this one has {count:,}.")
        firsts = {}
        for task, name in product(self.tasks, [self.only] if self.only else self.algorithms):
            entry, asked = self.algorithms[name], self.tasks[task]
            if strange := [one for one in entry.skips if one not in self.tasks]:
                raise InputError(f"{brief(name)} skips: {unknown('task', strange[0], self.tasks)}")
            if task not in entry.skips:
                run = self.run_of(task, name, entry, folder, trust)
                if not asked.requires_observation or run.observation == asked.observation:
                    firsts[task, name] = run
        if not firsts:
            raise InputError(
                "There is nothing to run: each task is skipped, or requires another observation."
            )
        return {
            RunKey(*pair, seed): run.with_seed(seed)
            for seed in self.seeds
            for pair, run in firsts.items()
        }

    def run_of(
        self,
        task_name: str,
        name: str,
        entry: SuiteEntry,
        folder: Path = Path(),
        trust: bool = False,
    ) -> RunJob:
        task = self.tasks[task_name]
        try:
            given = task.model_dump(include={"game", "options", "observation", "opponents"})
            against = task.judges if len(task.judges) > 1 else task.judge
            given |= {"evaluation": {"against": against}, "total_timesteps": self.budget.steps}
            given |= {"opponents": {entry.agent: 1}} if entry.agent else entry.settings(folder)
            scoring = Scoring(**task.model_dump(include=set(Scoring.model_fields)))
            kind, config = (
                FixedAgentJob if entry.agent else RunJob,
                Config.parse(given, "as a config"),
            )
            return kind(config, self.budget, self.evaluation, trust, scoring=scoring)
        except InputError as error:
            raise InputError(f"{brief(name)} on the task {brief(task_name)}: {error}") from None

    def baselines_file(self, folder: Path) -> Path | None:
        """A shipped suite's name stands for its own. A path is looked for in `folder` first."""
        if self.baselines in shipped("suites"):
            return find_document(str(self.baselines), "suite", "suites").with_suffix(".json")
        if self.baselines is None:
            return None
        return beside if os.path.exists(beside := folder / self.baselines) else Path(self.baselines)


def load_suite(
    suite: str | Path, overrides: Iterable[str] = (), entry: str | None = None
) -> tuple[Suite, Path]:
    """Read a YAML file or a shipped suite, with `key=value` overrides. Also returns its path.

    An `entry` joins its algorithms as the `only` one, with the overrides that start with `entry.`.
    """
    path, values = find_document(suite, "suite", "suites"), parse_settings(overrides)
    own = {key: values.pop(key) for key in list(values) if entry and key.startswith("entry.")}
    data = read_yaml(path)
    data = with_values({} if data is None else data, values)
    with suppress(TypeError, KeyError, ValueError, AttributeError):  # which `parse` puts in words
        tasks = _by_name("game").func(data["tasks"])  # type: ignore[call-arg]
        data["tasks"] = {name: with_variant_beside(one, path.parent) for name, one in tasks.items()}
    if entry is not None:
        known = Suite.parse(data, str(suite)).algorithms
        given = with_values({"entry": _entry(entry, known)}, own)["entry"]
        name = str(given.pop("name"))
        if name in known:
            raise InputError(f"The suite has an entry called {brief(name)}. Set entry.name.")
        others = {key: one.model_dump(exclude_unset=True) for key, one in known.items()}
        data |= {"algorithms": others | {name: given}, "only": name}
    return Suite.parse(data, str(suite)), path


def _entry(given: str, known: Mapping[str, SuiteEntry]) -> dict[str, Any]:
    """What `--with` names: one of the suite's entries, an algorithm, a config or an agent."""
    if given in known:
        return known[given].model_dump(exclude_unset=True) | {"name": f"{given} (yours)"}
    if Path(given).suffix in (".yaml", ".yml"):
        return {
            "name": Path(given).stem[-80:],
            "config": os.path.abspath(os.path.expanduser(given)),
        }
    is_algorithm = is_reference(given) or canonical(given) in list(ALGORITHMS)
    return {"name": given[-80:], "algorithm" if is_algorithm else "agent": given}
