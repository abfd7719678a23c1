"""`gravity grade`."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gravity_cli import common, grade_wording

if TYPE_CHECKING:
    from gravity_cli.grade_wording import Report
    from gravity_env import Game
    from gravity_env.arena.examining import Examination
    from gravity_env.arena.findings import Blunder
    from gravity_env.arena.grading import EstimatedGrade, Grade
    from gravity_env.solver.exploiting import Exploitability

BLUNDERS, BLUNDERS_ON_A_PAGE = 3, 10


def grade(
    agents: Annotated[
        list[str], Argument(help="Bots, checkpoints, run folders or module:attribute.")
    ],
    game: common.GameOption = None,
    settings: common.SetOption = None,
    positions: Annotated[
        str | None,
        Option(
            metavar="exam|FILE",
            help="Play no games: ask about the positions of the game's exam, or of a file.",
        ),
    ] = None,
    against: Annotated[
        str | None,
        Option(
            help="random, greedy, lookahead or equilibrium: by default greedy in Gravity Delta, "
            "and equilibrium in Gaining Gravity. With --judge, any agent: by default greedy."
        ),
    ] = None,
    games: Annotated[int | None, Option(help="How many to play. By default, 1,000.")] = None,
    blunders: Annotated[
        int | None,
        Option(help="How many of the worst decisions to show. By default 3, or 10 with --html."),
    ] = None,
    html: Annotated[
        Path | None, Option(help="Write the themes and the worst positions to this new page.")
    ] = None,
    save_positions: Annotated[
        Path | None,
        Option(help="Write the graded decisions to this new file, to grade or to train on."),
    ] = None,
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
        Option(help="Estimate the grade with this agent, such as adaptive or master."),
    ] = None,
) -> None:
    """Show where agents' decisions lose to perfect play, or to a judge's, and name the mistakes."""
    import gravity_env
    from gravity_env.arena.examining import agents_and_positions
    from gravity_env.solver.exploiting import checked_problem
    from gravity_env.storage.documents import parse_settings
    from gravity_env.storage.files import new_file, reserved

    given = {"against": against, "games": games, "table": table, "judge": judge}
    for_games: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    _check_options(agents, positions, for_games, html, save_positions)
    if blunders is None:
        blunders = BLUNDERS_ON_A_PAGE if html else BLUNDERS

    with ExitStack() as files:
        page = files.enter_context(reserved(html)) if html else None
        if save_positions:
            new_file(save_positions)
        with common.progress_bar() as progress:
            how: dict[str, Any] = {"seed": seed, "threads": threads, "trust": trust}
            how["progress"] = progress
            if positions is None:
                names = agents if judge is None else [*agents, judge]
                graded, rules = common.agents_and_game(names, game, settings, trust)
                if judge is not None:
                    for_games["judge"] = graded.pop()
            else:
                options = parse_settings(settings or ())
                graded, fixed = agents_and_positions(agents, game, positions, trust, options)
                rules = fixed.states.game
            if exploitability:
                checked_problem(rules)

            reports: list[Report] = []
            for agent in graded:
                if positions is None:
                    in_play: dict[str, Any] = how | for_games | {"save_positions": save_positions}
                    reports.append(gravity_env.grade(agent, rules, blunders=blunders, **in_play))
                    continue
                examined = gravity_env.examine(agent, rules, fixed, blunders=blunders, **how)
                if save_positions:
                    examined.answers.save(save_positions)
                reports.append(examined)
            exploited = [
                gravity_env.exploitability(agent, rules, **how) if exploitability else None
                for agent in graded
            ]
        if page:
            from gravity_cli.grade_page import write_page

            write_page(page, rules, reports)

    if as_json:
        _print_json(reports, exploited)
        return
    print(f"{rules!r}, seed {seed}")
    for report, exploitable in zip(reports, exploited, strict=True):
        _print_report(rules, report, exploitable)
    if len(reports) > 1:
        print()
        common.print_table(*grade_wording.comparison(reports))


def _check_options(
    agents: list[str],
    positions: str | None,
    for_games: dict[str, Any],
    html: Path | None,
    save_positions: Path | None,
) -> None:
    from gravity_env import InputError

    if positions is not None and for_games:
        raise InputError(
            f"--{next(iter(for_games))} has no use with --positions, which plays no games: "
            "the positions and their values are fixed."
        )
    if save_positions and len(agents) > 1:
        raise InputError(
            f"--save-positions takes one agent's decisions, not {len(agents)} agents'."
        )
    if html and save_positions and html.absolute() == save_positions.absolute():
        raise InputError(f"--html and --save-positions both name {html}. Give each its own file.")


def _print_json(reports: list["Report"], exploited: list["Exploitability | None"]) -> None:
    listed = []
    for report, exploitable in zip(reports, exploited, strict=True):
        data = report.to_dict() | {"exploitability": exploitable and exploitable.to_dict()}
        if difference := grade_wording.difference(report, reports[0]):
            data["difference"] = {"less": reports[0].agent, **asdict(difference)}
        listed.append(data)
    common.print_json(listed if len(listed) > 1 else listed[0])


def _print_report(game: "Game", report: "Report", exploited: "Exploitability | None") -> None:
    from gravity_env.arena.examining import Examination
    from gravity_env.arena.grading import Grade

    print(f"\n{common.printable(grade_wording.heading(report))}")
    common.print_training(report.trained_with)
    common.print_replies(report.replies)
    for sentence in grade_wording.caveats(game, report):
        print(common.printable(sentence))
    if isinstance(report, Grade):
        _print_grade(report)
    elif isinstance(report, Examination):
        _print_examination(report)
    else:
        _print_estimate(report)
    if exploited:
        _print_exploitability(exploited)
    _print_themes(report)
    for number, blunder in enumerate(report.blunders, 1):
        _print_blunder(game, number, blunder, report.estimate)


def _print_examination(report: "Examination") -> None:
    print()
    common.print_table(
        [grade_wording.regret_name(report), "Decisions", "Per decision", "95% interval"],
        (
            [kind, f"{regret.decisions:,}", *grade_wording.mean_and_interval(regret)]
            for kind, regret in (report.by_kind | {"all": report.regret}).items()
        ),
    )


def _print_themes(report: "Report") -> None:
    if not report.by_theme:
        return
    print()
    common.print_table(
        ["Theme", "Decisions", "Mistakes", "Per decision", "Share of regret"],
        ([name, *grade_wording.theme_figures(regret)] for name, regret in report.by_theme.items()),
    )
    print(grade_wording.overlap(report))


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


def _print_estimate(report: "EstimatedGrade") -> None:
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
    themes = common.printable(f" ({', '.join(blunder.themes)})" if blunder.themes else "")
    print(f"\nBlunder {number} gives away {about}{blunder.regret:.1%}{themes}\n{state}")
    for label, action in (("played", blunder.action), ("best", blunder.best_action)):
        chance = blunder.action_values[action]
        print(f"{label:<7}{chance:>6.1%}  action {action}: {game.describe(state, action)}")
    print(json.dumps(blunder.position))
