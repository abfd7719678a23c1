"""Kinds of task, normalised scores, baselines and merging, on suites of a user's own."""

import json
import math
import re
import shutil

import pytest

from gravity_env import InputError, evaluate, exploitability, load_game
from gravity_training import benchmark
from gravity_training.benchmarking import tables, wording
from gravity_training.benchmarking.latex import latex_table
from gravity_training.benchmarking.results import CurvePoint, RunResult, this_machine
from gravity_training.benchmarking.scoring import Scale
from gravity_training.benchmarking.suite import Suite
from tests.training.benchmarking.test_benchmark import (  # noqa: F401
    OWN,
    ROOT,
    SMALL,
    here,
    only_job,
    suite,
    table,
    written,
)

pytestmark = pytest.mark.usefixtures("here")

SETS = {"game": "gaining_gravity", "options": {"sets_to_win": 1}}
TINY = {"layout": [". P .", ". . .", ". . 1", ". . .", ". . ."]}
EXPLOITED = {"game": "miniature", "options": TINY, "measure": "exploitability", "against": "random"}
FOUR_POINTS = {"points": 4, "games": 40, "final_games": 200}
TASKS = {
    "solved": {
        "game": "miniature",
        "track": "a",
        "observation": "planes",
        "requires_observation": True,
    },
    "two": SETS | {"track": "b", "against": ["random", "greedy"], "reference": "lookahead"},
    "regret": {"game": "short", "track": "b", "measure": "regret"},
}
ENTRIES = {
    "plain": OWN + "scripted",
    "deep": OWN + "searching",
    "td": {"num_envs": 4, "hyperparameters": {"n_steps": 4}},
    "look": {"agent": "lookahead"},
    "chance": {"agent": "random"},
}


@pytest.fixture
def first(tmp_path):
    """A suite's file, and the folder of a finished benchmark of it."""
    path = written(tmp_path, suite({"base": OWN + "scripted", "bot": {"agent": "lookahead"}}))
    benchmark(path, tmp_path / "first")
    return path, tmp_path / "first"


def test_tracks_have_scores_from_random_to_the_ceiling(tmp_path):
    data = suite(ENTRIES, tasks=TASKS, evaluation={"points": 1, "games": 6, "final_games": 900})
    report = benchmark(written(tmp_path, data), tmp_path / "out")
    rows = {(r["track"], r["task"], r["algorithm"]): r for r in table(tmp_path / "out", "summary")}
    score = {key: float(row["normalised"]) for key, row in rows.items()}
    floor = evaluate("random", "miniature", "greedy", games=20_000).results[0].win_rate
    expected = 100 * (float(rows["a", "solved", "plain"]["iqm"]) - floor) / (0.7688 - floor)
    assert score["a", "solved", "plain"] == pytest.approx(expected, abs=2)
    assert score["b", "two", "look"] == pytest.approx(100, abs=4)
    assert all(abs(score[key]) < 4 for key in score if key[2] == "chance")
    gaps = [float(rows["b", "regret", name]["gap"]) for name in ("chance", "look")]
    assert score["b", "regret", "look"] == pytest.approx(
        100 / 3 * math.log10(gaps[0] / gaps[1]), abs=1
    )

    assert {key[2] for key in rows if key[:2] == ("", "")} == ENTRIES.keys() - {"td"}
    assert {key[:2] for key in rows if key[2] == "td"} == {("b", ""), ("b", "two"), ("b", "regret")}
    assert list(report.kinds.values()) == ["learner", "searcher", "searcher", "fixed", "fixed"]
    assert [rows["b", "two", "deep"][key] for key in ("steps", "simulated")] == ["40", "280"]
    assert (
        int(rows["b", "two", "td"]["simulated"]) > 5 * int(rows["b", "two", "td"]["steps"]) == 240
    )
    assert "The ceiling is lookahead" in tables.facts(report, "two")["Scale"]
    assert "look" not in wording.verdict(report)[0]
    assert "Entry & All tasks & a & b" in latex_table(report)
    assert "\ntd & n/a & n/a & " in latex_table(report)


@pytest.mark.parametrize(("gap", "score"), [(0.4, 0), (0.04, 100 / 3), (4e-4, 100), (0, 100)])
def test_a_gap_is_scored_by_its_logarithm_and_stops_at_100(gap, score):
    end = CurvePoint(steps=1, seconds=1, games=1, win_rate=0.5, gap=gap)
    assert Scale(floor=0.4).normalised(RunResult(curve=[end])) == pytest.approx(score)
    assert Scale(floor=0.4).normalised(RunResult(curve=[end], error="!")) == 0


