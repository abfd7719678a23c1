"""The user's own runs. Finding them reads only their metadata, and imports nothing of theirs."""

import csv
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from gravity_env import Game
from gravity_env.agents.registry import resolve
from gravity_env.errors import GravityError
from gravity_training.checkpoint import Checkpoint
from gravity_training.run_folder import RunFolder

MOST_RUNS = 40
CHECKPOINTS = ("best.safetensors", "final.safetensors")
_EXCEPTION = re.compile(r":? \w+(Error|Exception)\(.*", re.DOTALL)  # a library's, in a message


class FoundRun(NamedTuple):
    """A run folder that holds a checkpoint."""

    name: str  # its path
    written: float  # when its checkpoint was
    game: Game | None  # none, if it cannot be read
    problem: str = ""


def find_runs(folder: Path) -> list[FoundRun]:
    """The latest runs in `folder` and in its subfolders, newest first."""
    written: dict[str, float] = {}
    for pattern in (f"{depth}/{file}" for depth in ("*", "*/*") for file in CHECKPOINTS):
        for path in folder.glob(pattern):
            with suppress(OSError):
                written.setdefault(path.parent.as_posix(), path.stat().st_mtime)
    latest = sorted(written, key=written.__getitem__, reverse=True)[:MOST_RUNS]
    return [_run(name, written[name]) for name in latest]


def _run(name: str, written: float) -> FoundRun:
    try:
        return FoundRun(name, written, resolve(name).trained_on())
    except (GravityError, OSError) as error:
        return FoundRun(name, written, None, why_not(name, error))


def describe_run(path: Path) -> str:
    """A run's steps, its date and its last win rate, as far as its folder tells them."""
    folder = RunFolder(path)
    checkpoint = folder.agent()
    training = Checkpoint.describe(checkpoint).training
    steps = training.get("timesteps")
    written = checkpoint.stat().st_mtime
    win_rate = None
    with suppress(OSError, ValueError, KeyError, csv.Error):  # the log may be gone, or damaged
        with folder.csv.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                if None in row.values():  # a row that is still being written
                    break
                steps = int(row["timesteps"])
                if row.get("evaluation_win_rate"):
                    win_rate = float(row["evaluation_win_rate"])
        written = folder.csv.stat().st_mtime

    facts = [f"{steps:,} steps"] if isinstance(steps, int) else []
    facts.append(f"{datetime.fromtimestamp(written):%Y-%m-%d %H:%M}")
    if win_rate is not None:
        facts.append(f"last win rate {win_rate:.1%}")
        with suppress(KeyError, TypeError):
            facts[-1] += " against " + training["config"]["evaluation"]["against"]
    return f"{', '.join(facts)}."


def why_not(name: str, error: Exception) -> str:
    """Why a run cannot take a seat."""
    if "--trust" in str(error):
        command = f"gravity play {shlex.quote(name)} --trust"
        return f"It runs code of its own. If you trust it, start with: {command}"
    return f"It cannot be loaded. {_EXCEPTION.sub('.', str(error))}"


def labels(names: Sequence[str]) -> list[str]:
    """Short names. A path keeps its last part, and the parts that tell it from the others."""
    parts = {name: name.replace("\\", "/").rstrip("/").split("/") for name in names}
    paths = [own for own in parts.values() if len(own) > 1]
    sharers = Counter(part for own in paths for part in set(own[:-1]))
    short = {}
    for name, (*folders, last) in parts.items():
        namesakes = [own for own in parts.values() if own[-1] == last]
        telling = [part for part in folders if not all(part in own for own in namesakes)]
        if folders and not telling and last.endswith(".safetensors"):
            telling = folders[-1:]
        rarest = min(telling, key=sharers.__getitem__, default=None)
        short[name] = last if rarest is None else f"{rarest}/{last}"
    uses = Counter(short.values())
    return [short[name] if uses[short[name]] == 1 else name for name in names]
