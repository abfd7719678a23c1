"""`benchmark`: the runs of a suite that are still due, and then its report."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from gravity_env import InputError
from gravity_env.arena.executors import Executor, executor_for
from gravity_env.errors import unknown
from gravity_env.storage.documents import read_yaml, write_yaml
from gravity_env.storage.files import replacing
from gravity_env.storage.formats import LaterReleaseError
from gravity_training.benchmarking import results_file, store
from gravity_training.benchmarking.config_as_suite import name_of
from gravity_training.benchmarking.entries import SuiteEntry, entry_named
from gravity_training.benchmarking.job import FixedAgentJob, RunJob, output_of
from gravity_training.benchmarking.merging import GatheredResults
from gravity_training.benchmarking.page import write_report
from gravity_training.benchmarking.report import Report
from gravity_training.benchmarking.results import RunKey, RunResult, StoredRun
from gravity_training.benchmarking.results_file import ResultsFile, StoredEntry
from gravity_training.benchmarking.scales import scale_jobs, scales_from
from gravity_training.benchmarking.suite import Suite, load_suite
from gravity_training.run_folder import claimed

Progress = Callable[[str, int, int], None]
"""Told what has just happened, how many runs are over, and how many there are."""

Item = TypeVar("Item", bound=str | Path)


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
    sweep: Iterable[str] = (),
    show: Iterable[str] = (),
) -> Report:
    """Run a suite into the folder `out`, and write its report there.

    A run that the folder holds already is not repeated, unless it failed, or a file or a module of
    yours that it depends on has changed. The report keeps the entries that ran there before.

    Args:
        suite: a suite or a training config, as a YAML file or a shipped name.
        overrides: `key=value`, as in `budget.steps=1e6`.
        workers: how many processes; by default one for each core.
        scheduler: the address of a Dask scheduler, to use its workers instead.
        force: repeat every run.
        trust: allow opponents that run code which the suite does not name, as for `train`.
        entry: run only this, beside the suite's baselines: an algorithm, a config, an agent, or one
            of the suite's entries again. Overrides that start with `entry.` change its settings.
        merge: benchmarks' folders or their `results.json`, whose runs join the report.
        sweep: keys with lists of values, as in `hyperparameters.ent_coef=[0, 0.01]`. The `entry`,
            or else each of the suite's learners, runs with each combination of them.
        show: the entries that the figures show beside yours; by default the nearest few.
    """
    out = Path(os.path.expanduser(out))
    tell = progress or (lambda *_: None)
    added_with = entry_named(entry).get("config", entry) if entry else None
    earlier = _earlier_results(out)
    # A new entry must not take the name of one that another `--with` added to this folder.
    taken = [
        one.swept.entry if one.swept else name
        for name, one in earlier.entries.items()
        if one.added_with not in (None, added_with)
    ]
    loaded, path = load_suite(suite, overrides, entry, taken, _as_list(sweep))
    jobs = loaded.jobs(path.parent, trust)

    gathered = GatheredResults(loaded, path.parent)
    if baselines := loaded.baselines_file(path.parent):
        gathered.merge(ResultsFile.read(baselines), str(baselines))
    in_baselines = {key.algorithm for key in gathered.runs}
    if not (force or loaded.only):  # baselines are never run unasked, even if they were left out
        jobs = {key: job for key, job in jobs.items() if key[:2] not in gathered.left_out}
    for source in _as_list(merge):
        gathered.merge(ResultsFile.read(source), str(source))
    shown = _as_list(show)
    _check_shown(shown, gathered.entries | earlier.entries)
    merged = {key for key, run in gathered.runs.items() if not run.result.error}
    due = {key: job for key, job in jobs.items() if force or key not in merged}
    unscaled = [task for task in loaded.tasks if task not in gathered.scales]
    for_scales = scale_jobs(loaded, unscaled, trust)

    def say(text: str) -> None:
        tell(text, 0, len(due))

    with working_in(out, store.MARK, scheduler, workers) as executor:
        earlier = _earlier_results(out)  # another process may have had the folder until now
        if earlier.protocol not in (None, loaded.protocol):
            kept = store.set_aside(out, f"protocol-{earlier.protocol}")
            say(f"The folder's report was of protocol {earlier.protocol}, and is now in {kept}")
            earlier = ResultsFile()
        if dropped := [
            one for one in _in_same_sweeps(earlier, loaded) if one not in loaded.algorithms
        ]:
            say(
                f"This sweep replaces an earlier one, so the report loses {', '.join(dropped)}. "
                "Their runs are kept, and come back if you list their values again"
            )
        gathered.keep_earlier(_results_to_keep(earlier, loaded, out), str(out), say)
        for name in loaded.entries_to_run if loaded.only else ():
            now = gathered.entries[name]
            before = earlier.entries.get(name, now)
            origin = added_with or before.added_with or (now.swept and now.swept.entry)
            gathered.update_entry(name, added_with=origin)
            if entry and before.settings != now.settings:
                say(f"Replacing the earlier {name}. To keep both, set entry.name")
        with replacing(out / store.MARK) as draft:
            write_yaml(loaded.model_dump(mode="json", exclude_none=True), draft)

        for key, job in due.items():
            # One of a sweep's values is often that of an entry which has run here already.
            if loaded.algorithms[key.algorithm].swept and not force:
                store.copy_from_other_entry(out, key, job)
        for key, result in finish(due, out, executor, tell, force).items():
            job = due[key]
            configured = None if isinstance(job, FixedAgentJob) else job.observation
            observation = result.observation or configured
            gathered.runs[key] = StoredRun(**key._asdict(), observation=observation, result=result)
            gathered.add_code(key.algorithm, job.code)
        measured = finish(for_scales, out / "scales", executor, lambda *_: None)
        gathered.scales |= scales_from(loaded, measured)

        results = gathered.as_file()
        (out / "report").mkdir(exist_ok=True)
        results.write(out / "report" / results_file.FILE)
        own = _own_entries(results, loaded, in_baselines)
        report = report_of(results, name_of(path), loaded, own, shown)
        write_report(report, out / "report")
    return report


def _as_list(given: Iterable[Item] | Item) -> list[Item]:
    """One text or path stands for a list of one."""
    return [given] if isinstance(given, str | Path) else list(given)


def _check_shown(shown: list[str], entries: dict[str, StoredEntry]) -> None:
    for name in shown:
        if name not in entries:
            raise InputError(f"--show: {unknown('entry', name, entries)}")


def _own_entries(results: ResultsFile, suite: Suite, in_baselines: set[str]) -> list[str]:
    """The user's entries: the learners that this command is about, and then all that were added."""
    learners = [name for name in suite.entries_to_run if not suite.algorithms[name].agent]
    if not suite.only:
        learners = [name for name in learners if name not in in_baselines]
    added = [name for name, entry in results.entries.items() if entry.added_with]
    return list(dict.fromkeys([*learners, *added]))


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


