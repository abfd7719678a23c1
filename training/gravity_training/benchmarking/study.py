"""`Study`: a config's search space and its trials, kept by Optuna in a SQLite file."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import DatabaseError

from gravity_env import InputError
from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import brief, unknown
from gravity_env.storage.documents import with_values
from gravity_training.benchmarking import sampling
from gravity_training.benchmarking.job import CurveSettings, RunJob
from gravity_training.benchmarking.results import CurvePoint, RunResult
from gravity_training.benchmarking.suite import SETTINGS
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schedules import Schedule
from gravity_training.config.schema import Config
from gravity_training.run import inputs
from gravity_training.run.budget import Budget

FILE, VERSION = "study.sqlite3", 1
POINTS = 5  # a trial can be pruned after each but the first two
UNPRUNED_TRIALS = 4


def run_of(config: Config, trust: bool = False) -> RunJob:
    games = config.evaluation.games
    measuring = CurveSettings(points=POINTS, games=games, final_games=games)
    return RunJob(config, Budget(steps=config.total_timesteps), measuring, trust)


@dataclass
class Pruning:
    """Optuna's median rule over a copy of the complete trials, since a worker has no study."""

    rivals: list[FrozenTrial]
    total: int

    def __call__(self, curve: list[CurvePoint]) -> bool:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        pruner = optuna.pruners.MedianPruner(UNPRUNED_TRIALS, n_warmup_steps=2)
        study = optuna.create_study(direction="maximize", pruner=pruner)
        study.add_trials(self.rivals)
        _report(trial := study.ask(), curve, self.total)
        return trial.should_prune()


