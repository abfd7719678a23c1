"""`benchmark`: the runs of a suite that are still due, and then its report."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gravity_env.arena.executors import Executor, executor_for
from gravity_env.documents import write_yaml
from gravity_env.files import replacing
from gravity_training.benchmarking import store
from gravity_training.benchmarking.job import Result, Run, outcome_of
from gravity_training.benchmarking.page import write_report
from gravity_training.benchmarking.report import Report
from gravity_training.benchmarking.suite import Place, load_suite
from gravity_training.run_folder import claimed

Progress = Callable[[str, int, int], None]
"""Told what has just happened, how many runs are over, and how many there are."""


def benchmark(
    suite: str | Path,
    out: str | Path,
    overrides: Iterable[str] = (),
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    force: bool = False,
    trust: bool = False,
) -> Report:
    """Run a suite into the folder `out`, and write its report there.

    Runs that the folder holds already are not repeated, unless they failed, or a module of yours
    that they name has changed.

    Args:
        suite: a YAML file or a shipped name.
        overrides: `key=value`, as in `budget.steps=1e6`.
        workers: how many processes; by default one for each core.
        scheduler: the address of a Dask scheduler, to use its workers instead.
        force: repeat every run.
        trust: allow opponents that run code which the suite does not name, as for `train`.
    """
    settings, path = load_suite(suite, overrides)
    runs, out = settings.runs(path.parent, trust), Path(os.path.expanduser(out))
    with working_in(out, store.MARK, scheduler, workers) as executor:
        with replacing(out / store.MARK) as draft:
            write_yaml(settings.model_dump(mode="json", exclude_none=True), draft)
        observations = {place[:2]: run.observation for place, run in runs.items()}
        results = finish(runs, out, executor, progress, force)
        report = Report(path.stem, settings, results, observations)
        write_report(report, out / "report")
    return report


@contextmanager
def working_in(
    out: Path, mark: str, scheduler: str | None, workers: int | None
) -> Iterator[Executor]:
    """Find the workers, and then claim a folder that is new or has `mark` in it."""
    store.check_folder(out, mark)
    with executor_for(scheduler, workers) as executor, claimed(out):
        yield executor


def finish(
    runs: dict[Place, Run],
    out: Path,
    executor: Executor,
    progress: Progress | None,
    force: bool = False,
) -> dict[Place, Result]:
    """Every run's result: from the folder if it succeeded before, or else by doing it now."""
    tell = progress or (lambda *_: None)
    folders = {place: store.folder_of(out, place, run) for place, run in runs.items()}
    stored = {} if force else {place: store.read(folder) for place, folder in folders.items()}
    results = {at: result for at, result in stored.items() if result and runs[at].is_over(result)}
    due = {run: place for place, run in runs.items() if place not in results}
    for name, count in Counter(place.algorithm for place in results).items():
        tell(f"Reusing {count} stored runs of {name}", len(results), len(runs))
    tell(f"{len(due)} runs to do", len(results), len(runs))
    for run, future in executor.as_finished(due):
        place, outcome = due[run], outcome_of(future)
        store.write(folders[place], outcome)
        results[place] = outcome[0]
        tell(f"{place}: {outcome[0]}", len(results), len(runs))
    return results
