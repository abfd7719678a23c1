"""`gravity grade`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gravity_cli import common
from gravity_cli.solve import AgainstOption

if TYPE_CHECKING:
    from gravity_env import Game
    from gravity_env.arena.grading import Blunder, Grade
    from gravity_env.solver.exploiting import Exploitability


def grade(
    agent: common.AgentArgument,
    game: common.GameOption = None,
    settings: common.SetOption = None,
    against: AgainstOption = None,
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
) -> None:
    """Show where an agent's decisions lose to perfect play."""
    import gravity_env
    from gravity_env.solver.exploiting import checked_problem

    with common.progress_bar() as progress:
        rules = common.chosen_game([agent], game, settings, trust)
        if exploitability:
            checked_problem(rules)
        how: dict[str, Any] = {"seed": seed, "threads": threads, "trust": trust}
        how["progress"] = progress
        report = gravity_env.grade(
            agent, rules, against, games=games, blunders=blunders, table=table, **how
        )
        exploited = gravity_env.exploitability(agent, rules, **how) if exploitability else None

    if as_json:
        common.print_json(report.to_dict() | {"exploitability": exploited and exploited.to_dict()})
        return
    print(f"{rules!r}, seed {seed}\n")
    _print_grade(report)
    if exploited:
        _print_exploitability(exploited)
    for number, blunder in enumerate(report.blunders, 1):
        _print_blunder(rules, number, blunder)


def _print_grade(report: "Grade") -> None:
    print(common.printable(f"{report.agent} against {report.opponent}, {report.games:,} games"))
    common.print_training(report.trained_with)
    rates = {
        "Less the regret": (report.win_rate, report.interval),
        "Wins counted": (report.counted_win_rate, report.counted_interval),
    }
    rows = [
        [how, f"{rate:.2%}", common.interval(ends, ".2%")] for how, (rate, ends) in rates.items()
    ]
    optimum = ["Perfect play", f"{report.optimum:.2%}", ""]
    common.print_table(["", "Win rate", "95% interval"], [optimum, *rows])
    common.print_table(
        ["Regret", "Decisions", "Per game", "Per decision"],
        (
            [kind, f"{regret.decisions:,}", f"{regret.per_game:.2%}", f"{regret.per_decision:.3%}"]
            for kind, regret in (report.by_kind | {"all": report.regret}).items()
        ),
    )
    if report.lost_to_cap:
        print(f"Games that were stopped at the cap cost {report.lost_to_cap:.2%} more.")
    if report.times_fewer_games:
        print(f"Counting wins takes {report.times_fewer_games:,.1f} times the games to be as sure.")


def _print_exploitability(exploited: "Exploitability") -> None:
    how = "proven" if exploited.exact else "for a sample of its random choices"
    print(
        f"Exploitability: a best response gains {exploited.value:z.2%} on an even game "
        f"({how}: {common.interval(exploited.bounds, 'z.3%')})."
    )


def _print_blunder(game: "Game", number: int, blunder: "Blunder") -> None:
    state = game.state_from_dict(blunder.position)
    print(f"\nBlunder {number} gives away {blunder.regret:.1%}\n{state}")
    for label, action in (("played", blunder.action), ("best", blunder.best_action)):
        chance = blunder.action_values[action]
        print(f"{label:<7}{chance:>6.1%}  action {action}: {game.describe(state, action)}")
    print(json.dumps(blunder.position))
