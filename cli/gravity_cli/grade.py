"""`gravity grade`: measure agents' regret, in play or on fixed positions, and print it."""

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

# How many of the worst decisions are shown by default.
BLUNDERS_IN_TEXT = 3
BLUNDERS_ON_A_PAGE = 10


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
            help="Grade on fixed positions instead of playing games: those of the game's exam, "
            "or of a file.",
        ),
    ] = None,
    against: Annotated[
        str | None,
        Option(
            help="The opponent: random, greedy, lookahead or equilibrium. By default greedy in "
            "Gravity Delta, and equilibrium in Gaining Gravity. With --judge it can be any agent, "
            "and is greedy by default."
        ),
    ] = None,
    games: Annotated[int | None, Option(help="How many games to play. By default, 1,000.")] = None,
    blunders: Annotated[
        int | None,
        Option(help="How many of the worst decisions to show. By default 3, or 10 with --html."),
    ] = None,
    html: Annotated[
        Path | None,
        Option(help="Write the kinds of mistake and the worst positions to this new HTML file."),
    ] = None,
    save_positions: Annotated[
        Path | None,
        Option(help="Write the graded decisions to this new file, to grade or to train on."),
    ] = None,
    exploitability: Annotated[
        bool,
        Option(
            "--exploitability",
            help="In Gaining Gravity, also solve the best response to each agent.",
        ),
    ] = False,
    table: Annotated[
        Path | None, Option(help="Grade with this table, written by gravity solve --out.")
    ] = None,
    seed: common.SeedOption = 0,
    threads: common.ThreadsOption = None,
    trust: common.TrustOption = False,
    as_json: common.JsonOption = False,
    judge: Annotated[
        str | None,
        Option(
            help="Estimate the grade from this agent's action values, instead of a solved table. "
            "For example, adaptive or master."
        ),
    ] = None,
) -> None:
    """Find agents' mistakes, against perfect play or a judge."""
    import gravity_env
    from gravity_env.arena.examining import agents_and_positions
    from gravity_env.solver.exploiting import checked_problem
    from gravity_env.storage.documents import parse_settings
    from gravity_env.storage.files import new_file, reserved

    given = {"against": against, "games": games, "table": table, "judge": judge}
    play_options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    _check_options(agents, positions, play_options, html, save_positions)
    if blunders is None:
        blunders = BLUNDERS_ON_A_PAGE if html else BLUNDERS_IN_TEXT

    with ExitStack() as files:
        page = files.enter_context(reserved(html)) if html else None
        if save_positions:
            new_file(save_positions)
        with common.progress_bar() as progress:
            shared_options: dict[str, Any] = {
                "seed": seed,
                "threads": threads,
                "trust": trust,
                "progress": progress,
            }
            if positions is None:
                names = agents if judge is None else [*agents, judge]
                graded, rules = common.agents_and_game(names, game, settings, trust)
                if judge is not None:
                    play_options["judge"] = graded.pop()
            else:
                options = parse_settings(settings or ())
                graded, fixed_positions = agents_and_positions(
                    agents, game, positions, trust, options
                )
                rules = fixed_positions.states.game
            if exploitability:
                checked_problem(rules)  # refuse unsuitable rules before any grading

            reports: list[Report] = []
            for agent in graded:
                if positions is None:
                    played = gravity_env.grade(
                        agent,
                        rules,
                        blunders=blunders,
                        save_positions=save_positions,
                        **shared_options,
                        **play_options,
                    )
                    reports.append(played)
                else:
                    examination = gravity_env.examine(
                        agent, rules, fixed_positions, blunders=blunders, **shared_options
                    )
                    if save_positions:
                        examination.answers.save(save_positions)
                    reports.append(examination)

            exploitabilities = [
                gravity_env.exploitability(agent, rules, **shared_options)
                if exploitability
                else None
                for agent in graded
            ]
        if page:
            from gravity_cli.grade_page import write_page

            write_page(page, rules, reports)

    if as_json:
        _print_json(reports, exploitabilities)
        return

    print(f"{rules!r}, seed {seed}")
    for report, measured in zip(reports, exploitabilities, strict=True):
        _print_report(rules, report, measured)
        if not html:  # the page draws them, and here they would push the tables off the screen
            for number, blunder in enumerate(report.blunders, 1):
                _print_blunder(rules, number, blunder, report.estimate)
    if len(reports) > 1:
        print()
        common.print_table(*grade_wording.comparison(reports))
    if html:
        print(common.printable(f"The worst decisions are in {html}"))
    if save_positions:
        print(common.printable(f"The graded decisions are in {save_positions}"))


