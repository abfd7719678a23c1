"""`gravity evaluate`: play agents against opponents, and print their win rates."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from gravity_cli import common, gate

if TYPE_CHECKING:
    from gravity_env import Game
    from gravity_env.agents.references import AgentReference
    from gravity_env.arena.results import Comparison, Evaluation, Overall, Result, TableResult

MAX_TABLES_SHOWN = 12  # a table is one seating of the agents, and a pool can make thousands


def evaluate(
    agent: common.AgentArgument,
    others: Annotated[
        list[str] | None, Argument(help="A second agent to compare it with, or more to list.")
    ] = None,
    game: common.GameOption = None,
    settings: common.SetOption = None,
    against: Annotated[
        list[str] | None,
        Option(
            help="An opponent, or a+b for different opponents in one game. Can be repeated. "
            "By default, every bot."
        ),
    ] = None,
    pool: Annotated[
        bool,
        Option("--pool", help="For each deal, fill the other seats at random from the opponents."),
    ] = False,
    games: Annotated[
        int | None,
        Option(
            help="How many games to play against each opponent. By default, 1000. "
            "With --precision, the most that may be played."
        ),
    ] = None,
    precision: Annotated[
        float | None,
        Option(help="Play until the 95% interval is at most this wide, from end to end."),
    ] = None,
    at_least: Annotated[
        float | None,
        Option(
            help="Exit with status 3 unless the 95% interval lies above this, against every "
            "opponent. With one agent, that is the interval of its win rate. With two, it is "
            "the interval of the first's win rate minus the second's."
        ),
    ] = None,
    seed: common.SeedOption = 0,
    threads: common.ThreadsOption = None,
    record: common.RecordOption = None,
    trust: common.TrustOption = False,
    as_json: common.JsonOption = False,
    snapshots: Annotated[
        bool,
        Option(
            "--snapshots",
            help="Evaluate each snapshot of a run. The default opponents are then the fast bots.",
        ),
    ] = False,
    plot: Annotated[
        Path | None,
        Option(help="With --snapshots, plot the win rates in a new .png, .svg or .pdf."),
    ] = None,
) -> None:
    """Measure win rates: of agents, or of a run's snapshots."""
    import gravity_env
    from gravity_env.agents.registry import resolve
    from gravity_env.arena.evaluation import evaluate_each

    agents = [agent, *(others or ())]
    options: dict[str, Any] = {
        "games": games,
        "precision": precision,
        "seed": seed,
        "threads": threads,
        "record": record,
        "trust": trust,
    }
    opponents = _pool_of(against) if pool else (against or None)
    if at_least is not None:
        gate.check_options(at_least, len(agents), snapshots)

    if snapshots:
        if others:
            raise gravity_env.InputError(f"--snapshots takes one run folder, not {len(agents)}.")
        by_steps = _snapshots_of(resolve(agent, trust))
        _, rules = common.agents_and_game(by_steps.values(), game, settings)
        _evaluate_snapshots(agent, by_steps, rules, opponents, options, plot, as_json)
        return
    if plot:
        raise gravity_env.InputError("--plot draws a run's progress, so it needs --snapshots.")

    report: Evaluation | Comparison | list[Evaluation]
    with common.progress_bar() as progress:
        references, rules = common.agents_and_game(agents, game, settings, trust)
        options["progress"] = progress
        if len(agents) == 1:
            report = gravity_env.evaluate(references[0], rules, opponents, **options)
        elif len(agents) == 2:
            report = gravity_env.compare(references[0], references[1], rules, opponents, **options)
        else:
            report = evaluate_each(references, rules, opponents, **options)

    if not as_json:
        print(f"{rules!r}, seed {seed}\n")
    if isinstance(report, list):
        if as_json:
            common.print_json([evaluation.to_dict() for evaluation in report])
        else:
            _print_each(report)
        return

    verdict = None if at_least is None else gate.Verdict(report, at_least)
    if as_json:
        gate_entry = {"gate": verdict.to_dict()} if verdict else {}
        common.print_json(report.to_dict() | gate_entry)
    elif isinstance(report, gravity_env.arena.results.Comparison):
        _print_comparison(report)
    else:
        _print_evaluation(report)
    if verdict and not as_json:
        print(verdict)
    if verdict and not verdict.passed:
        raise Exit(gate.EXIT_FAILED)


