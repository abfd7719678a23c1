"""results.json: a benchmark's results in one file, to ship as baselines or to merge with others."""

import json
import os
from pathlib import Path
from typing import Any, Self

from gravity_env import InputError
from gravity_env.schema import Schema, Whole
from gravity_env.storage.files import check_size, errors_naming, writing
from gravity_env.storage.formats import Format, LaterReleaseError
from gravity_training.benchmarking import migration
from gravity_training.benchmarking.entries import SweepPoint
from gravity_training.benchmarking.results import LeftOut, Name, StoredRun
from gravity_training.benchmarking.scoring import Scale
from gravity_training.benchmarking.settings import ResolvedSettings

FILE = "results.json"
FORMAT = Format("benchmark results", (migration.results_from_version_1,), is_labelled=False)


class StoredEntry(Schema):
    """All that an entry's scores depend on, apart from their tasks."""

    settings: dict[str, Any]  # with those of its config file, and without secrets
    searches: bool = False
    files: dict[str, str] = {}  # the SHA-256 of the file of `agent`, `start_from` or `positions`
    code: dict[str, str] = {}  # the SHA-256 of each of the user's modules, by name
    added_with: str | None = None  # what `--with` named, if the suite's file lacks this entry
    baseline: Name | None = None  # the entry that a report compares it with
    swept: SweepPoint | None = None
    resolved: ResolvedSettings | None = None  # so that a report need not import its code


class ResultsFile(Schema):
    """The contents of a results.json. Reading one imports nothing that its entries name."""

    version: Whole = FORMAT.version
    terms: dict[Name, dict[str, Any]] = {}  # by task: all that a score on it depends on
    scales: dict[Name, Scale] = {}
    entries: dict[Name, StoredEntry] = {}
    left_out: list[LeftOut] = []
    runs: list[StoredRun] = []

    @property
    def protocol(self) -> int | None:
        """The `protocol` of the suite that made these results, if it had one."""
        protocol = next((terms.get("protocol") for terms in self.terms.values()), None)
        return protocol if isinstance(protocol, int) else None

    @classmethod
    def read(cls, source: str | Path) -> Self:
        """Read the file itself, or the one in a report's folder or in a benchmark's."""
        given = Path(os.path.expanduser(source))
        places = (given / "report" / FILE, given / FILE, given)
        path = next((place for place in places if place.is_file()), None)
        if path is None:
            raise InputError(f"{source} is no {FILE}, and no benchmark's folder that holds one.")
        check_size(path)
        try:
            with errors_naming(path):
                contents = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a benchmark's {FILE}: {error}.") from None
        results = cls.parse(_upgraded(contents, path), str(path))
        for run in results.runs:
            if run.task not in results.terms or run.algorithm not in results.entries:
                raise InputError(f"{path} is damaged: it holds only a part of {run.key}.")
        return results

    def write(self, path: Path) -> None:
        """Write it with a line for each run, so that a change shows as a small diff."""
        head = self.model_dump(mode="json", exclude={"runs"}, exclude_defaults=True)
        opening = json.dumps(FORMAT.header | head, indent=1).removesuffix("\n}")
        runs = (run.model_dump(mode="json") | {"result": run.result.plain()} for run in self.runs)
        lines = ",\n".join(json.dumps(run, separators=(",", ":")) for run in runs)
        with writing(path) as file:
            file.write(f'{opening},\n "runs": [\n{lines}\n]}}\n')


def _upgraded(contents: Any, path: Path) -> dict[str, Any]:
    try:
        return FORMAT.upgraded(contents, str(path))
    except LaterReleaseError:
        raise
    except (TypeError, ValueError) as error:  # such as a migration that met what no release wrote
        raise InputError(f"{path} is damaged. {error}") from None
