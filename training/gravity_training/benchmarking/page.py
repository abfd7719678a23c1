"""A report as files: a CSV for each table, each figure as PNG and PDF, LaTeX, and a page."""

import base64
from importlib.metadata import version
from io import BytesIO
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from gravity_env.storage.files import replacing, write_csv, writing
from gravity_training.benchmarking import wording
from gravity_training.benchmarking.figures import STYLE, figures
from gravity_training.benchmarking.latex import latex_table
from gravity_training.benchmarking.report import Report

# The tables and figures that not every report has. An earlier report may have left them behind.
_OPTIONAL = ("improvement", "optimum", "profiles", "curves_by_steps", "curves_by_seconds")


def write_report(report: Report, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name in _OPTIONAL:
        for suffix in (".csv", ".png", ".pdf"):
            (folder / f"{name}{suffix}").unlink(missing_ok=True)
    for name, rows in report.tables().items():
        if rows:
            write_csv(folder / f"{name}.csv", [list(rows[0]), *(row.values() for row in rows)])
    latex = latex_table(report)
    with writing(folder / "summary.tex") as file:
        file.write(latex)
    pictures = []
    with matplotlib.rc_context(STYLE):
        for name, caption, figure in figures(report):
            png = _save(figure, folder / f"{name}.png")
            _save(figure, folder / f"{name}.pdf")
            width = round(100 * figure.get_figwidth())
            pictures.append((caption, base64.b64encode(png).decode(), width))
    template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = template.render(
        report=report,
        suite=report.suite,
        pictures=pictures,
        wording=wording,
        release=version("gravity-env"),
        latex=latex,
    )
    with writing(folder / "index.html") as file:
        file.write(page)


def _save(figure: Figure, path: Path) -> bytes:
    """Write a figure, and return the file's content.

    It is drawn in memory, since matplotlib's PDF writer hides a full disk behind its own errors.
    """
    content = BytesIO()
    figure.savefig(content, format=path.suffix[1:], dpi=150)
    with replacing(path) as draft:
        draft.write_bytes(content.getvalue())
    return content.getvalue()