def test_a_task_of_exploitability_is_scored_by_the_solver_along_its_curve():
    run = only_job(OWN + "scripted", tasks=[EXPLOITED], evaluation=FOUR_POINTS)
    assert run.config.opponents == {"self": 1}
    game = load_game("miniature", **TINY)
    at_random, greedy = (exploitability(bot, game).value for bot in ("random", "greedy"))
    assert [point.gap for point in run()[0].curve] == [at_random, None, at_random, None, greedy]


def test_an_agent_in_python_is_asked_for_its_exploitability_less_often():
    small = {"n_steps": 1, "simulations": 2, "play_simulations": 1, "gradient_steps": 1}
    entry = {"algorithm": "alphazero", "num_envs": 8, "hyperparameters": small}
    run = only_job(entry, tasks=[EXPLOITED], evaluation=FOUR_POINTS | {"points": 5})
    measured = [point.steps for point in run()[0].curve if point.gap is not None]
    assert measured == [32, 40]


def test_a_task_of_regret_has_it_at_every_point():
    task = {"game": "miniature", "measure": "regret"}
    run = only_job(OWN + "scripted", tasks=[task], evaluation=FOUR_POINTS | {"games": 200})
    gaps = [point.gap for point in run()[0].curve]
    assert gaps[:3] == pytest.approx([0.41] * 3, abs=0.05)  # `random`'s
    assert gaps[3:] == pytest.approx([0.26] * 2, abs=0.06)  # `greedy`'s


@pytest.mark.parametrize(
    "algorithm", [{"algorithm": "a2c", **SMALL}, "examples.own_algorithm:reinforce"]
)
def test_an_agent_is_scored_on_the_test_levels_alone(algorithm, monkeypatch):
    task = SETS | {"options": {"sets_to_win": 1, "num_levels": 2}, "observation": "planes"}
    run, seen = only_job(algorithm, tasks=[task | {"test_options": {"start_level": 50}}]), set()
    monkeypatch.setattr(
        "gravity_training.benchmarking.scoring.evaluate",
        lambda agent, game, *more, **how: (
            seen.update(game.levels),
            evaluate(agent, game, *more, **how),
        )[1],
    )
    assert not run()[0].error
    assert (seen, set(run.config.load_game().levels)) == ({50, 51}, {0, 1})


