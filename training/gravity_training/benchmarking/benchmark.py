"""`benchmark`: the runs of a suite that are still due, and then its report."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gravity_env import InputError
from gravity_env.arena.executors import Executor, executor_for
from gravity_env.storage.documents import read_yaml, write_yaml
from gravity_env.storage.files import replacing
from gravity_env.storage.formats import LaterReleaseError
from gravity_training.benchmarking import results_file, store
from gravity_training.benchmarking.entries import SuiteEntry, entry_named
from gravity_training.benchmarking.job import FixedAgentJob, RunJob, output_of
from gravity_training.benchmarking.merging import GatheredResults
from gravity_training.benchmarking.page import write_report
from gravity_training.benchmarking.report import Report
from gravity_training.benchmarking.results import RunKey, RunResult, StoredRun
from gravity_training.benchmarking.results_file import ResultsFile
from gravity_training.benchmarking.scales import scale_jobs, scales_from
from gravity_training.benchmarking.suite import Suite, load_suite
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

    A run that the folder holds already is not repeated, unless it failed, or a file or a module of
    yours that it depends on has changed. The report keeps the entries that ran there before.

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
    out = Path(os.path.expanduser(out))
    tell = progress or (lambda *_: None)
    added_with = entry_named(entry).get("config", entry) if entry else None
    earlier = _earlier_results(out)
    taken = [
        name for name, one in earlier.entries.items() if one.added_with not in (None, added_with)
    ]
    loaded, path = load_suite(suite, overrides, entry, taken)
    jobs = loaded.jobs(path.parent, trust)

    gathered = GatheredResults(loaded, path.parent)
    if baselines := loaded.baselines_file(path.parent):
        gathered.merge(ResultsFile.read(baselines), str(baselines))
    if not (force or loaded.only):  # baselines are never run unasked, even if they were left out
        jobs = {key: job for key, job in jobs.items() if key[:2] not in gathered.left_out}
    for source in [merge] if isinstance(merge, str | Path) else merge:
        gathered.merge(ResultsFile.read(source), str(source))
    merged = {key for key, run in gathered.runs.items() if not run.result.error}
    due = {key: job for key, job in jobs.items() if force or key not in merged}
    unscaled = [task for task in loaded.tasks if task not in gathered.scales]
    for_scales = scale_jobs(loaded, unscaled, trust)

    with working_in(out, store.MARK, scheduler, workers) as executor:
        earlier = _earlier_results(out)  # another process may have had the folder until now
        staying = _what_stays(earlier, loaded, out)
        gathered.keep_earlier(staying, str(out), lambda text: tell(text, 0, len(due)))
        if loaded.only:
            before = earlier.entries.get(loaded.only, gathered.entries[loaded.only])
            gathered.update_entry(loaded.only, added_with=added_with or before.added_with)
            if entry and before.settings != gathered.entries[loaded.only].settings:
                tell(
                    f"Replacing the earlier {loaded.only}. To keep both, set entry.name",
                    0,
                    len(due),
                )
        with replacing(out / store.MARK) as draft:
            write_yaml(loaded.model_dump(mode="json", exclude_none=True), draft)

        for key, result in finish(due, out, executor, tell, force).items():
            job = due[key]
            seen = result.observation or (
                None if isinstance(job, FixedAgentJob) else job.observation
            )
            gathered.runs[key] = StoredRun(**key._asdict(), observation=seen, result=result)
            gathered.add_code(key.algorithm, job.code)
        measured = finish(for_scales, out / "scales", executor, lambda *_: None)
        gathered.scales |= scales_from(loaded, measured)

        results = gathered.as_file()
        (out / "report").mkdir(exist_ok=True)
        results.write(out / "report" / results_file.FILE)
        report = report_of(results, path.stem, loaded)
        write_report(report, out / "report")
    return report


def _earlier_results(out: Path) -> ResultsFile:
    """The results of the last report in the folder, which are empty if there was none."""
    path = out / "report" / results_file.FILE
    if not (path.is_file() and (out / store.MARK).is_file()):
        return ResultsFile()
    try:
        return ResultsFile.read(path)
    except LaterReleaseError:
        raise
    except InputError as error:
        raise InputError(f"{error} Remove it, and the report is made anew from the runs.") from None


def _what_stays(earlier: ResultsFile, suite: Suite, out: Path) -> ResultsFile:
    """The earlier runs that were made in this folder, by entries that are not run now.

    An entry that was taken out of the suite's file goes. One that `--with` added never was in it.
    """
    entries = dict(earlier.entries)
    if entries and not any(one.added_with for one in entries.values()):
        # Release 0.1 noted only in the suite's copy which entry it had added.
        last_suite = read_yaml(out / store.MARK)
        name = str(last_suite.get("only")) if isinstance(last_suite, dict) else ""
        if name in entries and name not in suite.algorithms:
            added_with = str(entries[name].settings.get("algorithm", name))
            entries[name] = entries[name].model_copy(update={"added_with": added_with})
    names = {name for name, one in entries.items() if one.added_with or name in suite.algorithms}
    staying = names - set(suite.entries_to_run)
    runs = [
        run
        for run in earlier.runs
        if run.algorithm in staying and store.holds(out, run.key, run.result)
    ]
    left_out = [
        one
        for one in earlier.left_out
        if one.algorithm in staying and store.has_runs_of(out, one.task, one.algorithm)
    ]
    return earlier.model_copy(update={"entries": entries, "runs": runs, "left_out": left_out})


def report_of(results: ResultsFile, name: str, suite: Suite) -> Report:
    """The report of some results. Its suite has the entries that have runs, merged ones too."""
    have_runs = {run.algorithm for run in results.runs}
    entries = {}
    for key, stored in results.entries.items():
        if key in have_runs:
            settings = stored.settings | {"searches": stored.searches}
            if key in suite.algorithms:
                settings["skips"] = suite.algorithms[key].skips
            entries[key] = SuiteEntry.parse(settings, f"The merged entry {key}")
    return Report(
        name,
        suite.model_copy(update={"algorithms": entries}),
        results={run.key: run.result for run in results.runs},
        observations={(run.task, run.algorithm): run.observation for run in results.runs},
        scales=results.scales,
        left_out=results.left_out,
    )


@contextmanager
def working_in(
    out: Path, mark: str, scheduler: str | None, workers: int | None
) -> Iterator[Executor]:
    """Find the workers, and then claim a folder that is new or has `mark` in it."""
    store.check_folder(out, mark)
    with executor_for(scheduler, workers) as executor, claimed(out):
        yield executor


def finish(
    jobs: dict[RunKey, RunJob], out: Path, executor: Executor, tell: Progress, force: bool = False
) -> dict[RunKey, RunResult]:
    """Every job's result: from the folder if it succeeded before, or else by doing it now."""
    results = {}
    for key, job in jobs.items():
        if not force and (stored := store.finished_result(out, key, job)):
            results[key] = stored
    for name, count in Counter(key.algorithm for key in results).items():
        tell(f"Reusing {count} stored runs of {name}", len(results), len(jobs))
    due = {job: key for key, job in jobs.items() if key not in results}
    tell(f"{len(due)} runs to do", len(results), len(jobs))
    folders = {job: store.folder_of(out, key, job.fingerprint()) for job, key in due.items()}
    for job, future in executor.as_finished(due):
        output = output_of(future)
        store.write(folders[job], output)
        results[due[job]] = output.result
        tell(f"{due[job]}: {output.result}", len(results), len(jobs))
    return results
