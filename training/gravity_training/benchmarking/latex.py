"""A report's scores as a LaTeX table, for the package booktabs."""

from typing import Any

from gravity_training.benchmarking import wording
from gravity_training.benchmarking.report import Report

_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # After the end of a row, these two would be read as its arguments.
        "[": "{[}",
        "*": "{*}",
    }
)


def escaped(text: str) -> str:
    """`text` on one line, with nothing in it that LaTeX would act on."""
    spaced = "".join(letter if letter.isprintable() else " " for letter in text)
    return " ".join(spaced.split()).translate(_ESCAPES)


def latex_table(report: Report) -> str:
    """A row for each algorithm, the best first, and a column for each task."""
    tasks, rows = report.sections, {(row["task"], row["algorithm"]): row for row in report.summary}
    caption = "Win rate in percent: the interquartile mean of the runs"
    if len(report.suite.seeds) > 1:
        caption += f" ({wording.interval_name(report).lower()})"
    judges = wording.listed(list(dict.fromkeys(one.judge for one in report.suite.tasks.values())))
    caption += f", against {judges}. {wording.effort(report)}"
    if report.failures:
        caption += f" {wording.counted(len(report.failures), 'run')} failed, and scored 0."
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escaped(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * len(tasks)}}}",
        r"\toprule",
        _line("Algorithm", [escaped(wording.title(task)) for task in tasks]),
        r"\midrule",
    ]
    for name in (row["algorithm"] for row in report.ranking()):
        lines.append(_line(name, [_score(rows[task, name]) for task in tasks]))
    if best := report.optima:
        cells = [f"{100 * best[task]:.1f}" if task in best else "" for task in tasks]
        lines += [r"\midrule", _line("Perfect play", cells)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _line(name: str, cells: list[str]) -> str:
    return " & ".join([escaped(name), *cells]) + r" \\"


def _score(row: dict[str, Any]) -> str:
    ends = "" if row["low"] is None else f" ({100 * row['low']:.1f}--{100 * row['high']:.1f})"
    return f"{100 * row['iqm']:.1f}{ends}"
