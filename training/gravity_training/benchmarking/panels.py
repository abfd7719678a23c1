"""What a report's figures share: a grid of panels, a legend, and the ticks of a score."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gravity_training.benchmarking.report import Report
from gravity_training.benchmarking.selection import Style

NARROW_WIDTH = 3.8  # inches. At 100 pixels each, that fits a phone
LINE_HEIGHT = 0.16  # inches, of a line of text
LETTERS_IN_LINE = 28


def grid(
    titles: Sequence[str], height: float, is_narrow: bool, sharey: bool = False
) -> tuple[Figure, list[Any]]:
    """A figure with a panel for each title, each `height` inches high. A narrow one is a column."""
    count = len(titles)
    if is_narrow:
        columns = 1
        width = NARROW_WIDTH
    else:
        most_columns = 3 if count in (5, 6, 9) else 4  # so that few panels are left empty
        columns = min(count, most_columns)
        width = min(11.0, 2.5 + 2.7 * columns)
    rows = math.ceil(count / columns)
    figure = Figure((width, height * rows))
    figure.set_layout_engine("constrained", h_pad=0.08, w_pad=0.06)
    panels = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for spare in panels[count:]:
        spare.set_axis_off()
    for title, panel in zip(titles, panels, strict=False):
        panel.set_title("\n".join(map(wrapped, title.splitlines())), fontsize=10)
    return figure, panels[:count]


def add_legend(figure: Figure, styles: Mapping[str, Style]) -> None:
    """Name each line, in the grid's spare panel if there is one, and otherwise above the grid."""
    lines = [Line2D([], [], **style, markersize=4) for style in styles.values()]
    labels = [wrapped(name, 40) for name in styles]
    # A label that starts with _ would be left out, so the labels are set afterwards.
    blanks = ["."] * len(lines)
    look = {"frameon": False, "handlelength": 3.5}
    spare = next((panel for panel in figure.axes if not panel.axison), None)
    lines_of_text = sum(label.count("\n") + 1 for label in labels)
    longest = max(len(line) for label in labels for line in label.splitlines())
    if spare and lines_of_text <= 13 and longest <= 30:
        legend = spare.legend(lines, blanks, loc="center", **look)
    else:
        column_width = 0.75 + 0.075 * longest  # inches
        columns = max(1, min(len(lines), int(figure.get_figwidth() / column_width)))
        legend = figure.legend(lines, blanks, loc="outside upper center", ncols=columns, **look)
        rows = math.ceil(lines_of_text / columns)
        figure.set_figheight(figure.get_figheight() + 1.2 * LINE_HEIGHT * rows)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def as_scores(axis: Axis, report: Report) -> None:
    """Write the ticks of an axis in the unit of the report's ranking."""
    axis.set_major_formatter(points if report.is_normalised else percent)


def points(share: float, _place: float) -> str:
    """A tick in points, without trailing zeros, which would collide in a narrow panel."""
    return f"{round(100 * share, 6):zg}"


def percent(share: float, place: float) -> str:
    return f"{points(share, place)}%"


def wrapped(name: str, letters: int = LETTERS_IN_LINE) -> str:
    """A name over several lines, since cutting it short could make two names alike."""
    return textwrap.fill(" ".join(name.split()), letters, max_lines=6) or " "
