"""`gravity benchmark`: run a suite, and print its report's tables."""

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
            help="A suite's YAML file, or the name of a shipped suite: challenge, smoke or "
            "standard. A training config is also accepted, and is run with five seeds.",
        ),
    ],
    overrides: Annotated[
        list[str] | None,
        Argument(
            metavar="[KEY=VALUE]...",
            help="Settings to override, such as seeds=10 or budget.steps=5e6.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="The output folder, to start or to continue. By default, runs/benchmark-NAME."),
    ] = None,
    workers: common.WorkersOption = None,
    scheduler: common.SchedulerOption = None,
    as_json: common.JsonOption = False,
    force: Annotated[
        bool, Option("--force", help="Also repeat the runs whose results are stored.")
    ] = False,
    trust: common.TrustOption = False,
    entry: Annotated[
        str | None,
        Option(
            "--with",
            help="Run only this entry, and rank it among the suite's baselines. It can be a "
            "baseline's name, module:attribute, a built-in algorithm, a config file or an agent. "
            "Change its settings with entry.KEY=VALUE.",
        ),
    ] = None,
    merge: Annotated[
        list[Path] | None,
        Option(help="Add the runs of this benchmark folder, or results.json, to the report."),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=[VALUES]",
            help="Run an entry for each value, as in 'hyperparameters.ent_coef=[0, 0.01]'. "
            "Repeat the option to run every combination of several keys.",
        ),
    ] = None,
    show: Annotated[
        list[str] | None,
        Option(
            metavar="ENTRY",
            help="Show this entry beside yours in the figures, in place of the few nearest ones. "
            "Can be repeated.",
        ),
    ] = None,
) -> None:
    """Compare algorithms or settings over many seeds, in a report."""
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
    """Print the report's tables. The overall scores come last, so that they stay on the screen."""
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
    for make_table in (tables.scores, tables.sweep, tables.changes, tables.differences):
        _print_table(make_table(report))
    _print_lines(*tables.baselines_without_runs(report), *wording.verdict(report))


def _print_lines(*lines: str) -> None:
    print(*map(common.printable, lines), sep="\n", end="\n\n")


def _print_table(table: "Table | None", with_note: bool = True) -> None:
    if table is None:
        return

    # A remark beside a row's name would push the numbers out of view, so it gets the last column.
    remarks = [row.cells[0].detail for group in table.groups.values() for row in group]
    width = max(map(len, remarks), default=0)
    rows = []
    for heading, group in table.groups.items():
        if heading:
            rows.append([f"{heading}:"])
        for row in group:
            name, *cells = row.cells
            rows.append([name.text, *map(_cell_as_text, cells), name.detail.ljust(width)])
    common.print_table([*table.columns, ""], rows, table.names)

    note = f"{table.note} A * marks {table.mark}." if table.has_marks else table.note
    if with_note and note:
        _print_lines(note.strip())


def _cell_as_text(cell: "Cell") -> str:
    text = f"*{cell.text}" if cell.is_marked else cell.text
    if text and cell.detail:
        return f"{text} ({cell.detail})"
    return text or cell.detail
