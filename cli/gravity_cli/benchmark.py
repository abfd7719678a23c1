"""`gravity benchmark`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_training.benchmarking.report import Report
    from gravity_training.benchmarking.tables import Cell, Table


def benchmark(
    suite: Annotated[
        str,
        Argument(
            metavar="SUITE_OR_CONFIG",
            help="A suite's YAML file, or a shipped one: challenge, smoke or standard. "
            "Or a training config, to run it with five seeds.",
        ),
    ],
    overrides: Annotated[
        list[str] | None,
        Argument(metavar="[KEY=VALUE]...", help="Such as seeds=10 or budget.steps=5e6."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="The folder to fill or continue. By default runs/benchmark-NAME.")
    ] = None,
    workers: common.WorkersOption = None,
    scheduler: common.SchedulerOption = None,
    as_json: common.JsonOption = False,
    force: Annotated[bool, Option("--force", help="Repeat the runs that are stored too.")] = False,
    trust: common.TrustOption = False,
    entry: Annotated[
        str | None,
        Option(
            "--with",
            help="Run only this, and place it among the suite's baselines: one of those, "
            "module:attribute, an algorithm of ours, a config file or an agent. Change its "
            "settings with entry.KEY=VALUE.",
        ),
    ] = None,
    merge: Annotated[
        list[Path] | None,
        Option(help="A benchmark's folder, or its results.json, whose runs join the report."),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=[VALUES]",
            help="Run an entry for each value, as in 'hyperparameters.ent_coef=[0, 0.01]'. "
            "Repeat it for every combination of several keys.",
        ),
    ] = None,
    show: Annotated[
        list[str] | None,
        Option(
            metavar="ENTRY",
            help="Show this in the figures beside your entries, in place of the nearest few. "
            "Repeat it for more.",
        ),
    ] = None,
) -> None:
    """Compare algorithms or settings over many seeds, and write a report."""
    import gravity_training

    out = out or Path("runs", f"benchmark-{Path(suite).stem}")
    with common.progress_log() as progress:
        report = gravity_training.benchmark(
            suite,
            out,
            overrides or (),
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            force=force,
            trust=trust,
            entry=entry,
            merge=merge or (),
            sweep=sweep or (),
            show=show or (),
        )
    if as_json:
        names = ("summary", "runs", "settings", "changes", "differences")
        common.print_json({name: getattr(report, name) for name in names})
    else:
        _print_summary(report)
        for place, result in report.failures.items():
            print(common.printable(f"{place}: {result}"))
        print(f"The report is {out / 'report' / 'index.html'}")
    if report.failures:
        raise Exit(1)


def _print_summary(report: "Report") -> None:
    """The page's tables. The widest scores come last, where the eye is."""
    from gravity_training.benchmarking import tables, wording

    has_several_tasks = len(report.suite.tasks) > 1
    for scope in report.scopes:
        if scope.task:
            facts = tables.facts(report, scope.task).items()
            _print_lines(scope.task, *(f"  {heading}: {text}." for heading, text in facts))
            if has_several_tasks:
                _print_table(tables.ranking(report, scope), with_note=False)
    _print_table(tables.tracks(report))
    _print_lines(wording.subject(report), wording.effort(report), *wording.left_out(report))
    for table in (tables.scores, tables.sweep, tables.changes, tables.differences):
        _print_table(table(report))
    _print_lines(*tables.baselines_without_runs(report), *wording.verdict(report))


def _print_lines(*lines: str) -> None:
    print(*map(common.printable, lines), sep="\n", end="\n\n")


def _print_table(table: "Table | None", with_note: bool = True) -> None:
    if table is None:
        return
    # What goes with a row's name would push the numbers out of view, so it follows them.
    remarks = [row.cells[0].detail for group in table.groups.values() for row in group]
    width = max(map(len, remarks), default=0)
    rows = []
    for heading, group in table.groups.items():
        if heading:
            rows.append([f"{heading}:"])
        for name, *cells in (row.cells for row in group):
            rows.append([name.text, *map(_cell_as_text, cells), name.detail.ljust(width)])
    common.print_table([*table.columns, ""], rows, table.names)
    note = f"{table.note} A * marks {table.mark}." if table.has_marks else table.note
    if with_note and note:
        _print_lines(note.strip())


def _cell_as_text(cell: "Cell") -> str:
    text = f"*{cell.text}" if cell.is_marked else cell.text
    return f"{text} ({cell.detail})" if text and cell.detail else text or cell.detail
