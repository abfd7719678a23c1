"""`Study`: a config's search space and its trials, kept by Optuna in a SQLite file."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.exceptions import StorageInternalError
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import DatabaseError, OperationalError

from gravity_env import InputError
from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import GravityError, brief, unknown
from gravity_env.storage.formats import Format
from gravity_training.benchmarking import sampling, store
from gravity_training.benchmarking.entries import SETTINGS
from gravity_training.benchmarking.job import JobOutput, RunJob
from gravity_training.benchmarking.results import CurvePoint
from gravity_training.benchmarking.scoring import CurveSettings
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import Config
from gravity_training.run.budget import Budget
from gravity_training.run.identity import Identity

FILE = "study.sqlite3"
FORMAT = Format("study", is_labelled=False)  # of the note in which a study says how it began
NAME = "gravity"  # of the study in its file, and of that note among its attributes

POINTS = 5  # on a trial's curve, after the one before its first update
FIRST_POINT_TO_PRUNE_AT = 2
UNPRUNED_TRIALS = 4  # so many must be complete before any is pruned


def job_of(config: Config, trust: bool = False) -> RunJob:
    """The job of training a config, and of scoring it by its `evaluation`."""
    games = config.evaluation.games
    curve_settings = CurveSettings(points=POINTS, games=games, final_games=games)
    return RunJob(config, Budget(steps=config.total_timesteps), curve_settings, trust)


@dataclass
class Pruning:
    """Decides from a trial's curve whether to stop the trial early, by Optuna's median rule.

    It holds a copy of the complete trials, since a worker has no access to the study.
    """

    complete_trials: list[FrozenTrial]
    total_timesteps: int

    def __call__(self, curve: list[CurvePoint]) -> bool:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        pruner = optuna.pruners.MedianPruner(UNPRUNED_TRIALS, FIRST_POINT_TO_PRUNE_AT)
        study = optuna.create_study(direction="maximize", pruner=pruner)
        study.add_trials(self.complete_trials)
        trial = study.ask()
        _report(trial, curve, self.total_timesteps)
        return trial.should_prune()


class Study:
    """The search over a config's space of settings.

    Making one checks that the config accepts each choice, and both ends of each range.
    """

    def __init__(self, config: Config, trust: bool = False):
        self.config = config
        self.trust = trust
        self.space = config.tune.space or ALGORITHMS[config.algorithm].space
        if not self.space:
            raise InputError(
                f"{config.algorithm} has no usual settings to search. Name yours in tune.space, "
                "such as hyperparameters.learning_rate: {low: 1e-4, high: 1e-2, log: true}."
            )
        for key, span in self.space.items():
            if key.split(".")[0] not in SETTINGS:
                raise InputError(f"tune.space: {unknown('setting', key, SETTINGS)}")
            for value in span.extremes():
                job_of(self.config_with({key: value}), trust)
        self._distributions = {key: sampling.distribution(span) for key, span in self.space.items()}
        self._running: dict[RunJob, optuna.Trial] = {}

    def config_with(self, settings: Mapping[str, Any]) -> Config:
        """The study's config with one trial's settings."""
        return self.config.with_settings(settings, f"tune.space, at {brief(dict(settings))}")

    @contextmanager
    def opened(self, folder: Path) -> Iterator[None]:
        """Open or begin the study in `folder`. Trials that were cut short are queued again."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._folder = folder
        with _storage_at(folder / FILE) as storage:
            self._study = study = optuna.create_study(
                storage=storage, study_name=NAME, direction="maximize", load_if_exists=True
            )
            self._check_same()
            self._first_new_trial = len(study.trials)
            for trial in study.get_trials(states=[TrialState.RUNNING]):
                study.tell(trial.number, state=TrialState.FAIL)
                study.enqueue_trial(trial.params)
            yield

    def due(self) -> Iterator[RunJob]:
        """The jobs of the trials that are left. Each is chosen only when it is asked for."""
        for _ in range(self.config.tune.trials - sum(self.counts().values())):
            if not self._study.get_trials(states=[TrialState.WAITING]):
                params = self._choose()
                if params is None:
                    return
                self._study.enqueue_trial(params)
            trial = self._study.ask(self._distributions)
            try:
                job = job_of(self.config_with(self._settings(trial.params)), self.trust)
            except InputError as error:  # settings that are sound alone, but not together
                self._fail(trial, str(error))
                continue
            job = job.with_seed(derive_seed(self.config.seed, "tuning"))
            complete = self._study.get_trials(states=[TrialState.COMPLETE])
            job.gives_up = Pruning(complete, self.config.total_timesteps)
            self._running[job] = trial
            yield job

    def record(self, job: RunJob, output: JobOutput) -> str:
        """Store a trial's run folder and its result. Returns a line that tells the user of it."""
        trial = self._running.pop(job)
        result = output.result
        store.write(self._folder / "trials" / f"{trial.number:04d}", output)
        _report(trial, result.curve, self.config.total_timesteps)
        if result.error:
            self._fail(trial, result.reason)
        elif result.stopped or result.curve[-1].steps >= self.config.total_timesteps:
            self._study.tell(trial, result.score)
        else:
            self._study.tell(trial, state=TrialState.PRUNED)
            return f"trial {trial.number}: pruned at {result}"
        return f"trial {trial.number}: {result}"

    def counts(self) -> dict[str, int]:
        """How many trials are complete, pruned and failed. One that was cut short is in none."""
        trials = self._study.get_trials(deepcopy=False)
        states = [trial.state for trial in trials]
        failed = [
            trial for trial in trials if trial.state.is_finished() and "error" in trial.user_attrs
        ]
        return {
            "complete": states.count(TrialState.COMPLETE),
            "pruned": states.count(TrialState.PRUNED),
            "failed": len(failed),
        }

    def best(self) -> tuple[dict[str, Any], float]:
        """The settings of the best trial, and its score."""
        return self._settings(self._study.best_params), self._study.best_value

    def last_error(self) -> str:
        """Why the latest failed trial failed."""
        errors = [trial.user_attrs.get("error") for trial in self._study.trials]
        return str([error for error in errors if error is not None][-1])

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
        tried = (trial.params for trial in trials if len(trial.params) == len(self.space))
        return next((params for params in tried if params not in done), None)

    def _fail(self, trial: optuna.Trial, reason: str) -> None:
        trial.set_user_attr("error", reason)
        self._study.tell(trial, state=TrialState.FAIL)

    def _settings(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """A trial's parameters as settings of a config. A choice is stored as JSON."""
        return {
            key: json.loads(value) if self.space[key].choices else value
            for key, value in params.items()
        }

    def _check_same(self) -> None:
        """Refuse to go on with a study that began with other settings, files or code."""
        now = Identity.of(self.config)
        space = {key: span.model_dump() for key, span in self.space.items()}
        digests = now.code | {name: digest for name, digest in now.files if digest}
        new_note = FORMAT.header | {"config": now.config, "space": space}
        stored = FORMAT.upgraded(
            self._study.user_attrs.get(NAME, new_note), str(self._folder / FILE)
        )

        # A study of release 0.1 lacks some digests. From now on it has them all.
        digests |= stored.get("digests", {})
        inputs = Config.parse(stored["config"], str(self._folder / FILE)).named_inputs()
        files = [(name, digests.get(name)) for name in inputs]
        began = Identity(stored["config"], files, digests)

        changes = [f"has {difference}" for difference in began.differences(now)]
        changes += [f"began with another {module}" for module in began.edited_modules(now)]
        if stored["space"] != space:
            changes.append(f"has tune.space: {stored['space']}, not {space}")
        if changes:
            raise InputError(
                f"The study in {self._folder} {changes[0]}. Its trials would not compare with new "
                "ones, so choose another folder with --out."
            )
        self._study.set_user_attr(NAME, stored | {"digests": digests})


@contextmanager
def _storage_at(path: Path) -> Iterator[optuna.storages.RDBStorage]:
    """Open a SQLite file as Optuna's storage. A failure, such as a full disk, is told in a line."""
    opener = {"creator": lambda: sqlite3.connect(path)}  # no URL can hold every path
    try:
        storage = optuna.storages.RDBStorage("sqlite://", engine_kwargs=opener)
        try:
            yield storage
        finally:
            storage.engine.dispose()
    except (DatabaseError, StorageInternalError) as error:
        cause = error.__cause__ if isinstance(error, StorageInternalError) else error
        if isinstance(cause, OperationalError):
            raise GravityError(f"Could not write to {path}: {cause.orig}.") from None
        if isinstance(cause, DatabaseError):
            raise InputError(f"{path} is damaged: {cause.orig}.") from None
        raise


def _report(trial: optuna.Trial, curve: list[CurvePoint], total_timesteps: int) -> None:
    """Report a curve to Optuna, with each point numbered by its fifth of the budget.

    Steps would not do, since trials with other settings are measured at other steps.
    """
    for point in curve:
        point_number = min(POINTS, int(point.steps / total_timesteps * POINTS))
        trial.report(point.win_rate, point_number)
