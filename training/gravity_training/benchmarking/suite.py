"""A suite's file: tasks, entries, seeds and a budget; and the jobs that it stands for."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from gravity_env import Game, InputError, load_game
from gravity_env.errors import brief, did_you_mean, unknown
from gravity_env.schema import Schema, Weights, Whole
from gravity_env.storage.documents import (
    find_document,
    parse_settings,
    read_yaml,
    shipped,
    with_values,
)
from gravity_env.storage.formats import Format
from gravity_training.benchmarking import inheriting, sweeps
from gravity_training.benchmarking.config_as_suite import is_config, suite_of_config
from gravity_training.benchmarking.entries import SuiteEntry, added_entry
from gravity_training.benchmarking.job import FixedAgentJob, RunJob
from gravity_training.benchmarking.results import Name, RunKey
from gravity_training.benchmarking.scoring import CurveSettings, Scoring
from gravity_training.config import defaults
from gravity_training.config.schema import SELF, Config, config_path, with_variant_beside
from gravity_training.config.sections import Stage
from gravity_training.run.budget import Budget

FORMAT = Format("suite", is_labelled=False)
MAX_NAMED = 50  # tasks, and entries
MAX_SEEDS = 1000
MAX_RUNS = 10_000


class Task(Scoring):
    """A game, whom an entry trains against in it, and how the entry is then scored."""

    game: str
    options: dict[str, Any] = {}
    observation: str = "features"
    requires_observation: bool = False  # whether a learner that sees anything else stays out
    opponents: Weights = {"greedy": 1.0}
    curriculum: tuple[Stage, ...] = ()
    against: str | tuple[str, ...] | None = None  # who scores it
    reference: str | None = None  # whose win rate is a score of 100
    track: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_of_its_game(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        game = defaults.game_of(data)
        usual = defaults.for_game({}, game) if game else {}
        if data.get("measure", "win_rate") != "win_rate":
            usual |= {"opponents": SELF, "against": "equilibrium"}
        return {key: value for key, value in usual.items() if key in cls.model_fields} | data

    @property
    def judges(self) -> tuple[str, ...]:
        """Who scores it: `against`, or else its one named opponent, or else the usual bot."""
        if self.against:
            return (self.against,) if isinstance(self.against, str) else self.against
        if len(self.opponents) == 1 and SELF not in self.opponents:
            return tuple(self.opponents)
        return (self.load_game().usual_bot,)

    def load_game(self) -> Game:
        return load_game(self.game, **self.options)

    def config_for(self, settings: Mapping[str, Any], budget: Budget) -> Config:
        """The training config of an entry's `settings` on this task.

        An agent that learns nothing stands in it as the one opponent, so that its file and its
        code are found as any opponent's are.
        """
        given = self.model_dump(include={"game", "options", "observation", "opponents"})
        given["evaluation"] = {"against": self.judges if len(self.judges) > 1 else self.judges[0]}
        given["total_timesteps"] = budget.steps
        if "agent" in settings:
            return _parsed(given | {"opponents": {settings["agent"]: 1}})
        given |= settings
        if self.curriculum:
            given["curriculum"] = [stage.model_dump() for stage in self.curriculum]
        defaults_from = given.pop("defaults_from", None)
        if self.requires_observation and given["observation"] != self.observation:
            # A network that is only the usual one for the other observation goes with that.
            usual = {key: value for key, value in given.items() if key != "network"}
            if "network" in given and _parsed(given).network == _parsed(usual).network:
                given = usual
            given["observation"] = self.observation
        return _parsed(
            inheriting.with_defaults_of(defaults_from, given) if defaults_from else given
        )


def _parsed(config: dict[str, Any]) -> Config:
    return Config.parse(config, "as a config")


def _by_name(given: Any, key: str) -> Any:
    """Tasks or entries as a mapping by name, however they were written.

    They may be a list, whose items have a `name` or are called by their `key`. Each may be just the
    value of its `key`, which is its name unless given.
    """
    if isinstance(given, str):
        given = [given]
    if isinstance(given, list):
        listed, given = given, {}
        for item in listed:
            item = dict(item) if isinstance(item, dict) else {key: item}
            usual = item.get(key, item.get("config", item.get("agent")))
            name = str(item.pop("name", usual))
            if name in given:
                raise ValueError(f"two are called {brief(name)}; give each its own `name`.")
            given[name] = item
    if not isinstance(given, dict):
        return given
    named = {}
    for name, value in given.items():
        if value is None or isinstance(value, str):
            value = {key: name if value is None else value}
        elif isinstance(value, dict) and not value.keys() & {"config", "agent"}:
            value = {key: name} | value
        named[str(name)] = value
    return named


class _SeedCount(Schema):
    """The check of `seeds` when it is a count, and no list."""

    seeds: Whole = Field(ge=1, le=MAX_SEEDS)


class Suite(Schema):
    """A benchmark's tasks, entries, seeds and budget. docs/benchmarks.md explains each key."""

    version: Literal[1] = 1
    tasks: Annotated[
        dict[Name, Task],
        Field(min_length=1, max_length=MAX_NAMED),
        BeforeValidator(lambda given: _by_name(given, "game")),
    ]
    algorithms: Annotated[
        dict[Name, SuiteEntry],
        Field(min_length=1, max_length=MAX_NAMED + sweeps.MAX_ENTRIES),
        BeforeValidator(lambda given: _by_name(given, "algorithm")),
    ]
    seeds: list[Annotated[Whole, Field(ge=0, lt=2**63)]] = Field(
        default=[0, 1, 2, 3, 4], min_length=1, max_length=MAX_SEEDS
    )
    budget: Budget
    evaluation: CurveSettings = CurveSettings()
    protocol: Whole | None = None  # its own version. Results of another are stale
    baselines: str | None = None  # stored results to report beside, and not to run again
    only: Name | tuple[Name, ...] | None = None  # the entries to run
    tracks: dict[Name, Annotated[str, Field(max_length=500)]] = {}  # what each one tests

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any) -> Any:
        """Let a section be empty, and `seeds` be a count."""
        if not isinstance(data, dict):
            return data
        given = cls.without_empty_sections(data)
        if not isinstance(given.get("seeds", []), list):
            count = _SeedCount.parse({"seeds": given["seeds"]}, "As a count").seeds
            given["seeds"] = list(range(count))
        return given

    @field_validator("seeds")
    @classmethod
    def _different(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("each seed may be listed only once.")
        return seeds

    @field_validator("algorithms")
    @classmethod
    def _few_enough(cls, entries: dict[str, SuiteEntry]) -> dict[str, SuiteEntry]:
        count = sum(entry.swept is None for entry in entries.values())
        if count > MAX_NAMED:
            raise ValueError(f"may have at most {MAX_NAMED} entries, not {count}.")
        return entries

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        baselines = (entry.baseline for entry in self.algorithms.values() if entry.baseline)
        for name in (*self.entries_to_run, *baselines):
            if name not in self.algorithms:
                raise unknown("entry", name, self.algorithms)
        return self

    @property
    def entries_to_run(self) -> list[str]:
        if isinstance(self.only, str):
            return [self.only]
        return list(dict.fromkeys(self.only or self.algorithms))

    def jobs(self, folder: Path = Path(), trust: bool = False) -> dict[RunKey, RunJob]:
        """A job for every run, seed by seed, so that a suite that is cut short has some of each.

        `folder` is where the suite's file lies.
        """
        count = len(self.tasks) * len(self.entries_to_run) * len(self.seeds)
        if count > MAX_RUNS:
            raise InputError(f"A suite may have {MAX_RUNS:,} runs, and this one has {count:,}.")
        swept = {entry.swept.entry for entry in self.algorithms.values() if entry.swept}
        advice = " To sweep one entry alone, add --with NAME." if len(swept) > 1 else ""

        unseeded = {}
        for task_name, name in product(self.tasks, self.entries_to_run):
            task, entry = self.tasks[task_name], self.algorithms[name]
            for skipped in entry.skips:
                if skipped not in self.tasks:
                    raise InputError(f"{brief(name)} skips: {unknown('task', skipped, self.tasks)}")
            sees_another = entry.own_observation not in (None, task.observation)
            if task_name in entry.skips or (task.requires_observation and sees_another):
                continue
            with blaming(name, task_name, advice):
                job = self.job_of(task, entry.settings(folder), trust)
            # An afterstate network has inputs of its own, whatever the config's observation.
            if not task.requires_observation or job.observation == task.observation:
                unseeded[task_name, name] = job
        if not unseeded:
            raise InputError(
                "There is nothing to run: each task is skipped, or requires another observation."
            )
        self._check_swept_entries_differ(unseeded)

        return {
            RunKey(task_name, name, seed): job.with_seed(seed)
            for seed in self.seeds
            for (task_name, name), job in unseeded.items()
        }

    def _check_swept_entries_differ(self, jobs: Mapping[tuple[str, str], RunJob]) -> None:
        """Refuse a sweep of a key that changes no run, such as `league.size` with no self-play."""
        seen: dict[tuple[str, ...], str] = {}
        for name in self.entries_to_run:
            point = self.algorithms[name].swept
            own_jobs = [job for (_, entry), job in jobs.items() if entry == name]
            if point is None or not own_jobs:
                continue
            runs = (point.entry, *(job.fingerprint() for job in own_jobs))
            if seen.setdefault(runs, name) != name:
                raise InputError(
                    f"{brief(seen[runs])} and {brief(name)} would be the same run on every task. "
                    "Sweep only keys that these tasks use, each once, with values that differ."
                )

    def job_of(self, task: Task, settings: Mapping[str, Any], trust: bool = False) -> RunJob:
        """The job of an entry's `settings` on a task."""
        scoring = Scoring(**task.model_dump(include=set(Scoring.model_fields)))
        kind = FixedAgentJob if "agent" in settings else RunJob
        config = task.config_for(settings, self.budget)
        return kind(config, self.budget, self.evaluation, trust, scoring)

    def baselines_file(self, folder: Path) -> Path | None:
        """The file that `baselines` names, if it is set.

        A shipped suite's name stands for its results. A path is looked for in `folder` first.
        """
        if self.baselines is None:
            return None
        if self.baselines in shipped("suites"):
            return find_document(self.baselines, "suite", "suites").with_suffix(".json")
        beside = folder / self.baselines
        return beside if os.path.exists(beside) else Path(self.baselines)


@contextmanager
def blaming(entry: str, task: str, advice: str = "") -> Iterator[None]:
    """Make an `InputError` say which entry on which task it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{brief(entry)} on the task {brief(task)}: {error}{advice}") from None


def load_suite(
    suite: str | Path,
    overrides: Iterable[str] = (),
    entry: str | None = None,
    taken: Iterable[str] = (),
    sweep: Iterable[str] = (),
) -> tuple[Suite, Path]:
    """Read a suite or a training config, with `key=value` overrides. Also returns its path.

    An `entry` joins its algorithms as the `only` one, with the overrides that start with `entry.`.
    Unless one of those names it, its name is none of `taken`. With a `sweep`, each learner that
    would run gives way to an entry for each combination of the values.
    """
    swept_values = sweeps.parse_sweeps(sweep)
    values = parse_settings(overrides)
    changes = {key: values.pop(key) for key in list(values) if key.startswith("entry.")}
    if changes and entry is None:
        raise InputError(
            f"{next(iter(changes))} changes the entry that --with names, and there is no --with."
        )
    path = _find(suite)
    loaded = _read(path, values, str(suite))
    entries = {name: one.with_agent_recognised() for name, one in loaded.algorithms.items()}
    only = loaded.only

    to_run = {name: entries[name] for name in loaded.entries_to_run}
    if entry is not None:
        changes = {key.removeprefix("entry."): value for key, value in changes.items()}
        if swept_values and entry in entries and not changes:
            to_run = {entry: entries[entry]}  # the swept values tell it from the baseline
        else:
            only, added = added_entry(entry, changes, entries, set(taken), path.parent)
            to_run = {only: added}
    if swept_values:
        to_run = sweeps.entries_to_run(to_run, swept_values, entries, path.parent)
        only = tuple(to_run)

    algorithms = {
        name: one.model_dump(exclude_unset=True) for name, one in (entries | to_run).items()
    }
    changed = dict(loaded) | {"algorithms": algorithms, "only": only}
    return Suite.parse(changed, str(suite)), path


def _find(name: str | Path) -> Path:
    """The file of a suite, or else that of a config. Either may be a shipped name."""
    with suppress(InputError):
        return find_document(name, "suite", "suites")
    with suppress(InputError):
        return config_path(name)
    hint = did_you_mean(Path(name).stem, [*shipped("suites"), *shipped()])
    raise InputError(
        f"There is no suite or config file {name}.{hint} The shipped suites are "
        f"{', '.join(shipped('suites'))}."
    )


def _read(path: Path, overrides: dict[str, Any], source: str) -> Suite:
    data = read_yaml(path)
    if is_config(data, overrides):
        data, overrides = suite_of_config(path, overrides)
    data = with_values({} if data is None else data, overrides)
    if isinstance(data, dict):
        data = _with_variants_beside(FORMAT.upgraded(data, source), path.parent)
    return Suite.parse(data, source)


def _with_variants_beside(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A task's `game` may be a variant file that lies beside the suite's."""
    # The schema puts these errors in words.
    with suppress(TypeError, KeyError, ValueError, AttributeError):
        tasks = _by_name(data["tasks"], "game")
        return data | {"tasks": {key: with_variant_beside(tasks[key], folder) for key in tasks}}
    return data
