"""Write the challenge's leaderboard and its picture into the manual, from the shipped results."""

import re
from pathlib import Path
from typing import Any

import matplotlib

from gravity_training.benchmarking import wording
from gravity_training.benchmarking.benchmark import report_of
from gravity_training.benchmarking.figures import STYLE, figures
from gravity_training.benchmarking.report import Report
from gravity_training.benchmarking.results_file import ResultsFile
from gravity_training.benchmarking.suite import load_suite

DOCS = Path(__file__).parents[1] / "docs"
MARKED = re.compile(r"(?<=<!-- leaderboard -->\n).*?(?=<!-- end of the leaderboard -->)", re.DOTALL)


def shipped_report() -> Report:
    suite, path = load_suite("challenge")
    return report_of(ResultsFile.read(path.with_suffix(".json")), "challenge", suite)


def leaderboard(report: Report) -> str:
    def cell(row: dict[str, Any] | None) -> str:
        if row is None:
            return ""
        value, low, high = (f"{100 * (one or 0):z.0f}" for one in report.headline(row))
        return f"**{value}** ({low} to {high})" if row["normalised_low"] else f"**{value}**"

    scopes, groups = wording.leaderboard(report)
    rows = [["Entry", *map(wording.column, scopes)], ["---", *["--:"] * len(scopes)]]
    for heading, entries in groups.items():
        rows.append([f"*{heading}*", *[""] * len(scopes)])
        rows += [[f"`{name}`", *map(cell, found)] for name, found in entries.items()]
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows) + "\n"


if __name__ == "__main__":
    report, page = shipped_report(), DOCS / "benchmarks.md"
    text = MARKED.sub(lambda _: leaderboard(report), page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")
    with matplotlib.rc_context(STYLE):
        curves = next(figure for name, _, figure in figures(report) if name == "curves_by_steps")
        curves.savefig(DOCS / "pictures" / "challenge.png", dpi=100)
