"""A report's figures. An algorithm has the same colour, dashes and marker in all of them."""

from collections.abc import Iterator
from itertools import combinations, cycle, repeat
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from gravity_env.arena.progress_plot import COLOURS, MARKERS
from gravity_training.benchmarking.report import FIXED, Axis, Report, Scope
from gravity_training.benchmarking.wording import score_name, title

DASHES = ("-", "--", "-.", ":")
FIXED_DASHES = (":", "--", "-.", (0, (8, 3)), "-")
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
COLUMNS, MOST_PAIRS, LONGEST_NAME = 3, 45, 32


def figures(report: Report) -> Iterator[tuple[str, str, Figure]]:
    """The name, caption and figure of each. Draw and save them under `STYLE`."""
    yield "scores", f"{score_name(report)}s at the end of training.", _scores(report)
    learners = report.learners
    axes: dict[Axis, list[str]] = {"steps": learners, "seconds": report.timed}
    for axis, names in axes.items():
        caption = f"Win rates by {axis} of training, without the runs that failed."
        if names != learners:
            caption += " It leaves out those that ran on another machine."
        if len(learners) < len(report.kinds):
            caption += " The horizontal lines are agents that learn nothing."
        if names:
            yield f"curves_by_{axis}", caption, _curves(report, axis, names)
    if report.profiles:
        caption = f"The share of all runs that end above each {score_name(report).lower()}."
        yield "profiles", caption, _profiles(report)
    if 1 <= len(report.improvement) // 2 <= MOST_PAIRS:
        caption = (
            "How often a run of one algorithm beat a run of another on the same task. The bar is "
            "where the chance of that may lie."
        )
        yield "improvement", caption, _improvement(report)
    if report.optima and not report.is_normalised:
        yield "optimum", "The distance from perfect play, on the solved tasks.", _gaps(report)


def _scores(report: Report) -> Figure:
    figure, panels = _panels(report.scopes, 0.9 + 0.25 * len(report.kinds), 4, sharey=True)
    for scope, axes in zip(report.scopes, panels, strict=True):
        found = {row["algorithm"]: report.headline(row) for row in report.ranking(*scope)}
        _intervals(axes, report, [(name, found.get(name)) for name in report.kinds])
        _score_axis(axes, report)
    return figure


def _gaps(report: Report) -> Figure:
    scopes = [Scope(task) for task in report.optima]
    figure, panels = _panels(scopes, 0.9 + 0.25 * len(report.kinds), sharey=True)
    for (task, best), axes in zip(report.optima.items(), panels, strict=True):
        found = {
            row["algorithm"]: [
                None if row[k] is None else best - row[k] for k in ("iqm", "low", "high")
            ]
            for row in report.ranking(task)
        }
        _intervals(axes, report, [(name, found.get(name)) for name in report.kinds])
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_xlabel(f"Win rate below the optimum of {best:.1%}")
    return figure


def _curves(report: Report, axis: Axis, learners: list[str]) -> Figure:
    figure, panels = _panels([Scope(task) for task in report.suite.tasks], 3.2)
    styles, fixed = _styles(report), [name for name, kind in report.kinds.items() if kind == FIXED]
    for task, axes in zip(report.suite.tasks, panels, strict=True):
        for row in (row for row in report.ranking(task) if row["algorithm"] in fixed):
            axes.axhline(row["iqm"], **styles[row["algorithm"]])
        for algorithm in learners:
            if found := report.band(task, algorithm, axis):
                _band(axes, found[0], *found[1], styles[algorithm])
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
            axes.locator_params("x", nbins=5)
    return _with_legend(figure, report, learners + fixed)