class Study:
    def __init__(self, config: Config, trust: bool = False):
        """Check that the config can take every end of its space."""
        self.config, self.trust = config, trust
        self.space = config.tune.space or ALGORITHMS[config.algorithm].space
        if not self.space:
            raise InputError(
                f"{config.algorithm} has no usual settings to search. Name yours in tune.space, "
                "such as hyperparameters.learning_rate: {low: 1e-4, high: 1e-2, log: true}."
            )
        self._distributions = {key: sampling.distribution(span) for key, span in self.space.items()}
        self._running: dict[RunJob, optuna.Trial] = {}
        for key, span in self.space.items():
            if key.split(".")[0] not in SETTINGS:
                raise InputError(f"tune.space: {unknown('setting', key, SETTINGS)}")
            for value in span.extremes():
                run_of(self.config_with({key: value}), trust)

    def config_with(self, settings: Mapping[str, Any]) -> Config:
        data = self.config.resolved()
        for name, value in self.config.hyperparameters:
            is_line = isinstance(value, Schedule) and not value.function
            if is_line and f"hyperparameters.{name}" not in settings:
                data["hyperparameters"][name] = dict(value)  # a constant one too has a `start`
        return Config.parse(with_values(data, settings), f"tune.space, at {brief(dict(settings))}")

    @contextmanager
    def opened(self, folder: Path) -> Iterator[None]:
        """Open or begin the study. Trials that were cut short are queued again."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        opener = {"creator": lambda: sqlite3.connect(folder / FILE)}  # no URL can hold every path
        try:
            storage = optuna.storages.RDBStorage("sqlite://", engine_kwargs=opener)
        except DatabaseError as error:
            raise InputError(f"{folder / FILE} is damaged: {error.orig}.") from None
        try:
            self._study = study = optuna.create_study(
                storage=storage, study_name="gravity", direction="maximize", load_if_exists=True
            )
            self._check_same(folder)
            self._first_new_trial = len(study.trials)
            for trial in study.get_trials(states=[TrialState.RUNNING]):
                study.tell(trial.number, state=TrialState.FAIL)
                study.enqueue_trial(trial.params)
            yield
        finally:
            storage.engine.dispose()

    def due(self) -> Iterator[RunJob]:
        """The trials that are left. Each is chosen only when it is asked for."""
        for _ in range(self.config.tune.trials - sum(self.counts().values())):
            if not self._study.get_trials(states=[TrialState.WAITING]):
                params = self._choose()
                if params is None:
                    return
                self._study.enqueue_trial(params)
            trial = self._study.ask(self._distributions)
            try:
                run = run_of(self.config_with(self._settings(trial.params)), self.trust)
            except InputError as error:  # settings that are sound alone, but not together
                self._fail(trial, str(error))
                continue
            run = run.with_seed(derive_seed(self.config.seed, "tuning"))
            complete = self._study.get_trials(states=[TrialState.COMPLETE])
            run.gives_up = Pruning(complete, self.config.total_timesteps)
            self._running[run] = trial
            yield run

    def _choose(self) -> dict[str, Any] | None:
        """The parameters of the next trial, or None if the space has none left to try.

        All trials have one seed, so to repeat a trial's parameters is to repeat its run. Only one
        that failed before the study was last opened gets another chance, after all the others.
        """
        trials = self._study.trials
        seed = derive_seed(self.config.seed, f"trial {len(trials)}") % 2**32
        params = sampling.untried_params(self._distributions, trials, seed)
        if params is not None:
            return params
        done = [
            trial.params
            for trial in trials
            if trial.state != TrialState.FAIL or trial.number >= self._first_new_trial
        ]
        return next((trial.params for trial in trials if trial.params not in done), None)

    def record(self, run: RunJob, result: RunResult) -> str:
        """Store a trial's result, and say what it was."""
        trial, total = self._running.pop(run), self.config.total_timesteps
        _report(trial, result.curve, total)
        pruned = not (result.error or result.stopped) and result.curve[-1].steps < total
        if result.error:
            self._fail(trial, result.reason)
        elif pruned:
            self._study.tell(trial, state=TrialState.PRUNED)
        else:
            self._study.tell(trial, result.score)
        return f"trial {trial.number}: {'pruned at ' * pruned}{result}"

    def counts(self) -> dict[str, int]:
        trials = self._study.get_trials(deepcopy=False)
        states = [trial.state for trial in trials]
        return {
            "complete": states.count(TrialState.COMPLETE),
            "pruned": states.count(TrialState.PRUNED),
            "failed": sum(t.state.is_finished() and "error" in t.user_attrs for t in trials),
        }

    def best(self) -> tuple[dict[str, Any], float]:
        return self._settings(self._study.best_params), self._study.best_value

    def last_error(self) -> str:
        return [t.user_attrs["error"] for t in self._study.trials if "error" in t.user_attrs][-1]

    def _fail(self, trial: optuna.Trial, reason: str) -> None:
        trial.set_user_attr("error", reason)
        self._study.tell(trial, state=TrialState.FAIL)

    def _settings(self, drawn: Mapping[str, Any]) -> dict[str, Any]:
        return {k: json.loads(v) if self.space[k].choices else v for k, v in drawn.items()}

    def _check_same(self, folder: Path) -> None:
        space = {key: span.model_dump() for key, span in self.space.items()}
        files = inputs.agent_files(self.config)
        digests = inputs.code_digests(self.config) | {n: inputs.digest(c) for n, c in files.items()}
        asked = {"version": VERSION, "config": self.config.resolved(), "space": space}
        asked["digests"] = digests
        if "gravity" not in self._study.user_attrs:
            self._study.set_user_attr("gravity", asked)
        stored = self._study.user_attrs["gravity"]
        if stored["version"] != VERSION:
            raise InputError(f"The study in {folder} is from a later release. Upgrade gravity-env.")
        before = Config.parse(stored["config"], str(folder / FILE)).resolved()
        before |= {"tune.space": stored["space"]}
        now = self.config.resolved() | {"tune.space": space}
        changes = [
            f"has {key}: {before.get(key)}, not {now.get(key)}"
            for key in before | now
            if before.get(key) != now.get(key)
        ]
        began = stored.get("digests", {})
        changes += [
            f"began with another {name}" for name in began if began[name] != digests.get(name)
        ]
        if changes:
            raise InputError(
                f"The study in {folder} {changes[0]}. Its trials would not compare with new ones, "
                "so choose another folder with --out."
            )


def _report(trial: optuna.Trial, curve: list[CurvePoint], total: int) -> None:
    """Report by fifths of the budget, since trials with other settings stop at other steps."""
    for point in curve:
        trial.report(point.win_rate, min(POINTS, int(point.steps / total * POINTS)))
