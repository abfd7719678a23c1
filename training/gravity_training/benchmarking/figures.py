"""A report's figures. They show the same few entries, each in the same style throughout."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from gravity_training.benchmarking import panels, selection
from gravity_training.benchmarking.report import FIXED, SMALLEST_GAP, Axis, Estimate, Report, Scope
from gravity_training.benchmarking.selection import Style
from gravity_training.benchmarking.sweep_figures import sweep_figures
from gravity_training.benchmarking.wording import score_name, title

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # names are text, even with a $ in them
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "font.size": 9,
    "pdf.fonttype": 42,
}
MAX_PAIRS = 45  # in the figure of the probability of improvement

_OPTIMUM: Style = {"color": "0.55", "linestyle": "-", "linewidth": 0.8}


def figures(report: Report, is_narrow: bool = False) -> Iterator[tuple[str, str, Figure]]:
    """The name, the caption and the figure of each. Draw and save them under `STYLE`.

    A narrow figure has its panels in one column, for a phone.
    """
    yield from sweep_figures(report, is_narrow)
    shown = selection.shown_entries(report)
    drawing = _Drawing(report, shown, is_narrow)
    learners = [name for name in shown if report.kinds[name] != FIXED]
    measure = score_name(report)

    axes: dict[Axis, list[str]] = {
        "steps": learners,
        "seconds": [name for name in learners if name in report.timed],
    }
    for axis, names in axes.items():
        caption = f"Each task's measure by {axis} of training. A band is a 95% interval."
        if len(learners) < len(shown):
            caption += " A grey horizontal line is an agent that does not learn."
        if names != learners:
            caption += " Entries that ran on another machine are left out."
        if report.failures:
            caption += " Runs that failed are left out."
        if names:
            yield f"curves_by_{axis}", caption, drawing.curves(axis, names)

    yield "scores", f"{measure}s at the end of training. A bar is a 95% interval.", drawing.scores()
    complete = [name for name in learners if report.scores(name).size]
    if complete:
        caption = f"The share of an entry's runs that end above each {measure.lower()}."
        yield "profiles", caption, drawing.profiles(complete)
    if pairs := _pairs(report, complete):
        caption = (
            "How often a run of the first entry beat a run of the second on the same task. "
            "A bar is a 95% interval."
        )
        yield "improvement", caption, drawing.improvement(pairs)
    if report.optima and not report.is_normalised:
        yield "optimum", "The distance from perfect play, on the solved tasks.", drawing.distances()


def _pairs(report: Report, learners: list[str]) -> list[tuple[str, str]]:
    """The pairs that have one of the user's entries, or else all. Too many give none."""
    pairs = list(combinations(learners, 2))
    pairs = [pair for pair in pairs if pair[0] in report.own] or pairs
    return pairs if len(pairs) <= MAX_PAIRS else []