def _in_same_sweeps(earlier: ResultsFile, suite: Suite) -> list[str]:
    """The earlier entries that come from sweeping an entry over the same keys as the suite does."""
    sweeps_now = {entry.swept.sweep for entry in suite.algorithms.values() if entry.swept}
    return [
        name for name, one in earlier.entries.items() if one.swept and one.swept.sweep in sweeps_now
    ]


def _results_to_keep(earlier: ResultsFile, suite: Suite, out: Path) -> ResultsFile:
    """The earlier runs that were made in this folder, by entries that are not run now.

    An entry that was taken out of the suite's file goes. One that `--with` added never was in it.
    A sweep takes the place of an earlier one of the same entry over the same keys, so that no plot
    joins runs that differ in more than those.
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
    staying = names - set(_in_same_sweeps(earlier, suite)) - set(suite.entries_to_run)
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


def report_of(
    results: ResultsFile,
    name: str,
    suite: Suite,
    own: Sequence[str] = (),
    show: Sequence[str] = (),
) -> Report:
    """The report of some results. Its suite has the entries that have runs, merged ones too.

    `own` are the user's entries, and `show` the others that its figures are to show.
    """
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
        entries=results.entries,
        own=[one for one in own if one in have_runs],
        show=[one for one in show if one in have_runs],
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