def _pool_of(against: list[str] | None) -> dict[str, int]:
    """The weights of a pool: the number of times that each opponent is named."""
    from gravity_env import InputError
    from gravity_env.agents.names import split_lineup

    if not against or any(len(split_lineup(name)) > 1 for name in against):
        raise InputError(
            "--pool draws from single agents, each named with --against, as in "
            "--against greedy --against random --pool. Name one twice for twice the weight."
        )
    return Counter(against)


def _snapshots_of(run: "AgentReference") -> dict[int, "AgentReference"]:
    """A run's snapshots as agents, by the number of steps that each had trained for."""
    from gravity_env import InputError

    found = {
        int(member.file.stem): member
        for member in run.members()
        if member != run and member.file and member.file.stem.isdecimal()
    }
    if not found:
        raise InputError(
            f"{run.name} has no snapshots. --snapshots takes a folder that `gravity train` wrote, "
            "with a checkpoint in snapshots/ for each of its evaluations."
        )
    return dict(sorted(found.items()))


def _evaluate_snapshots(
    run: str,
    snapshots: dict[int, "AgentReference"],
    game: "Game",
    against: list[str] | dict[str, int] | None,
    options: dict[str, Any],
    plot: Path | None,
    as_json: bool,
) -> None:
    """Evaluate each snapshot of a run, print the win rates, and plot them if asked."""
    from gravity_env import InputError, make_bot
    from gravity_env.agents.bot import bot_kinds
    from gravity_env.arena.evaluation import evaluate_each
    from gravity_env.arena.progress_plot import write_progress
    from gravity_env.arena.standings import figure_for
    from gravity_env.storage.files import new_file, reserved

    against = against or [name for name in bot_kinds(game) if not make_bot(name, game).slow]
    with ExitStack() as reservations:
        if plot:
            figure_for(plot)
            if (
                options["record"]
                and new_file(options["record"]).resolve() == new_file(plot).resolve()
            ):
                raise InputError("Give --plot and --record a file each.")
            plot = reservations.enter_context(reserved(plot))

        with common.progress_bar() as progress:
            evaluations = evaluate_each(
                [*snapshots.values()], game, against, progress=progress, **options
            )
        by_steps = dict(zip(snapshots, evaluations, strict=True))

        if as_json:
            common.print_json(
                [{"steps": steps} | evaluation.to_dict() for steps, evaluation in by_steps.items()]
            )
        else:
            print(f"{game!r}, seed {options['seed']}\n")
            common.print_training(evaluations[-1].trained_with)
            labels = [f"{steps:,} steps" for steps in by_steps]
            for results in _by_opponent(evaluations):
                _print_win_rates(f"Against {results[0].opponent}", labels, results)
        if plot:
            write_progress(plot, common.printable(run), game, by_steps)
    if plot and not as_json:
        print(common.printable(f"The plot is in {plot}"))


def _by_opponent(evaluations: list["Evaluation"]) -> Iterator[tuple["Result", ...]]:
    """For each opponent, the result of every evaluation against it."""
    return zip(*(evaluation.results for evaluation in evaluations), strict=True)


def _print_each(evaluations: list["Evaluation"]) -> None:
    """Print three or more agents' win rates, in a table for each opponent."""
    trained_with: dict[str, Any] = {}
    replies: dict[str, Any] = {}
    for evaluation in evaluations:
        trained_with.update(evaluation.trained_with)
        replies.update(evaluation.replies)
    common.print_training(trained_with)
    common.print_replies(replies)

    names = [evaluation.agent for evaluation in evaluations]
    for results in _by_opponent(evaluations):
        _print_win_rates(f"Against {results[0].opponent}", names, results)
        for result in results:
            _print_tables(result)

    if len(evaluations[0].results) > 1:
        overalls = [evaluation.overall for evaluation in evaluations]
        common.print_table(
            ["Over all opponents", "Worst against", "Worst", "Mean"],
            (
                [name, overall.worst_opponent, f"{overall.worst:.1%}", f"{overall.mean:.1%}"]
                for name, overall in zip(names, overalls, strict=True)
            ),
            names=2,
        )


