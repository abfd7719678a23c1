"""`RunFolder`: the files of a training run, and how a run claims a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from gravity_env import InputError
from gravity_env.storage.files import locked

CONFIG = "config.yaml"


class RunFolder:
    """The paths of the files in one run's folder, which need not exist yet."""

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
        """The folder's path, written so that no command takes it for a bot, a config or a flag."""
        text = str(self.path)
        return text if os.sep in text and not text.startswith("-") else os.path.join(".", text)

    def snapshot(self, timesteps: int) -> Path:
        """The path of the checkpoint that is taken after so many steps."""
        return self.snapshots / f"{timesteps:012d}.safetensors"

    def holds_a_run(self) -> bool:
        """Whether the folder holds anything that a run would write over."""
        files = (self.config, self.best, self.final, self.export, self.resume, self.csv)
        return any(path.exists() for path in (*files, self.command, self.snapshots))

    def holds_an_agent(self) -> bool:
        return self.best.exists() or self.final.exists() or any(self._snapshots())

    def state_stamp(self) -> tuple[int, int] | None:
        """A value that changes whenever the run's state is saved, or None if it never was."""
        if not self.resume.is_file():
            return None
        stat = self.resume.stat()
        return stat.st_ino, stat.st_mtime_ns

    def agent(self) -> Path:
        """The checkpoint that the folder stands for: the best one, or else the final one."""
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
    """Create a folder if need be, and lock it against other processes until the block ends."""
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
