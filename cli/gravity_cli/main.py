"""The `gravity` command: its subcommands, and how errors become messages and exit statuses."""

import io
import os
import sys
import warnings
from typing import Any

import typer

from gravity_cli.benchmark import benchmark
from gravity_cli.evaluate import evaluate
from gravity_cli.exploit import exploit
from gravity_cli.export import export
from gravity_cli.grade import grade
from gravity_cli.play import play
from gravity_cli.replay import replay
from gravity_cli.solve import solve
from gravity_cli.tournament import tournament
from gravity_cli.train import train
from gravity_cli.tune import tune

app = typer.Typer(
    help="Train, evaluate and rate agents for Gaining Gravity and Gravity Delta.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing Rich would double the time that --help takes
)
for command in (
    train,
    evaluate,
    tournament,
    play,
    replay,
    solve,
    grade,
    exploit,
    benchmark,
    tune,
    export,
):
    app.command()(command)


_default_format_warning = warnings.formatwarning


def _format_warning(
    message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any
) -> str:
    """Show this package's warnings without a file and a line, since they are meant for users."""
    if category.__module__.startswith("gravity_"):
        return f"Warning: {message}\n"
    return _default_format_warning(message, category, *args, **kwargs)


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, or else the one on the command line.

    Bad input ends in one message and exit status 2, and a failed run in status 1. Status 3 is for
    an agent that does not pass `--at-least`.
    """
    # The work is spread over games. Threads inside each small matrix product would only compete.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # for agents given as module:attribute
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale cannot spell
    warnings.formatwarning = _format_warning

    try:
        app(arguments, prog_name="gravity")
    except Exception as error:
        from gravity_env.errors import GravityError, InputError

        if not isinstance(error, GravityError | OSError):
            raise
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        else:
            message = str(error)
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
