"""A suite's file: tasks, algorithms, seeds and a budget."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from gravity_env import InputError, load_game
from gravity_env.documents import find_document, read_yaml, with_settings
from gravity_env.errors import brief, unknown
from gravity_env.registry import is_reference
from gravity_env.schema import Schema, Weights, Whole
from gravity_training.benchmarking.job import Budget, Measuring, Run
from gravity_training.config import (
    SELF,
    Config,
    config_path,
    load_config,
    with_variant_beside,
)
from gravity_training.settings.short_forms import game_defaults

MAX_NAMED, MAX_SEEDS, MAX_RUNS = 50, 1000, 10_000
SET_BY_SUITE = ("game", "options", "seed", "total_timesteps", "evaluation", "tune")
SETTINGS = [key for key in Config.model_fields if key not in SET_BY_SUITE]

Name = Annotated[str, Field(min_length=1, max_length=80)]


class Task(Schema):
    game: str
    options: dict[str, Any] = {}
    observation: str = "features"
    opponents: Weights = {"greedy": 1.0}
    against: str | None = None  # who scores it

    @model_validator(mode="before")
    @classmethod
    def _for_its_game(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        usual = game_defaults({key: data[key] for key in data.keys() & {"game", "options"}})
        return {key: value for key, value in usual.items() if key in cls.model_fields} | data

    @property
    def judge(self) -> str:
        """`against`, or else the one opponent that it is trained against, or else `greedy`."""
        (first, *others), usual = self.opponents, load_game(self.game, **self.options).usual_bot
        return self.against or (usual if others or first == SELF else first)


class Contender(Schema):
    """An algorithm with its settings. Its other keys are a training config's."""

    model_config = ConfigDict(extra="allow")

    algorithm: str | None = None
    config: str | None = None  # a training config to take settings from
    parameters: dict[str, Any] = {}  # for a generator

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """Any other key is for `Config` to judge, since it may be a flat hyperparameter."""
        for key in data if isinstance(data, dict) else ():
            if key in (*SET_BY_SUITE, "n_timesteps", "env_kwargs"):
                raise unknown("key", key, dict.fromkeys([*cls.model_fields, *SETTINGS]))
        return data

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
        return {key: name} | value if isinstance(value, dict) and "config" not in value else value

    def read(given: Any) -> Any:
        if isinstance(given, str | list):
            listed, given = [given] if isinstance(given, str) else given, {}
            for item in listed:
                item = dict(item) if isinstance(item, dict) else {key: item}
                name = str(item.pop("name", item.get(key, item.get("config"))))
                if name in given:
                    raise ValueError(f"two are called {brief(name)}; give each its own `name`.")
                given[name] = item
        if not isinstance(given, dict):
            return given
        return {str(name): entry(name, value) for name, value in given.items()}

    return BeforeValidator(read)


class Place(NamedTuple):
    """Where a run belongs in a suite."""

    task: str
    algorithm: str
    seed: int

    def __str__(self) -> str:
        return f"{self.algorithm} on {self.task}, seed {self.seed}"


class _Count(Schema):
    seeds: Whole = Field(ge=1, le=MAX_SEEDS)


class Suite(Schema):
    """docs/benchmarks.md explains each key."""

    version: Literal[1] = 1
    tasks: Annotated[dict[Name, Task], Field(min_length=1, max_length=MAX_NAMED), _by_name("game")]
    algorithms: Annotated[
        dict[Name, Contender], Field(min_length=1, max_length=MAX_NAMED), _by_name("algorithm")
    ]
    seeds: list[Annotated[Whole, Field(ge=0, lt=2**63)]] = Field(
        default=[0, 1, 2, 3, 4], min_length=1, max_length=MAX_SEEDS
    )
    budget: Budget
    evaluation: Measuring = Measuring()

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

    def runs(self, folder: Path = Path(), trust: bool = False) -> dict[Place, Run]:
        """Every run, seed by seed, so that a suite that is cut short has some of each."""
        count = len(self.tasks) * len(self.algorithms) * len(self.seeds)
        if count > MAX_RUNS:
            raise InputError(f"A suite may have {MAX_RUNS:,} runs, and this one has {count:,}.")
        firsts = {
            pair: self._run(*pair, folder, trust) for pair in product(self.tasks, self.algorithms)
        }
        return {
            Place(*pair, seed): run.with_seed(seed)
            for seed in self.seeds
            for pair, run in firsts.items()
        }

    def _run(self, task_name: str, name: str, folder: Path, trust: bool) -> Run:
        task, contender = self.tasks[task_name], self.algorithms[name]
        try:
            given = task.model_dump(exclude={"against"}) | {"evaluation": {"against": task.judge}}
            given |= {"total_timesteps": self.budget.steps}
            config = Config.parse(given | contender.settings(folder), "as a config")
            return Run(config, self.budget, self.evaluation, trust)
        except InputError as error:
            raise InputError(f"{brief(name)} on the task {brief(task_name)}: {error}") from None


def load_suite(suite: str | Path, overrides: Iterable[str] = ()) -> tuple[Suite, Path]:
    """Read a YAML file or a shipped suite, with `key=value` overrides. Also returns its path."""
    path = find_document(suite, "suite", "suites")
    data = with_settings(read_yaml(path), overrides)
    with suppress(TypeError, KeyError, ValueError, AttributeError):  # which `parse` puts in words
        tasks = _by_name("game").func(data["tasks"])  # type: ignore[call-arg]
        data["tasks"] = {name: with_variant_beside(one, path.parent) for name, one in tasks.items()}
    return Suite.parse(data, str(suite)), path
