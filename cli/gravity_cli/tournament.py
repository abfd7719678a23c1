"""`gravity tournament`: play agents against each other, and print their ratings."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_env.arena.standings import Standings


def tournament(
    agents: Annotated[
        list[str] | None,
        Argument(
            help="The agents to rate. A run folder enters all of its checkpoints. "
            "By default, every bot."
        ),
    ] = None,
    game: common.GameOption = None,
    settings: common.SetOption = None,
    games: Annotated[int, Option(help="How many games each matchup plays.")] = 1000,
    copies: Annotated[
        bool,
        Option(
            "--copies",
            help="Also seat each agent with copies of itself. --games then counts per seating.",
        ),
    ] = False,
    seed: common.SeedOption = 0,
    threads: common.ThreadsOption = None,
    scheduler: common.SchedulerOption = None,
    csv: Annotated[Path | None, Option(help="Write the results to this new file.")] = None,
    plot: Annotated[
        Path | None, Option(help="Plot the results in a new .png, .svg or .pdf.")
    ] = None,
    payoffs: Annotated[
        Path | None,
        Option(help="Write the payoff tensor, for alpha-rank, to a new .npz. It implies --copies."),
    ] = None,
    record: common.RecordOption = None,
    trust: common.TrustOption = False,
    as_json: common.JsonOption = False,
) -> None:
    """Rate agents on the Elo scale, with greedy at 0."""
    import gravity_env
    from gravity_env.arena.standings import check_payoffs_name, figure_for
    from gravity_env.storage.files import new_file, reserved

    # Check the output files now, so that a bad name does not cost the whole tournament.
    csv, plot, payoffs, record = (path and new_file(path) for path in (csv, plot, payoffs, record))
    outputs = [path.resolve() for path in (csv, plot, payoffs, record) if path]
    if len(set(outputs)) < len(outputs):
        raise gravity_env.InputError("Give --csv, --plot, --payoffs and --record a file each.")
    if plot:
        figure_for(plot)
    if payoffs:
        check_payoffs_name(payoffs)

    with ExitStack() as reservations:
        for path in filter(None, (csv, plot, payoffs)):
            reservations.enter_context(reserved(path))
        with common.progress_bar() as progress:
            references, rules = common.agents_and_game(agents or (), game, settings, trust)
            standings = gravity_env.tournament(
                references,
                rules,
                games=games,
                copies=copies or payoffs is not None,
                seed=seed,
                threads=threads,
                record=record,
                progress=progress,
                scheduler=scheduler,
            )

        if as_json:
            common.print_json(standings.to_dict())
        else:
            played = f"{standings.games:,} games, {standings.truncations:,} truncated"
            print(f"{rules!r}, seed {seed}: {played}")
            _print_standings(standings)

        if csv:
            standings.write_csv(csv)
        if payoffs:
            standings.write_payoffs(payoffs)
        if plot:
            standings.write_plot(plot)


def _print_standings(standings: "Standings") -> None:
    common.print_training(standings.trained_with)
    common.print_replies(standings.replies)
    names = [f"{rank} {entry.agent}" for rank, entry in enumerate(standings.ratings, 1)]
    common.print_table(
        ["Agent", "Elo", "95% interval", "Games", "Wins"],
        (
            [
                name,
                f"{entry.rating:+.0f}",
                common.interval(entry.interval, "+.0f"),
                f"{entry.games:,}",
                f"{entry.wins:,}",
            ]
            for name, entry in zip(names, standings.ratings, strict=True)
        ),
    )
    common.print_table(
        ["Share of wins against", *(str(rank + 1) for rank in range(len(names)))],
        (
            [name, *("-" if share is None else f"{share:.1%}" for share in row)]
            for name, row in zip(names, standings.cross_table, strict=True)
        ),
    )
