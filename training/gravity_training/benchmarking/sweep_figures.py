"""For each swept key, the score against its value."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from gravity_training.benchmarking import panels, selection, wording
from gravity_training.benchmarking.report import Estimate, Report, Scope
from gravity_training.benchmarking.sweeps import as_typed, label, short_key

PREFIX = "sweep_"  # of the figures' names
_BASELINE = {"color": "0.4", "linestyle": "--", "linewidth": 1.0}

Line = dict[str, str]
"""Entries that differ only in one swept key, by its value as text."""


def sweep_figures(report: Report, is_narrow: bool) -> Iterator[tuple[str, str, Figure]]:
    """The name, the caption and the figure of each swept key."""
    for key in report.swept_keys:
        lines = _lines(report, key)
        caption = (
            f"{wording.score_name(report)} at the end of training, for each value of {key}. "
            "A bar or a band is a 95% interval."
        )
        if len(lines) > selection.MAX_LEARNERS:
            caption += f" These are the best {selection.MAX_LEARNERS} of {len(lines)} lines."
            lines = _best_lines(report, lines)
        name = PREFIX + re.sub(r"[^\w-]+", "_", key, flags=re.ASCII)[:80]
        yield name, caption, _figure(report, key, lines, is_narrow)


def _lines(report: Report, key: str) -> dict[str, Line]:
    """By its label, a line for each swept entry and each combination of the other keys."""
    lines: dict[str, Line] = {}
    for name, point in report.swept.items():
        if key in point.values:
            others = {other: value for other, value in point.values.items() if other != key}
            line = lines.setdefault(f"{point.entry} {label(others)}".strip(), {})
            line[_text_of(point.values[key])] = name
    return lines


def _best_lines(report: Report, lines: dict[str, Line]) -> dict[str, Line]:
    line_of = {name: text for text, line in lines.items() for name in line.values()}
    ranked = [row["algorithm"] for scope in report.scopes for row in report.ranking(*scope)]
    best = list(dict.fromkeys(line_of[name] for name in ranked if name in line_of))
    return {text: line for text, line in lines.items() if text in best[: selection.MAX_LEARNERS]}


def _figure(report: Report, key: str, lines: dict[str, Line], is_narrow: bool) -> Figure:
    names = [name for line in lines.values() for name in line.values()]
    values = [report.swept[name].values[key] for name in names]
    places, scale = _places(values)
    are_numbers = all(map(_is_number, values))
    styles = {text: selection.style_number(number) for number, text in enumerate(lines)}
    if not are_numbers:  # a line would claim that there is something between two values
        styles = {text: style | {"linestyle": "none"} for text, style in styles.items()}
    baselines = {report.baselines.get(name) for name in names} & report.kinds.keys()
    baseline = baselines.pop() if len(baselines) == 1 else None

    scopes = [one for one in report.main_scopes if any(report.row_of(n, one) for n in names)]
    scopes = scopes or [one for one in report.scopes if any(report.row_of(n, one) for n in names)]
    figure, grid = panels.grid([wording.title(scope) for scope in scopes], 2.9, is_narrow)
    for scope, panel in zip(scopes, grid, strict=True):
        for number, (text, line) in enumerate(lines.items()):
            # Lines are set a few points apart, so that their bars do not hide each other.
            inches = (number - (len(lines) - 1) / 2) * min(0.07, 0.3 / len(lines))
            shift = ScaledTranslation(inches, 0, figure.dpi_scale_trans)
            found = {places[at]: _estimate(report, name, scope) for at, name in line.items()}
            _draw_line(panel, found, styles[text], shift)
        if baseline:
            _draw_baseline(panel, _estimate(report, baseline, scope))
        panel.set_xscale(scale)
        panel.minorticks_off()
        _set_ticks(panel, places)
        panel.set(xlabel=panels.wrapped(short_key(key)), ylabel=wording.score_name(report))
        panels.as_scores(panel.yaxis, report)
    panels.add_legend(
        figure, styles | ({f"{baseline}, the baseline": _BASELINE} if baseline else {})
    )
    return figure


def _places(values: list[Any]) -> tuple[dict[str, float], str]:
    """Where each value lies on the axis, by its text, and the scale of that axis.

    Numbers have their own places on a straight or a logarithmic scale, if that keeps their labels
    apart. All other values are spaced evenly.
    """
    if all(map(_is_number, values)):
        values = sorted(set(values))
        own_places = {_text_of(value): float(value) for value in values}
        if _are_spread(values):
            return own_places, "linear"
        if values[0] > 0 and _are_spread(np.log(values)):
            return own_places, "log"
    texts = dict.fromkeys(map(_text_of, values))
    return {text: float(place) for place, text in enumerate(texts)}, "linear"


def _text_of(value: Any) -> str:
    """A value's label on the axis. Equal numbers, such as 0 and 0.0, have the same one."""
    return as_typed(value).removesuffix(".0") if _is_number(value) else as_typed(value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _are_spread(places: Any) -> bool:
    """Whether no two neighbours are nearer than half of what they would be if evenly spaced."""
    steps = np.diff(places)
    return len(steps) > 0 and bool(steps.min() >= steps.mean() / 2)


def _estimate(report: Report, name: str, scope: Scope) -> Estimate | None:
    row = report.row_of(name, scope)
    return report.headline(row) if row else None


def _draw_line(
    panel: Any, found: dict[float, Estimate | None], style: selection.Style, shift: Any
) -> None:
    rows = [(place, *estimate) for place, estimate in found.items() if estimate]
    if not rows:
        return
    places, values, lows, highs = np.array(sorted(rows), float).T
    moved = panel.transData + shift
    panel.vlines(places, lows, highs, color=style["color"], linewidth=1.2, transform=moved)
    panel.plot(places, values, **style, markersize=5, transform=moved)
    # What is drawn with a transform of its own does not widen the axes.
    panel.update_datalim(np.column_stack([np.tile(places, 3), [*values, *lows, *highs]]))
    panel.autoscale_view()


def _draw_baseline(panel: Any, estimate: Estimate | None) -> None:
    if estimate is None:
        return
    panel.axhline(estimate.value, **_BASELINE)
    if estimate.low is not None:
        panel.axhspan(estimate.low, estimate.high, color="0.5", alpha=0.15, linewidth=0)


def _set_ticks(panel: Any, places: dict[str, float]) -> None:
    labels = [panels.wrapped(text, 16) for text in places]
    widest = max(len(line) for text in labels for line in text.splitlines())
    is_crowded = widest * len(labels) > 32
    turned = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    panel.set_xticks(list(places.values()), labels, **turned)
    panel.margins(x=0.15)
