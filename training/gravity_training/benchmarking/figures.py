"""A report's figures. An algorithm has the same colour, dashes and marker in all of them."""

from collections.abc import Iterator
from itertools import combinations, cycle
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from gravity_env.arena.progress_plot import COLOURS, MARKERS
from gravity_training.benchmarking.report import Report, Rows
from gravity_training.benchmarking.wording import title

DASHES = ("-", "--", "-.", ":")
STYLE = {
    "text.parse_math": False,  # names are text, even with a $ in them
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "font.size": 9,
    "pdf.fonttype": 42,
}
COLUMNS, MOST_PAIRS, LONGEST_NAME = 3, 45, 32


def figures(report: Report) -> Iterator[tuple[str, str, Figure]]:
    """The name, caption and figure of each. Draw and save them under `STYLE`."""
    yield "scores", "Win rates at the end of training.", _scores(report)
    for axis in ("steps", "seconds"):
        caption = f"Win rates by {axis} of training, without the runs that failed."
        yield f"curves_by_{axis}", caption, _curves(report, axis)
    caption = "The share of all runs that end above each win rate."
    yield "profiles", caption, _profiles(report)
    if 1 <= len(report.improvement) // 2 <= MOST_PAIRS:
        caption = (
            "How often a run of one algorithm beat a run of another on the same task. The bar is "
            "where the chance of that may lie."
        )
        yield "improvement", caption, _improvement(report)
    if report.optima:
        yield "optimum", "The distance from perfect play, on the solved tasks.", _gaps(report)


def _scores(report: Report) -> Figure:
    tasks = report.sections
    figure, panels = _panels(tasks, 0.9 + 0.25 * len(report.suite.algorithms), columns=4)
    for task, axes in zip(tasks, panels, strict=True):
        rows = [row for row in report.summary if row["task"] == task]
        _intervals(axes, report, [row["algorithm"] for row in rows], rows, "iqm")
        axes.set_xlabel("Win rate")
    return figure


def _gaps(report: Report) -> Figure:
    figure, panels = _panels([*report.optima], 0.9 + 0.25 * len(report.suite.algorithms))
    for (task, best), axes in zip(report.optima.items(), panels, strict=True):
        ends = ("iqm", "low", "high")
        rows = [
            row | {key: best - row[key] for key in ends if row[key] is not None}
            for row in report.summary
            if row["task"] == task
        ]
        _intervals(axes, report, [row["algorithm"] for row in rows], rows, "iqm")
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_xlabel(f"Win rate below the optimum of {best:.1%}")
    return figure


def _curves(report: Report, axis: Literal["steps", "seconds"]) -> Figure:
    figure, panels = _panels([*report.suite.tasks], 3.2)
    for task, axes in zip(report.suite.tasks, panels, strict=True):
        for algorithm, style in _styles(report).items():
            if found := report.band(task, algorithm, axis):
                _band(axes, found[0], *found[1], style)
        if task in report.optima:
            axes.axhline(report.optima[task], color="black", linewidth=0.8)
            place = (0.01, report.optima[task])
            axes.annotate("optimum", place, xycoords=("axes fraction", "data"), va="bottom")
        axes.set(xlabel=f"{axis.capitalize()} of training", ylabel="Win rate", xlim=(0, None))
        axes.margins(y=0.08)
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(_percent)
        axes.tick_params(labelleft=True)
        if axis == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return _with_legend(figure, report)


def _profiles(report: Report) -> Figure:
    figure = Figure((6, 3.8), layout="constrained")
    axes = figure.subplots()
    for algorithm, style in _styles(report).items():
        rows = [row for row in report.profiles if row["algorithm"] == algorithm]
        keys = ("threshold", "share", "low", "high")
        places, share, low, high = np.array([[row[key] for row in rows] for key in keys], float)
        _band(axes, places, share, low, high, style)
    axes.set(xlabel="Win rate", ylabel="Share of runs above it", xlim=(0, 1), ylim=(-0.02, 1.02))
    for side in (axes.xaxis, axes.yaxis):
        side.set_major_formatter(_percent)
    return _with_legend(figure, report)


def _improvement(report: Report) -> Figure:
    pairs = list(combinations([row["algorithm"] for row in report.ranking()], 2))
    by_pair = {(row["algorithm"], row["over"]): row for row in report.improvement}
    figure = Figure((6, 0.8 + 0.23 * len(pairs)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{_short(first)} over {_short(second)}" for first, second in pairs]
    _intervals(axes, report, [], [by_pair[pair] for pair in pairs], "probability")
    axes.set_yticks(range(len(labels)), labels)
    axes.axvline(0.5, color="black", linewidth=0.8)
    axes.set(xlim=(-0.02, 1.02), xlabel="Share of pairs of runs won")
    return figure


def _panels(tasks: list[Any], height: float, columns: int = COLUMNS) -> tuple[Figure, list[Any]]:
    columns = min(columns, len(tasks))
    rows = -(-len(tasks) // columns)
    figure = Figure((min(11, 2.5 + 3 * columns), height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, sharey=height < 3.2).flat)
    for unused in panels[len(tasks) :]:
        unused.remove()
    for task, axes in zip(tasks, panels, strict=False):
        axes.set_title(_short(title(task)))
    return figure, panels[: len(tasks)]


def _intervals(axes: Any, report: Report, names: list[str], rows: Rows, key: str) -> None:
    for place, row in enumerate(rows):
        style = _styles(report)[row["algorithm"]]
        if row["low"] is not None:
            ends = [row["low"], row["high"]]
            axes.hlines(place, *ends, color=style["color"], alpha=0.35, linewidth=7)
        axes.plot(row[key], place, color=style["color"], marker=style["marker"], markersize=5)
    axes.set_yticks(range(len(names)), map(_short, names))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(_percent)
    axes.locator_params("x", nbins=5)


def _band(axes: Any, places: Any, middle: Any, low: Any, high: Any, style: dict[str, Any]) -> None:
    axes.fill_between(places, low, high, color=style["color"], alpha=0.18, linewidth=0)
    axes.plot(places, middle, **style, markersize=4, markevery=[-1])


def _with_legend(figure: Figure, report: Report) -> Figure:
    styles = _styles(report)
    lines = [Line2D([], [], **style, markersize=4) for style in styles.values()]
    columns = min(len(lines), int(figure.get_figwidth() / 1.7))
    legend = figure.legend(
        lines, ["."] * len(lines), loc="outside lower center", ncols=columns, frameon=False
    )
    for text, name in zip(legend.get_texts(), styles, strict=True):
        text.set_text(_short(name))  # as a label, one that starts with _ would be left out
    return figure


def _styles(report: Report) -> dict[str, dict[str, Any]]:
    looks = zip(report.suite.algorithms, cycle(COLOURS), cycle(DASHES), cycle(MARKERS))
    return {name: {"color": c, "linestyle": d, "marker": m} for name, c, d, m in looks}


def _percent(share: float, _place: int) -> str:
    """With no idle decimals, which would make the ticks of a narrow panel collide."""
    return f"{round(100 * share, 6):zg}%"


def _short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 12]}...{name[-9:]}"
