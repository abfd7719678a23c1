"""`benchmark`: the runs of a suite that are still due, and then its report."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gravity_env.arena.executors import Executor, executor_for
from gravity_env.documents import write_yaml
from gravity_env.files import replacing
from gravity_training.benchmarking import store
from gravity_training.benchmarking.page import write_report
from gravity_training.benchmarking.report import Report
from gravity_training.benchmarking.runs import Result, Run, outcome_of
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
) -> Report:
    """Run a suite into the folder `out`, and write its report there.

    Runs that the folder holds already are not repeated, unless they failed.

    Args:
        suite: a YAML file or a shipped name.
        overrides: `key=value`, as in `budget.steps=1e6`.
        workers: how many processes; by default one for each core.
        scheduler: the address of a Dask scheduler, to use its workers instead.
    """
    settings, path = load_suite(suite, overrides)
    runs, out = settings.runs(path.parent), Path(os.path.expanduser(out))
    with working_in(out, store.MARK, scheduler, workers) as executor:
        with replacing(out / store.MARK) as draft:
            write_yaml(settings.model_dump(mode="json", exclude_none=True), draft)
        observations = {place[:2]: run.observation for place, run in runs.items()}
        report = Report(path.stem, settings, finish(runs, out, executor, progress), observations)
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
    runs: dict[Place, Run], out: Path, executor: Executor, progress: Progress | None
) -> dict[Place, Result]:
    """Every run's result: from the folder if it succeeded before, or else by doing it now."""
    tell = progress or (lambda *_: None)
    folders = {place: store.folder_of(out, place, run) for place, run in runs.items()}
    stored = {place: store.read(folder) for place, folder in folders.items()}
    results = {place: result for place, result in stored.items() if result and not result.error}
    due = {run: place for place, run in runs.items() if place not in results}
    tell(f"{len(due)} runs to do", len(results), len(runs))
    for run, future in executor.as_finished(due):
        place, outcome = due[run], outcome_of(future)
        store.write(folders[place], outcome)
        results[place] = outcome[0]
        tell(f"{place}: {outcome[0]}", len(results), len(runs))
    return results
