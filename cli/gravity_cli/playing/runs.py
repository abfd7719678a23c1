"""The user's training runs. Finding them reads only their metadata, and imports no code."""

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

MAX_RUNS = 40
CHECKPOINTS = ("best.safetensors", "final.safetensors")
# The end of a message that quotes a library's exception, which a player has no use for.
_EXCEPTION = re.compile(r":? \w+(Error|Exception)\(.*", re.DOTALL)


class FoundRun(NamedTuple):
    """A run folder that holds a checkpoint."""

    name: str  # its path
    written: float  # when its checkpoint was written
    game: Game | None  # the rules that it was trained on; None if the run cannot be read
    problem: str = ""  # why it cannot be read


def find_runs(folder: Path) -> list[FoundRun]:
    """The latest runs in `folder` and in its subfolders, newest first."""
    written: dict[str, float] = {}
    patterns = [f"{depth}/{file}" for depth in ("*", "*/*") for file in CHECKPOINTS]
    for pattern in patterns:
        for path in folder.glob(pattern):
            with suppress(OSError):
                written.setdefault(path.parent.as_posix(), path.stat().st_mtime)
    latest = sorted(written, key=written.__getitem__, reverse=True)[:MAX_RUNS]
    return [_read_run(name, written[name]) for name in latest]


def _read_run(name: str, written: float) -> FoundRun:
    try:
        return FoundRun(name, written, resolve(name).trained_on())
    except (GravityError, OSError) as error:
        return FoundRun(name, written, None, why_unusable(name, error))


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


def why_unusable(name: str, error: Exception) -> str:
    """Explain why the run `name`, whose loading raised `error`, cannot take a seat."""
    if "--trust" in str(error):
        command = f"gravity play {shlex.quote(name)} --trust"
        return f"It runs code of its own. If you trust it, start with: {command}"
    return f"It cannot be loaded. {_EXCEPTION.sub('.', str(error))}"


def labels(names: Sequence[str]) -> list[str]:
    """Shorten agents' names for display.

    A path keeps its last part. If other paths end the same way, it also keeps the rarest folder
    that tells them apart. Names whose short forms would still be equal stay whole.
    """
    parts = {name: name.replace("\\", "/").rstrip("/").split("/") for name in names}
    folder_counts = Counter(folder for path in parts.values() for folder in set(path[:-1]))

    short = {}
    for name, (*folders, last) in parts.items():
        same_ending = [path for path in parts.values() if path[-1] == last]
        distinctive = [
            folder for folder in folders if not all(folder in path for path in same_ending)
        ]
        if folders and not distinctive and last.endswith(".safetensors"):
            distinctive = folders[-1:]  # "best.safetensors" alone would not say which run
        rarest = min(distinctive, key=folder_counts.__getitem__, default=None)
        short[name] = last if rarest is None else f"{rarest}/{last}"

    uses = Counter(short.values())
    return [short[name] if uses[short[name]] == 1 else name for name in names]
