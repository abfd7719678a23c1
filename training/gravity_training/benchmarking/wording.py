"""A report in words, for the page, the terminal and the LaTeX table."""

import json
from collections.abc import Sequence
from itertools import combinations

from gravity_env import load_game
from gravity_training.benchmarking.report import Report
from gravity_training.config import SELF

MOST_PAIRS = 6  # that a sentence lists


def listed(names: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if len(names) > 1 else names[0]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def title(task: str | None) -> str:
    return "All tasks" if task is None else task


def effort(report: Report) -> str:
    """For how long each algorithm trained, and how it was scored."""
    suite = report.suite
    where = f" on each of {len(suite.tasks)} tasks" * (len(suite.tasks) > 1)
    return (
        f"Each algorithm trained for {suite.budget}{where}, with "
        f"{counted(len(suite.seeds), 'seed')}. A run's score is the win rate of its last agent in "
        f"{counted(suite.evaluation.final_games, 'game')}."
    )


def setting(report: Report, name: str) -> str:
    """What a task's game is, and who the opponents were."""
    task = report.suite.tasks[name]
    game = load_game(task.game, **task.options)
    changed = game.options.model_dump(mode="json", exclude_defaults=True, exclude={"players"})
    rules = ", ".join(f"{key}={json.dumps(value)}" for key, value in changed.items())
    met = listed(["itself" if one == SELF else one for one in task.opponents])
    against = f"Trained against {met}, and scored against {task.judge}"
    if met == task.judge:
        against = f"Trained and scored against {met}"
    best = f", and perfect play wins {report.optima[name]:.1%}" if name in report.optima else ""
    return (
        f"{game.title} for {game.num_players} players{f' ({rules})' * bool(rules)}. {against}. "
        f"An even share of the games is {1 / game.num_players:.1%}{best}."
    )


def verdict(report: Report, task: str | None = None) -> str:
    """Who leads, and which differences the seeds cannot settle."""
    scores = {row["algorithm"]: row["iqm"] for row in report.ranking(task)}
    first, *others = scores
    failed = sum(task in (None, place.task) for place in report.failures)
    failures = f" {counted(failed, 'run')} failed, and scored 0." * bool(failed)
    if not others:
        return f"{first} wins {scores[first]:.1%} of its games.{failures}"
    if len(level := [name for name in scores if scores[name] == scores[first]]) > 1:
        lead = f"{listed(level)} are level, winning {scores[first]:.1%} of their games."
    else:
        lead = (
            f"{first} leads, winning {scores[first]:.1%} of its games; "
            f"{others[0]} is next, with {scores[others[0]]:.1%}."
        )
    return f"{lead} {_doubts(report, task, list(scores))}{failures}"


def _doubts(report: Report, task: str | None, ranked: list[str]) -> str:
    if len(report.suite.seeds) == 1:
        return "One seed cannot settle any difference."
    seeds, pairs = counted(len(report.suite.seeds), "seed"), list(combinations(ranked, 2))
    unsettled = [pair for pair in pairs if not report.is_ahead(*pair, task)]
    if not unsettled:
        return f"The {seeds} settle {'every' if len(pairs) > 1 else 'that'} difference."
    if unsettled == pairs:
        return f"The {seeds} cannot settle {'any' if len(pairs) > 1 else 'that'} difference."
    if len(unsettled) <= MOST_PAIRS:
        each = "; ".join(f"{ahead} and {behind}" for ahead, behind in unsettled)
        return f"The {seeds} settle every difference but between: {each}."
    close = [behind for ahead, behind in unsettled if ahead == ranked[0]]
    lead = f"cannot tell {ranked[0]} from {listed(close, 'or')}" if close else "settle its lead"
    return f"The {seeds} {lead}, and leave {len(unsettled)} of the {len(pairs)} pairs unsettled."


def interval_name(report: Report) -> str:
    """A bootstrap of two seeds reaches no further than they do, which is far short of 95%."""
    return "Spread of 2 seeds" if len(report.suite.seeds) == 2 else "95% interval"
