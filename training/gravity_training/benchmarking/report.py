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
from gravity_training.benchmarking.entries import SweepPoint
from gravity_training.benchmarking.results import CurvePoint, LeftOut, RunKey, RunResult
from gravity_training.benchmarking.results_file import StoredEntry
from gravity_training.benchmarking.scales import optimum_of
from gravity_training.benchmarking.scoring import Scale
from gravity_training.benchmarking.settings import Change, Setting
from gravity_training.benchmarking.suite import Suite
from gravity_training.benchmarking.sweeps import as_typed

THRESHOLDS = np.linspace(0, 1, 101)  # of a performance profile
SMALLEST_GAP = 1e-5  # on a curve, whose scale is logarithmic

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


class Estimate(NamedTuple):
    """A number, and the ends of its 95% interval if it has one."""

    value: float
    low: float | None
    high: float | None


@dataclass
class Report:
    """The results of a benchmark. Each table is a list of rows.

    An entry has a score for a track, or for all tasks, only if it ran every task of it.

    Attributes:
        entries: what is known of each entry. A baseline may be here and have no runs.
        own: the user's entries, those of the latest command first.
        show: the entries that the figures were asked to show beside those.
    """

    name: str
    suite: Suite
    results: dict[RunKey, RunResult]
    observations: dict[tuple[str, str], str | None]  # by task and algorithm
    scales: dict[str, Scale] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)
    entries: dict[str, StoredEntry] = field(default_factory=dict)
    own: list[str] = field(default_factory=list)
    show: list[str] = field(default_factory=list)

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

    @property
    def main_scopes(self) -> list[Scope]:
        """The columns of a leaderboard: all tasks, each track, and each task that has no track."""
        return [one for one in self.scopes if not (one.task and one.track)] or self.scopes

    def tasks_of(self, algorithm: str) -> list[str]:
        """The tasks on which an entry has runs."""
        return [task for task in self.suite.tasks if (task, algorithm) in self.observations]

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

    def headline(self, row: dict[str, Any]) -> Estimate:
        """The score of a row of `summary` and its interval, in the unit of the ranking."""
        if not self.is_normalised:
            return Estimate(row["iqm"], row["low"], row["high"])
        if row["normalised_low"] is None:
            return Estimate(row["normalised"] / 100, None, None)
        keys = ("normalised", "normalised_low", "normalised_high")
        return Estimate(*(row[key] / 100 for key in keys))

    def ranking(self, task: str | None = None, track: str | None = None) -> Rows:
        """A task's or a track's rows of `summary`, the best first."""
        wanted = (task, self.suite.tasks[task].track if task else track)
        rows = (row for row in self.summary if (row["task"], row["track"]) == wanted)
        return sorted(rows, key=lambda row: -self.headline(row).value)

    def row_of(self, algorithm: str, scope: Scope) -> dict[str, Any] | None:
        """An entry's row of `summary`, if it ran every task of the scope."""
        return next((row for row in self.ranking(*scope) if row["algorithm"] == algorithm), None)

    def difference(self, algorithm: str, other: str, scope: Scope) -> Estimate | None:
        """One entry's score less another's, in the unit of the ranking, if both have a score."""
        if not all(self.scores(name, *scope).size for name in (algorithm, other)):
            return None
        lead = aggregates.difference(
            self._score_to_compare(algorithm, scope), self._score_to_compare(other, scope)
        )
        _, low, high = _cells(lead.with_interval())
        return Estimate(lead.value, low, high)

    def is_ahead(
        self, algorithm: str, other: str, task: str | None = None, track: str | None = None
    ) -> bool:
        """Whether the seeds settle that `algorithm` has the better score, at the 5% level."""
        scope = Scope(task, track)
        if not all(self.scores(name, *scope).size for name in (algorithm, other)):
            return False
        return aggregates.is_ahead(
            self._score_to_compare(algorithm, scope), self._score_to_compare(other, scope)
        )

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
    def baselines(self) -> dict[str, str]:
        """The baseline of each entry that names one. The user's entries come first."""
        names = dict.fromkeys([*self.own, *self.kinds])
        found = {name: self.entries[name].baseline for name in names if name in self.entries}
        return {name: other for name, other in found.items() if other and other in self.entries}

    @cached_property
    def swept(self) -> dict[str, SweepPoint]:
        """The entries that a sweep made, and where in it each lies."""
        found = {name: entry.swept for name, entry in self.entries.items()}
        return {name: point for name, point in found.items() if point and self.tasks_of(name)}

    @cached_property
    def swept_keys(self) -> list[str]:
        return list(dict.fromkeys(key for point in self.swept.values() for key in point.values))

    def settings_of(self, algorithm: str) -> list[Setting]:
        """An entry's settings with their defaults; or as written, if they are not recorded so."""
        if algorithm not in self.entries:
            return []
        entry, tasks = self.entries[algorithm], self.tasks_of(algorithm)
        resolved = entry.resolved.listed(tasks) if entry.resolved else []
        return resolved or [Setting(key, value, tasks) for key, value in entry.settings.items()]

    def changes_of(self, algorithm: str) -> list[Change] | None:
        """How an entry's settings differ from its baseline's, if those of both are recorded."""
        own = self.entries[algorithm].resolved
        theirs = self.entries[self.baselines[algorithm]].resolved
        if not (own and theirs and own.by_task.keys() & theirs.by_task.keys()):
            return None
        return own.changes_from(theirs, self.tasks_of(algorithm))

    @cached_property
    def timed(self) -> list[str]:
        """The learners whose seconds compare: those that ran wholly on one and the same machine.

        That is the machine of the user's first entry, or else the one that made the most runs.
        """
        runs = [row for row in self.runs if row["algorithm"] in self.learners and row["steps"]]
        deciding = [row for row in runs if row["algorithm"] in self.own[:1]] or runs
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
        """A row for each run, with its last measurement."""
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
            rows.append(self._with_swept_values(key._asdict() | measured))
        return rows

    @cached_property
    def curves(self) -> Rows:
        """A row for each point of each run's learning curve."""
        return [
            self._with_swept_values(key._asdict() | point.model_dump())
            for key, result in self._in_order().items()
            for point in result.curve
        ]

    @cached_property
    def summary(self) -> Rows:
        """A row for each scope and each entry that ran all of its tasks."""
        return [
            self._with_swept_values(self._summary_row(name, scope))
            for scope in [Scope(), *self._track_scopes, *self._task_scopes]
            for name in self.suite.algorithms
            if self.scores(name, *scope).size
        ]

    @cached_property
    def improvement(self) -> Rows:
        """The probability of improvement, for each ordered pair of learners that ran every task."""
        rows = []
        for first, second in permutations(self._complete_learners, 2):
            scores = self.ranked_scores(first), self.ranked_scores(second)
            chance, low, high = _cells(aggregates.improvement(*scores, self.weights()))
            pair = {"algorithm": first, "over": second}
            rows.append(pair | {"probability": chance, "low": low, "high": high})
        return rows

    @cached_property
    def profiles(self) -> Rows:
        """Performance profiles: the share of each learner's runs above each threshold."""
        rows = []
        for name in self._complete_learners:
            profile = aggregates.share_above(self.ranked_scores(name), THRESHOLDS, self.weights())
            for threshold, *found in zip(THRESHOLDS.round(2).tolist(), *profile, strict=True):
                share, low, high = _cells(WithInterval(*found))
                place = {"algorithm": name, "threshold": threshold}
                rows.append(place | {"share": share, "low": low, "high": high})
        return rows

    @cached_property
    def settings(self) -> Rows:
        """A row for each setting of each entry on each task."""
        return [
            {"algorithm": name, "task": task, "setting": key, "value": _as_cell(value)}
            for name in self.kinds
            for key, value, tasks in self.settings_of(name)
            for task in tasks
        ]

    @cached_property
    def changes(self) -> Rows:
        """A row for each setting and task in which an entry differs from its baseline."""
        rows = []
        for name, baseline in self.baselines.items():
            for key, *values, tasks in self.changes_of(name) or ():
                before, now = (None if value is None else _as_cell(value) for value in values)
                change = {"setting": key, "baseline_value": before, "value": now}
                rows += [
                    {"algorithm": name, "baseline": baseline, "task": task} | change
                    for task in tasks
                ]
        return rows

    @cached_property
    def differences(self) -> Rows:
        """Each entry's score less its baseline's, for each scope."""
        unit = 100 if self.is_normalised else 1  # as in `summary`
        rows = []
        for (name, baseline), scope in product(self.baselines.items(), self.scopes):
            if found := self.difference(name, baseline, scope):
                value, low, high = (None if one is None else unit * one for one in found)
                place = {"algorithm": name, "baseline": baseline} | scope._asdict()
                row = place | {"difference": value, "low": low, "high": high}
                rows.append(self._with_swept_values(row))
        return rows

    def band(self, task: str, algorithm: str, axis: Axis) -> tuple[Array, WithInterval] | None:
        """A learning curve of the task's measure: the win rate, or else the gap.

        It has the runs that did not fail, as far as all of them went.
        """
        is_gap = self.suite.tasks[task].measure != "win_rate"
        results = self._grid(algorithm, Scope(task))[task]
        curves = [
            [point for point in result.curve if not is_gap or point.gap is not None]
            for result in results
            if not result.error
        ]
        if not curves or (axis == "seconds" and algorithm not in self.timed):
            return None

        # Seeds are measured at different steps or seconds, so each is interpolated on one grid.
        xs = [[getattr(point, axis) for point in curve] for curve in curves]
        ys = [[_height(point, is_gap) for point in curve] for curve in curves]
        end = min(x[-1] for x in xs)
        start = min(end, max(x[0] for x in xs))
        grid = np.unique(np.clip(max(xs, key=len), start, end))
        by_seed = np.array([np.interp(grid, x, y) for x, y in zip(xs, ys, strict=True)])

        # Each point of the grid is aggregated as one task. The shape is (grid, 3).
        points = np.array([aggregate(at[None], np.ones(1)).with_interval() for at in by_seed.T])
        if is_gap:
            points = np.exp(points)
        return grid, WithInterval(*np.clip(points, 0, 1).T)

    def tables(self) -> dict[str, Rows]:
        """Every table, by the name of its CSV file."""
        return {
            "summary": self.summary,
            "runs": self.runs,
            "curves": self.curves,
            "improvement": self.improvement,
            "profiles": self.profiles,
            "settings": self.settings,
            "changes": self.changes,
            "differences": self.differences,
        }

    def _with_swept_values(self, row: dict[str, Any]) -> dict[str, Any]:
        """A row with a column for each swept key, which is empty for the entries of no sweep."""
        point = self.swept.get(row["algorithm"])
        cells = {}
        for key in self.swept_keys:
            column = "entry.algorithm" if key == "algorithm" else key  # that one holds the name
            is_swept = point is not None and key in point.values
            cells[column] = _as_cell(point.values[key]) if point and is_swept else row.get(column)
        return row | cells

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

    def _score_to_compare(self, algorithm: str, scope: Scope) -> Aggregate:
        """An entry's score, with at least the variance that the luck of its games gives."""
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


def _height(point: CurvePoint, is_gap: bool) -> float:
    """A point's value on a curve: its win rate, or its gap's logarithm, as a gap is scored."""
    return float(np.log(max(point.gap or 0, SMALLEST_GAP))) if is_gap else point.win_rate


def _as_cell(value: Any) -> Any:
    """A setting's value in a table: a number as it is, and all else as text."""
    return value if type(value) in (int, float) else as_typed(value)


def _cells(statistic: WithInterval) -> list[float | None]:
    """A single value and its interval as the cells of a table, with None for a missing end."""
    return [None if np.isnan(number) else float(number) for number in statistic]
