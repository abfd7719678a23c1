"""`Report`: a suite's results as tidy tables."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations, product
from typing import Any, Literal, NamedTuple

import numpy as np

from gravity_env.engine.interface import Array
from gravity_training.benchmarking import aggregates
from gravity_training.benchmarking.aggregates import Aggregate, WithInterval, aggregate
from gravity_training.benchmarking.results import LeftOut, RunKey, RunResult
from gravity_training.benchmarking.scales import optimum_of
from gravity_training.benchmarking.scoring import Scale
from gravity_training.benchmarking.suite import Suite

THRESHOLDS = np.linspace(0, 1, 101)  # of a performance profile
BAND_POINTS = 41  # the places on a learning curve at which its seeds are compared

LEARNER = "learner"
SEARCHER = "searcher"
FIXED = "fixed"  # an agent that learns nothing
KINDS = (LEARNER, SEARCHER, FIXED)

Rows = list[dict[str, Any]]
Axis = Literal["steps", "seconds"]  # of a learning curve


class Scope(NamedTuple):
    """What a score is taken over: one task; with no task, a track; with neither, all tasks."""

    task: str | None = None
    track: str | None = None


@dataclass
class Report:
    """The results of a benchmark. Each table is a list of rows.

    An entry has a score for a track, or for all tasks, only if it ran every task of it.
    """

    name: str
    suite: Suite
    results: dict[RunKey, RunResult]
    observations: dict[tuple[str, str], str | None]  # by task and algorithm
    scales: dict[str, Scale] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def failures(self) -> dict[RunKey, RunResult]:
        return {key: result for key, result in self._in_order().items() if result.error}

    @property
    def is_normalised(self) -> bool:
        """Whether it ranks by normalised scores: a task asks for that, and each has a scale."""
        tasks = self.suite.tasks.values()
        asks = any(task.track or task.reference or task.measure != "win_rate" for task in tasks)
        return asks and self.scales.keys() >= self.suite.tasks.keys()

    @property
    def scopes(self) -> list[Scope]:
        """The scopes to show, the widest first. One that would repeat another is left out."""
        tasks, tracks = self._task_scopes, self._track_scopes
        if len(tasks) == 1:
            return tasks
        if len(tracks) == 1 and all(scope.track for scope in tasks):
            return tracks + tasks
        return [Scope(), *tracks, *tasks]

    def tasks_in(self, task: str | None = None, track: str | None = None) -> list[str]:
        if task:
            return [task]
        return [name for name, one in self.suite.tasks.items() if track in (None, one.track)]

    def weights(self, task: str | None = None, track: str | None = None) -> Array:
        """Each task's share of a score. Tracks count equally, and so do the tasks of a track.

        A task without a track counts as a track of its own.
        """
        tracks = [self.suite.tasks[name].track for name in self.tasks_in(task, track)]
        shares = np.array([1 / tracks.count(own) if own else 1.0 for own in tracks])
        weights: Array = shares / shares.sum()
        return weights

    def scores(self, algorithm: str, task: str | None = None, track: str | None = None) -> Array:
        """Win rates: a row for each task, and a column for each seed that ran them all."""
        grid = self._grid(algorithm, Scope(task, track))
        return np.array([[result.score for result in row] for row in grid.values()])

    def ranked_scores(
        self, algorithm: str, task: str | None = None, track: str | None = None
    ) -> Array:
        """Like `scores`, in the unit of the ranking: win rates, or normalised scores over 100."""
        if self.is_normalised:
            return self._normalised(algorithm, Scope(task, track)) / 100
        return self.scores(algorithm, task, track)

    def headline(self, row: dict[str, Any]) -> tuple[float, float | None, float | None]:
        """The score of a row of `summary` and its interval, in the unit of the ranking."""
        if not self.is_normalised:
            return row["iqm"], row["low"], row["high"]
        if row["normalised_low"] is None:
            return row["normalised"] / 100, None, None
        return row["normalised"] / 100, row["normalised_low"] / 100, row["normalised_high"] / 100

    def ranking(self, task: str | None = None, track: str | None = None) -> Rows:
        """A task's or a track's rows of `summary`, the best first."""
        wanted = (task, self.suite.tasks[task].track if task else track)
        rows = (row for row in self.summary if (row["task"], row["track"]) == wanted)
        return sorted(rows, key=lambda row: -self.headline(row)[0])

    def is_ahead(
        self, algorithm: str, other: str, task: str | None = None, track: str | None = None
    ) -> bool:
        """Whether the seeds settle that `algorithm` has the better score, at the 5% level."""
        scope = Scope(task, track)
        if not all(self.scores(name, *scope).size for name in (algorithm, other)):
            return False
        return aggregates.is_ahead(self._to_test(algorithm, scope), self._to_test(other, scope))

    @cached_property
    def kinds(self) -> dict[str, str]:
        """The kind of each entry. One searches if it says so, or if it counted a simulated step."""
        simulating = {row["algorithm"] for row in self.curves if row["simulated"]}
        kinds = {}
        for name, entry in self.suite.algorithms.items():
            if entry.agent:
                kinds[name] = FIXED
            else:
                kinds[name] = SEARCHER if entry.searches or name in simulating else LEARNER
        return kinds

    @property
    def learners(self) -> list[str]:
        """The entries that learn, whether they search or not."""
        return [name for name, kind in self.kinds.items() if kind != FIXED]

    @cached_property
    def timed(self) -> list[str]:
        """The learners whose seconds compare: those that ran wholly on one and the same machine.

        That is the machine of the `only` entry, or else the one that made the most runs.
        """
        runs = [row for row in self.runs if row["algorithm"] in self.learners and row["steps"]]
        deciding = [row for row in runs if row["algorithm"] == self.suite.only] or runs
        machines = [name for name, _ in Counter(row["machine"] for row in deciding).most_common(1)]
        elsewhere = {row["algorithm"] for row in runs if row["machine"] not in machines}
        return [name for name in self.learners if name not in elsewhere]

    @cached_property
    def optima(self) -> dict[str, float]:
        """The best possible win rate of each task that is solved."""
        found = {name: optimum_of(task) for name, task in self.suite.tasks.items()}
        return {name: value for name, value in found.items() if value is not None}

    @cached_property
    def runs(self) -> Rows:
        rows = []
        for key, result in self._in_order().items():
            end = result.curve[-1].model_dump() if result.curve else {}
            scale = self.scales.get(key.task)
            measured = {
                "score": result.score,
                "steps": end.get("steps"),
                "seconds": end.get("seconds"),
                "games": end.get("games"),
                "failed": bool(result.error),
                "error": result.reason,
                "normalised": scale.normalised(result) if scale else None,
                "gap": end.get("gap"),
                "simulated": end.get("simulated"),
                "machine": result.machine,
                "versions": result.versions,
            }
            rows.append(key._asdict() | measured)
        return rows

    @cached_property
    def curves(self) -> Rows:
        return [
            key._asdict() | point.model_dump()
            for key, result in self._in_order().items()
            for point in result.curve
        ]

    @cached_property
    def summary(self) -> Rows:
        return [
            self._summary_row(name, scope)
            for scope in [Scope(), *self._track_scopes, *self._task_scopes]
            for name in self.suite.algorithms
            if self.scores(name, *scope).size
        ]

    @cached_property
    def improvement(self) -> Rows:
        rows = []
        for first, second in permutations(self._complete_learners, 2):
            scores = self.ranked_scores(first), self.ranked_scores(second)
            chance, low, high = _cells(aggregates.improvement(*scores, self.weights()))
            pair = {"algorithm": first, "over": second}
            rows.append(pair | {"probability": chance, "low": low, "high": high})
        return rows

    @cached_property
    def profiles(self) -> Rows:
        rows = []
        for name in self._complete_learners:
            profile = aggregates.share_above(self.ranked_scores(name), THRESHOLDS, self.weights())
            for threshold, *found in zip(THRESHOLDS.round(2).tolist(), *profile, strict=True):
                share, low, high = _cells(WithInterval(*found))
                place = {"algorithm": name, "threshold": threshold}
                rows.append(place | {"share": share, "low": low, "high": high})
        return rows

    def band(self, task: str, algorithm: str, axis: Axis) -> tuple[Array, WithInterval] | None:
        """The learning curve of the runs that did not fail, as far as all of them went."""
        results = self._grid(algorithm, Scope(task))[task]
        curves = [result.curve for result in results if not result.error]
        if not curves or (axis == "seconds" and algorithm not in self.timed):
            return None
        places = [[getattr(point, axis) for point in curve] for curve in curves]
        rates = [[point.win_rate for point in curve] for curve in curves]
        end = min(own[-1] for own in places)
        start = min(end, max(own[0] for own in places))
        grid = np.linspace(start, end, BAND_POINTS)
        by_seed = np.array([np.interp(grid, *curve) for curve in zip(places, rates, strict=True)])
        points = [aggregate(seeds[None], np.ones(1)).with_interval() for seeds in by_seed.T]
        return grid, WithInterval(*np.clip(points, 0, 1).T)

    def tables(self) -> dict[str, Rows]:
        names = ("summary", "runs", "curves", "improvement", "profiles")
        return {name: getattr(self, name) for name in names}

    @property
    def _task_scopes(self) -> list[Scope]:
        return [Scope(name, task.track) for name, task in self.suite.tasks.items()]

    @property
    def _track_scopes(self) -> list[Scope]:
        tracks = dict.fromkeys(task.track for task in self.suite.tasks.values() if task.track)
        return [Scope(track=name) for name in tracks]

    @property
    def _complete_learners(self) -> list[str]:
        """The learners that ran every task."""
        return [name for name in self.learners if self.scores(name).size]

    @cached_property
    def _seeds(self) -> list[int]:
        """The suite's seeds, and then those that only stored results have."""
        stored = sorted({key.seed for key in self.results})
        return list(dict.fromkeys([*self.suite.seeds, *stored]))

    def _in_order(self) -> dict[RunKey, RunResult]:
        keys = map(RunKey._make, product(self.suite.tasks, self.suite.algorithms, self._seeds))
        return {key: self.results[key] for key in keys if key in self.results}

    def _grid(self, algorithm: str, scope: Scope) -> dict[str, list[RunResult]]:
        """By task, an entry's results with the seeds that ran every task of the scope."""
        tasks = self.tasks_in(*scope)
        seeds = [
            seed
            for seed in self._seeds
            if all(RunKey(task, algorithm, seed) in self.results for task in tasks)
        ]
        return {
            task: [self.results[RunKey(task, algorithm, seed)] for seed in seeds] for task in tasks
        }

    def _normalised(self, algorithm: str, scope: Scope) -> Array:
        grid = self._grid(algorithm, scope)
        return np.array([list(map(self.scales[task].normalised, grid[task])) for task in grid])

    def _to_test(self, algorithm: str, scope: Scope) -> Aggregate:
        """An entry's score. Seeds that happen to agree still vary by the luck of their games."""
        weights = self.weights(*scope)
        score = aggregate(self.ranked_scores(algorithm, *scope), weights)
        luck = [
            [self._variance_from_luck(task, result) for result in results]
            for task, results in self._grid(algorithm, scope).items()
        ]
        return aggregates.at_least_as_noisy(score, np.array(luck), weights)

    def _variance_from_luck(self, task: str, result: RunResult) -> float:
        """The binomial variance of a run's win rate, in the unit of the ranking."""
        if result.error:
            return 0.0
        games = result.curve[-1].games
        rate = (result.score * games + 0.5) / (games + 1)  # never quite 0 or 1
        variance = rate * (1 - rate) / games
        if not self.is_normalised:
            return variance
        scale = self.scales[task]
        if scale.ceiling is None:  # the solver's gap is no count of wins
            return 0.0
        return variance / (scale.ceiling - scale.floor) ** 2

    def _summary_row(self, algorithm: str, scope: Scope) -> dict[str, Any]:
        weights, task = self.weights(*scope), scope.task
        results = [result for row in self._grid(algorithm, scope).values() for result in row]
        ends = [result.curve[-1] for result in results if not result.error]
        win_rate = aggregate(self.scores(algorithm, *scope), weights)
        iqm, low, high = _cells(WithInterval(*np.clip(win_rate.with_interval(), 0, 1)))
        normalised: list[float | None] = [None, None, None]
        if self.scales.keys() >= set(self.tasks_in(*scope)):
            score = aggregate(self._normalised(algorithm, scope), weights)
            normalised = _cells(score.with_interval())
        optimum = self.optima.get(task) if task else None
        gaps = [end.gap for end in ends if task and end.gap is not None]
        return {
            "task": task,
            "algorithm": algorithm,
            "observation": self.observations[task, algorithm] if task else None,
            "runs": len(results),
            "failed": len(results) - len(ends),
            "iqm": iqm,
            "low": low,
            "high": high,
            "optimum": optimum,
            "below_optimum": None if optimum is None else optimum - win_rate.value,
            "track": scope.track,
            "normalised": normalised[0],
            "normalised_low": normalised[1],
            "normalised_high": normalised[2],
            "gap": float(aggregates.interquartile_mean(np.array(gaps))) if gaps else None,
            "steps": max((end.steps for end in ends), default=0),
            "simulated": max((end.simulated for end in ends), default=0),
            "kind": self.kinds[algorithm],
        }


def _cells(statistic: WithInterval) -> list[float | None]:
    """A single value and its interval as the cells of a table, with None for a missing end."""
    return [None if np.isnan(number) else float(number) for number in statistic]
