"""`gravity benchmark`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_training.benchmarking.report import Report


def benchmark(
    suite: Annotated[
        str, Argument(help="A YAML file, or a shipped name: challenge, smoke or standard.")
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
            help="Run only this, and place it among the suite's baselines: module:attribute, an "
            "algorithm of ours, a config file or an agent. Give it settings as entry.KEY=VALUE.",
        ),
    ] = None,
    merge: Annotated[
        list[Path] | None,
        Option(help="A benchmark's folder, or its results.json, whose runs join the report."),
    ] = None,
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
            entry=entry,
            merge=merge or (),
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

    def cells(row: dict[str, Any]) -> list[str]:
        return [
            row["algorithm"],
            *(f"{row[key]:,}" for key in ("runs", "failed", "steps")),
            wording.score(report, report.headline(row)[0]),
            wording.interval(report, row),
            wording.raw(report, row),
        ]

    score_columns = [wording.score_name(report), "95% interval", ""]
    print(wording.effort(report), end="\n\n")
    for scope in reversed(report.scopes):  # the widest last, where the eye is
        setting = f": {wording.setting(report, scope.task)}" if scope.task else ""
        print(common.printable(wording.title(scope) + setting))
        said = f"{wording.verdict(report, *scope)} {wording.omissions(report, *scope)}"
        print(common.printable(said.strip()), end="\n\n")
        rows = []
        for heading, group in wording.groups(report, scope).items():
            if heading:
                rows.append([f"{heading}:"])
            rows += map(cells, group)
        common.print_table(["Algorithm", "Runs", "Failed", "Steps", *score_columns], rows)
