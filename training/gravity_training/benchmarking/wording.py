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
from gravity_training.benchmarking.results import LeftOut
from gravity_training.config.schema import SELF

MOST_PAIRS = 6  # that a sentence lists
MOST_SEATINGS = 24  # a number of games is rounded up, so that every seating is played as often
GROUPS = {
    LEARNER: "Learners that do not search",
    SEARCHER: "Learners that search with the rules",
    FIXED: "Agents that learn nothing",
}


def listed(names: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if len(names) > 1 else names[0]


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def title(scope: Scope) -> str:
    return scope.task or (f"The track {scope.track}" if scope.track else "All tasks")


def column(scope: Scope) -> str:
    return scope.task or scope.track or title(scope)


def score_name(report: Report) -> str:
    return "Score" if report.is_normalised else "Win rate"


def score(report: Report, share: float) -> str:
    """A number in the unit of the ranking, as it is shown."""
    return f"{100 * share:z.1f}" if report.is_normalised else f"{share:z.1%}"


def interval(report: Report, row: dict[str, Any]) -> str:
    _, low, high = report.headline(row)
    if low is None or high is None:
        return ""
    return f"{score(report, low)} to {score(report, high)}"


def leaderboard(report: Report) -> tuple[list[Scope], dict[str, dict[str, list[Any]]]]:
    """The leaderboard's columns, and by heading and entry a row of `summary` or None for each.

    The columns are all tasks, each track, and each task that has no track. Entries are in the order
    of the first column that ranks them.
    """
    scopes = [one for one in report.scopes if not (one.task and one.track)] or report.scopes
    columns = [{row["algorithm"]: row for row in report.ranking(*scope)} for scope in scopes]
    names = dict.fromkeys([*(name for ranked in columns for name in ranked), *report.kinds])
    entries = [{"kind": report.kinds[name], "name": name} for name in names]
    return scopes, {
        heading: {one["name"]: [ranked.get(one["name"]) for ranked in columns] for one in group}
        for heading, group in _grouped(report, entries).items()
    }


def groups(report: Report, scope: Scope) -> dict[str, Rows]:
    """A ranking, with each kind of entry under its own heading."""
    return _grouped(report, report.ranking(*scope))


def _grouped(report: Report, rows: Rows) -> dict[str, Rows]:
    if set(report.kinds.values()) == {LEARNER}:  # then they need no heading
        return {"": rows} if rows else {}
    by_heading = {GROUPS[kind]: [row for row in rows if row["kind"] == kind] for kind in KINDS}
    return {heading: group for heading, group in by_heading.items() if group}


def notes(row: dict[str, Any]) -> str:
    """What an entry saw, and what it spent."""
    said = []
    if row["observation"]:
        said.append(f"sees {row['observation']}")
    if row["steps"]:
        said.append(counted(row["steps"], "step"))
    if row["simulated"]:
        said.append(f"{row['simulated']:,} simulated")
    return ", ".join(said)


def raw(report: Report, row: dict[str, Any]) -> str:
    """The measurement behind a task's score."""
    if row["gap"] is not None:
        return f"{report.suite.tasks[row['task']].measure} {100 * row['gap']:z.2f}"
    if report.is_normalised:
        return f"wins {row['iqm']:.1%}" if row["task"] else ""
    below = row["below_optimum"]
    if below is None:
        return ""
    return f"{100 * abs(below):.1f} {'above' if below < 0 else 'below'} perfect"


def effort(report: Report) -> str:
    """For how long each algorithm trained, and how it was scored."""
    suite = report.suite
    played = sorted({row["games"] for row in report.runs if not row["failed"]})
    asked = suite.evaluation.final_games
    if all(abs(count - asked) < MOST_SEATINGS for count in played):
        games = counted(asked, "game")
    else:
        games = f"{played[0]:,} to {played[-1]:,} games"
    if report.is_normalised:
        scored = (
            f"A run's last agent plays {games}, and scores 0 if it is as good as random "
            "play, and 100 at the task's ceiling."
        )
    else:
        scored = f"A run's score is the win rate of its last agent in {games}."
    where = " on each task that it ran" if len(suite.tasks) > 1 else ""
    return f"Each algorithm trained for {suite.budget}{where}, with {_seeds(report)}. {scored}"


def setting(report: Report, name: str) -> str:
    """What a task's game is, who the opponents were, and what its scale is."""
    task = report.suite.tasks[name]
    game = task.load_game()
    rules = f"{game.title} for {game.num_players} players"
    if changed := game.options.model_dump(mode="json", exclude_defaults=True, exclude={"players"}):
        rules += f" ({_options(changed)})"
    opponents = listed(["itself" if one == SELF else one for one in task.opponents])
    judges = "its own best response" if task.measure == "exploitability" else listed(task.judges)
    if opponents == judges:
        against = f"Trained and scored against {opponents}"
    else:
        against = f"Trained against {opponents}, and scored against {judges}"
    if task.test_options:
        against += f", with {_options(task.test_options)} in the test"
    return f"{rules}. {against}. {_scale(report, name)}"


def verdict(report: Report, task: str | None = None, track: str | None = None) -> str:
    """Who leads among the learners, and which differences the seeds cannot settle."""
    rows = report.ranking(task, track)
    rows = [row for row in rows if row["kind"] != FIXED] or rows
    if not rows:
        return "No entry ran all of these."
    scores = {row["algorithm"]: score(report, report.headline(row)[0]) for row in rows}
    ranked = list(scores)
    if len(ranked) > 1:
        said = [*_standings(report, scores), _doubts(report, Scope(task, track), ranked)]
    elif report.is_normalised:
        said = [f"{ranked[0]} scores {scores[ranked[0]]}."]
    else:
        said = [f"{ranked[0]} wins {scores[ranked[0]]} of its games."]
    if failed := sum(row["failed"] for row in rows):
        said.append(f"{counted(failed, 'run')} failed, and scored 0.")
    return " ".join(said)


def _standings(report: Report, scores: dict[str, str]) -> list[str]:
    """Sentences on the leader, on the best entry that does not search, and on the `only` one."""
    ranked = list(scores)
    first, second = ranked[:2]
    level = [name for name in ranked if scores[name] == scores[first]]
    if report.is_normalised:
        doing = f"scoring {scores[first]}"
    else:
        doing = f"winning {scores[first]} of {'their' if len(level) > 1 else 'its'} games"
    if len(level) > 1:
        said = [f"{listed(level)} are level, {doing}."]
    else:
        said = [f"{first} leads, {doing}; {second} is next, with {scores[second]}."]
    best_plain = next((name for name in ranked if report.kinds[name] == LEARNER), first)
    if best_plain != first:
        its_score = "" if best_plain == second else f", with {scores[best_plain]}"
        said.append(f"The best that does not search is {best_plain}{its_score}.")
    own = report.suite.only
    if own and own in ranked[2:]:
        said.append(
            f"{own} is number {ranked.index(own) + 1} of {len(ranked)}, with {scores[own]}."
        )
    return said


def origins(report: Report) -> dict[tuple[str | None, str | None], str]:
    """The entries that ran on each machine, with each set of versions."""
    found: dict[Any, dict[str, None]] = {}
    for row in report.runs:
        found.setdefault((row["machine"], row["versions"]), {})[row["algorithm"]] = None
    return {origin: listed(list(names)) for origin, names in found.items()}


def left_out(report: Report, task: str | None = None, track: str | None = None) -> list[str]:
    """A sentence for each reason that stored runs on these tasks are not in the report."""
    tasks = report.tasks_in(task, track)
    by_reason: dict[str, list[LeftOut]] = {}
    for runs in report.left_out:
        if runs.task in tasks:
            by_reason.setdefault(runs.reason, []).append(runs)
    sentences = []
    for reason, group in by_reason.items():
        entries = listed(list(dict.fromkeys(runs.algorithm for runs in group)))
        where = listed([name for name in tasks if any(runs.task == name for runs in group)])
        sentences.append(f"The stored runs of {entries} on {where} are left out: {reason}.")
    return sentences


def unranked(report: Report, task: str | None = None, track: str | None = None) -> list[str]:
    """A sentence on the entries that have only some of these tasks, if there are any."""
    tasks = report.tasks_in(task, track)
    ranked = {row["algorithm"] for row in report.ranking(task, track)}
    partial = {key.algorithm for key in report.results if key.task in tasks} - ranked
    if not partial:
        return []
    names = listed([name for name in report.kinds if name in partial])
    return [f"Only entries with every one of these tasks are ranked here, so not {names}."]


def omissions(report: Report, task: str | None = None, track: str | None = None) -> str:
    """What a reader must know of the entries that a ranking lacks."""
    return " ".join([*unranked(report, task, track), *left_out(report, task, track)])


def seed_counts(report: Report) -> list[int]:
    """Merged entries may have other numbers of seeds than the suite."""
    return sorted({row["runs"] for row in report.summary if row["task"]})


def _seeds(report: Report) -> str:
    counts = seed_counts(report)
    most = counted(counts[-1], "seed")
    return f"{counts[0]} to {most}" if len(counts) > 1 else most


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
