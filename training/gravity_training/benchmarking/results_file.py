"""A benchmark's results in one file, to ship as baselines or to merge with others."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from gravity_env import InputError
from gravity_env.agents.registry import resolve
from gravity_env.errors import brief
from gravity_env.schema import Schema, Whole
from gravity_env.storage.files import check_size, naming, writing
from gravity_training.benchmarking.results import Name, RunKey, RunResult, this_machine
from gravity_training.benchmarking.scoring import Scale
from gravity_training.benchmarking.suite import Suite

FILE = "results.json"
_REMEDY = "To go on without baselines, add baselines=null; or leave that --merge out."


class StoredRun(Schema):
    task: Name
    algorithm: Name
    seed: Whole
    observation: str | None = None
    result: RunResult

    @property
    def place(self) -> RunKey:
        return RunKey(self.task, self.algorithm, self.seed)


class ResultsFile(Schema):
    """Reading one runs no code, and imports none that its entries name."""

    version: Literal[1] = 1
    terms: dict[Name, dict[str, Any]] = {}  # by task: all that a score on it depends on
    scales: dict[Name, Scale] = {}
    entries: dict[Name, dict[str, Any]] = {}  # their settings, and `code`: their modules' digests
    runs: list[StoredRun] = []

    @classmethod
    def read(cls, source: str | Path) -> Self:
        """From the file, a report's folder or a benchmark's."""
        given = Path(os.path.expanduser(source))
        path = next(
            (p for p in (given / "report" / FILE, given / FILE, given) if p.is_file()), None
        )
        if path is None:
            raise InputError(f"{source} is no {FILE}, and no benchmark's folder that holds one.")
        check_size(path)
        try:
            with naming(path):
                data = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a benchmark's {FILE}: {error}.") from None
        if (
            isinstance(data, dict)
            and isinstance(version := data.get("version"), int)
            and version > 1
        ):
            raise InputError(f"{path} is from a later release. Upgrade gravity-env.")
        bundle = cls.parse(data, str(path))
        for run in bundle.runs:
            is_known = run.task in bundle.terms and run.algorithm in bundle.entries
            if not (is_known and (run.result.curve or run.result.error)):
                raise InputError(f"{path} is damaged: it holds only a part of {run.place}.")
        return bundle

    def write(self, path: Path) -> None:
        """A line for each run, so that a change shows as a small diff."""
        head = json.dumps(self.model_dump(mode="json", exclude={"runs"}), indent=1)[:-2]
        runs = (run.model_dump(mode="json") | {"result": run.result.plain()} for run in self.runs)
        lines = ",\n".join(json.dumps(run, separators=(",", ":")) for run in runs)
        with writing(path) as file:
            file.write(f'{head},\n "runs": [\n{lines}\n]}}\n')

    def with_runs_of(self, other: "ResultsFile", source: str, suite: Suite) -> "ResultsFile":
        """It takes the runs on its own tasks. Those that would not compare are refused."""
        runs = [run for run in other.runs if run.task in self.terms]
        if other.runs and not runs:
            raise InputError(f"{source} has none of this suite's tasks. {_REMEDY}")
        for run in runs:
            stale = _difference(other.terms[run.task], self.terms[run.task])
            if not stale and suite.budget.seconds and run.result.machine != this_machine():
                stale = "seconds of another machine"
            if stale:
                names = dict.fromkeys(one.algorithm for one in runs if one.task == run.task)
                raise InputError(
                    f"The results of {', '.join(names)} in {source} are stale: on "
                    f"{brief(run.task)} they had {stale}. {_REMEDY}"
                )
        entries = {name: other.entries[name] for name in dict.fromkeys(r.algorithm for r in runs)}
        for name in entries.keys() & self.entries.keys():
            known = self.entries[name]
            if stale := _difference(entries[name], {"code": entries[name].get("code")} | known):
                raise InputError(
                    f"The results of {name} in {source} are stale: they had {stale}. Give the "
                    f"changed entry a name of its own. {_REMEDY}"
                )
        kept = {run.place: run for run in runs}
        kept |= {r.place: r for r in self.runs if not (r.result.error and r.place in kept)}
        scales = {
            task: scale
            for task, scale in other.scales.items()
            if task in self.terms and scale.reference == suite.tasks[task].reference
        }
        entries = self.entries | {
            name: self.entries.get(name, {}) | entries[name] for name in entries
        }
        return ResultsFile(
            terms=self.terms, scales=scales | self.scales, entries=entries, runs=[*kept.values()]
        )


def terms_of(suite: Suite) -> dict[str, dict[str, Any]]:
    """The seeds and the numbers of games are left out: they change a score's noise alone."""
    terms = {}
    for name, task in suite.tasks.items():
        game = task.load_game()
        terms[name] = task.model_dump(mode="json", exclude={"track", "reference"}) | {
            "protocol": suite.protocol,
            "game": game.id,
            "options": game.stored_options(),
            "opponents": {_portable(one): weight for one, weight in task.opponents.items()},
            "against": [_portable(judge) for judge in task.judges],
            "budget": str(suite.budget),
        }
    return terms


def _portable(agent: str) -> str:
    """A file is known by its content, since it lies elsewhere on another machine."""
    reference = resolve(agent)
    digest = reference.digest()
    return digest + reference.parameter_text if digest else agent


def _difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    for key in (key for key in {**old, **new} if old.get(key) != new.get(key)):
        before, now = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(now, dict):
            return f"{key}.{_difference(before, now)}"
        return f"{key}: {brief(before)}, not {brief(now)}"
    return None
