"""Gathering stored results beside a suite's runs, as long as they compare with those."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gravity_env import InputError
from gravity_env.agents.registry import resolve
from gravity_env.errors import brief
from gravity_env.records.positions import content_of
from gravity_training.benchmarking.entries import is_searching_algorithm, shareable
from gravity_training.benchmarking.results import LeftOut, RunKey, StoredRun, this_machine
from gravity_training.benchmarking.results_file import ResultsFile, StoredEntry
from gravity_training.benchmarking.scales import is_scale_of
from gravity_training.benchmarking.scoring import Scale
from gravity_training.benchmarking.settings import ResolvedSettings
from gravity_training.benchmarking.suite import Suite, Task
from gravity_training.run import inputs
from gravity_training.run.identity import Identity

_AGENT_KEYS = ("agent", "start_from")  # the settings that may name a file
_REMEDY = "To go on without baselines, add baselines=null; or leave that --merge out."


class GatheredResults:
    """The results that a report will hold. It starts with a suite's tasks and entries, and no runs.

    Args:
        suite: the suite as it is now, with which all results must compare.
        folder: where its file lies.
    """

    def __init__(self, suite: Suite, folder: Path):
        self.suite = suite
        self.terms = {name: _terms_of(task, suite) for name, task in suite.tasks.items()}
        self.entries: dict[str, StoredEntry] = {}
        self.scales: dict[str, Scale] = {}
        self.runs: dict[RunKey, StoredRun] = {}
        self.left_out: dict[tuple[str, str], LeftOut] = {}
        self._settings = {name: entry.settings(folder) for name, entry in suite.algorithms.items()}
        for name, settings in self._settings.items():
            entry = suite.algorithms[name]
            self.entries[name] = StoredEntry(
                settings=shareable(settings),
                searches=entry.searches or is_searching_algorithm(settings),
                files=_file_digests(settings),
                baseline=entry.baseline,
                swept=entry.swept,
                resolved=_resolved(settings, suite),
            )

    def merge(self, stored: ResultsFile, source: str) -> None:
        """Take the stored runs on the suite's tasks. Any that would not compare are refused."""
        runs = [run for run in stored.runs if run.task in self.terms]
        if stored.runs and not runs:
            raise InputError(f"{source} has none of this suite's tasks. {_REMEDY}")
        for run in runs:
            if stale := self._stale_terms(stored, run):
                names = dict.fromkeys(one.algorithm for one in runs if one.task == run.task)
                raise InputError(
                    f"The results of {', '.join(names)} in {source} are stale: {stale}. {_REMEDY}"
                )
        for name, own_runs in _by_entry(runs).items():
            if stale := self._stale_entry(name, stored.entries[name], own_runs):
                raise InputError(
                    f"The results of {name} in {source} are stale: {stale}. Give the changed "
                    f"entry a name of its own. {_REMEDY}"
                )
            self._take(name, stored.entries[name], own_runs, source)
        for name, scale in stored.scales.items():
            is_wanted = self._has_terms(stored, name) and name not in self.scales
            if is_wanted and is_scale_of(scale, self.suite, self.suite.tasks[name]):
                self.scales[name] = scale
        self._take_left_out(stored)

    def keep_earlier(self, earlier: ResultsFile, source: str, tell: Callable[[str], None]) -> None:
        """Take the runs of the folder's last report, but for the entries that have gone stale."""
        runs = [run for run in earlier.runs if run.task in self.terms]
        for name, own_runs in _by_entry(runs).items():
            entry = earlier.entries[name]
            stale_terms = (self._stale_terms(earlier, run) for run in own_runs)
            stale_task = next(filter(None, stale_terms), None)
            stale = stale_task or self._stale_entry(name, entry, own_runs)
            if stale:
                tell(f"Leaving out the earlier runs of {name}: {stale}")
                continue
            self._take(name, entry, own_runs, source)
            self.update_entry(name, added_with=entry.added_with)
        self._take_left_out(earlier)

    def update_entry(self, name: str, **changes: Any) -> None:
        self.entries[name] = self.entries[name].model_copy(update=changes)

    def add_code(self, name: str, code: Mapping[str, str]) -> None:
        """Note some more modules that an entry's runs depend on."""
        self.update_entry(name, code=self.entries[name].code | dict(code))

    def as_file(self) -> ResultsFile:
        have_runs = {(key.task, key.algorithm) for key in self.runs}
        return ResultsFile(
            terms=self.terms,
            scales=self.scales,
            entries=self.entries,
            left_out=[runs for pair, runs in self.left_out.items() if pair not in have_runs],
            runs=[self.runs[key] for key in sorted(self.runs)],
        )

    def _take(self, name: str, entry: StoredEntry, runs: list[StoredRun], source: str) -> None:
        """Add an entry's runs. A run that is here already stays, unless it failed."""
        budget = None if "agent" in entry.settings else self.suite.budget
        for run in runs:
            if lack := self.suite.tasks[run.task].what_it_lacks(run.result, budget):
                raise InputError(f"{source} is damaged: it holds only a part of {run.key}: {lack}.")
            if run.key not in self.runs or self.runs[run.key].result.error:
                self.runs[run.key] = run
        self.entries.setdefault(name, entry.model_copy(update={"added_with": None}))
        self.add_code(name, entry.code)

    def _take_left_out(self, stored: ResultsFile) -> None:
        for runs in stored.left_out:
            if self._has_terms(stored, runs.task):
                self.left_out.setdefault((runs.task, runs.algorithm), runs)

    def _has_terms(self, stored: ResultsFile, task: str) -> bool:
        """Whether `stored` has this task of the suite, with the same terms (see `_terms_of`)."""
        return task in self.terms and stored.terms.get(task) == self.terms[task]

    def _stale_terms(self, stored: ResultsFile, run: StoredRun) -> str | None:
        """A clause on how a stored run's task differs from the suite's, if it does."""
        difference = _first_difference(stored.terms[run.task], self.terms[run.task])
        if not difference and self.suite.budget.seconds and run.result.machine != this_machine():
            difference = "seconds of another machine"
        return f"on {brief(run.task)} they had {difference}" if difference else None

    def _stale_entry(self, name: str, stored: StoredEntry, runs: list[StoredRun]) -> str | None:
        """A clause on how a stored entry differs from the one of that name here, if it does."""
        known = self.entries.get(name, stored)
        for key in _AGENT_KEYS:
            if key in known.files and key in stored.settings and key not in stored.files:
                return f"they record no SHA-256 of their {key}, which is a file"
            before, now = _agent_by_content(stored, key), _agent_by_content(known, key)
            if before != now:
                return f"they had {key}: {brief(before)}, not {brief(now)}"
        if stored.files.get("positions") != known.files.get("positions"):
            return "they had other positions"

        code = {module: known.code[module] for module in known.code if module in stored.code}
        for task_name in dict.fromkeys(run.task for run in runs):
            task = self.suite.tasks[task_name]
            if difference := self._other_settings(task, stored.settings, known.settings):
                return f"they had {difference}"
            if stored.code:
                code |= self._code_now(task, name)
        for module, digest in code.items():
            if module not in stored.code:
                return f"they record no SHA-256 of the module {module}"
            if stored.code[module] != digest:
                return f"they had other code in the module {module}"
        return None

    def _other_settings(
        self, task: Task, stored: dict[str, Any], known: dict[str, Any]
    ) -> str | None:
        """The first setting that has another value on this task, however each was written."""
        before, now = (
            {key: value for key, value in settings.items() if key not in _AGENT_KEYS}
            for settings in (stored, known)
        )
        if before == now:
            return None
        # Resolving settings imports what they name, and a stored file must not choose that.
        if _dotted_names([before, now]) <= _dotted_names(list(self._settings.values())):
            with suppress(InputError):
                old, new = (task.config_for(one, self.suite.budget) for one in (before, now))
                differences = Identity(old.resolved()).differences(Identity(new.resolved()))
                return str(differences[0]) if differences else None
        return _first_difference(before, now)

    def _code_now(self, task: Task, name: str) -> dict[str, str]:
        """The digests of the modules that an entry would run on a task now.

        Only the task's own count for an entry that the suite lacks, or whose code is not installed.
        """
        budget = self.suite.budget
        if name in self._settings:
            with suppress(InputError):
                return inputs.code_digests(task.config_for(self._settings[name], budget))
        return inputs.code_digests(task.config_for({"agent": "random"}, budget))


