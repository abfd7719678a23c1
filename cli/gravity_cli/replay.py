"""`gravity replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def replay(
    record: Annotated[Path, Argument(help="A file that --record wrote.")],
    number: Annotated[int | None, Option(help="Print only this game, counted from 1.")] = None,
    boards: Annotated[bool, Option("--boards", help="Draw the board at each decision.")] = False,
    check: Annotated[bool, Option("--check", help="Only check the record.")] = False,
) -> None:
    """Check a game record against the rules, and print it move by move."""
    from gravity_env import read_record
    from gravity_env.errors import whole_number

    count = sum(1 for _ in read_record(record))  # so that nothing of a damaged record is printed
    if number is not None:
        whole_number("--number", number, 1, count)
    if check:
        print(f"The record is sound. Games: {count:,}.")
        return
    for game in read_record(record):
        if number in (None, game.number):
            print(*game.narrate(boards), sep="\n", end="\n\n")
        if number == game.number:
            break
