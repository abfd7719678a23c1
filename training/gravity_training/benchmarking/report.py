"""`Report`: a suite's results as tidy tables."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import permutations, product
from typing import Any, Literal

import numpy as np

from gravity_env import load_game, make_agent
from gravity_env.engine.interface import Array
from gravity_env.solver import optimum
from gravity_training.benchmarking import aggregates
from gravity_training.benchmarking.aggregates import Estimate, bootstrap, interquartile_mean
from gravity_training.benchmarking.job import Result
from gravity_training.benchmarking.suite import Place, Suite

THRESHOLDS = np.linspace(0, 1, 101)
GRID = 41  # the places on a curve at which its seeds are compared

Rows = list[dict[str, Any]]


@dataclass
class Report:
    """Each table is a list of rows. A score is a win rate, and the task `None` is all of them."""

    name: str
    suite: Suite
    results: dict[Place, Result]
    observations: dict[tuple[str, str], str]  # by task and algorithm

    @property
    def failures(self) -> dict[Place, Result]:
        return {place: result for place, result in self._in_order().items() if result.error}

    def scores(self, algorithm: str, task: str | None = None) -> Array:
        """A row for each task, and a column for each seed."""
        tasks, seeds = self.suite.tasks if task is None else [task], self.suite.seeds
        return np.array(
            [[self.results[Place(t, algorithm, s)].score for s in seeds] for t in tasks]
        )

    @property
    def sections(self) -> list[str | None]:
        """The tasks to show. All of them together come first, if there are several."""
        return [None, *self.suite.tasks] if len(self.suite.tasks) > 1 else [*self.suite.tasks]

    def ranking(self, task: str | None = None) -> Rows:
        """A task's rows of `summary`, the best first."""
        rows = (row for row in self.summary if row["task"] == task)
        return sorted(rows, key=lambda row: -row["iqm"])

    def is_ahead(self, algorithm: str, other: str, task: str | None = None) -> bool:
        """Whether the seeds settle that `algorithm` is the better, by Welch's test at 5%."""
        scores = self.scores(algorithm, task), self.scores(other, task)
        return aggregates.is_ahead(*scores, self.suite.evaluation.final_games)

    @cached_property
    def optima(self) -> dict[str, float]:
        """The best possible score of each task that is solved."""
        found = {}
        for name, task in self.suite.tasks.items():
            game = load_game(task.game, **task.options)
            found[name] = optimum(game, make_agent(task.judge, game))
        return {name: value for name, value in found.items() if value is not None}

    @cached_property
    def runs(self) -> Rows:
        rows = []
        for place, result in self._in_order().items():
            end = result.curve[-1].model_dump() if result.curve else {}
            effort = {key: end.get(key) for key in ("steps", "seconds", "games")}
            status = {"failed": bool(result.error), "error": result.reason}
            rows.append(place._asdict() | {"score": result.score} | effort | status)
        return rows

    @cached_property
    def curves(self) -> Rows:
        results = self._in_order().items()
        return [at._asdict() | point.model_dump() for at, one in results for point in one.curve]

    @cached_property
    def summary(self) -> Rows:
        rows = []
        for task, algorithm in product([None, *self.suite.tasks], self.suite.algorithms):
            scores, best = self.scores(algorithm, task), self.optima.get(task or "")
            failed = [at.algorithm for at in self.failures if task in (None, at.task)]
            row: dict[str, Any] = {"task": task, "algorithm": algorithm}
            row |= {"observation": task and self.observations[task, algorithm]}
            row |= {"runs": scores.size, "failed": failed.count(algorithm)}
            row |= _cells("iqm", bootstrap(interquartile_mean, scores))[0]
            if row["low"] == row["high"]:  # runs that agree exactly do not make it certain
                row |= {"low": None, "high": None}
            rows.append(row | {"optimum": best, "below_optimum": best and best - row["iqm"]})
        return rows

    @cached_property
    def improvement(self) -> Rows:
        rows = []
        for first, second in permutations(self.suite.algorithms, 2):
            estimate = aggregates.improvement_estimate(self.scores(first), self.scores(second))
            rows.append({"algorithm": first, "over": second} | _cells("probability", estimate)[0])
        return rows

    @cached_property
    def profiles(self) -> Rows:
        profile, rows = partial(aggregates.share_above, thresholds=THRESHOLDS), []
        for algorithm in self.suite.algorithms:
            cells = _cells("share", bootstrap(profile, self.scores(algorithm)))
            for threshold, row in zip(THRESHOLDS.round(2).tolist(), cells, strict=True):
                rows.append({"algorithm": algorithm, "threshold": threshold} | row)
        return rows

    def band(
        self, task: str, algorithm: str, axis: Literal["steps", "seconds"]
    ) -> tuple[Array, Estimate] | None:
        """The learning curve of the runs that did not fail, as far as all of them went."""
        results = (self.results[Place(task, algorithm, seed)] for seed in self.suite.seeds)
        curves = [result.curve for result in results if not result.error]
        if not curves:
            return None
        places = [[getattr(point, axis) for point in curve] for curve in curves]
        rates = [[point.win_rate for point in curve] for curve in curves]
        end = min(own[-1] for own in places)
        grid = np.linspace(min(end, max(own[0] for own in places)), end, GRID)
        lines = np.array([np.interp(grid, *curve) for curve in zip(places, rates, strict=True)])
        return grid, bootstrap(interquartile_mean, lines.T[:, None, :])

    def tables(self) -> dict[str, Rows]:
        names = ("summary", "runs", "curves", "improvement", "profiles")
        return {name: getattr(self, name) for name in names}

    def _in_order(self) -> dict[Place, Result]:
        places = product(self.suite.tasks, self.suite.algorithms, self.suite.seeds)
        return {place: self.results[place] for place in map(Place._make, places)}


def _cells(name: str, estimate: Estimate) -> Rows:
    """A row for each value of an estimate."""
    rows = np.array(estimate).reshape(3, -1).T.tolist()
    return [
        {
            key: None if np.isnan(cell) else cell
            for key, cell in zip((name, "low", "high"), row, strict=True)
        }
        for row in rows
    ]