def _dotted_names(setting: Any) -> set[str]:
    """Each text in a setting, keys included, that could name a module's attribute."""
    if isinstance(setting, Mapping):
        return _dotted_names([*setting, *setting.values()])
    if isinstance(setting, list | tuple):
        return {name for part in setting for name in _dotted_names(part)}
    return {setting} if isinstance(setting, str) and ("." in setting or ":" in setting) else set()


def _by_entry(runs: list[StoredRun]) -> dict[str, list[StoredRun]]:
    groups: dict[str, list[StoredRun]] = {}
    for run in runs:
        groups.setdefault(run.algorithm, []).append(run)
    return groups


def _terms_of(task: Task, suite: Suite) -> dict[str, Any]:
    """All that a score on a task depends on. Seeds and numbers of games change only its noise."""
    game = task.load_game()
    terms = task.model_dump(mode="json", exclude={"track", "reference", "curriculum"})
    if task.curriculum:
        terms["curriculum"] = [[one.after, _by_content(one.opponents)] for one in task.curriculum]
    return terms | {
        "protocol": suite.protocol,
        "game": game.id,
        "options": game.stored_options(),
        "opponents": _by_content(task.opponents),
        "against": [_file_digest(name) or name for name in task.judges],
        "budget": str(suite.budget),
    }


