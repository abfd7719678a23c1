"""A benchmark's folder: a run folder for each run, which is finished once it holds its result."""

import json
import re
import shutil
from itertools import chain, count
from pathlib import Path

from gravity_env import InputError
from gravity_env.storage.files import replacing, writing
from gravity_env.storage.formats import Format, LaterReleaseError
from gravity_training.benchmarking import migration
from gravity_training.benchmarking.job import JobOutput, RunJob
from gravity_training.benchmarking.results import RunKey, RunResult

FORMAT = Format("run result", is_labelled=False)
RESULT = "result.json"
MARK = "suite-as-run.yaml"  # a copy of the suite, which marks a folder as a benchmark's


def check_folder(out: Path, mark: str) -> None:
    """Refuse a folder that holds files, unless `mark` shows that they are an earlier run's."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and the results need a folder.")
    holds_files = out.exists() and any(not path.name.startswith(".") for path in out.iterdir())
    if holds_files and not (out / mark).exists():
        raise InputError(f"{out} holds other files. Choose a new folder with --out.")


def set_aside(out: Path, name: str) -> Path:
    """Move the report to a new benchmark's folder inside this one, with a copy of its suite."""
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    folder = next(out / one for one in names if not (out / one).exists())
    folder.mkdir()
    shutil.copyfile(out / MARK, folder / MARK)
    (out / "report").rename(folder / "report")
    return folder


def folder_of(out: Path, key: RunKey, fingerprint: str) -> Path:
    """A run's folder. The fingerprint keeps it apart from that run with other settings."""
    task, algorithm = (re.sub(r"[^\w-]+", "_", name, flags=re.ASCII) for name in key[:2])
    return out / "runs" / task / algorithm / f"seed-{key.seed}-{fingerprint[:12]}"


def finished_result(out: Path, key: RunKey, job: RunJob) -> RunResult | None:
    """The result of this job, if the folder holds it whole."""
    if not any(_folders_of(out, key)):
        return None
    for fingerprint in (job.fingerprint(), *migration.fingerprints_in_0_1(job)):
        result = read(folder_of(out, key, fingerprint))
        if result and job.is_finished_by(result):
            return result
    return None


def copy_from_other_entry(out: Path, key: RunKey, job: RunJob) -> None:
    """If the folder holds this very run under another entry's name, give this entry a copy."""
    folder = folder_of(out, key, job.fingerprint())
    if (folder / RESULT).exists():
        return
    for other in sorted(folder.parents[1].glob(f"*/{folder.name}")):
        result = read(other)
        if result and job.is_finished_by(result):
            paths = (path for path in other.rglob("*") if path.is_file() and path != other / RESULT)
            files = {path.relative_to(other).as_posix(): path.read_bytes() for path in paths}
            write(folder, JobOutput(result, files))
            return


def holds(out: Path, key: RunKey, result: RunResult) -> bool:
    """Whether this result was made in the folder, with whatever settings, and is still there."""
    return any(read(folder) == result for folder in _folders_of(out, key))


def has_runs_of(out: Path, task: str, algorithm: str) -> bool:
    return folder_of(out, RunKey(task, algorithm, 0), "").parent.is_dir()


def read(folder: Path) -> RunResult | None:
    """The result in a run's folder, or `None` if there is none. A damaged one is refused."""
    path = folder / RESULT
    if not path.exists():
        return None
    try:
        return RunResult.parse(FORMAT.upgraded(json.loads(path.read_bytes()), str(path)), str(path))
    except LaterReleaseError:
        raise
    except InputError as error:
        problem = str(error)
    except (ValueError, RecursionError) as error:
        problem = f"{path} is not JSON: {error}."
    raise InputError(f"{problem} Remove it to repeat that run.")


def write(folder: Path, output: JobOutput) -> None:
    """Store a run's files, and last its result."""
    if folder.exists():
        shutil.rmtree(folder)  # a failure, a write that was cut short, or a run that was forced
    folder.mkdir(parents=True)
    for name, content in output.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    with writing(folder / RESULT) as file:
        json.dump(output.result.plain(), file, indent=1)


def _folders_of(out: Path, key: RunKey) -> list[Path]:
    pattern = folder_of(out, key, "*")
    return sorted(pattern.parent.glob(pattern.name))