def _profiles(report: Report) -> Figure:
    figure = Figure((6, 3.8), layout="constrained")
    axes, names = figure.subplots(), list(dict.fromkeys(r["algorithm"] for r in report.profiles))
    for algorithm in names:
        rows = [row for row in report.profiles if row["algorithm"] == algorithm]
        keys = ("threshold", "share", "low", "high")
        places, share, low, high = np.array([[row[key] for row in rows] for key in keys], float)
        _band(axes, places, share, low, high, _styles(report)[algorithm])
    axes.set(ylabel="Share of runs above it", xlim=(0, 1), ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(_percent)
    _score_axis(axes, report)
    return _with_legend(figure, report, names)


def _improvement(report: Report) -> Figure:
    pairs = list(combinations([r["algorithm"] for r in report.ranking() if r["kind"] != FIXED], 2))
    by_pair = {(row["algorithm"], row["over"]): row for row in report.improvement}
    figure = Figure((6, 0.8 + 0.23 * len(pairs)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{_short(first)} over {_short(second)}" for first, second in pairs]
    ends = [[by_pair[pair][key] for key in ("probability", "low", "high")] for pair in pairs]
    _intervals(axes, report, [(pair[0], own) for pair, own in zip(pairs, ends, strict=True)])
    axes.set_yticks(range(len(labels)), labels)
    axes.axvline(0.5, color="black", linewidth=0.8)
    axes.set(xlim=(-0.02, 1.02), xlabel="Share of pairs of runs won")
    return figure


def _panels(
    tasks: list[Scope], height: float, columns: int = COLUMNS, sharey: bool = False
) -> tuple[Figure, list[Any]]:
    columns = min(columns, len(tasks))
    rows = -(-len(tasks) // columns)
    figure = Figure((min(11, 2.5 + 3 * columns), height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for unused in panels[len(tasks) :]:
        unused.remove()
    for task, axes in zip(tasks, panels, strict=False):
        axes.set_title(_short(title(task)))
    return figure, panels[: len(tasks)]


def _score_axis(axes: Any, report: Report) -> None:
    axes.set_xlabel(score_name(report))
    axes.xaxis.set_major_formatter(lambda *at: _percent(*at).rstrip("%" * report.is_normalised))


def _intervals(axes: Any, report: Report, rows: list[tuple[str, Any]]) -> None:
    """Each row is an entry, and its value with an interval's ends, or `None`."""
    for place, (name, found) in enumerate(rows):
        style, (value, *ends) = _styles(report)[name], found or (np.nan, None)
        if ends[0] is not None:
            axes.hlines(place, *ends, color=style["color"], alpha=0.35, linewidth=7)
        axes.plot(value, place, color=style["color"], marker=style["marker"] or "|", markersize=5)
    axes.set_yticks(range(len(rows)), (_short(name) for name, _ in rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(_percent)
    axes.locator_params("x", nbins=5)


def _band(axes: Any, places: Any, middle: Any, low: Any, high: Any, style: dict[str, Any]) -> None:
    axes.fill_between(places, low, high, color=style["color"], alpha=0.12, linewidth=0)
    axes.plot(places, middle, **style, markersize=4, markevery=[-1])


def _with_legend(figure: Figure, report: Report, names: list[str]) -> Figure:
    styles = {name: _styles(report)[name] for name in names}
    lines = [Line2D([], [], **style, markersize=4) for style in styles.values()]
    columns = min(len(lines), int(figure.get_figwidth() / 1.7))
    legend = figure.legend(
        lines, ["."] * len(lines), loc="outside lower center", ncols=columns, frameon=False
    )
    for text, name in zip(legend.get_texts(), styles, strict=True):
        text.set_text(_short(name))  # as a label, one that starts with _ would be left out
    return figure


def _styles(report: Report) -> dict[str, dict[str, Any]]:
    """Agents that learn nothing are grey, and the entry that was run alone is black."""
    learners = [n for n, kind in report.kinds.items() if kind != FIXED and n != report.suite.only]
    fixed = [name for name, kind in report.kinds.items() if kind == FIXED]
    looks = [
        *zip(learners, cycle(COLOURS), cycle(DASHES), cycle(MARKERS), repeat(1.5)),
        *zip(fixed, repeat("0.5"), cycle(FIXED_DASHES), repeat(""), repeat(0.9)),
        *([(report.suite.only, "black", "-", "*", 2.5)] if report.suite.only else []),
    ]
    keys = ("color", "linestyle", "marker", "linewidth")
    return {name: dict(zip(keys, look, strict=True)) for name, *look in looks}


def _percent(share: float, _place: float) -> str:
    """With no idle decimals, which would make the ticks of a narrow panel collide."""
    return f"{round(100 * share, 6):zg}%"


def _short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 12]}...{name[-9:]}"
