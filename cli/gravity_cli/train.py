"""`gravity train`: run a training config, and show its progress."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_training.run.loop import Status

EXIT_INTERRUPTED = 130  # the status that a shell gives for Ctrl-C


def train(
    config: Annotated[
        str, Argument(help="A YAML file, or a shipped config's name, such as quickstart.")
    ],
    overrides: Annotated[
        list[str] | None,
        Argument(
            metavar="[KEY=VALUE]...",
            help="Settings to override, such as seed=1 or options.players=3.",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(help="The run folder. By default a new one under runs/.")
    ] = None,
    resume: Annotated[
        bool,
        Option(
            "--resume",
            help="Continue the run in --out, or else this config's latest run. "
            "If there is none, start one.",
        ),
    ] = False,
    allow_edited_code: Annotated[
        bool,
        Option("--allow-edited-code", help="Resume although your code has changed since the save."),
    ] = False,
    trust: common.TrustOption = False,
) -> None:
    """Train an agent."""
    import gravity_training
    from gravity_env.agents.registry import resolve
    from gravity_training.run_folder import RunFolder

    settings = gravity_training.load_config(config, overrides or ())
    folder = out or _default_folder(config, resume)

    # Without a terminal there is no bar, so a line is printed at each tenth of the run.
    output = common.console(stderr=True)
    tenths_shown = -1
    execution_shown = None
    with common.progress_bar() as bar:

        def show_progress(status: "Status") -> None:
            nonlocal tenths_shown, execution_shown
            tenths = min(10, 10 * status.timesteps // status.total)
            with suppress(OSError):  # a terminal that has closed must not keep the run from saving
                if status.execution != execution_shown:
                    output.print(status.execution)
                bar(_summary(status), status.timesteps, status.total)
                if not output.is_terminal and tenths > tenths_shown:
                    output.print(f"{tenths / 10:4.0%} done: {_summary(status)}")
            tenths_shown = tenths
            execution_shown = status.execution

        run = gravity_training.train(
            settings, folder, resume, show_progress, trust, allow_edited_code
        )

    verb = "Trained" if run.finished else "Stopped after"
    print(f"{verb} {run.timesteps:,} steps in {run.seconds:.0f} s; saved in {run.folder}")

    stored = RunFolder(run.folder)
    name = shlex.quote(stored.name)
    if stored.holds_an_agent():
        against = shlex.quote(settings.evaluation.opponents[0])
        flag = " --trust" if trust or resolve(stored.agent()).needs_trust() else ""
        print(f"To evaluate it: gravity evaluate {name} --against {against}{flag}")
    if not run.finished:
        if stored.resume.exists():
            flag = " --trust" if trust else ""
            print(f"To continue: gravity train {name} --resume{flag}")
        raise Exit(EXIT_INTERRUPTED)


def _default_folder(config: str, resume: bool) -> Path:
    """The run folder when `--out` is not given.

    To resume, that is the run that `config` itself names, or else the config's latest run under
    runs/. Otherwise it is a new folder there.
    """
    from gravity_training.run_folder import CONFIG, RunFolder, numbered

    given = Path(os.path.expanduser(config))
    named_run = RunFolder(given.parent if given.name == CONFIG else given)
    if resume and named_run.command.exists():
        return named_run.path
    latest, unused = numbered(Path("runs", given.stem))
    return latest if resume and latest else unused


def _summary(status: "Status") -> str:
    """A line of progress. It has no win rate if the learner has played no games."""
    pace = f"{status.timesteps:,} steps, {status.speed:,.0f}/s"
    if status.win_rate is None:
        return pace
    return f"win rate {status.win_rate:5.1%}, {pace}"