def _by_content(opponents: Mapping[str, float]) -> dict[str, float]:
    return {_file_digest(name) or name: share for name, share in opponents.items()}


def _resolved(settings: Mapping[str, Any], suite: Suite) -> ResolvedSettings:
    """An entry's settings on each task where they make a config, if its code is installed."""
    if "agent" in settings:
        return ResolvedSettings(common=dict(settings), by_task={name: {} for name in suite.tasks})
    configs = {}
    for name, task in suite.tasks.items():
        with suppress(InputError):
            configs[name] = task.config_for(settings, suite.budget)
    return ResolvedSettings.of(configs)


def _file_digests(settings: Mapping[str, Any]) -> dict[str, str]:
    names = {key: settings[key] for key in _AGENT_KEYS if isinstance(settings.get(key), str)}
    digests = {key: _file_digest(name) for key, name in names.items()}
    positions = settings.get("positions")
    file = positions.get("file") if isinstance(positions, dict) else positions
    if isinstance(file, str) and (path := Path(file).expanduser()).is_file():
        digests["positions"] = inputs.digest(content_of(path))
    return {key: digest for key, digest in digests.items() if digest}


def _file_digest(agent: str) -> str | None:
    """For an agent that is a file: its SHA-256, followed by the parameters in its name.

    A file is known by its content, since it may be replaced, or lie elsewhere on another machine.
    """
    reference = resolve(agent)
    digest = reference.digest()
    return digest + reference.parameter_text if digest else None


def _agent_by_content(entry: StoredEntry, key: str) -> Any:
    return f"SHA-256 {entry.files[key]}" if key in entry.files else entry.settings.get(key)


def _first_difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    """The first key whose value differs, with dots for sections, and its two values."""
    for key in {**old, **new}:
        before, now = old.get(key), new.get(key)
        if before == now:
            continue
        if isinstance(before, dict) and isinstance(now, dict):
            return f"{key}.{_first_difference(before, now)}"
        return f"{key}: {brief(before)}, not {brief(now)}"
    return None
