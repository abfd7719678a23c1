"""Write the challenge's leaderboard, picture and README headline, from the shipped results."""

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
from tools.measurements import markdown_table, publish

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
README = ROOT / "README.md"
HEADLINE = re.compile(r"(?<=100 the ceiling, the overall scores are\n  ).*")  # a line of the README


def shipped_report() -> Report:
    suite, path = load_suite("challenge")
    return report_of(ResultsFile.read(path.with_suffix(".json")), "challenge", suite)


def leaderboard(report: Report) -> str:
    """The table of all tasks and each track, in Markdown."""
    scopes, groups = wording.leaderboard(report)
    rows = []
    for heading, entries in groups.items():
        rows.append([f"*{heading}*", *[""] * len(scopes)])
        for name, summaries in entries.items():
            rows.append([f"`{name}`", *(_cell(report, summary) for summary in summaries)])
    return markdown_table(["Entry", *map(wording.column, scopes)], rows)


def headline(report: Report) -> str:
    """The overall score of each learner that has one, and that of the best bot."""
    rows = report.ranking()
    learners = [row for row in rows if row["algorithm"] in report.learners]
    bot = next(row for row in rows if row["algorithm"] not in report.learners)
    scores = ", ".join(f"`{row['algorithm']}` {row['normalised']:.0f}" for row in learners)
    return f"{scores}. The scripted `{bot['algorithm']}` has {bot['normalised']:.0f}."


def _rewrite_headline(text: str) -> None:
    readme = README.read_text(encoding="utf-8")
    README.write_text(HEADLINE.sub(lambda _: text, readme), encoding="utf-8")


def _cell(report: Report, summary: dict[str, Any] | None) -> str:
    if summary is None:
        return ""
    value, low, high = report.headline(summary)
    if low is None or high is None:
        return f"**{100 * value:z.0f}**"
    return f"**{100 * value:z.0f}** ({100 * low:z.0f} to {100 * high:z.0f})"


if __name__ == "__main__":
    report = shipped_report()
    publish("leaderboard", leaderboard(report))
    _rewrite_headline(headline(report))
    with matplotlib.rc_context(STYLE):
        curves = next(figure for name, _, figure in figures(report) if name == "curves_by_steps")
        curves.savefig(DOCS / "pictures" / "challenge.png", dpi=100)
