"""`gravity replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def replay(
    record: Annotated[Path, Argument(help="A file that --record wrote.")],
    number: Annotated[int | None, Option(help="Check and print only this game, from 1.")] = None,
    boards: Annotated[bool, Option("--boards", help="Draw the board at each decision.")] = False,
    check: Annotated[bool, Option("--check", help="Only check the record.")] = False,
    gif: Annotated[
        Path | None, Option(help="Write the first game, or --number, to this new GIF instead.")
    ] = None,
    seconds: Annotated[float, Option(help="How long the GIF shows each move.")] = 0.8,
) -> None:
    """Check a game record, and print it move by move."""
    from gravity_env import read_record
    from gravity_env.arena.replay import read_game
    from gravity_env.files import reserved

    if check:
        count = sum(1 for _ in read_record(record))
        if number is not None:
            read_game(record, number)
        print(f"The record is sound. Games: {count:,}.")
    elif gif:
        with reserved(gif) as path:
            game = read_game(record, 1 if number is None else number)
            game.history().write_gif(path, seconds)
        print(f"Wrote game {game.number} to {path}")
    elif number is not None:
        print(*read_game(record, number).narrate(boards), sep="\n", end="\n\n")
    else:
        for _ in read_record(record):  # so that nothing of a damaged record is printed
            pass
        for game in read_record(record):
            print(*game.narrate(boards), sep="\n", end="\n\n")
