"""The options and the output that the subcommands share."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from rich.console import Console

    from gravity_env import Game
    from gravity_env.agents.references import AgentReference
    from gravity_env.agents.replies import ReplyCounts

AgentArgument = Annotated[
    str, Argument(help="A bot, a checkpoint, a run folder or module:attribute.")
]
GameOption = Annotated[
    str | None,
    Option("--game", help="A game or a variant. By default, the one a checkpoint was trained on."),
]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="OPTION=VALUE", help="Set an option of the rules. Can be repeated."),
]
SeedOption = Annotated[int, Option(help="The same seed gives the same result.")]
ThreadsOption = Annotated[
    int | None, Option(help="How many threads to use. By default, one per core.")
]
WorkersOption = Annotated[
    int | None, Option(help="How many runs to train at once. By default, one per core.")
]
SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
RecordOption = Annotated[Path | None, Option(help="Record every game in this new file.")]
TrustOption = Annotated[
    bool,
    Option(
        "--trust",
        help="Allow loading files that run code: an SB3 .zip, or a file that names a module.",
    ),
]


def agents_and_game(
    agents: Iterable["str | AgentReference"],
    game: str | None,
    settings: list[str] | None,
    trust: bool = False,
) -> tuple[list["AgentReference"], "Game"]:
    """Resolve a command line's agents, and the game that `--game` and `--set` describe.

    Whatever those two options leave open is taken from the game that the agents were trained on.
    """
    from gravity_env.agents.registry import resolve_with_game
    from gravity_env.storage.documents import parse_settings

    return resolve_with_game(agents, game, trust, parse_settings(settings or ()))


def console(stderr: bool = False) -> "Console":
    """A console that prints text as it is, so that names cannot be taken for markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> None:
    """Print a table, at full width so that no cell is cut short.

    The first `names` columns hold names, and are aligned left. The others are aligned right.
    """
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, column in enumerate(columns):
        table.add_column(printable(column), justify="right" if number >= names else "left")
    for row in rows:
        table.add_row(*map(printable, row))

    output = console()
    output.width = 10_000
    output.print(table, "")


def print_training(trained_with: Mapping[str, Mapping[str, Any]]) -> None:
    """Print a line for each agent that was trained on other rules than those being played."""
    for name, options in trained_with.items():
        settings = ", ".join(f"{key}={json.dumps(value)}" for key, value in options.items())
        print(printable(f"{name} was trained on other rules: {settings}"))


def print_replies(replies: Mapping[str, "ReplyCounts"]) -> None:
    for sentence in reply_sentences(replies):
        print(printable(sentence))


def reply_sentences(replies: Mapping[str, "ReplyCounts"]) -> list[str]:
    """A sentence for each text agent: its replies, the invalid ones, and its random moves."""
    return [
        f"{name} gave {counts.replies:,} replies, of which {counts.invalid_replies:,} were "
        f"invalid. {counts.random_moves:,} of its moves were random."
        for name, counts in replies.items()
    ]


def printable(text: str) -> str:
    """Return `text` with its control characters escaped, so that they cannot affect a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def interval(ends: Sequence[float], style: str = ".1%") -> str:
    """Write an interval as "LOW to HIGH". `style` is the format of each end."""
    return f"{ends[0]:{style}} to {ends[1]:{style}}"


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float, float], None]]:
    """Show a progress bar on standard error, if that is a terminal.

    Yields a function `update(label, done, total)`. While the bar is open, standard output is
    redirected to standard error, so that an agent's prints cannot spoil the command's result.
    """
    from contextlib import redirect_stdout

    from rich import progress

    output = console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=output,
        transient=True,
        disable=not output.is_terminal,
    )
    with bar, redirect_stdout(sys.stderr):
        task = bar.add_task("starting", total=None)
        yield lambda label, done, total: bar.update(
            task, description=printable(label), completed=done, total=total
        )


@contextmanager
def progress_log() -> Iterator[Callable[[str, int, int], None]]:
    """Like `progress_bar`, but each label also stays as a line above the bar. For long jobs."""
    with progress_bar() as bar:

        def show(label: str, done: int, total: int) -> None:
            print(printable(f"[{done}/{total}] {label}"), file=sys.stderr)
            bar(f"{done} of {total} runs", done, total)

        yield show
