"""Which entries a report's figures show, and the style of each. No two have the same style."""

from statistics import fmean
from typing import Any

from gravity_env.arena import progress_plot
from gravity_training.benchmarking.report import FIXED, Report, Scope

# Okabe and Ito's colours and three of Tol's, for colour-blind readers. Grey is for fixed agents.
COLOURS = (*progress_plot.COLOURS[:6], "#000000", "#882255", "#999933", "#332288")
DASHES = ("-", "--", "-.")
MARKERS = "os^DvPX*<>p"

NEAREST = 3  # how many other entries are shown beside the user's, its baseline included
MAX_LEARNERS = len(COLOURS)
MAX_FIXED = 3

Style = dict[str, Any]


def shown_entries(report: Report) -> list[str]:
    """The user's entries first, and then those that were asked for, or else the nearest few.

    If none is the user's, they are the best of all. If some of the user's were asked for, the
    others of the user's stay out.
    """
    if report.show:
        asked_own = [name for name in report.own if name in report.show]
        return list(dict.fromkeys([*(asked_own or _leading_own(report)), *report.show]))
    own = _leading_own(report)
    others = [name for name in _best_first(report) if name not in report.own]
    if not own:
        learners = [name for name in others if report.kinds[name] != FIXED]
        fixed = [name for name in others if report.kinds[name] == FIXED]
        return learners[:MAX_LEARNERS] + fixed[:MAX_FIXED]
    baselines = [report.baselines.get(name) for name in own]
    others.sort(key=lambda name: (name not in baselines, _distance(report, own[0], name)))
    return own + others[:NEAREST]


def styles(report: Report, names: list[str]) -> dict[str, Style]:
    """The keywords of each entry's line. The user's are thicker, and fixed agents' are grey."""
    learners = [name for name in names if report.kinds[name] != FIXED]
    fixed = [name for name in names if report.kinds[name] == FIXED]
    found = {}
    for number, name in enumerate(learners):
        found[name] = style_number(number) | {"linewidth": 2.0 if name in report.own else 1.3}
    for number, name in enumerate(fixed):
        dashes = (0, (1 + 5 * number, 2))
        found[name] = {"color": "0.4", "linestyle": dashes, "marker": "", "linewidth": 1.0}
    return found


def style_number(number: int) -> Style:
    """A line's style. The three lists have coprime lengths, so 330 numbers differ in style."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "linestyle": DASHES[number % len(DASHES)],
        "marker": MARKERS[number % len(MARKERS)],
    }


def _leading_own(report: Report) -> list[str]:
    """The user's entries. If they would use up the colours, the latest and then the best."""
    has_other_learners = not set(report.own) >= set(report.learners)
    room = MAX_LEARNERS - NEAREST if has_other_learners else MAX_LEARNERS
    latest = report.suite.entries_to_run
    best_first = [name for name in _best_first(report) if name in report.own]
    kept = sorted(best_first, key=lambda name: name not in latest)[:room]
    return [name for name in report.own if name in kept]


def _best_first(report: Report) -> list[str]:
    """Every entry, in the order of the first column of the leaderboard that ranks it."""
    ranked = [row["algorithm"] for scope in report.scopes for row in report.ranking(*scope)]
    return list(dict.fromkeys(ranked))


def _distance(report: Report, first: str, second: str) -> float:
    """How far apart two entries' scores are, on average over the tasks that both ran."""
    distances = []
    for task in report.suite.tasks:
        rows = [report.row_of(name, Scope(task)) for name in (first, second)]
        if rows[0] and rows[1]:
            distances.append(abs(report.headline(rows[0]).value - report.headline(rows[1]).value))
    return fmean(distances) if distances else float("inf")
