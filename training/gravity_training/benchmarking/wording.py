"""A report in words, for the page, the terminal and the LaTeX table."""

import json
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from gravity_training.benchmarking.report import (
    FIXED,
    KINDS,
    LEARNER,
    SEARCHER,
    Report,
    Rows,
    Scope,
)
from gravity_training.config.schema import SELF

MOST_PAIRS = 6  # that a sentence lists
GROUPS = {
    LEARNER: "Learners that do not search",
    SEARCHER: "Learners that search with the rules",
    FIXED: "Agents that learn nothing",
}


def listed(names: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if len(names) > 1 else names[0]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def title(scope: Scope) -> str:
    return scope.task or (f"The track {scope.track}" if scope.track else "All tasks")


def column(scope: Scope) -> str:
    return scope.task or scope.track or title(scope)


def mark_name(report: Report) -> str:
    return "Score" if report.is_normalised else "Win rate"


def mark(report: Report, share: float) -> str:
    return f"{100 * share:z.1f}{'' if report.is_normalised else '%'}"


def interval(report: Report, row: dict[str, Any]) -> str:
    _, low, high = report.headline(row)
    return "" if low is None or high is None else f"{mark(report, low)} to {mark(report, high)}"


def leaderboard(report: Report) -> tuple[list[Scope], dict[str, dict[str, list[Any]]]]:
    """The widest scopes, and by group and entry the row of `summary` for each, or `None`."""
    scopes = [one for one in report.scopes if not (one.task and one.track)] or report.scopes
    rows = [{row["algorithm"]: row for row in report.ranking(*scope)} for scope in scopes]
    names = dict.fromkeys([*(name for ranked in rows for name in ranked), *report.kinds])
    entries = [{"kind": report.kinds[name], "name": name} for name in names]
    return scopes, {
        heading: {one["name"]: [ranked.get(one["name"]) for ranked in rows] for one in group}
        for heading, group in _grouped(report, entries).items()
    }


def groups(report: Report, scope: Scope) -> dict[str, Rows]:
    """A ranking, with each kind of entry apart."""
    return _grouped(report, report.ranking(*scope))


def _grouped(report: Report, rows: Rows) -> dict[str, Rows]:
    """Plain learners alone need no heading."""
    found = {GROUPS[kind]: [row for row in rows if row["kind"] == kind] for kind in KINDS}
    is_plain = set(report.kinds.values()) == {LEARNER}
    return {"" if is_plain else name: some for name, some in found.items() if some}


def notes(row: dict[str, Any]) -> str:
    """What an entry saw, and what it spent."""
    said = [f"sees {row['observation']}"] if row["observation"] else []
    said += [counted(row["steps"], "step")] if row["steps"] else []
    return ", ".join(said + [f"{row['simulated']:,} simulated"] * bool(row["simulated"]))


def raw(report: Report, row: dict[str, Any]) -> str:
    """What lies behind a task's mark."""
    if row["gap"] is not None:
        return f"{report.suite.tasks[row['task']].measure} {100 * row['gap']:z.2f}"
    if report.is_normalised:
        return f"wins {row['iqm']:.1%}" * bool(row["task"])
    if (below := row["below_optimum"]) is None:
        return ""
    return f"{100 * abs(below):.1f} {'above' if below < 0 else 'below'} perfect"


def effort(report: Report) -> str:
    """For how long each algorithm trained, and how it was scored."""
    suite, games = report.suite, sorted({row["games"] for row in report.runs if not row["failed"]})
    where = f" on each of {len(suite.tasks)} tasks" * (len(suite.tasks) > 1)
    asked = suite.evaluation.final_games
    is_even = all(abs(count - asked) < 24 for count in games)  # deals round it up
    games_text = counted(asked, "game") if is_even else f"{games[0]:,} to {games[-1]:,} games"
    scored = f"A run's score is the win rate of its last agent in {games_text}."
    if report.is_normalised:
        scored = (
            f"A run's last agent plays {games_text}, and scores 0 if it is as good as random "
            "play, and 100 at the task's ceiling."
        )
    return f"Each algorithm trained for {suite.budget}{where}, with {_seeds(report)}. {scored}"


def setting(report: Report, name: str) -> str:
    """What a task's game is, who the opponents were, and what its scale is."""
    task = report.suite.tasks[name]
    game = task.load_game()
    changed = game.options.model_dump(mode="json", exclude_defaults=True, exclude={"players"})
    met, judges = (
        listed(["itself" if one == SELF else one for one in task.opponents]),
        listed(task.judges),
    )
    against = f"Trained against {met}, and scored against {judges}"
    if met == judges:
        against = f"Trained and scored against {met}"
    if task.measure == "exploitability":
        against = f"Trained against {met}, and scored against its own best response"
    against += f", with {_options(task.test_options)} in the test" * bool(task.test_options)
    rules = f" ({_options(changed)})" * bool(changed)
    return f"{game.title} for {game.num_players} players{rules}. {against}. {_scale(report, name)}"


def verdict(report: Report, task: str | None = None, track: str | None = None) -> str:
    """Who leads among the learners, and which differences the seeds cannot settle."""
    scope, rows = Scope(task, track), report.ranking(task, track)
    rows = [row for row in rows if row["kind"] != FIXED] or rows
    if not rows:
        return "No entry ran all of these."
    marks = {row["algorithm"]: mark(report, report.headline(row)[0]) for row in rows}
    (first, *others), failed = marks, sum(row["failed"] for row in rows)
    failures = f" {counted(failed, 'run')} failed, and scored 0." * bool(failed)
    is_rate = not report.is_normalised
    if not others:
        does = f"wins {marks[first]} of its games" if is_rate else f"scores {marks[first]}"
        return f"{first} {does}.{failures}"
    level = [name for name in marks if marks[name] == marks[first]]
    whose = "their" if len(level) > 1 else "its"
    doing = f"winning {marks[first]} of {whose} games" if is_rate else f"scoring {marks[first]}"
    said = [f"{first} leads, {doing}; {others[0]} is next, with {marks[others[0]]}."]
    if len(level) > 1:
        said = [f"{listed(level)} are level, {doing}."]
    plain = [name for name in marks if report.kinds[name] == LEARNER]
    if plain and plain[0] != first:
        score = f", with {marks[plain[0]]}" * (plain[0] != others[0])
        said += [f"The best that does not search is {plain[0]}{score}."]
    if (own := report.suite.only) in others[1:]:
        said += [
            f"{own} is number {others.index(str(own)) + 2} of {len(marks)}, with {marks[own]}."
        ]
    return " ".join([*said, _doubts(report, scope, list(marks))]) + failures


def origins(report: Report) -> dict[tuple[str | None, str | None], str]:
    """The entries that ran on each machine, with each set of versions."""
    found: dict[Any, dict[str, None]] = {}
    for row in report.runs:
        found.setdefault((row["machine"], row["versions"]), {})[row["algorithm"]] = None
    return {origin: listed(list(names)) for origin, names in found.items()}


def interval_name(report: Report) -> str:
    """A bootstrap of two seeds reaches no further than they do, which is far short of 95%."""
    return "Spread of 2 seeds" if seed_counts(report)[-1] == 2 else "95% interval"


def seed_counts(report: Report) -> list[int]:
    """Merged entries may have other numbers of seeds than the suite."""
    return sorted({row["runs"] for row in report.summary if row["task"]})


def _seeds(report: Report) -> str:
    counts = seed_counts(report)
    return f"{counts[0]} to " * (len(counts) > 1) + counted(counts[-1], "seed")


def _options(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={json.dumps(value)}" for key, value in options.items())


def _scale(report: Report, name: str) -> str:
    task, scale = report.suite.tasks[name], report.scales.get(name)
    if not (scale and report.is_normalised):
        best = f", and perfect play wins {report.optima[name]:.1%}" if name in report.optima else ""
        return f"An even share of the games is {1 / task.load_game().num_players:.1%}{best}."
    if scale.ceiling is None:
        return (
            f"Random play scores 0, with {100 * scale.floor:.1f} points of {task.measure}. Each "
            "tenth of that adds 33, up to 100 at a thousandth."
        )
    return (
        f"Random play wins {scale.floor:.1%} and scores 0; {scale.reference or 'perfect play'} "
        f"wins {scale.ceiling:.1%} and scores 100."
    )


def _doubts(report: Report, scope: Scope, ranked: list[str]) -> str:
    if seed_counts(report) == [1]:
        return "One seed cannot settle any difference."
    seeds, pairs = _seeds(report), list(combinations(ranked, 2))
    unsettled = [pair for pair in pairs if not report.is_ahead(*pair, *scope)]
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
