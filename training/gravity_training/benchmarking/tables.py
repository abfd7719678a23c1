"""The tables that a person reads, as text. The page and the terminal both show these."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from gravity_training.benchmarking import wording
from gravity_training.benchmarking.report import FIXED, Estimate, Report, Scope
from gravity_training.benchmarking.scoring import DECADES
from gravity_training.benchmarking.settings import Setting, value_in_words
from gravity_training.benchmarking.suite import Task
from gravity_training.benchmarking.sweeps import as_typed, short_key
from gravity_training.config.schema import SELF

_MEASURES = {
    "exploitability": "Exploitability: the points of win rate above an even share that the best "
    "response to the agent wins. Lower is better",
    "regret": "Regret: the points of win rate that the agent loses beside the best play against "
    "the same opponent. Lower is better",
}


class Cell(NamedTuple):
    """A cell's text, and some lesser text that goes with it, such as an interval."""

    text: str
    detail: str = ""
    is_marked: bool = False


class Row(NamedTuple):
    """A row of a `Table`."""

    cells: list[Cell]
    is_own: bool = False  # whether it is about an entry of the user's, among others


class Table(NamedTuple):
    """Rows in groups. The heading of a table's only group may be empty.

    Attributes:
        names: how many of the first columns hold words. The others hold numbers.
        mark: what a marked cell is, as words that follow "Bold marks".
    """

    columns: list[str]
    groups: dict[str, list[Row]]
    names: int = 1
    note: str = ""
    mark: str = ""

    @property
    def has_marks(self) -> bool:
        rows = (row for group in self.groups.values() for row in group)
        return any(cell.is_marked for row in rows for cell in row.cells)


def scores(report: Report) -> Table:
    """The leaderboard: each entry's score over all tasks, and on each track."""
    scopes, groups = wording.leaderboard(report)
    if len(report.suite.tasks) == 1:
        return ranking(report, scopes[0])
    rows: dict[str, list[Row]] = {}
    for heading, entries in groups.items():
        best = {scope: best_of(report, entries, scope) for scope in scopes}
        for name in entries:
            cells = [_score_cell(report, name, scope, name in best[scope]) for scope in scopes]
            row = Row([Cell(name, _gaps_in_runs(report, name)), *cells], _is_own(report, name))
            rows.setdefault(heading, []).append(row)
    columns = ["Entry", *map(wording.column, scopes)]
    return Table(columns, rows, note=_note_on_scores(report), mark=_mark_of_best(groups))


def ranking(report: Report, scope: Scope) -> Table:
    """The entries that ran one task, with the measurement behind each score."""
    summaries = {row["algorithm"]: row for row in report.ranking(*scope)}
    measure = _measure_column(report, str(scope.task))
    rows: dict[str, list[Row]] = {}
    for heading, names in wording.grouped(report, summaries).items():
        best = best_of(report, names, scope)
        for name in names:
            cells = [
                Cell(name, _what_it_spent(summaries[name])),
                _score_cell(report, name, scope, name in best),
            ]
            if measure:
                cells.append(Cell(_measurement(report, summaries[name])))
            rows.setdefault(heading, []).append(Row(cells, _is_own(report, name)))
    columns = ["Entry", wording.score_name(report), *([measure] if measure else [])]
    return Table(columns, rows, note=_note_on_scores(report), mark=_mark_of_best(rows))


def best_of(report: Report, names: Iterable[str], scope: Scope) -> set[str]:
    """The best of some learners, and those that are not significantly worse.

    It is empty where that would say nothing: for one learner, or with one seed.
    """
    learners = {name for name in names if report.kinds[name] != FIXED}
    ranked = [row["algorithm"] for row in report.ranking(*scope) if row["algorithm"] in learners]
    if len(learners) < 2 or any(report.scores(name, *scope).shape[1] < 2 for name in ranked):
        return set()
    return {name for name in ranked if not report.is_ahead(ranked[0], name, *scope)}


def sweep(report: Report) -> Table | None:
    """The swept entries in the order of their values, with a column for each swept key."""
    if not report.swept:
        return None
    scope = report.scopes[0]
    best = best_of(report, report.swept, scope)
    keys = report.swept_keys
    has_several_entries = len({point.entry for point in report.swept.values()}) > 1
    needs_names = has_several_entries or len(keys) > 2  # on a phone, a name then heads each row
    rows = []
    for name, point in report.swept.items():
        cells = [Cell(point.entry)] if needs_names else []
        cells += [Cell(as_typed(point.values.get(key, ""))) for key in keys]
        rows.append(Row([*cells, _score_cell(report, name, scope, name in best)]))
    names = ["Entry"] if needs_names else []
    names += map(short_key, keys)
    heading = wording.score_name(report) if scope.task else wording.column(scope)
    return Table([*names, heading], {"": rows}, len(names), mark=_mark_of_best(()))


