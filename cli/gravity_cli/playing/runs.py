"""The user's own runs. Finding them reads only their metadata, and imports nothing of theirs."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gravity_env import Game
from gravity_env.agents.registry import resolve
from gravity_env.errors import GravityError

MOST_RUNS = 40
CHECKPOINTS = ("best.safetensors", "final.safetensors")
_EXCEPTION = re.compile(r":? \w+(Error|Exception)\(.*", re.DOTALL)  # a library's, in a message


class Run(NamedTuple):
    name: str  # its path
    written: float
    game: Game | None  # none, if it cannot be read
    problem: str = ""


def find_runs(folder: Path) -> list[Run]:
    """The latest runs in `folder` and in its subfolders, newest first."""
    written: dict[str, float] = {}
    for pattern in (f"{depth}/{file}" for depth in ("*", "*/*") for file in CHECKPOINTS):
        for path in folder.glob(pattern):
            with suppress(OSError):
                written.setdefault(path.parent.as_posix(), path.stat().st_mtime)
    latest = sorted(written, key=written.__getitem__, reverse=True)[:MOST_RUNS]
    return [_run(name, written[name]) for name in latest]


def _run(name: str, written: float) -> Run:
    try:
        return Run(name, written, resolve(name).trained_on())
    except (GravityError, OSError) as error:
        return Run(name, written, None, why_not(name, error))


def why_not(name: str, error: Exception) -> str:
    """Why a run cannot take a seat."""
    if "--trust" in str(error):
        return f"It runs code of its own. If you trust it, start with: gravity play {name} --trust"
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
