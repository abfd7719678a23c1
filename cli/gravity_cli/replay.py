"""`gravity replay`: check a game record, and print or animate its games."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gravity_cli import common


def replay(
    record: Annotated[Path, Argument(help="A file that --record wrote.")],
    number: Annotated[
        int | None, Option(help="Check and print only this game, counted from 1.")
    ] = None,
    boards: Annotated[bool, Option("--boards", help="Draw the board at each decision.")] = False,
    check: Annotated[bool, Option("--check", help="Only check the record.")] = False,
    gif: Annotated[
        Path | None, Option(help="Write one game to this new GIF: game --number, or the first.")
    ] = None,
    seconds: Annotated[float, Option(help="How long the GIF shows each move.")] = 0.8,
    trust: common.TrustOption = False,
) -> None:
    """Check a game record, and print it move by move."""
    from gravity_env import read_record
    from gravity_env.records.replay import read_game
    from gravity_env.storage.files import reserved

    if check:
        count = sum(1 for _ in read_record(record, trust))
        if number is not None:
            read_game(record, number, trust)
        print(f"The record is sound. Games: {count:,}.")
    elif gif:
        with reserved(gif) as path:
            game = read_game(record, 1 if number is None else number, trust)
            game.history().write_gif(path, seconds)
        print(f"Wrote game {game.number} to {path}")
    elif number is not None:
        print(*read_game(record, number, trust).narrate(boards), sep="\n", end="\n\n")
    else:
        # Check the whole record first, so that nothing of a damaged one is printed.
        for _ in read_record(record, trust):
            pass
        for game in read_record(record, trust):
            print(*game.narrate(boards), sep="\n", end="\n\n")
