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
    """A row for each algorithm, the best first, and a column for each track or else each task."""
    scopes, groups = wording.leaderboard(report)
    caption = "Normalised score" if report.is_normalised else "Win rate in percent"
    caption += ": the interquartile mean of a task's runs"
    if len(report.suite.tasks) > 1:
        caption += ", averaged over tasks and tracks"
    if wording.seed_counts(report) != [1]:
        caption += " (95% interval)"
    judges = dict.fromkeys(name for task in report.suite.tasks.values() for name in task.judges)
    caption += f", against {wording.listed(list(judges))}. {wording.effort(report)}"
    if report.failures:
        caption += f" {wording.counted(len(report.failures), 'run')} failed, and scored 0."
    caption = " ".join([caption, *wording.left_out(report)])
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escaped(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * len(scopes)}}}",
        r"\toprule",
        _line("Algorithm", [escaped(wording.column(scope)) for scope in scopes]),
    ]
    for heading, entries in groups.items():
        lines.append(r"\midrule")
        if heading:
            lines.append(rf"\multicolumn{{{len(scopes) + 1}}}{{l}}{{\emph{{{heading}}}}} \\")
        lines += [_line(name, [_score(report, r) for r in rows]) for name, rows in entries.items()]
    if (best := report.optima) and not report.is_normalised:
        cells = [f"{100 * best[task]:.1f}" if task in best else "" for task, _ in scopes]
        lines += [r"\midrule", _line("Perfect play", cells)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _line(name: str, cells: list[str]) -> str:
    return " & ".join([escaped(name), *cells]) + r" \\"


def _score(report: Report, row: dict[str, Any] | None) -> str:
    if row is None:
        return ""
    value, low, high = (
        None if one is None else f"{100 * one:z.1f}" for one in report.headline(row)
    )
    return f"{value} ({low}--{high})" if low else str(value)
