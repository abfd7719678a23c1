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
from gravity_training.benchmarking.job import output_of
from gravity_training.benchmarking.results import RunKey
from gravity_training.benchmarking.study import FILE, Study, job_of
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
    out = Path(os.path.expanduser(out))
    tell = progress or (lambda *_: None)
    study = Study(config, trust)
    untuned = job_of(config, trust)
    seeds = [derive_seed(config.seed, f"check {n}") for n in range(config.tune.check_seeds)]
    checks = 2 * len(seeds)
    with working_in(out, FILE, scheduler, workers) as executor, study.opened(out):
        for job, future in executor.as_finished(study.due()):
            outcome = study.record(job, output_of(future))
            tell(outcome, sum(study.counts().values()), config.tune.trials + checks)
        trials = sum(study.counts().values())
        if trials < config.tune.trials:
            tell("Every setting in the space has been tried", trials, trials + checks)
        if not study.counts()["complete"]:
            raise GravityError(
                f"Every trial failed. The last said: {study.last_error()}\n"
                "To try again, give it more tune.trials, or another folder with --out."
            )
        settings, score = study.best()
        winner = study.config_with(settings)
        with replacing(out / WINNER) as draft:
            write_yaml(winner.resolved(), draft)

        def tell_of_check(text: str, done: int, _: int) -> None:
            tell(text, trials + done, trials + checks)

        rivals = {"winner": job_of(winner, trust), "untuned": untuned}
        jobs = {
            RunKey("check", name, seed): job.with_seed(seed)
            for seed in seeds
            for name, job in rivals.items()
        }
        results = finish(jobs, out, executor, tell_of_check)
        fresh = {name: [results[RunKey("check", name, s)].score for s in seeds] for name in rivals}
        return Tuned(
            out / WINNER, settings, study.counts(), score, fresh["winner"], fresh["untuned"]
        )
