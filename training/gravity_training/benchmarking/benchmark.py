"""`benchmark`: the runs of a suite that are still due, and then its report."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gravity_env.arena.executors import Executor, executor_for
from gravity_env.storage.documents import write_yaml
from gravity_env.storage.files import replacing
from gravity_training.benchmarking import results_file, store
from gravity_training.benchmarking.job import RunJob, outcome_of
from gravity_training.benchmarking.page import write_report
from gravity_training.benchmarking.report import Report
from gravity_training.benchmarking.results import RunKey, RunResult
from gravity_training.benchmarking.results_file import ResultsFile, StoredRun
from gravity_training.benchmarking.scales import Scales
from gravity_training.benchmarking.suite import Suite, SuiteEntry, load_suite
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
    entry: str | None = None,
    merge: Iterable[str | Path] = (),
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
        entry: run only this, beside the suite's baselines: an algorithm, a config, an agent, or one
            of the suite's entries again. Overrides that start with `entry.` are its settings.
        merge: benchmarks' folders or their `results.json`, whose runs join the report.
    """
    settings, path = load_suite(suite, overrides, entry)
    runs, out = settings.runs(path.parent, trust), Path(os.path.expanduser(out))
    known = _known(settings, path.parent, runs, merge)
    kept = {run.place: run for run in known.runs}
    due = {at: run for at, run in runs.items() if force or at not in kept or kept[at].result.error}
    unscaled = Scales(
        settings, [task for task in settings.tasks if task not in known.scales], trust
    )
    with working_in(out, store.MARK, scheduler, workers) as executor:
        with replacing(out / store.MARK) as draft:
            write_yaml(settings.model_dump(mode="json", exclude_none=True), draft)
        for place, result in finish(due, out, executor, progress, force).items():
            usual = None if settings.algorithms[place.algorithm].agent else due[place].observation
            seen = result.observation or usual
            kept[place] = StoredRun(**place._asdict(), observation=seen, result=result)
        scales = unscaled.measured(lambda runs: finish(runs, out / "scales", executor, None))
        ordered = sorted(kept.values(), key=lambda run: run.place)
        known = known.model_copy(update={"runs": ordered, "scales": known.scales | scales})
        report = report_of(known, path.stem, settings)
        write_report(report, out / "report")
        known.write(out / "report" / results_file.FILE)
    return report


def _known(
    suite: Suite, folder: Path, runs: dict[RunKey, RunJob], merge: Iterable[str | Path]
) -> ResultsFile:
    """The suite's baselines and the results to merge, which must compare with these runs."""
    entries = {name: one.described(folder) for name, one in suite.algorithms.items()}
    for place, run in runs.items():
        entries[place.algorithm]["code"] = entries[place.algorithm].get("code", {}) | run.code
    bundle = ResultsFile(terms=results_file.terms_of(suite), entries=entries)
    sources = [merge] if isinstance(merge, str | Path) else merge
    for source in filter(None, [suite.baselines_file(folder), *sources]):
        bundle = bundle.with_runs_of(ResultsFile.read(source), str(source), suite)
    return bundle


def report_of(bundle: ResultsFile, name: str, suite: Suite) -> Report:
    """Its suite has the entries that have runs, those that were merged among them."""
    ran, entries = {run.algorithm for run in bundle.runs}, dict[str, SuiteEntry]()
    for key, described in bundle.entries.items():
        settings = {name: value for name, value in described.items() if name != "code"}
        entry = suite.algorithms.get(key) or SuiteEntry.parse(settings, f"The merged entry {key}")
        entries |= {key: entry.model_copy(update={"searches": "searches" in settings})}
    suite = suite.model_copy(update={"algorithms": {k: v for k, v in entries.items() if k in ran}})
    results = {run.place: run.result for run in bundle.runs}
    seen = {run.place[:2]: run.observation for run in bundle.runs}
    return Report(name, suite, results, seen, bundle.scales)


@contextmanager
def working_in(
    out: Path, mark: str, scheduler: str | None, workers: int | None
) -> Iterator[Executor]:
    """Find the workers, and then claim a folder that is new or has `mark` in it."""
    store.check_folder(out, mark)
    with executor_for(scheduler, workers) as executor, claimed(out):
        yield executor


def finish(
    runs: dict[RunKey, RunJob],
    out: Path,
    executor: Executor,
    progress: Progress | None,
    force: bool = False,
) -> dict[RunKey, RunResult]:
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