class _Drawing:
    """Draws the figures of some entries of a report."""

    def __init__(self, report: Report, shown: list[str], is_narrow: bool):
        self.report = report
        self.shown = shown
        self.is_narrow = is_narrow
        self.styles = selection.styles(report, shown)

    def curves(self, axis: Axis, learners: list[str]) -> Figure:
        report = self.report
        fixed = [name for name in self.shown if report.kinds[name] == FIXED]
        tasks = [
            name
            for name in report.suite.tasks
            if any(name in report.tasks_of(one) for one in learners)
        ]
        titles = [f"{name}\n{report.suite.tasks[name].load_game().title}" for name in tasks]
        figure, grid = panels.grid(titles, 2.8, self.is_narrow)
        legend = {name: self.styles[name] for name in self.shown if name in learners + fixed}
        for task, panel in zip(tasks, grid, strict=True):
            measure = report.suite.tasks[task].measure
            for name in fixed:
                if (level := self._level_of(name, task)) is not None:
                    panel.axhline(level, **self.styles[name])
            for name in reversed(learners):  # so that the user's lie on top
                if band := report.band(task, name, axis):
                    places, heights = band
                    self._band(panel, name, places, *heights)
            if measure == "win_rate" and task in report.optima:
                panel.axhline(report.optima[task], **_OPTIMUM)
                legend["Perfect play"] = _OPTIMUM
            _label_curves(panel, axis, measure)
        panels.add_legend(figure, legend)
        return figure

    def scores(self) -> Figure:
        scopes = self.report.main_scopes
        figure, grid = self._rows_in_panels([title(scope) for scope in scopes], self.shown)
        for scope, panel in zip(scopes, grid, strict=True):
            for place, name in enumerate(self.shown):
                row = self.report.row_of(name, scope)
                self._interval(panel, place, name, self.report.headline(row) if row else None)
            panel.set_xlabel(score_name(self.report))
            panels.as_scores(panel.xaxis, self.report)
        return figure

    def distances(self) -> Figure:
        optima = self.report.optima
        figure, grid = self._rows_in_panels(list(optima), self.shown)
        for (task, best), panel in zip(optima.items(), grid, strict=True):
            for place, name in enumerate(self.shown):
                row = self.report.row_of(name, Scope(task))
                self._interval(panel, place, name, _below(best, row) if row else None)
            panel.axvline(0, color="black", linewidth=0.8)
            panel.set_xlabel(f"Points below {best:.1%}")
            panel.xaxis.set_major_formatter(panels.points)
        return figure

    def profiles(self, learners: list[str]) -> Figure:
        figure, (panel,) = panels.grid([""], 3.2, self.is_narrow)
        for name in reversed(learners):
            rows = [row for row in self.report.profiles if row["algorithm"] == name]
            keys = ("threshold", "share", "low", "high")
            self._band(panel, name, *np.array([[row[key] for row in rows] for key in keys], float))
        panel.set(xlim=(0, 1), ylim=(-0.02, 1.02))
        panel.set(xlabel=score_name(self.report), ylabel="Share of runs above it")
        panel.yaxis.set_major_formatter(panels.percent)
        panels.as_scores(panel.xaxis, self.report)
        panels.add_legend(figure, {name: self.styles[name] for name in learners})
        return figure

    def improvement(self, pairs: list[tuple[str, str]]) -> Figure:
        by_pair = {(row["algorithm"], row["over"]): row for row in self.report.improvement}
        figure, (panel,) = self._rows_in_panels([""], [" over ".join(pair) for pair in pairs])
        for place, pair in enumerate(pairs):
            row = by_pair[pair]
            self._interval(
                panel, place, pair[0], Estimate(row["probability"], row["low"], row["high"])
            )
        panel.axvline(0.5, color="black", linewidth=0.8)
        panel.set(xlim=(-0.02, 1.02), xlabel="Share of pairs won")
        panel.set_xticks([0, 0.5, 1])
        panel.xaxis.set_major_formatter(panels.percent)
        return figure

    def _level_of(self, name: str, task: str) -> float | None:
        """Where an agent that does not learn lies among a task's curves."""
        row = self.report.row_of(name, Scope(task))
        if row is None:
            return None
        if self.report.suite.tasks[task].measure == "win_rate":
            return float(row["iqm"])
        return None if row["gap"] is None else max(float(row["gap"]), SMALLEST_GAP)

    def _rows_in_panels(self, titles: list[str], names: list[str]) -> tuple[Figure, list[Any]]:
        """Panels that have a row for each of the names, the first at the top."""
        labels = [panels.wrapped(name) for name in names]
        lines = max(label.count("\n") + 1 for label in labels)
        height = 0.9 + len(labels) * (0.08 + lines * panels.LINE_HEIGHT)
        figure, grid = panels.grid(titles, height, self.is_narrow, sharey=True)
        for panel in grid:
            panel.set_yticks(range(len(labels)), labels)
            panel.set_ylim(len(labels) - 0.5, -0.5)
            panel.locator_params("x", nbins=3 if self.is_narrow else 5)
        return figure, grid

    def _interval(self, panel: Any, place: int, name: str, estimate: Estimate | None) -> None:
        if estimate is None:
            panel.text(
                0.02,
                place,
                "no score",
                transform=panel.get_yaxis_transform(),
                color="0.4",
                va="center",
            )
            return
        style = self.styles[name]
        if estimate.low is not None:
            panel.hlines(place, *estimate[1:], color=style["color"], alpha=0.35, linewidth=7)
        marker = style["marker"] or "|"
        panel.plot(estimate.value, place, color=style["color"], marker=marker, markersize=5)

    def _band(self, panel: Any, name: str, places: Any, middle: Any, low: Any, high: Any) -> None:
        style = self.styles[name]
        panel.fill_between(places, low, high, color=style["color"], alpha=0.12, linewidth=0)
        panel.plot(places, middle, **style, markersize=4, markevery=[-1])


def _below(best: float, row: dict[str, Any]) -> Estimate:
    """How far the win rate in a row of `summary` lies below `best`."""
    if row["low"] is None:
        return Estimate(best - row["iqm"], None, None)
    return Estimate(best - row["iqm"], best - row["high"], best - row["low"])


def _label_curves(panel: Any, axis: Axis, measure: str) -> None:
    if measure == "win_rate":
        panel.set_ylabel("Win rate")
        panel.margins(y=0.05)
        panel.set_ylim(bottom=0)
        panel.yaxis.set_major_formatter(panels.percent)
    else:
        panel.set_ylabel(f"{measure.capitalize()} in points\n(lower is better)")
        panel.set_yscale("log")
        panel.locator_params("y", subs=(1, 2, 5))
        panel.yaxis.set_major_formatter(panels.points)
        panel.yaxis.set_minor_formatter(NullFormatter())
    panel.set(xlabel=f"{axis.capitalize()} of training", xlim=(0, None))
    panel.locator_params("x", nbins=5)
    if axis == "steps":
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
