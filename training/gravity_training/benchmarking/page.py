"""A report as files: a CSV for each table, each figure as PNG and PDF, LaTeX, and a page."""

import base64
from importlib.metadata import version
from pathlib import Path

import jinja2
import matplotlib

from gravity_env.storage.files import replacing, write_csv, writing
from gravity_training.benchmarking import wording
from gravity_training.benchmarking.aggregates import RESAMPLES
from gravity_training.benchmarking.figures import STYLE, figures
from gravity_training.benchmarking.latex import latex_table
from gravity_training.benchmarking.report import Report


def write_report(report: Report, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name in (
        "improvement",
        "optimum",
        "profiles",
        "curves_by_steps",
        "curves_by_seconds",
    ):  # an edited suite may no longer have these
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
            for suffix in (".png", ".pdf"):
                with replacing(folder / f"{name}{suffix}") as draft:
                    figure.savefig(draft, dpi=150)
            picture = base64.b64encode((folder / f"{name}.png").read_bytes()).decode()
            pictures.append((caption, picture, round(100 * figure.get_figwidth())))
    template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    facts = {"release": version("gravity-env"), "resamples": RESAMPLES, "latex": latex}
    with replacing(folder / "index.html") as draft:
        page = template.render(
            report=report, suite=report.suite, pictures=pictures, wording=wording, **facts
        )
        draft.write_text(page, encoding="utf-8")
