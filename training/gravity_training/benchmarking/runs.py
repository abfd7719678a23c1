"""`Run`: one algorithm on one task with one seed, as a job that any worker can do."""

import copy
import hashlib
import json
import pkgutil
import random
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gravity_env import InputError, evaluate
from gravity_env.agents.registry import AgentLike
from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import whole_number
from gravity_env.schema import Real, Schema, Whole
from gravity_training.benchmarking.luggage import Luggage, pack, unpack
from gravity_training.benchmarking.trial import Algorithm, Trial, built_in
from gravity_training.config import Config

_ONE_AT_A_TIME = Lock()  # the learners seed global generators, and a Dask worker may have threads


class Budget(Schema):
    steps: Whole | None = Field(default=None, ge=1, le=10**13)
    seconds: Real | None = Field(default=None, gt=0, le=10**8)

    @model_validator(mode="after")
    def _one(self) -> Self:
        if (self.steps is None) == (self.seconds is None):
            raise ValueError("give either steps or seconds.")
        return self

    def share(self, steps: int, seconds: float) -> float:
        return steps / self.steps if self.steps else seconds / (self.seconds or 1)

    def __str__(self) -> str:
        return f"{self.steps:,} steps" if self.steps else f"{self.seconds:,g} seconds"


class Measuring(Schema):
    """A curve has `points` even stretches. The last ends in the run's score, from `final_games`."""

    points: Whole = Field(default=10, ge=1, le=1000)
    games: Whole = Field(default=600, ge=1, le=10**7)
    final_games: Whole = Field(default=6000, ge=1, le=10**7)


class Point(Schema):
    steps: Whole
    seconds: Real
    games: Whole
    win_rate: Real


class Result(Schema):
    """What is stored of a run."""

    version: Literal[1] = 1
    curve: list[Point] = []
    error: str | None = None  # its last line says what went wrong

    @property
    def score(self) -> float:
        """A failed run scores 0, so that failing never helps an algorithm's rank."""
        return 0.0 if self.error else self.curve[-1].win_rate

    @property
    def reason(self) -> str:
        return (self.error or "").strip().rpartition("\n")[2]

    def __str__(self) -> str:
        return f"failed with {self.reason}" if self.error else f"{self.score:.1%}"


Outcome = tuple[Result, dict[str, bytes]]  # and the files that the algorithm wrote


@dataclass(eq=False)
class Run:
    config: Config  # the task and the seed; and, unless there is an `own`, the algorithm
    budget: Budget
    measuring: Measuring
    own: str | None = None  # a user's algorithm, as module:attribute
    parameters: dict[str, Any] = field(default_factory=dict)
    gives_up: Callable[[list[Point]], bool] | None = None  # asked at each point but the last
    luggage: Luggage = field(init=False)

    def __post_init__(self) -> None:
        self.luggage = pack(self.config)

    @property
    def observation(self) -> str:
        return "afterstate" if self.config.algorithm == "td" else self.config.observation

    def with_seed(self, seed: int) -> Self:
        run = copy.copy(self)
        run.config = self.config.model_copy(update={"seed": seed})
        return run

    def fingerprint(self) -> str:
        """A digest of what was asked for. Defaults stay out, since a release may add some."""
        game = self.config.load_game()
        asked = self.config.model_dump(mode="json", exclude_unset=True)
        asked |= {"game": game.id, "options": game.options_dict()}
        settings = [self.budget.model_dump(), self.measuring.model_dump(), self.parameters]
        digest = hashlib.sha256(json.dumps([asked, self.own, *settings], sort_keys=True).encode())
        for content in self.luggage.values():
            digest.update(content)
        return digest.hexdigest()

    def __call__(self) -> Outcome:
        curve: list[Point] = []
        with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as name:
            folder, error = Path(name, "out"), None
            folder.mkdir()
            try:
                self._learn(unpack(self.config, self.luggage, Path(name)), folder, curve)
            except (Exception, SystemExit):
                error = traceback.format_exc()
            paths = (path for path in folder.rglob("*") if path.is_file())
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        return Result(curve=curve, error=error), files

    def _learn(self, config: Config, folder: Path, curve: list[Point]) -> None:
        task = (config.load_game(), config.observation, dict(config.opponents))
        trial = Trial(*task, config.seed, self.parameters, folder)
        random.seed(config.seed)
        np.random.seed(config.seed % 2**32)
        learning = own_algorithm(self.own)(trial) if self.own else None
        with closing(learning or built_in(trial, config, self.config)) as snapshots:  # type: ignore[type-var]
            stretch = -1
            for steps, seconds, agent in _timed(snapshots):
                trial.progress = min(1.0, self.budget.share(steps, seconds))
                if stretch < (stretch := int(trial.progress * self.measuring.points)):
                    games, rate = self._measure(agent, config, trial.progress == 1)
                    curve.append(Point(steps=steps, seconds=seconds, games=games, win_rate=rate))
                    if trial.progress == 1 or (self.gives_up and self.gives_up(curve)):
                        return
        raise InputError(f"{self.own} stopped before its budget of {self.budget} was spent.")

    def _measure(self, agent: AgentLike, config: Config, final: bool) -> tuple[int, float]:
        result = evaluate(
            agent,
            config.load_game(),
            config.evaluation.against,
            games=self.measuring.final_games if final else self.measuring.games,
            seed=derive_seed(config.seed, "score" if final else "curve"),
            threads=1,
        ).results[0]
        return result.games, result.win_rate


def outcome_of(future: Future[Outcome]) -> Outcome:
    """A finished job's outcome, which is a failure too if its process died."""
    if error := future.exception():
        summary = f"{type(error).__name__}: {' '.join(str(error).split())}"
        return Result(error=f"{error.__cause__ or ''}\n{summary}".strip()), {}
    return future.result()


def own_algorithm(name: str) -> Algorithm:
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(f"Could not import the algorithm {name!r}: {error!r}.") from error
    if not callable(found):
        raise InputError(f"The algorithm {name!r} must be a generator function of one Trial.")
    return found


def _timed(snapshots: Iterator[tuple[int, AgentLike]]) -> Iterator[tuple[int, float, AgentLike]]:
    """Add the seconds spent inside the algorithm, and check what it yields."""
    least, seconds, start, first = 0, 0.0, time.perf_counter(), True
    for snapshot in snapshots:
        if not isinstance(snapshot, tuple) or len(snapshot) != 2:
            raise InputError("An algorithm must yield pairs of its steps so far and its agent.")
        steps = whole_number("The steps that an algorithm yields", snapshot[0], least)
        seconds += 0 if first and steps == 0 else time.perf_counter() - start
        yield steps, seconds, snapshot[1]
        least, start, first = steps + 1, time.perf_counter(), False