def _check_options(
    agents: list[str],
    positions: str | None,
    play_options: dict[str, Any],
    html: Path | None,
    save_positions: Path | None,
) -> None:
    """Raise `InputError` for options that do not go together."""
    from gravity_env import InputError

    if positions is not None and play_options:
        raise InputError(
            f"--{next(iter(play_options))} has no use with --positions, which plays no games: "
            "the positions and their values are fixed."
        )
    if save_positions and len(agents) > 1:
        raise InputError(
            f"--save-positions takes one agent's decisions, not {len(agents)} agents'."
        )
    if html and save_positions and html.absolute() == save_positions.absolute():
        raise InputError(f"--html and --save-positions both name {html}. Give each its own file.")


def _print_json(reports: list["Report"], exploitabilities: list["Exploitability | None"]) -> None:
    """Print an object for one agent, and a list of them for several."""
    documents = []
    for report, exploitability in zip(reports, exploitabilities, strict=True):
        document = report.to_dict() | {
            "exploitability": exploitability and exploitability.to_dict()
        }
        if difference := grade_wording.difference(report, reports[0]):
            document["difference"] = {"less": reports[0].agent, **asdict(difference)}
        documents.append(document)
    common.print_json(documents if len(documents) > 1 else documents[0])


def _print_report(game: "Game", report: "Report", exploitability: "Exploitability | None") -> None:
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

    if exploitability:
        _print_exploitability(exploitability)
    _print_themes(report)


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
        ["Theme", "Decisions", "Mistakes", "Regret per decision", "Share of regret"],
        ([name, *grade_wording.theme_figures(regret)] for name, regret in report.by_theme.items()),
    )
    print(grade_wording.overlap(report))


def _print_grade(report: "Grade") -> None:
    rates = {
        "Perfect play minus regret": (report.win_rate, report.interval),
        "Wins counted": (report.counted_win_rate, report.counted_interval),
    }
    rows = [
        [label, f"{rate:.2%}", common.interval(ends, ".2%")]
        for label, (rate, ends) in rates.items()
    ]
    optimum = ["Perfect play", f"{report.optimum:.2%}", ""]
    common.print_table(["", "Win rate", "95% interval"], [optimum, *rows])
    _print_regrets("Regret", report)
    if report.lost_to_cap:
        print(f"Games that were stopped at the cap cost {report.lost_to_cap:.2%} more.")
    if report.times_fewer_games:
        print(
            f"Counting wins would need {report.times_fewer_games:,.1f} times as many games "
            "to be as precise."
        )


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


def _print_exploitability(exploitability: "Exploitability") -> None:
    basis = "proven" if exploitability.exact else "for a sample of its random choices"
    print(
        f"Exploitability: a best response gains {exploitability.value:z.2%} on an even game "
        f"({basis}: {common.interval(exploitability.bounds, 'z.3%')})."
    )


def _print_blunder(game: "Game", number: int, blunder: "Blunder", estimate: bool) -> None:
    state = game.state_from_dict(blunder.position)
    qualifier = "an estimated " if estimate else ""
    themes = common.printable(f" ({', '.join(blunder.themes)})" if blunder.themes else "")
    print(f"\nBlunder {number} gives away {qualifier}{blunder.regret:.1%}{themes}\n{state}")
    for label, action in (("played", blunder.action), ("best", blunder.best_action)):
        value = blunder.action_values[action]
        print(f"{label:<7}{value:>6.1%}  action {action}: {game.describe(state, action)}")
    print(json.dumps(blunder.position))
