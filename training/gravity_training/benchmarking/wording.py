"""A report's numbers as text, and its few sentences. What fits a table is in `tables.py`."""

from collections.abc import Iterable, Sequence
from typing import Any

from gravity_env import Game, load_game
from gravity_training.benchmarking.report import (
    FIXED,
    KINDS,
    LEARNER,
    SEARCHER,
    Estimate,
    Report,
    Scope,
)
from gravity_training.benchmarking.results import LeftOut

MAX_SEATINGS = 24  # a number of games is rounded up, so that every seating is played as often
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


def points(share: float) -> str:
    """A difference between two scores or two win rates, with its sign."""
    return f"{100 * share:+z.1f}"


def interval(report: Report, estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    return f"{score(report, estimate.low)} to {score(report, estimate.high)}"


def leaderboard(report: Report) -> tuple[list[Scope], dict[str, dict[str, list[Any]]]]:
    """The leaderboard's columns, and by heading and entry a row of `summary` or None for each.

    Entries are in the order of the first column that ranks them.
    """
    scopes = report.main_scopes
    columns = [{row["algorithm"]: row for row in report.ranking(*scope)} for scope in scopes]
    names = dict.fromkeys([*(name for ranked in columns for name in ranked), *report.kinds])
    return scopes, {
        heading: {name: [ranked.get(name) for ranked in columns] for name in group}
        for heading, group in grouped(report, names).items()
    }


def grouped(report: Report, names: Iterable[str]) -> dict[str, list[str]]:
    """Entries under the heading of their kind. If all are plain learners, the heading is empty."""
    names = list(names)
    if set(report.kinds.values()) == {LEARNER}:
        return {"": names} if names else {}
    groups = {GROUPS[kind]: [one for one in names if report.kinds[one] == kind] for kind in KINDS}
    return {heading: group for heading, group in groups.items() if group}


def verdict(report: Report) -> list[str]:
    """The lines that a report opens with: on the user's entry, and on the best of all."""
    ranked = [row["algorithm"] for row in report.ranking(*report.scopes[0])]
    learners = [name for name in ranked if report.kinds[name] != FIXED]
    own = _entry_to_lead_with(report, ranked)

    lines = _lines_on_own_entry(report, own, learners) if own else []
    if not ranked:
        lines.append("No entry ran every task, so none has a score over all tasks.")
    elif not own:
        lines += _lines_on_best(report, learners or ranked, "learner" if learners else "agent")
    elif learners and learners[0] != own:
        best = learners[0]
        lines.append(
            f"The best learner{_over_all_tasks(report)} is {best}, with {_score_of(report, best)}."
        )
    if learners and ranked[0] not in (learners[0], own):
        lines.append(
            f"The agent {ranked[0]}, which does not learn, has {_score_of(report, ranked[0])}, "
            "and no learner is above it."
        )
    if report.failures:
        lines.append(f"{counted(len(report.failures), 'run')} failed. A failed run counts as 0.")
    return lines


def effort(report: Report) -> str:
    """For how long a learner trained, and how it was then tested."""
    suite = report.suite
    played = sorted({row["games"] for row in report.runs if not row["failed"]})
    asked = suite.evaluation.final_games
    if all(abs(count - asked) < MAX_SEATINGS for count in played):
        games = counted(asked, "game")
    else:
        games = f"{played[0]:,} to {played[-1]:,} games"
    counts = seed_counts(report)
    seeds = counted(counts[-1], "seed")
    if len(counts) > 1:
        seeds = f"{counts[0]} to {seeds}"
    return (
        f"A run trains for {suite.budget} on one task, and then its last agent is tested. "
        f"A win rate is from {games} against each opponent. "
        f"An entry has {seeds} on each task that it ran."
    )


def subject(report: Report) -> str:
    """How many tasks there are, in which games, and under which version of the suite's protocol."""
    said = f"{counted(len(report.suite.tasks), 'task')} in {games(report)}"
    protocol = report.suite.protocol
    return f"{said}." if protocol is None else f"{said}, under protocol {protocol}."


def meaning_of_scores(report: Report) -> str:
    if report.is_normalised:
        return "A score is 0 for random play, and 100 at the task's ceiling."
    return "A win rate is the share of the test's games that the agent wins."


def games(report: Report, track: str | None = None) -> str:
    """The titles of a track's games, or of all."""
    tasks = (report.suite.tasks[name] for name in report.tasks_in(track=track))
    return listed(list(dict.fromkeys(task.load_game().title for task in tasks)))


def rules(game: Game) -> str:
    """A game's title, its players, and each rule that is not the usual one."""
    changed = _changed_options(game, load_game(game.reference), skipped="players")
    return f"{game.title} for {game.num_players} players" + (f", with {changed}" if changed else "")


def other_rules(test: Game, training: Game) -> str:
    """The rules of a test that are not those of the training, or nothing."""
    return _changed_options(test, training)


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


def seed_counts(report: Report) -> list[int]:
    """The numbers of seeds that entries have on a task. A merged entry may have another."""
    return sorted({row["runs"] for row in report.summary if row["task"]})


def _entry_to_lead_with(report: Report, ranked: list[str]) -> str | None:
    """The best of the user's latest entries. There is none if the report has no other entries."""
    if not report.own or (set(report.own) >= set(report.learners) and not report.suite.only):
        return None
    latest = _latest_entries(report)
    return next((name for name in ranked if name in latest), latest[0])


def _latest_entries(report: Report) -> list[str]:
    """Those of the user's entries that the command was about; or all, if it was about none."""
    return [name for name in report.own if name in report.suite.entries_to_run] or report.own


def _lines_on_own_entry(report: Report, name: str, learners: list[str]) -> list[str]:
    scope = report.scopes[0]
    if report.row_of(name, scope) is None:
        ran = f"{len(report.tasks_of(name))} of the {len(report.suite.tasks)} tasks"
        return [f"Your entry {name} ran {ran}, so it has no score over all tasks."]
    subject = f"Your entry {name}"
    if name in report.swept:
        subject = f"The best entry of your sweep, {name},"
    elif len(_latest_entries(report)) > 1:
        subject = f"The best of your entries, {name},"
    first_line = f"{subject} {_result_of(report, name)}."
    if name in learners and set(learners) - set(_latest_entries(report)):
        which = " that ran every task" if len(learners) < len(report.learners) else ""
        first_line += (
            f" That is place {learners.index(name) + 1} of the {len(learners)} learners{which}."
        )
    baseline = report.baselines.get(name, "")
    if report.row_of(baseline, scope):
        return [first_line, _line_on_baseline(report, name, baseline)]
    if learners[:1] == [name] and len(learners) > 1:
        return [first_line, _line_on_next_best(report, name, learners[1])]
    return [first_line]


def _lines_on_best(report: Report, ranked: list[str], noun: str) -> list[str]:
    if len(ranked) == 1:
        return [f"{ranked[0]} {_result_of(report, ranked[0])}."]
    first, second = ranked[:2]
    top_score = _score_of(report, first)
    tied = [name for name in ranked if _score_of(report, name) == top_score]
    if len(tied) > 1:
        return [f"{listed(tied)} share the top place{_over_all_tasks(report)}, with {top_score}."]
    return [
        f"The best {noun} is {first}, which {_result_of(report, first)}.",
        _line_on_next_best(report, first, second),
    ]


def _line_on_baseline(report: Report, name: str, baseline: str) -> str:
    difference = _sentence_on_difference(report, name, baseline, "your entry and its baseline")
    return f"Its baseline is {baseline}, with {_score_of(report, baseline)}. {difference}"


def _line_on_next_best(report: Report, best: str, second: str) -> str:
    difference = _sentence_on_difference(report, best, second, "the best and the next best")
    return f"The next best is {second}, with {_score_of(report, second)}. {difference}"


def _sentence_on_difference(report: Report, first: str, second: str, both: str) -> str:
    """Whether the seeds tell two entries apart. `both` is what the sentence calls them."""
    scope = report.scopes[0]
    if min(report.scores(name, *scope).shape[1] for name in (first, second)) == 1:
        return f"One seed cannot show whether {both} differ."
    is_clear = report.is_ahead(first, second, *scope) or report.is_ahead(second, first, *scope)
    size = "larger than" if is_clear else "within"
    return f"The difference between {both} is {size} the noise of the seeds."


def _result_of(report: Report, name: str) -> str:
    """An entry's result, as in "scores 61.2 over all 7 tasks (95% interval 59.0 to 63.4)"."""
    estimate = _estimate_of(report, name)
    value = score(report, estimate.value)
    result = f"scores {value}" if report.is_normalised else f"wins {value} of its games"
    ends = interval(report, estimate)
    return result + _over_all_tasks(report) + (f" (95% interval {ends})" if ends else "")


def _score_of(report: Report, name: str) -> str:
    return score(report, _estimate_of(report, name).value)


def _estimate_of(report: Report, name: str) -> Estimate:
    row = report.row_of(name, report.scopes[0])
    assert row is not None, "only an entry that is ranked is spoken of"
    return report.headline(row)


def _over_all_tasks(report: Report) -> str:
    count = len(report.suite.tasks)
    if count == 1:
        return ""
    return " over both tasks" if count == 2 else f" over all {count} tasks"


def _changed_options(game: Game, usual: Game, skipped: str | None = None) -> str:
    before, now = usual.options_dict(), game.options_dict()
    names = [name for name in now if now[name] != before.get(name) and name != skipped]
    phrases = list(dict.fromkeys(map(game.describe_option, names)))
    return listed(phrases) if phrases else ""