def _print_win_rates(heading: str, names: list[str], results: Sequence["Result"]) -> None:
    columns = [heading, "Games", "Win rate", "95% interval"]
    rows = [
        [name, f"{result.games:,}", f"{result.win_rate:.1%}", common.interval(result.interval)]
        for name, result in zip(names, results, strict=True)
    ]
    if any(result.share_of_optimum is not None for result in results):
        columns.append("Share of optimum")
        for row, result in zip(rows, results, strict=True):
            row.append(_share_of_optimum(result))
    common.print_table(columns, rows)


def _print_evaluation(evaluation: "Evaluation") -> None:
    heading = [common.printable(evaluation.agent)]
    if evaluation.observation:
        heading.append(f"{evaluation.observation} observation")
    if evaluation.sha256:
        heading.append(f"sha256 {evaluation.sha256[:12]}")
    print(", ".join(filter(None, heading)))
    common.print_training(evaluation.trained_with)
    common.print_replies(evaluation.replies)

    results = evaluation.results
    _print_win_rates("Against", [result.opponent for result in results], results)
    if len(results) > 1:
        _print_overall(evaluation.overall, ".1%")
    for result in results:
        _print_tables(result)

    common.print_table(
        ["Win rate", "By seat", "By turn order"],
        (
            [result.opponent, _rates(result.by_seat), _rates(result.by_turn_order)]
            for result in results
        ),
    )

    endings = list(results[0].wins_by)
    unit = results[0].length["unit"]
    common.print_table(
        ["Wins-losses by ending", *endings, "Truncated", f"Median {unit}"],
        (
            [
                result.opponent,
                *(f"{result.wins_by[ending]:,}-{result.losses_by[ending]:,}" for ending in endings),
                f"{result.truncations:,}",
                str(result.length["median"]),
            ]
            for result in results
        ),
    )


def _print_overall(overall: "Overall", style: str) -> None:
    worst = f"{overall.worst:{style}} against {common.printable(overall.worst_opponent)}"
    ends = common.interval(overall.worst_interval, style)
    print(f"Mean {overall.mean:{style}}. Worst case {worst} ({ends}).\n")


def _print_tables(result: "Result") -> None:
    """Print each seat's win rate, for each order in which the agents sat."""
    if len(result.by_table) == 1:
        return

    def row(table: "TableResult") -> list[str]:
        shares = (f"{wins / table.games:.1%}" for wins in table.wins)
        return [", ".join(table.seats), f"{table.games:,}", *shares]

    commonest = sorted(result.by_table, key=lambda table: -table.games)[:MAX_TABLES_SHOWN]
    shown = [table for table in result.by_table if table in commonest]
    places = ["First wins", "Second", "Third", "Fourth"][: len(shown[0].seats)]
    common.print_table(["Who sat where, in turn order", "Games", *places], map(row, shown))
    if len(shown) < len(result.by_table):
        print(f"Those are the commonest of {len(result.by_table):,} tables. --json has all.\n")


def _rates(rates: list[float]) -> str:
    return " ".join(f"{rate:.1%}" for rate in rates)


def _share_of_optimum(result: "Result") -> str:
    if result.share_of_optimum is None:
        return "-"
    return f"{result.share_of_optimum:.1%} of {result.optimum:.1%}"


def _print_comparison(comparison: "Comparison") -> None:
    _print_evaluation(comparison.first)
    _print_evaluation(comparison.second)
    print(common.printable(f"{comparison.first.agent} minus {comparison.second.agent}"))
    common.print_table(
        ["Against", "Difference", "95% interval"],
        (
            [entry.opponent, f"{entry.difference:+.1%}", common.interval(entry.interval, "+.1%")]
            for entry in comparison.differences
        ),
    )
    if len(comparison.differences) > 1:
        _print_overall(comparison.overall, "+.1%")
