"""A benchmark's folder: a folder for each run, which is finished once it holds its result."""

import json
import re
import shutil
from pathlib import Path

from pydantic import ValidationError

from gravity_env import InputError
from gravity_env.storage.files import replacing
from gravity_training.benchmarking.job import Outcome, RunJob
from gravity_training.benchmarking.results import RunKey, RunResult

RESULT = "result.json"
MARK = "suite-as-run.yaml"


def check_folder(out: Path, mark: str) -> None:
    """Refuse a folder that holds files, unless `mark` shows that they are an earlier run's."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and the results need a folder.")
    holds_files = out.exists() and any(not path.name.startswith(".") for path in out.iterdir())
    if holds_files and not (out / mark).exists():
        raise InputError(f"{out} holds other files. Choose a new folder with --out.")


def folder_of(out: Path, place: RunKey, run: RunJob) -> Path:
    """Names make it easy to find. The digest keeps it apart from a run with other settings."""
    task, algorithm = (re.sub(r"[^\w-]+", "_", name, flags=re.ASCII) for name in place[:2])
    return out / "runs" / task / algorithm / f"seed-{place.seed}-{run.fingerprint()[:12]}"


def read(folder: Path) -> RunResult | None:
    if not (path := folder / RESULT).exists():
        return None
    try:
        return RunResult.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        why = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        why = "it is from a later release" if problem["loc"] == ("version",) else why
        raise InputError(f"Cannot read {path}: {why}. Remove it to repeat that run.") from None


def write(folder: Path, outcome: Outcome) -> None:
    result, files = outcome
    if folder.exists():
        shutil.rmtree(folder)  # a failure, a write that was cut short, or a run that was forced
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    with replacing(folder / RESULT) as draft:
        draft.write_text(json.dumps(result.plain(), indent=1), encoding="utf-8")
