"""The sentences and table cells that `gravity grade` shares between its text and its page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_env import Game
    from gravity_env.arena.examining import Examination, MeanRegret
    from gravity_env.arena.findings import ThemeRegret
    from gravity_env.arena.grading import EstimatedGrade, Grade

Report: TypeAlias = "Grade | EstimatedGrade | Examination"


def heading(report: Report) -> str:
    """The line that says which agent was graded, and on which games or positions."""
    from gravity_env.arena.examining import Examination

    if not isinstance(report, Examination):
        return f"{report.agent} against {report.opponent}, {report.games:,} games"
    exam = f" of the exam {report.exam}" if report.exam else ""
    opponent = f", valued against {report.opponent}" if report.opponent else ""
    return f"{report.agent} on {report.regret.decisions:,} positions{exam}{opponent}"


def caveats(game: "Game", report: Report) -> list[str]:
    """Sentences on how far the figures can be trusted."""
    from gravity_env.arena.examining import Examination
    from gravity_env.arena.grading import Grade

    if isinstance(report, Grade):
        return []

    noise = report.noise if isinstance(report, Examination) else None
    sentences = []
    if noise is not None:
        sentences += [
            f"An estimate: the chances are from {report.judge or 'rollouts'}, and are not exact.",
            f"Their sampling errors alone would charge perfect play about {noise:.2%} a decision.",
        ]
    elif report.judge:
        sentences.append(
            f"An estimate: these are the chances that {report.judge} gives, "
            "and it makes mistakes too."
        )
    elif report.estimate:
        sentences.append("An estimate: the file does not say that its chances are exact.")

    if game.keeps_score and isinstance(report, Examination):
        sentences.append("They are chances to win a set.")
    elif game.keeps_score:
        sentences.append("They are chances to win a set, added up over the sets of a game.")
    if isinstance(report, Examination) and report.without_memory:
        sentences.append(
            f"{report.agent} remembers its games, and here it met each position with no memory."
        )
    return sentences


def regret_name(report: Report) -> str:
    return "Estimated regret" if report.estimate else "Regret"


def mean_and_interval(regret: "MeanRegret", style: str = ".3%") -> list[str]:
    """Two table cells: the regret per decision, and its 95% interval if it has one."""
    ends = common.interval(regret.interval, style) if regret.interval else ""
    return [f"{regret.per_decision:{style}}", ends]


def theme_figures(regret: "ThemeRegret") -> list[str]:
    """A theme's table cells: decisions, mistakes, regret per decision and share of all regret."""
    counts = [f"{regret.decisions:,}", f"{regret.mistakes:,}"]
    return [*counts, f"{regret.per_decision:.3%}", f"{regret.share:.1%}"]


def overlap(report: Report) -> str:
    """The note under a table of themes, on why their shares do not add up to 100%."""
    return (
        "A move can make several of these mistakes. "
        f"Moves that make none have {report.unnamed_share:.0%} of the regret."
    )


def difference(report: Report, first: Report) -> "MeanRegret | None":
    """The regret of `report` minus that of `first`, if two agents met the same positions."""
    from gravity_env.arena.examining import Examination

    if report is not first and isinstance(report, Examination) and isinstance(first, Examination):
        return report.less(first)
    return None


def comparison(reports: Sequence[Report]) -> tuple[list[str], list[list[str]]]:
    """The columns and the rows of a table that compares several agents."""
    from gravity_env.arena.examining import Examination

    first = reports[0]
    rows = []
    for report in reports:
        if not isinstance(report, Examination):
            figures = [f"{report.regret.per_decision:.3%}", f"{report.regret.per_game:.2%}"]
        elif paired := difference(report, first):
            figures = mean_and_interval(report.regret) + mean_and_interval(paired, "+.3%")
        else:
            figures = [*mean_and_interval(report.regret), "", ""]
        rows.append([report.agent, *figures])

    columns = [regret_name(first), "Per decision"]
    if isinstance(first, Examination):
        columns += ["95% interval", "Minus the first", "Paired 95% interval"]
    else:
        columns.append("Per game")
    return columns, rows
