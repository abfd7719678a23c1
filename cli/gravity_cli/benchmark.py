"""`gravity benchmark`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_training.benchmarking.report import Report


def benchmark(
    suite: Annotated[str, Argument(help="A YAML file, or a shipped name: smoke or standard.")],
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
) -> None:
    """Compare algorithms over many seeds, and write a report."""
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
        )
    if as_json:
        common.print_json({name: getattr(report, name) for name in ("summary", "runs")})
    else:
        _print_summary(report)
        for place, result in report.failures.items():
            print(common.printable(f"{place}: {result}"))
        print(f"The report is {out / 'report' / 'index.html'}")
    if report.failures:
        raise Exit(1)


def _print_summary(report: "Report") -> None:
    from gravity_training.benchmarking import wording

    columns = ["Algorithm", "Runs", "Failed", "Win rate", wording.interval_name(report)]
    print(wording.effort(report), end="\n\n")
    for task in report.sections:
        setting = "" if task is None else f": {wording.setting(report, task)}"
        print(common.printable(wording.title(task) + setting))
        print(common.printable(wording.verdict(report, task)), end="\n\n")
        solved = ["Below optimum"] * (task in report.optima)
        common.print_table([*columns, *solved], map(_cells, report.ranking(task)))


def _cells(row: dict[str, Any]) -> list[str]:
    return [
        row["algorithm"],
        str(row["runs"]),
        str(row["failed"]),
        f"{row['iqm']:.1%}",
        "" if row["low"] is None else common.interval((row["low"], row["high"])),
        *([] if row["optimum"] is None else [f"{row['below_optimum']:.1%}"]),
    ]
