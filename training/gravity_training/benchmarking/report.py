"""`Report`: a suite's results as tidy tables."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import permutations, product
from typing import Any, Literal, NamedTuple

import numpy as np

from gravity_env.engine.interface import Array
from gravity_training.benchmarking import aggregates
from gravity_training.benchmarking.aggregates import Estimate, bootstrap, interquartile_mean
from gravity_training.benchmarking.results import Result
from gravity_training.benchmarking.scales import optimum_of
from gravity_training.benchmarking.scoring import Scale
from gravity_training.benchmarking.suite import Place, Suite

THRESHOLDS = np.linspace(0, 1, 101)
GRID = 41  # the places on a curve at which its seeds are compared
LEARNER, SEARCHER, FIXED = KINDS = ("learner", "searcher", "fixed")

Rows = list[dict[str, Any]]


class Scope(NamedTuple):
    """One task, or with none all those of a track, or with neither all of them."""

    task: str | None = None
    track: str | None = None


@dataclass
class Report:
    """Each table is a list of rows. An entry has one for each scope that it ran the whole of."""

    name: str
    suite: Suite
    results: dict[Place, Result]
    observations: dict[tuple[str, str], str | None]  # by task and algorithm
    scales: dict[str, Scale] = field(default_factory=dict)

    @property
    def failures(self) -> dict[Place, Result]:
        return {place: result for place, result in self._in_order().items() if result.error}

    @property
    def is_normalised(self) -> bool:
        """Whether it ranks by normalised scores: a task asks for that, and each has a scale."""
        tasks = self.suite.tasks.values()
        asks = any(task.track or task.reference or task.measure != "win_rate" for task in tasks)
        return asks and self.scales.keys() >= self.suite.tasks.keys()

    @property
    def scopes(self) -> list[Scope]:
        """Those to show: everything, each track, and each task; none that another repeats."""
        tasks = [Scope(name, task.track) for name, task in self.suite.tasks.items()]
        tracks = [Scope(None, name) for name in self._tracks]
        wider = [Scope()] * (len(tracks) != 1 or None in (one.track for one in tasks)) + tracks
        return tasks if len(tasks) == 1 else wider + tasks

    def tasks_in(self, task: str | None = None, track: str | None = None) -> list[str]:
        tasks = self.suite.tasks
        return [task] if task else [name for name in tasks if track in (None, tasks[name].track)]

    def scores(self, algorithm: str, task: str | None = None, track: str | None = None) -> Array:
        """Win rates: a row for each task, and a column for each seed that ran them all."""
        return np.array([[r.score for r in row] for row in self._grid(algorithm, task, track)])

    def marks(self, algorithm: str, task: str | None = None, track: str | None = None) -> Array:
        """Likewise, what it ranks by: win rates, or normalised scores as shares of 100."""
        if self.is_normalised:
            return self._normalised(algorithm, task, track) / 100
        return self.scores(algorithm, task, track)

    def headline(self, row: dict[str, Any]) -> tuple[float, float | None, float | None]:
        """A row's mean of `marks`, and its interval."""
        if not self.is_normalised:
            return row["iqm"], row["low"], row["high"]
        low, high = (end and end / 100 for end in (row["normalised_low"], row["normalised_high"]))
        return row["normalised"] / 100, low, high

    def ranking(self, task: str | None = None, track: str | None = None) -> Rows:
        """A task's or a track's rows of `summary`, the best first."""
        wanted = (task, self.suite.tasks[task].track if task else track)
        rows = (row for row in self.summary if (row["task"], row["track"]) == wanted)
        return sorted(rows, key=lambda row: -self.headline(row)[0])

    def is_ahead(
        self, algorithm: str, other: str, task: str | None = None, track: str | None = None
    ) -> bool:
        """Whether the seeds settle that `algorithm` is the better, by Welch's test at 5%."""
        marks = self.marks(algorithm, task, track), self.marks(other, task, track)
        return aggregates.is_ahead(*marks, self.suite.evaluation.final_games)

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Each entry's, of KINDS. It searches if it says so, or counted a simulated step."""
        counted = {row["algorithm"] for row in self.curves if row["simulated"]}
        return {
            name: FIXED if one.agent else SEARCHER if one.searches or name in counted else LEARNER
            for name, one in self.suite.algorithms.items()
        }

    @cached_property
    def timed(self) -> list[str]:
        """The learners whose seconds compare: those that ran wholly on one and the same machine.

        That is the machine of the `only` entry, or else the one that ran the most.
        """
        runs = [row for row in self.runs if self.kinds[row["algorithm"]] != FIXED and row["steps"]]
        own = [row for row in runs if row["algorithm"] == self.suite.only] or runs
        machines = [name for name, _ in Counter(row["machine"] for row in own).most_common(1)]
        elsewhere = {row["algorithm"] for row in runs if row["machine"] not in machines}
        return [
            name for name, kind in self.kinds.items() if kind != FIXED and name not in elsewhere
        ]

    @cached_property
    def optima(self) -> dict[str, float]:
        """The best possible win rate of each task that is solved."""
        found = {name: optimum_of(task) for name, task in self.suite.tasks.items()}
        return {name: value for name, value in found.items() if value is not None}

    @cached_property
    def runs(self) -> Rows:
        rows = []
        for place, result in self._in_order().items():
            end, scale = (
                result.curve[-1].model_dump() if result.curve else {},
                self.scales.get(place.task),
            )
            row = place._asdict() | {"score": result.score}
            row |= {key: end.get(key) for key in ("steps", "seconds", "games")}
            row |= {"failed": bool(result.error), "error": result.reason}
            row |= {"normalised": scale and scale.normalised(result)}
            row |= {key: end.get(key) for key in ("gap", "simulated")}
            rows.append(row | {"machine": result.machine, "versions": result.versions})
        return rows

    @cached_property
    def curves(self) -> Rows:
        results = self._in_order().items()
        return [at._asdict() | point.model_dump() for at, one in results for point in one.curve]

    @cached_property
    def summary(self) -> Rows:
        tasks = [Scope(name, task.track) for name, task in self.suite.tasks.items()]
        scopes = [Scope(), *(Scope(None, name) for name in self._tracks), *tasks]
        pairs = product(scopes, self.suite.algorithms)
        return [self._row(name, scope) for scope, name in pairs if self.scores(name, *scope).size]

    @cached_property
    def improvement(self) -> Rows:
        rows = []
        for first, second in permutations(self._complete, 2):
            estimate = aggregates.improvement_estimate(self.marks(first), self.marks(second))
            rows.append({"algorithm": first, "over": second} | _cells("probability", estimate)[0])
        return rows

    @cached_property
    def profiles(self) -> Rows:
        profile, rows = partial(aggregates.share_above, thresholds=THRESHOLDS), []
        for algorithm in self._complete:
            cells = _cells("share", bootstrap(profile, self.marks(algorithm)))
            for threshold, row in zip(THRESHOLDS.round(2).tolist(), cells, strict=True):
                rows.append({"algorithm": algorithm, "threshold": threshold} | row)
        return rows

    def band(
        self, task: str, algorithm: str, axis: Literal["steps", "seconds"]
    ) -> tuple[Array, Estimate] | None:
        """The learning curve of the runs that did not fail, as far as all of them went."""
        curves = [result.curve for result in self._grid(algorithm, task)[0] if not result.error]
        if not curves or (axis == "seconds" and algorithm not in self.timed):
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

    @property
    def _tracks(self) -> list[str]:
        return list(dict.fromkeys(task.track for task in self.suite.tasks.values() if task.track))

    @property
    def _complete(self) -> list[str]:
        """The learners that ran every task."""
        ran = (row["algorithm"] for row in self.summary if not (row["task"] or row["track"]))
        return [name for name in ran if self.kinds[name] != FIXED]

    @cached_property
    def _seeds(self) -> list[int]:
        """The suite's, and then those of stored results."""
        return list(dict.fromkeys([*self.suite.seeds, *sorted({at.seed for at in self.results})]))

    def _in_order(self) -> dict[Place, Result]:
        places = map(Place._make, product(self.suite.tasks, self.suite.algorithms, self._seeds))
        return {place: self.results[place] for place in places if place in self.results}

    def _grid(
        self, algorithm: str, task: str | None = None, track: str | None = None
    ) -> list[list[Result]]:
        tasks, results = self.tasks_in(task, track), self.results
        seeds = [s for s in self._seeds if all((t, algorithm, s) in results for t in tasks)]
        return [[results[Place(t, algorithm, s)] for s in seeds] for t in tasks]

    def _normalised(self, algorithm: str, task: str | None, track: str | None) -> Array:
        rows = zip(self.tasks_in(task, track), self._grid(algorithm, task, track), strict=True)
        return np.array([[self.scales[name].normalised(r) for r in row] for name, row in rows])

    def _row(self, algorithm: str, scope: Scope) -> dict[str, Any]:
        results, task = [one for row in self._grid(algorithm, *scope) for one in row], scope.task
        ends, best = (
            [one.curve[-1] for one in results if not one.error],
            self.optima.get(task or ""),
        )
        row: dict[str, Any] = {"task": task, "algorithm": algorithm}
        row |= {"observation": task and self.observations[task, algorithm]}
        row |= {"runs": len(results), "failed": len(results) - len(ends)}
        row |= _mean_of(self.scores(algorithm, *scope), "iqm", "")
        row |= {"optimum": best, "below_optimum": best and best - row["iqm"], "track": scope.track}
        is_scaled = self.scales.keys() >= set(self.tasks_in(*scope))
        scores = self._normalised(algorithm, *scope) if is_scaled else np.full((1, 1), np.nan)
        row |= _mean_of(scores, "normalised", "normalised_")
        gaps = [end.gap for end in ends if task and end.gap is not None]
        row |= {"gap": float(interquartile_mean(np.array([gaps]))) if gaps else None}
        row |= {
            key: max((getattr(e, key) for e in ends), default=0) for key in ("steps", "simulated")
        }
        return row | {"kind": self.kinds[algorithm]}


def _mean_of(scores: Array, name: str, prefix: str) -> dict[str, Any]:
    value, low, high = _cells(name, bootstrap(interquartile_mean, scores))[0].values()
    if low == high:  # runs that agree exactly do not make it certain
        low = high = None
    return {name: value, f"{prefix}low": low, f"{prefix}high": high}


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
