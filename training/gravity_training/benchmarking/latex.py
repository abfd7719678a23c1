"""A report's scores as LaTeX tables that fit an article's page. They need the package booktabs."""

import math
import re
import unicodedata
from collections.abc import Iterator

from gravity_training.benchmarking import tables, wording
from gravity_training.benchmarking.report import Report, Scope

MAX_COLUMNS = 5  # of scores. Further ones go into another table
MAX_LINES = 36  # of text in the entries' rows, likewise
LETTERS_IN_NAME = 20  # a longer name gets a column that wraps
LETTERS_IN_WORD = 12  # a longer word may be broken anywhere
LETTERS_IN_LINE = 70  # across an article's page, in the tables' font

_ESCAPES = {mark: f"\\{mark}" for mark in "#$%&_{}"} | {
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
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_ESCAPES |= {
    chr(0x3B1 + number): f"$\\{name}$"
    for number, name in enumerate(_GREEK.split())
    if name != "omicron"  # LaTeX has no command for it
}
# The letters beyond ASCII that pdfLaTeX has in its default font encoding.
_ACCENTED = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßčěłńřśšźžż"


def escaped(text: str) -> str:
    """`text` on one line, with nothing in it that LaTeX would act on or has no letter for."""
    composed = unicodedata.normalize("NFC", text)
    spaced = "".join(letter if letter.isprintable() else " " for letter in composed)
    letters = "".join(map(_escaped_letter, " ".join(spaced.split())))
    return re.sub("-(?=-)", "-{}", letters)  # two hyphens would be a dash


def latex_table(report: Report) -> str:
    """A row for each entry, the best first, and a column for each track or else each task."""
    scopes, groups = wording.leaderboard(report)
    entries = [(heading, name) for heading, group in groups.items() for name in group]
    best = {
        scope: {name for group in groups.values() for name in tables.best_of(report, group, scope)}
        for scope in scopes
    }
    caption = _caption(report, has_bold=any(best.values()))
    # A row has a line for its scores and one for their intervals, or more for a long name.
    longest_name = max(len(name) for _, name in entries)
    most_rows = MAX_LINES // max(2, math.ceil(longest_name / LETTERS_IN_NAME))
    lines = [r"% Needs \usepackage{booktabs}"]
    for first_column in range(0, len(scopes), MAX_COLUMNS):
        columns = {one: best[one] for one in scopes[first_column : first_column + MAX_COLUMNS]}
        for first_row in range(0, len(entries), most_rows):
            lines += _table(report, caption, columns, entries[first_row : first_row + most_rows])
            caption = "The table before, continued."
    return "\n".join([*lines, ""])


def _escaped_letter(letter: str) -> str:
    if letter in _ESCAPES:
        return _ESCAPES[letter]
    if letter.isascii() or letter.lower() in list(_ACCENTED):
        return letter
    return f"(U+{ord(letter):04X})"


def _caption(report: Report, has_bold: bool) -> str:
    measure = "Scores" if report.is_normalised else "Win rates in percent"
    said = [f"{measure} on {wording.subject(report)}"]
    if report.is_normalised:
        said.append(wording.meaning_of_scores(report))
    else:
        judges = dict.fromkeys(name for task in report.suite.tasks.values() for name in task.judges)
        said.append(f"The test is against {wording.listed(list(judges))}.")
    said.append(wording.effort(report))
    said.append("A task has the interquartile mean of its runs.")
    if any(task.track for task in report.suite.tasks.values()):
        said.append("A track has the mean of its tasks, and all tracks count equally.")
    elif len(report.suite.tasks) > 1:
        said.append("The first column is the mean over the tasks.")
    if wording.seed_counts(report) != [1]:
        said.append("Brackets hold 95% intervals.")
    if has_bold:
        said.append(f"Bold marks {tables.scores(report).mark}.")
    if not all(report.row_of(name, one) for name in report.kinds for one in report.main_scopes):
        said.append("An entry has n/a where it did not run every task of the column.")
    if report.failures:
        said.append(f"{wording.counted(len(report.failures), 'run')} failed, and counted as 0.")
    return " ".join([*said, *wording.left_out(report)])


def _table(
    report: Report, caption: str, best: dict[Scope, set[str]], entries: list[tuple[str, str]]
) -> Iterator[str]:
    """The lines of one table. `best` has its columns, each with the entries to set in bold."""
    has_long_name = any(len(name) > LETTERS_IN_NAME for _, name in entries)
    # These widths are shares of a line. The rest of it is the space between the columns.
    names_width = min(0.5, 0.95 - 0.13 * len(best))
    score_width = (0.98 - names_width) / len(best) - 0.02
    names_column = rf"p{{{names_width:.2f}\linewidth}}" if has_long_name else "l"
    yield r"\begin{table}[htbp]"
    yield r"\centering\small\setlength{\tabcolsep}{3pt}\setlength{\belowcaptionskip}{6pt}"
    yield rf"\caption{{{escaped(caption)}}}"
    yield rf"\begin{{tabular}}{{@{{}}{names_column}{'c' * len(best)}@{{}}}}"
    yield r"\toprule"
    yield _line("Entry", [_heading(wording.column(scope), score_width) for scope in best])
    last_heading = None
    for heading, name in entries:
        if heading != last_heading:
            yield r"\midrule"
            if heading:
                yield rf"\multicolumn{{{len(best) + 1}}}{{@{{}}l}}{{\emph{{{heading}}}}} \\"
        last_heading = heading
        cells = [_score(report, name, scope, name in bold) for scope, bold in best.items()]
        yield _line(_wrapping(name) if has_long_name else escaped(name), cells)
    optima = [report.optima.get(scope.task or "") for scope in best]
    if any(optima) and not report.is_normalised:
        yield r"\midrule"
        yield _line("Perfect play", [_number(rate) if rate else "" for rate in optima])
    yield r"\bottomrule"
    yield r"\end{tabular}"
    yield r"\end{table}"


def _line(name: str, cells: list[str]) -> str:
    return " & ".join([name, *cells]) + r" \\"


def _heading(text: str, width: float) -> str:
    """A column's heading, over several lines if it is wider than this share of a line."""
    if len(text) <= max(10, width * LETTERS_IN_LINE):
        return escaped(text)
    return rf"\parbox[b]{{{width:.2f}\linewidth}}{{\centering {_breakable(text)}}}"


def _wrapping(name: str) -> str:
    return rf"\raggedright {_breakable(name)}"


def _breakable(text: str) -> str:
    """`text` escaped, and free to break after punctuation, or within a very long word."""
    parts = []
    for word in re.findall(r"[^\s._:=/]+[._:=/]?\s*|.", " ".join(text.split())):
        parts += [word] if len(word) <= LETTERS_IN_WORD else re.findall(".{1,5} ?", word)
    joints = (" " if part.endswith(" ") else r"\allowbreak{}" for part in parts)
    joined = "".join(escaped(part) + joint for part, joint in zip(parts, joints, strict=True))
    return joined.removesuffix(r"\allowbreak{}")


def _score(report: Report, name: str, scope: Scope, is_bold: bool) -> str:
    """A score, with its interval under it."""
    row = report.row_of(name, scope)
    if row is None:
        return "n/a"
    value, low, high = report.headline(row)
    score = rf"\textbf{{{_number(value)}}}" if is_bold else _number(value)
    if low is None or high is None:
        return score
    ends = rf"{{\scriptsize [{_number(low)}, {_number(high)}]}}"
    return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{score}\\[-2pt]{ends}\end{{tabular}}"


def _number(share: float) -> str:
    """A share in points, with a true minus sign, since a hyphen would be too short."""
    return f"{100 * share:z.1f}".replace("-", "$-$")
