"""What is known of one run of a benchmark: its place in the suite, and its result."""

import hashlib
import os
import platform
from functools import cache
from importlib.metadata import version
from typing import Annotated, Any, Literal, NamedTuple

from llvmlite import binding
from pydantic import Field

from gravity_env.schema import Real, Schema, Whole

_LIBRARIES = ("gravity-env", "numba", "numpy", "torch", "stable-baselines3", "sb3-contrib")

MAX_NAME_LENGTH = 80
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]  # of a task or an entry


class RunKey(NamedTuple):
    """Which run of a suite is meant."""

    task: str
    algorithm: str
    seed: int

    def __str__(self) -> str:
        return f"{self.algorithm} on {self.task}, seed {self.seed}"


class CurvePoint(Schema):
    """One measurement of an agent while it learns."""

    steps: Whole = Field(ge=0)
    seconds: Real = Field(ge=0)
    games: Whole = Field(ge=1)
    win_rate: Real = Field(ge=0, le=1)
    simulated: Whole = Field(default=0, ge=0)  # the steps taken in searches so far
    gap: Real | None = Field(default=None, ge=-1, le=1)  # the agent's exploitability or regret


class RunResult(Schema):
    """A run's curve, whose last point is its score, and where the run was made."""

    version: Literal[1] = 1
    curve: list[CurvePoint] = []
    error: str | None = None  # a traceback, whose last line says what went wrong
    stopped: bool = False  # whether a callback ended the run before its budget was spent
    observation: str | None = None  # what its last agent acted on, if the agent says
    machine: str | None = None
    versions: str | None = None

    @property
    def score(self) -> float:
        """The last win rate. A failed run scores 0."""
        return 0.0 if self.error else self.curve[-1].win_rate

    @property
    def reason(self) -> str:
        """Why the run failed, in one line."""
        return (self.error or "").strip().rpartition("\n")[2]

    def plain(self) -> dict[str, Any]:
        """The result as it is stored, without the fields that have their defaults."""
        return {"version": self.version} | self.model_dump(mode="json", exclude_defaults=True)

    def __str__(self) -> str:
        if self.error:
            return f"failed with {self.reason}"
        gap = self.curve[-1].gap
        if gap is None:
            return f"{self.score:.1%}"
        return f"{self.score:.1%}, {100 * gap:.2f} points off perfect"


class StoredRun(Schema):
    """A run as results.json lists it."""

    task: Name
    algorithm: Name
    seed: Whole
    observation: str | None = None
    result: RunResult

    @property
    def key(self) -> RunKey:
        return RunKey(self.task, self.algorithm, self.seed)


class LeftOut(Schema):
    """Stored runs of an entry on a task that do not show what the task claims, and why not."""

    task: Name
    algorithm: Name
    reason: str = Field(max_length=200)  # a clause about the runs, such as "they never met ..."


@cache
def this_machine() -> str:
    """A description of this machine.

    It ends in a digest of the machine's name, since two of one kind may differ in speed.
    """
    host = hashlib.sha256(platform.node().encode()).hexdigest()[:6]
    kind = f"{platform.system()} {platform.machine()} {binding.get_host_cpu_name()}"
    return f"{kind}, {os.cpu_count()} cores, #{host}"


@cache
def installed_versions() -> str:
    """The versions of Python and of the libraries that bear on a result, in one line."""
    libraries = (f"{name} {version(name)}" for name in _LIBRARIES)
    return ", ".join([f"Python {platform.python_version()}", *libraries])
