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
    """What a study found.

    `study_score` is biased upward, since the winner was chosen by it. The scores on fresh seeds are
    not.
    """

    config: Path  # the winner's config file
    settings: dict[str, Any]  # the winner's value for each key of the space
    trials: dict[str, int]  # how many are complete, pruned and failed
    study_score: float
    fresh_scores: list[float]  # of the winner, one for each fresh seed; 0 if the run failed
    untuned_scores: list[float]  # of the config as given, on the same seeds

    @property
    def gain(self) -> float:
        """The winner's mean score on the fresh seeds, less that of the config as given."""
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
    """Search the space in a config's `tune` section, and write the best config to `out`.

    A study that is in the folder `out` already is continued. At the end, the winner and the config
    as given are both trained on fresh seeds, and their scores are returned. `overrides` are those
    of `load_config`, and the keywords are those of `benchmark`.
    """
    config = config if isinstance(config, Config) else load_config(config, overrides)
    out = Path(os.path.expanduser(out))
    report = progress or (lambda *_: None)
    study = Study(config, trust)
    untuned = job_of(config, trust)
    seeds = [
        derive_seed(config.seed, f"check {number}") for number in range(config.tune.check_seeds)
    ]
    check_runs = 2 * len(seeds)  # the winner and the untuned config, on each seed

    with working_in(out, FILE, scheduler, workers) as executor, study.opened(out):
        for job, future in executor.as_finished(study.due()):
            outcome = study.record(job, output_of(future))
            report(outcome, sum(study.counts().values()), config.tune.trials + check_runs)

        trials = sum(study.counts().values())
        if trials < config.tune.trials:
            report("Every setting in the space has been tried", trials, trials + check_runs)
        if not study.counts()["complete"]:
            raise GravityError(
                f"Every trial failed. The last said: {study.last_error()}\n"
                "To try again, give it more tune.trials, or another folder with --out."
            )

        settings, score = study.best()
        winner = study.config_with(settings)
        with replacing(out / WINNER) as draft:
            write_yaml(winner.resolved(), draft)

        def report_check(text: str, done: int, _: int) -> None:
            report(text, trials + done, trials + check_runs)

        candidates = {"winner": job_of(winner, trust), "untuned": untuned}
        jobs = {
            RunKey("check", name, seed): job.with_seed(seed)
            for seed in seeds
            for name, job in candidates.items()
        }
        results = finish(jobs, out, executor, report_check)
        return Tuned(
            config=out / WINNER,
            settings=settings,
            trials=study.counts(),
            study_score=score,
            fresh_scores=[results[RunKey("check", "winner", seed)].score for seed in seeds],
            untuned_scores=[results[RunKey("check", "untuned", seed)].score for seed in seeds],
        )
