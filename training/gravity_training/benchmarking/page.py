"""A report as files: a CSV for each table, each figure as PNG and PDF, LaTeX, and a page."""

from base64 import b64encode
from importlib.metadata import version
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

from gravity_env.storage.files import replacing, write_csv, writing
from gravity_training.benchmarking import selection, sweep_figures, tables, wording
from gravity_training.benchmarking.figures import STYLE, figures
from gravity_training.benchmarking.latex import latex_table
from gravity_training.benchmarking.report import Report

# The tables and figures that not every report has. An earlier report may have left them behind.
_OPTIONAL = (
    *("improvement", "optimum", "profiles", "curves_by_steps", "curves_by_seconds"),
    *("changes", "differences", f"{sweep_figures.PREFIX}*"),
)


class _Picture(NamedTuple):
    """A figure as the page holds it: two PNG files in base64, of which a browser shows one."""

    name: str
    caption: str
    width: int  # of the wide one, in the page's pixels
    wide: str
    narrow: str

    @property
    def is_of_sweep(self) -> bool:
        return self.name.startswith(sweep_figures.PREFIX)


def write_report(report: Report, folder: Path) -> None:
    """Write a report's files into `folder`, in place of an earlier report's."""
    folder.mkdir(exist_ok=True)
    for pattern, suffix in product(_OPTIONAL, (".csv", ".png", ".pdf")):
        for path in folder.glob(pattern + suffix):
            path.unlink()
    for name, rows in report.tables().items():
        if rows:
            write_csv(folder / f"{name}.csv", [list(rows[0]), *(row.values() for row in rows)])
    latex = latex_table(report)
    with writing(folder / "summary.tex") as file:
        file.write(latex)
    template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = template.render(
        report=report,
        pictures=_write_figures(report, folder),
        shown=selection.shown_entries(report),
        tables=tables,
        wording=wording,
        release=version("gravity-env"),
        latex=latex,
    )
    with writing(folder / "index.html") as file:
        file.write(page)


def _write_figures(report: Report, folder: Path) -> list[_Picture]:
    """Write each figure as PNG and as PDF, and return what the page shows of them."""
    pictures = []
    with matplotlib.rc_context(STYLE):
        both = zip(figures(report), figures(report, is_narrow=True), strict=True)
        for (name, caption, figure), (_, _, narrow) in both:
            contents = {kind: _drawn(figure, kind) for kind in ("png", "pdf")}
            for kind, content in contents.items():
                with replacing(folder / f"{name}.{kind}") as draft:
                    draft.write_bytes(content)
            wide_png = b64encode(contents["png"]).decode()
            narrow_png = b64encode(_drawn(narrow, "png")).decode()
            width = round(100 * figure.get_figwidth())  # the page shows 100 pixels to the inch
            pictures.append(_Picture(name, caption, width, wide_png, narrow_png))
    return pictures


def _drawn(figure: Figure, kind: str) -> bytes:
    """The content of a figure's file.

    It is drawn in memory, since matplotlib's PDF writer hides a full disk behind its own errors.
    """
    content = BytesIO()
    figure.savefig(content, format=kind, dpi=150)
    figure.set_layout_engine("none")  # it is laid out now, and doing that again would be slow
    return content.getvalue()
