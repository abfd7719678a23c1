"""`gravity evaluate`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_env.arena.results import Comparison, Evaluation, Result


def evaluate(
    agent: common.AgentArgument,
    other: Annotated[str | None, Argument(help="A second agent, to compare it with.")] = None,
    game: common.GameOption = None,
    settings: common.SetOption = None,
    against: Annotated[
        list[str] | None,
        Option(help="An opponent, or a+b for a mixed table. Repeat it. By default, every bot."),
    ] = None,
    games: Annotated[
        int | None, Option(help="Against each opponent: 1000, or with --precision the most.")
    ] = None,
    precision: Annotated[
        float | None, Option(help="Play until the interval is this wide, from end to end.")
    ] = None,
    seed: common.SeedOption = 0,
    threads: common.ThreadsOption = None,
    record: common.RecordOption = None,
    trust: common.TrustOption = False,
    as_json: common.JsonOption = False,
) -> None:
    """Measure an agent's win rate, or compare two agents."""
    import gravity_env

    report: Evaluation | Comparison
    with common.progress_bar() as progress:
        rules = common.chosen_game(filter(None, (agent, other)), game, settings)
        how: dict[str, Any] = {"games": games, "precision": precision, "seed": seed}
        how |= {"threads": threads, "record": record, "trust": trust, "progress": progress}
        if other is None:
            report = gravity_env.evaluate(agent, rules, against or None, **how)
        else:
            report = gravity_env.compare(agent, other, rules, against or None, **how)

    if as_json:
        common.print_json(report.to_dict())
        return
    print(f"{rules!r}, seed {seed}\n")
    if isinstance(report, gravity_env.arena.results.Comparison):
        _print_comparison(report)
    else:
        _print_evaluation(report)


def _print_evaluation(evaluation: "Evaluation") -> None:
    notes = [evaluation.observation and f"{evaluation.observation} observation"]
    notes.append(evaluation.sha256 and f"sha256 {evaluation.sha256[:12]}")
    print(", ".join(filter(None, [common.printable(evaluation.agent), *notes])))
    results = evaluation.results
    solved = any(result.optimum for result in results)
    common.print_table(
        ["Against", "Games", "Win rate", "95% interval", *["Share of optimum"] * solved],
        (
            [
                result.opponent,
                f"{result.games:,}",
                f"{result.win_rate:.1%}",
                common.interval(result.interval),
                *[_share_of_optimum(result)] * solved,
            ]
            for result in results
        ),
    )
    common.print_table(
        ["Win rate", "By seat", "By turn order"],
        ([r.opponent, _rates(r.by_seat), _rates(r.by_turn_order)] for r in results),
    )
    ways, unit = list(results[0].wins_by), results[0].length["unit"]
    common.print_table(
        ["Won-lost by", *ways, "Truncated", f"Median {unit}"],
        (
            [
                result.opponent,
                *(f"{result.wins_by[way]:,}-{result.losses_by[way]:,}" for way in ways),
                f"{result.truncations:,}",
                str(result.length["median"]),
            ]
            for result in results
        ),
    )


def _rates(rates: list[float]) -> str:
    return " ".join(f"{rate:.1%}" for rate in rates)


def _share_of_optimum(result: "Result") -> str:
    return f"{result.share_of_optimum:.1%} of {result.optimum:.1%}" if result.optimum else "-"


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
