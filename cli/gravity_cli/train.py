"""`gravity train`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_training.monitor import Status


def train(
    config: Annotated[str, Argument(help="A YAML file, or a shipped name such as quickstart.")],
    overrides: Annotated[
        list[str] | None,
        Argument(metavar="[KEY=VALUE]...", help="Such as seed=1 or options.players=3."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="The run folder. By default a new one under runs/.")
    ] = None,
) -> None:
    """Train an agent."""
    import gravity_training

    settings = gravity_training.load_config(config, overrides or ())
    folder = out or gravity_training.run_folder.unused(Path("runs", Path(config).stem))
    output, tenths = common.console(stderr=True), -1
    with common.progress_bar() as bar:

        def show(status: "Status") -> None:
            nonlocal tenths
            bar(_summary(status), status.timesteps, status.total)
            if not output.is_terminal and tenths < (
                tenths := 10 * status.timesteps // status.total
            ):
                output.print(f"{min(tenths, 10) / 10:4.0%} {_summary(status)}")

        run = gravity_training.train(settings, folder, progress=show)

    verb = "Trained" if run.finished else "Stopped after"
    print(f"{verb} {run.timesteps:,} steps in {run.seconds:.0f} s; saved in {run.folder}")
    print(f"To evaluate it: gravity evaluate {shlex.quote(str(run.folder))} --against greedy")
    if not run.finished:
        raise Exit(130)


def _summary(status: "Status") -> str:
    wins = "-" if status.win_rate is None else f"{status.win_rate:.1%}"
    return f"win rate {wins:>5}, {status.timesteps:,} steps, {status.speed:,.0f}/s"