@pytest.mark.parametrize(
    ("task", "entry", "message"),
    [
        ({"game": "short", "test_options": {"players": 4}}, "ppo", "must keep the players"),
        ({"game": "short", "test_options": {"player": 4}}, "ppo", "Did you mean 'players'"),
        ({"game": "short", "measure": "exploitability"}, "ppo", "small set of Gaining Gravity"),
        ({"game": "short", "measure": "regret", "against": "expert"}, "ppo", "no exact values"),
        ({"game": "short", "reference": "champ"}, "ppo", "Unknown agent 'champ'"),
        ({"game": "short"}, {"agent": "greedy", "num_envs": 3}, "takes no num_envs"),
        ({"game": "short"}, {"algorithm": "ppo", "skips": ["shrot"]}, "Did you mean 'short'"),
        (TASKS["solved"], "td", "nothing to run"),
    ],
)
def test_a_bad_task_is_refused_before_any_work(task, entry, message, tmp_path):
    with pytest.raises(InputError, match=message):
        benchmark(written(tmp_path, suite({"one": entry}, tasks=[task])), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_one_entry_is_run_beside_baselines_with_seeds_and_settings_of_its_own(first, tmp_path):
    (path, folder), told = first, []
    own = [
        f"baselines={folder}",
        "seeds=[7, 8, 9]",
        "entry.parameters.bot=optimal",
        "entry.name=a.b",
    ]
    how = {"entry": OWN + "scripted", "progress": lambda *now: told.append(now[0])}
    report = benchmark(path, tmp_path / "out", own, **how)
    assert told[0] == "3 runs to do"
    assert {row["algorithm"]: row["runs"] for row in report.ranking()} == {
        "a.b": 3,
        "base": 2,
        "bot": 2,
    }
    assert re.match("Your entry a.b wins .* place 1 of the 2", wording.verdict(report)[0])
    assert "2 to 3 seeds" in wording.effort(report)
    again = benchmark(tmp_path / "out" / "suite-as-run.yaml", tmp_path / "out")
    assert again.summary == report.summary


def test_results_of_two_machines_merge_and_their_seconds_are_never_compared(first, tmp_path):
    path, folder = first
    there = shutil.copy(folder / "report" / "results.json", tmp_path / "from there.json")
    there.write_text(there.read_text().replace(this_machine(), "far"), encoding="utf-8-sig")
    mine = ["algorithms={mine: 'tests.training.benchmarking.algorithms:scripted'}"]
    report = benchmark(path, tmp_path / "a", [*mine, "seeds=3"], merge=[there, there])
    assert (list(report.kinds), report.timed) == (["mine", "base", "bot"], ["mine"])
    assert report.band("miniature", "base", "seconds") is None
    assert report.band("miniature", "base", "steps") is not None
    more = benchmark(path, tmp_path / "b", ["seeds=3"], merge=[there])
    assert [row["machine"] for row in more.runs[:3]] == ["far", "far", this_machine()]
    assert (more.timed, len(list(tmp_path.glob("b/runs/*/*/*")))) == ([], 2)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("budget.steps=50", "of base, bot in .* stale: on 'miniature' they had budget: '40 steps'"),
        ("protocol=2", "protocol: None, not 2"),
        ("tasks={miniature: {options: {counterweight: 2}}}", "options.counterweight: 3, not 2"),
        ("tasks={miniature: {against: random}}", "against"),
        ("tasks=short", "none of this suite's tasks"),
        ("algorithms.bot.agent=greedy", "of bot in .* stale: they had agent: 'lookahead'"),
    ],
)
def test_stale_results_are_refused_by_name(override, message, first, tmp_path):
    with pytest.raises(InputError, match=message):
        benchmark(first[0], tmp_path / "out", [override, f"baselines={first[1]}"])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: len(text) // 2], "is not a benchmark's results.json"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "later release"),
        (lambda text: text.replace('"version": 2', '"version": "one"'), "no whole number"),
        (lambda text: json.dumps(json.loads(text) | {"entries": {}}), "only a part of base"),
        (lambda text: text.replace('"win_rate":0', '"win_rate":7'), "win_rate must be at most 1"),
        (
            lambda text: text.replace('algorithms": "', 'algorithms": "0'),
            "stale: they had other code in the module",
        ),
        (
            lambda text: json.dumps(json.loads(text) | {"scales": {"miniature": {"floor": 0}}}),
            "spans",
        ),
        (lambda text: "[]", "results.json"),
        (lambda text: '{"entries": {"a": 1}}', "results.json is damaged"),
        (
            lambda text: re.sub(r',{"steps":40[^}]*}', "", text),
            "only a part of base on miniature, seed 0: its curve ends before the budget",
        ),
    ],
)
def test_a_spoilt_file_of_results_is_refused(spoil, message, first, tmp_path):
    stored = first[1] / "report" / "results.json"
    stored.write_text(spoil(stored.read_text()))
    with pytest.raises(InputError, match=message):
        benchmark(first[0], tmp_path / "out", merge=[first[1]])


def test_a_merged_run_without_its_gap_is_refused(tmp_path):
    data = suite({"bot": {"agent": "greedy"}}, tasks={"regret": TASKS["regret"]}, seeds=1)
    path, stored = written(tmp_path, data), tmp_path / "first/report/results.json"
    benchmark(path, tmp_path / "first")
    stored.write_text(re.sub(r',"gap":[^,}]*', "", stored.read_text()))
    with pytest.raises(InputError, match="its last point has no `gap`, which is its regret"):
        benchmark(path, tmp_path / "out", merge=[stored])


def test_a_merged_entry_imports_nothing(first, tmp_path):
    stored = first[1] / "report" / "results.json"
    stored.write_text(stored.read_text().replace(OWN, "nowhere:"))
    report = benchmark(
        first[0], tmp_path / "out", ["algorithms={a: {agent: random}}"], merge=[stored]
    )
    assert report.suite.algorithms["base"].algorithm == "nowhere:scripted"


def test_an_agent_is_named_by_itself_in_a_list():
    assert list(Suite.parse(suite([{"agent": "greedy"}, "ppo"]), "").algorithms) == [
        "greedy",
        "ppo",
    ]
