"""The names in a run folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from gravity_env import InputError
from gravity_env.storage.files import locked

CONFIG = "config.yaml"


class RunFolder:
    def __init__(self, path: str | Path):
        self.path = path = Path(os.path.expanduser(path))
        self.config = path / CONFIG
        self.command = path / "command.txt"
        self.best = path / "best.safetensors"
        self.final = path / "final.safetensors"
        self.export = path / "final.zip"
        self.resume = path / "resume.safetensors"
        self.csv = path / "progress.csv"
        self.tensorboard = path / "tensorboard"
        self.snapshots = path / "snapshots"
        self.inputs = path / "inputs"

    @property
    def name(self) -> str:
        """Its path, written so that no command takes it for a bot, a shipped config or a flag."""
        text = str(self.path)
        return text if os.sep in text and not text.startswith("-") else os.path.join(".", text)

    def snapshot(self, timesteps: int) -> Path:
        return self.snapshots / f"{timesteps:012d}.safetensors"

    def holds_a_run(self) -> bool:
        """Whether it holds anything that a run would write over."""
        files = (self.config, self.best, self.final, self.export, self.resume, self.csv)
        return any(path.exists() for path in (*files, self.command, self.snapshots))

    def holds_an_agent(self) -> bool:
        return self.best.exists() or self.final.exists() or any(self._snapshots())

    def state_stamp(self) -> tuple[int, int] | None:
        """It changes whenever the state is saved."""
        found = self.resume.stat() if self.resume.is_file() else None
        return found and (found.st_ino, found.st_mtime_ns)

    def agent(self) -> Path:
        """The checkpoint that the folder stands for."""
        for path in (self.best, self.final):
            if path.is_file():
                return path
        raise InputError(f"{self.path} holds neither {self.best.name} nor {self.final.name}.")

    def all_agents(self) -> list[Path]:
        """The snapshots, oldest first. `best` and `final` are among them."""
        return sorted(self._snapshots()) or [self.agent()]

    def _snapshots(self) -> Iterator[Path]:
        return self.snapshots.glob("[0-9]*.safetensors")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold a folder against other processes."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, folder / ".lock", f"Another process is training in {folder}."):
        yield


def numbered(base: Path) -> tuple[Path | None, Path]:
    """Of `base`, `base-2`, `base-3`, ...: the last that exists, and the first that does not."""
    last = None
    for number in count(1):
        path = base if number == 1 else base.with_name(f"{base.name}-{number}")
        if not path.exists():
            break
        last = path
    return last, path
