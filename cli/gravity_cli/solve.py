"""`gravity solve`: compute the value of perfect play, and store its table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_env.solver import Solution

AgainstOption = Annotated[
    str | None,
    Option(
        help="The opponent: random, greedy, lookahead or equilibrium. "
        "By default greedy in Gravity Delta, and equilibrium in Gaining Gravity."
    ),
]


def solve(
    game: Annotated[str | None, Option(help="A game or a variant, such as miniature.")] = None,
    settings: common.SetOption = None,
    against: AgainstOption = None,
    tolerance: Annotated[float, Option(help="How far apart the proven bounds may be.")] = 1e-4,
    out: Annotated[
        Path | None,
        Option(help="Where to write the table. By default, where the other commands look."),
    ] = None,
    threads: common.ThreadsOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Compute the best possible win rate exactly. Run it again to resume."""
    import gravity_env

    with common.progress_bar() as progress:
        _, rules = common.agents_and_game((), game, settings)
        solution = gravity_env.solve(
            rules, against, tolerance=tolerance, out=out, threads=threads, progress=progress
        )
    if as_json:
        common.print_json(solution.to_dict())
    else:
        _print_solution(solution)


def _print_solution(solution: "Solution") -> None:
    figures = solution.to_dict()
    print(f"{solution.game!r} against {solution.against}\n")
    bounds = common.interval(solution.bounds, ".4%")
    print(f"Perfect play wins {solution.value:.3%} (proven: {bounds}).")
    if (gain := figures.get("best_response_gain")) is not None:
        print(f"That is {100 * gain:z.3f} points more than equilibrium wins against itself.")
    print(f"The bounds of {figures['positions']:,} positions are within {figures['gap']:.1e}.")
    print(common.printable(f"The table is {solution.path}"))
