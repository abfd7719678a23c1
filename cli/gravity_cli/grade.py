"""`gravity grade`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_env import Game
    from gravity_env.arena.grading import Blunder, EstimatedGrade, Grade
    from gravity_env.solver.exploiting import Exploitability


def grade(
    agent: common.AgentArgument,
    game: common.GameOption = None,
    settings: common.SetOption = None,
    against: Annotated[
        str | None,
        Option(
            help="random, greedy, lookahead or equilibrium: by default greedy in Gravity Delta, "
            "and equilibrium in Gaining Gravity. With --judge, any agent: by default greedy."
        ),
    ] = None,
    games: Annotated[int, Option(help="How many to play.")] = 1000,
    blunders: Annotated[int, Option(help="How many of the worst decisions to show.")] = 3,
    exploitability: Annotated[
        bool,
        Option("--exploitability", help="In Gaining Gravity, also solve the best response to it."),
    ] = False,
    table: Annotated[Path | None, Option(help="A file from gravity solve --out.")] = None,
    seed: common.SeedOption = 0,
    threads: common.ThreadsOption = None,
    trust: common.TrustOption = False,
    as_json: common.JsonOption = False,
    judge: Annotated[
        str | None,
        Option(help="Estimate the grade with this agent, such as master. It needs no table."),
    ] = None,
) -> None:
    """Show where an agent's decisions lose to perfect play, or to a judge's."""
    import gravity_env
    from gravity_env.arena.grading import EstimatedGrade
    from gravity_env.solver.exploiting import checked_problem

    with common.progress_bar() as progress:
        names = [agent] if judge is None else [agent, judge]
        references, rules = common.agents_and_game(names, game, settings, trust)
        graded = references[0]
        judging = None if judge is None else references[1]
        if exploitability:
            checked_problem(rules)
        how: dict[str, Any] = {"seed": seed, "threads": threads, "trust": trust}
        how["progress"] = progress
        report = gravity_env.grade(
            graded,
            rules,
            against,
            games=games,
            blunders=blunders,
            table=table,
            judge=judging,
            **how,
        )
        exploited = gravity_env.exploitability(graded, rules, **how) if exploitability else None

    if as_json:
        common.print_json(report.to_dict() | {"exploitability": exploited and exploited.to_dict()})
        return
    print(f"{rules!r}, seed {seed}\n")
    print(common.printable(f"{report.agent} against {report.opponent}, {report.games:,} games"))
    common.print_training(report.trained_with)
    if isinstance(report, EstimatedGrade):
        _print_estimate(rules, report)
    else:
        _print_grade(report)
    if exploited:
        _print_exploitability(exploited)
    for number, blunder in enumerate(report.blunders, 1):
        _print_blunder(rules, number, blunder, report.estimate)


def _print_grade(report: "Grade") -> None:
    rates = {
        "Less the regret": (report.win_rate, report.interval),
        "Wins counted": (report.counted_win_rate, report.counted_interval),
    }
    rows = [
        [how, f"{rate:.2%}", common.interval(ends, ".2%")] for how, (rate, ends) in rates.items()
    ]
    optimum = ["Perfect play", f"{report.optimum:.2%}", ""]
    common.print_table(["", "Win rate", "95% interval"], [optimum, *rows])
    _print_regrets("Regret", report)
    if report.lost_to_cap:
        print(f"Games that were stopped at the cap cost {report.lost_to_cap:.2%} more.")
    if report.times_fewer_games:
        print(f"Counting wins takes {report.times_fewer_games:,.1f} times the games to be as sure.")


def _print_estimate(game: "Game", report: "EstimatedGrade") -> None:
    judge = common.printable(report.judge)
    print(f"An estimate: these are the chances that {judge} gives, and it makes mistakes too.")
    if game.keeps_score:
        print("They are chances to win a set, added up over the sets of a game.")
    print()
    _print_regrets("Estimated regret", report)
    if report.regret_interval:
        ends = common.interval(report.regret_interval, ".2%")
        print(f"Per game, the 95% interval is {ends}. It leaves out the judge's errors.")
    ends = common.interval(report.counted_interval, ".2%")
    print(f"Wins counted: {report.counted_win_rate:.2%} ({ends}).")


def _print_regrets(heading: str, report: "Grade | EstimatedGrade") -> None:
    common.print_table(
        [heading, "Decisions", "Per game", "Per decision"],
        (
            [kind, f"{regret.decisions:,}", f"{regret.per_game:.2%}", f"{regret.per_decision:.3%}"]
            for kind, regret in (report.by_kind | {"all": report.regret}).items()
        ),
    )


def _print_exploitability(exploited: "Exploitability") -> None:
    how = "proven" if exploited.exact else "for a sample of its random choices"
    print(
        f"Exploitability: a best response gains {exploited.value:z.2%} on an even game "
        f"({how}: {common.interval(exploited.bounds, 'z.3%')})."
    )


def _print_blunder(game: "Game", number: int, blunder: "Blunder", estimate: bool) -> None:
    state = game.state_from_dict(blunder.position)
    about = "an estimated " if estimate else ""
    print(f"\nBlunder {number} gives away {about}{blunder.regret:.1%}\n{state}")
    for label, action in (("played", blunder.action), ("best", blunder.best_action)):
        chance = blunder.action_values[action]
        print(f"{label:<7}{chance:>6.1%}  action {action}: {game.describe(state, action)}")
    print(json.dumps(blunder.position))