def changes(report: Report) -> Table | None:
    """Every setting in which an entry differs from its baseline."""
    groups = {}
    for name, baseline in _compared(report).items():
        found = report.changes_of(name)
        rows = [
            Row(
                [
                    Cell(change.key, _where(report, name, change.tasks)),
                    Cell(value_in_words(change.baseline_value)),
                    Cell(value_in_words(change.value)),
                ]
            )
            for change in found or ()
        ]
        nothing = "Their settings are not recorded" if found is None else "No setting differs"
        groups[f"{name}, beside {baseline}"] = rows or [Row([Cell(nothing), Cell(""), Cell("")])]
    note = "Every other setting is the same, and so is every task."
    return Table(["Setting", "Baseline", "Entry"], groups, names=3, note=note) if groups else None


def differences(report: Report) -> Table | None:
    """Each entry's score minus its baseline's."""
    scopes = report.main_scopes
    rows = []
    for name, baseline in _compared(report).items():
        if baseline in report.kinds:
            cells = [_difference_cell(report.difference(name, baseline, one)) for one in scopes]
            rows.append(Row([Cell(name, f"minus {baseline}"), *cells]))
    if not rows:
        return None
    return Table(
        ["Entry", *map(wording.column, scopes)],
        {"": rows},
        note=f"The entry's {wording.score_name(report).lower()} minus its baseline's, in points, "
        "with the 95% interval. Above 0, the entry is the better.",
        mark="a difference whose interval leaves out 0",
    )


def baselines_without_runs(report: Report) -> list[str]:
    """A sentence for each baseline that has settings to compare with, but no scores."""
    names = dict.fromkeys(one for one in _compared(report).values() if one not in report.kinds)
    return [
        f"The baseline {name} has no runs here. To add them, run the suite into this folder "
        f"with only={name}, and without --with or --sweep."
        for name in names
    ]


def tracks(report: Report) -> Table | None:
    """What each track tests, in which games."""
    rows = []
    for track in dict.fromkeys(task.track for task in report.suite.tasks.values() if task.track):
        tasks = f"{wording.listed(report.tasks_in(track=track))}, in {wording.games(report, track)}"
        purpose = report.suite.tracks.get(track)
        rows.append(Row([Cell(track), Cell(purpose, tasks) if purpose else Cell(tasks)]))
    return Table(["Track", "What it tests"], {"": rows}, names=2) if rows else None


def facts(report: Report, name: str) -> dict[str, str]:
    """What a task is, by heading: its game, its opponents, its measure and its scale."""
    task = report.suite.tasks[name]
    game = task.load_game()
    found = {"Game": wording.rules(game)}
    if task.requires_observation:
        found["Input"] = f"{task.observation} only. A learner that needs another input is not run"
    found["Training"] = _training(task)
    if task.measure == "exploitability":
        found["Test"] = "Against the best response to the agent"
    else:
        found["Test"] = f"Against {wording.listed(task.judges, 'and then')}"
    if other_rules := wording.other_rules(task.test_game(game), game):
        found["Test"] += f", with {other_rules}"
    if task.measure in _MEASURES:
        found["Measure"] = _MEASURES[task.measure]
    found["Scale"] = _scale(report, name)
    return found


def entries(report: Report) -> Table | None:
    """Each learner's algorithm, its networks and its other settings. The user's come first."""
    rows = []
    for name in dict.fromkeys([*report.own, *report.learners]):
        settings = report.settings_of(name)
        if name not in report.learners or not settings:
            continue
        algorithm = next((one.value for one in settings if one.key == "algorithm"), "")
        others = [
            _setting_in_words(report, name, one)
            for one in settings
            if one.key.partition(".")[0] not in ("algorithm", "observation", "network")
        ]
        cells = [
            Cell(name, "" if algorithm == name else value_in_words(algorithm)),
            Cell("\n".join(_networks(report, name, settings))),
            Cell("", "; ".join(others)),
        ]
        rows.append(Row(cells, _is_own(report, name)))
    return Table(["Entry", "Network", "Settings"], {"": rows}, names=3) if rows else None


def _compared(report: Report) -> dict[str, str]:
    """The entries to set beside their baselines. A sweep of an entry with no runs needs none."""
    return {
        name: baseline
        for name, baseline in report.baselines.items()
        if baseline in report.kinds
        or name not in report.swept
        or report.swept[name].entry != baseline
    }


def _is_own(report: Report, name: str) -> bool:
    """Whether to highlight an entry as the user's. If every learner is, none is highlighted."""
    return name in report.own and not set(report.own) >= set(report.learners)


def _score_cell(report: Report, name: str, scope: Scope, is_marked: bool) -> Cell:
    row = report.row_of(name, scope)
    if row is None:
        tasks = report.tasks_in(*scope)
        ran = sum(task in tasks for task in report.tasks_of(name))
        return Cell("", f"ran {ran} of {len(tasks)} tasks" if ran else "not run")
    estimate = report.headline(row)
    text = wording.score(report, estimate.value)
    return Cell(text, wording.interval(report, estimate), is_marked)


