"""`tune`: an Optuna study of a config's settings, and a check of its winner on fresh seeds."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import GravityError
from gravity_env.storage.documents import write_yaml
from gravity_env.storage.files import replacing
from gravity_training.benchmarking.benchmark import Progress, finish, working_in
from gravity_training.benchmarking.job import outcome_of
from gravity_training.benchmarking.results import RunKey
from gravity_training.benchmarking.study import FILE, Study, run_of
from gravity_training.config.schema import Config, load_config

WINNER = "best.yaml"


@dataclass
class Tuned:
    """What a study found. Its own best score is flattered by the choice; the fresh ones are not."""

    config: Path
    settings: dict[str, Any]
    trials: dict[str, int]  # how many are complete, pruned and failed
    study_score: float
    fresh_scores: list[float]  # of the winner, one for each fresh seed; 0 if the run failed
    untuned_scores: list[float]  # of the config as given, on the same seeds

    @property
    def gain(self) -> float:
        return mean(self.fresh_scores) - mean(self.untuned_scores)


def tune(
    config: Config | str | Path,
    out: str | Path,
    overrides: Iterable[str] = (),
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    trust: bool = False,
) -> Tuned:
    """Search the space in a config's `tune` section, going on from the study in `out` if any.

    The keywords are those of `benchmark`.
    """
    config = config if isinstance(config, Config) else load_config(config, overrides)
    out, study = Path(os.path.expanduser(out)), Study(config, trust)
    tell, trials = progress or (lambda *_: None), config.tune.trials
    seeds = [derive_seed(config.seed, f"check {n}") for n in range(config.tune.check_seeds)]
    total = trials + 2 * len(seeds)
    with working_in(out, FILE, scheduler, workers) as executor, study.opened(out):
        for run, future in executor.as_finished(study.due()):
            tell(study.record(run, outcome_of(future)[0]), sum(study.counts().values()), total)
        if (done := sum(study.counts().values())) < trials:
            trials, total = done, done + 2 * len(seeds)
            tell("Every setting in the space has been tried", trials, total)
        if not study.counts()["complete"]:
            raise GravityError(
                f"Every trial failed. The last said: {study.last_error()}\n"
                "To try again, give it more tune.trials, or another folder with --out."
            )
        settings, score = study.best()
        winner = study.config_with(settings)
        with replacing(out / WINNER) as draft:
            write_yaml(winner.resolved(), draft)
        rivals = {"winner": run_of(winner, trust), "untuned": run_of(config, trust)}
        runs = {RunKey("check", n, s): run.with_seed(s) for s in seeds for n, run in rivals.items()}
        results = finish(runs, out, executor, lambda text, n, _: tell(text, trials + n, total))
        fresh, untuned = ([results[RunKey("check", n, s)].score for s in seeds] for n in rivals)
        return Tuned(out / WINNER, settings, study.counts(), score, fresh, untuned)
