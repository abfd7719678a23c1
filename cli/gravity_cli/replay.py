"""`gravity replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def replay(
    record: Annotated[Path, Argument(help="A file that --record wrote.")],
    number: Annotated[int | None, Option(help="Print only this game, counted from 1.")] = None,
    boards: Annotated[bool, Option("--boards", help="Draw the board at each decision.")] = False,
    check: Annotated[bool, Option("--check", help="Only check the record.")] = False,
    gif: Annotated[
        Path | None, Option(help="Write the first game, or --number, to this new GIF instead.")
    ] = None,
    seconds: Annotated[float, Option(help="How long the GIF shows each move.")] = 0.8,
) -> None:
    """Check a game record, and print it move by move."""
    from gravity_env import read_record
    from gravity_env.errors import whole_number
    from gravity_env.files import new_file

    if gif:
        gif, number = new_file(gif), 1 if number is None else number
    count = sum(1 for _ in read_record(record))  # so that nothing of a damaged record is printed
    if number is not None:
        whole_number("--number", number, 1, count)
    if check:
        print(f"The record is sound. Games: {count:,}.")
        return
    for game in read_record(record):
        if gif and number == game.number:
            game.story().write_gif(gif, seconds)
            print(f"Wrote game {number} to {gif}")
        elif number in (None, game.number):
            print(*game.narrate(boards), sep="\n", end="\n\n")
        if number == game.number:
            break
