"""What is stored of a run."""

import hashlib
import os
import platform
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

from llvmlite import binding
from pydantic import Field

from gravity_env.schema import Real, Schema, Whole

_LIBRARIES = ("gravity-env", "numba", "numpy", "torch", "stable-baselines3", "sb3-contrib")


class Point(Schema):
    steps: Whole = Field(ge=0)
    seconds: Real = Field(ge=0)
    games: Whole = Field(ge=1)
    win_rate: Real = Field(ge=0, le=1)
    simulated: Whole = Field(default=0, ge=0)  # the steps that it took in searches, so far
    gap: Real | None = Field(default=None, ge=-1, le=1)  # its exploitability or its regret


class Result(Schema):
    """A run's curve, whose last point is its score, and where it was made."""

    version: Literal[1] = 1
    curve: list[Point] = []
    error: str | None = None  # its last line says what went wrong
    stopped: bool = False  # whether a callback ended it before its budget was spent
    observation: str | None = None  # what its last agent acted on, if that says
    machine: str | None = None
    versions: str | None = None

    @property
    def score(self) -> float:
        """A failed run scores 0, so that failing never helps an algorithm's rank."""
        return 0.0 if self.error else self.curve[-1].win_rate

    @property
    def reason(self) -> str:
        return (self.error or "").strip().rpartition("\n")[2]

    def plain(self) -> dict[str, Any]:
        return {"version": self.version} | self.model_dump(mode="json", exclude_defaults=True)

    def __str__(self) -> str:
        if self.error:
            return f"failed with {self.reason}"
        gap = self.curve[-1].gap
        return f"{self.score:.1%}" + (
            "" if gap is None else f", {100 * gap:.2f} points off perfect"
        )


@cache
def this_machine() -> str:
    """Two of one kind may run at other speeds, so it ends in a digest of the host's name."""
    host = hashlib.sha256(platform.node().encode()).hexdigest()[:6]
    kind = f"{platform.system()} {platform.machine()} {binding.get_host_cpu_name()}"
    return f"{kind}, {os.cpu_count()} cores, #{host}"


@cache
def installed_versions() -> str:
    libraries = (f"{name} {version(name)}" for name in _LIBRARIES)
    return ", ".join([f"Python {platform.python_version()}", *libraries])