def _difference_cell(estimate: Estimate | None) -> Cell:
    if estimate is None:
        return Cell("", "one has no score")
    value, low, high = estimate
    if low is None or high is None:
        return Cell(wording.points(value))
    ends = f"{wording.points(low)} to {wording.points(high)}"
    return Cell(wording.points(value), ends, is_marked=low > 0 or high < 0)


def _note_on_scores(report: Report) -> str:
    if wording.seed_counts(report) == [1]:
        return f"{wording.meaning_of_scores(report)} One seed gives no intervals."
    return (
        f"{wording.meaning_of_scores(report)} A task has the interquartile mean over the seeds. "
        "The ranges are 95% intervals."
    )


def _mark_of_best(headings: Iterable[str]) -> str:
    groups_of_learners = set(headings) - {wording.GROUPS[FIXED]}
    best = "the best learner of each group" if len(groups_of_learners) > 1 else "the best learner"
    return f"{best}, and each one that is not significantly worse"


def _gaps_in_runs(report: Report, name: str) -> str:
    """Words on the tasks that an entry did not run, and on its runs that failed."""
    said = []
    if missing := [task for task in report.suite.tasks if task not in report.tasks_of(name)]:
        said.append(f"not run on {wording.listed(missing, 'or')}")
    if failed := sum(key.algorithm == name for key in report.failures):
        said.append(f"{wording.counted(failed, 'run')} failed")
    return "; ".join(said)


def _what_it_spent(row: dict[str, Any]) -> str:
    said = []
    if row["observation"]:
        said.append(f"sees {row['observation']}")
    if row["steps"]:
        said.append(wording.counted(row["steps"], "step"))
    if row["simulated"]:
        said.append(f"{row['simulated']:,} more in searches")
    if row["failed"]:
        said.append(f"{row['failed']} of {wording.counted(row['runs'], 'run')} failed")
    return "; ".join(said)


def _measure_column(report: Report, task: str) -> str | None:
    """The heading of the column of `_measurement`, if the task has one."""
    measure = report.suite.tasks[task].measure
    if measure != "win_rate":
        return measure.capitalize()
    if report.is_normalised:
        return "Win rate"
    return "Gap to perfect play" if task in report.optima else None


def _measurement(report: Report, row: dict[str, Any]) -> str:
    if report.suite.tasks[row["task"]].measure != "win_rate":
        return "" if row["gap"] is None else f"{100 * row['gap']:z.2f}"
    return f"{row['iqm']:.1%}" if report.is_normalised else wording.points(-row["below_optimum"])


def _training(task: Task) -> str:
    def against(opponents: Iterable[str]) -> str:
        return wording.listed(["itself" if name == SELF else name for name in opponents])

    later = [
        f"from {one.after:.0%} of the run, {against(one.opponents)}" for one in task.curriculum
    ]
    return "; ".join([f"Against {against(task.opponents)}", *later])


def _scale(report: Report, name: str) -> str:
    task, scale = report.suite.tasks[name], report.scales.get(name)
    if not (scale and report.is_normalised):
        even = f"An even share of the games is {1 / task.load_game().num_players:.1%}"
        if name not in report.optima:
            return even
        return f"{even}. Perfect play wins {report.optima[name]:.1%}"
    if scale.ceiling is not None:
        return (
            f"Random play wins {scale.floor:.1%}, which scores 0. The ceiling is "
            f"{scale.reference or 'perfect play'}: it wins {scale.ceiling:.1%}, which scores 100"
        )
    steps = [
        f"{100 * scale.floor / 10**decade:.3g} scores {100 * decade / DECADES:.0f}"
        for decade in range(1, DECADES + 1)
    ]
    return (
        f"Random play has {100 * scale.floor:.3g} points of {task.measure}, which scores 0. "
        f"The scale is logarithmic: {wording.listed(steps)}, the ceiling"
    )


def _where(report: Report, name: str, tasks: list[str]) -> str:
    """The tasks that something holds on, unless those are all that the entry ran."""
    return "" if tasks == report.tasks_of(name) else f"on {wording.listed(tasks)}"


def _setting_in_words(report: Report, name: str, setting: Setting) -> str:
    said = f"{short_key(setting.key)} {value_in_words(setting.value)}"
    is_league = setting.key.startswith("league.")  # which is for self-play, wherever that is
    return said if is_league else f"{said} {_where(report, name, setting.tasks)}".strip()


def _networks(report: Report, name: str, settings: list[Setting]) -> list[str]:
    """Each of an entry's networks with its input, such as "mlp (trunk [64]), from board"."""
    found = []
    for task in report.tasks_of(name):
        on_task = {one.key: value_in_words(one.value) for one in settings if task in one.tasks}
        network = on_task.pop("network.kind", None) or on_task.get("network", "not recorded")
        shape = [
            f"{key.removeprefix('network.')} {value}"
            for key, value in on_task.items()
            if key.startswith("network.")
        ]
        if shape:
            network += f" ({', '.join(shape)})"
        seen = report.observations[task, name]
        found.append(f"From {seen}: {network}" if seen else network)
    return list(dict.fromkeys(found))
