"""The suite `challenge`, and the baselines that ship with it."""

import shutil
from dataclasses import replace

import pytest

from gravity_env import InputError
from gravity_training import benchmark
from gravity_training.benchmarking import wording
from gravity_training.benchmarking.results import RunResult
from gravity_training.benchmarking.suite import load_suite
from gravity_training.config.algorithms import ALGORITHMS
from tests.training.benchmarking.test_benchmark import OWN, ROOT, here  # noqa: F401
from tools.leaderboard import HEADLINE, headline, leaderboard, shipped_report
from tools.measurements import published

pytestmark = pytest.mark.usefixtures("here")

TRACKS = ("raw", "levels", "opponents", "self-play")
TASKS = list(load_suite("challenge")[0].tasks)
PROTOCOL_1 = ROOT / "tests" / "data" / "challenge_protocol_1"  # as release 0.1 wrote it


@pytest.fixture(scope="module")
def report():
    return shipped_report()


@pytest.mark.parametrize("task", TASKS)
def test_a_tasks_scores_move_the_overall_score_by_its_share(task, report):
    def score(report, *scope):
        return next(
            r["normalised"] for r in report.ranking(*scope) if r["algorithm"] == "alphazero"
        )

    failed = {key: RunResult(error="!") for key in report.results if key.task == task}
    without = replace(report, results=report.results | failed)
    share = 1 / 4 if task == "levels_sets" else 1 / 8
    assert score(report) - score(without) == pytest.approx(share * score(report, task))


def test_every_run_ships_and_none_is_repeated(report, tmp_path):
    told = []
    again = benchmark("challenge", tmp_path, progress=lambda *now: told.append(now[0]))
    assert told == ["0 runs to do"]
    assert again.results.keys() == load_suite("challenge")[0].jobs().keys()
    assert (again.failures, again.summary) == ({}, report.summary)
    assert not again.left_out
    assert all(row["machine"] and row["versions"] for row in again.runs)


def test_the_manual_has_the_shipped_leaderboard(report):
    assert published("leaderboard") == leaderboard(report)


@pytest.mark.parametrize("task", ["self_play_sets", "self_play_race"])
def test_the_self_play_curves_hold_the_measure_that_is_scored(task, report):
    for key, result in report.results.items():
        if key.task == task and key.algorithm in report.learners:
            gaps = [point.gap for point in result.curve if point.gap is not None]
            is_costly = (task, key.algorithm) == ("self_play_sets", "alphazero")
            assert len(gaps) >= (2 if is_costly else 5), key


def test_the_readme_has_the_shipped_scores(report):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert HEADLINE.search(readme)[0] == headline(report)


@pytest.mark.parametrize("track", TRACKS)
def test_each_track_tells_the_masked_learners_apart(track, report):
    rows = report.ranking(track=track)
    best, *_, worst = (row for row in rows if row["kind"] != "fixed" and row["algorithm"] != "ppo")
    assert best["normalised"] > max(40, worst["normalised"] + 15)
    assert best["normalised_low"] > worst["normalised_high"]


def test_the_cnn_differs_from_maskable_ppo_only_in_its_network_and_its_tuning():
    jobs = load_suite("challenge")[0].jobs()
    tuned = {key.partition(".")[2].partition(".")[0] for key in ALGORITHMS["maskable_ppo"].space}
    for key in (key for key in jobs if key.algorithm == "maskable_ppo_cnn"):
        cnn, landing = (jobs[one].config for one in (key, key._replace(algorithm="maskable_ppo")))
        assert (cnn.network.kind, landing.network.kind) == ("cnn", "landing")
        others = {"network": True, "hyperparameters": tuned}
        assert cnn.model_dump(exclude=others) == landing.model_dump(exclude=others)


def test_most_tracks_leave_room_above_the_learners_that_do_not_search(report):
    def best(track):
        """Where all of a track's baselines search, the best of those must leave the room."""
        rows = [row for row in report.ranking(track=track) if row["kind"] != "fixed"]
        return next((row for row in rows if row["kind"] == "learner"), rows[0])

    assert sum(best(track)["normalised"] < 85 for track in TRACKS) >= 3


def test_one_entry_is_run_and_placed_among_the_baselines(tmp_path):
    quick = ["seeds=2", "evaluation.final_games=600", "entry.name=mine"]
    quick += ["entry.skips=[self_play_sets]", "entry.parameters.bot=lookahead"]
    told = []
    placed = benchmark(
        "challenge", tmp_path, quick, entry=OWN + "hasty", progress=lambda *now: told.append(now[0])
    )
    assert told[0] == "12 runs to do"
    rows = {row["algorithm"]: row for row in placed.ranking(track="levels")}
    assert rows["mine"]["normalised"] == pytest.approx(rows["lookahead"]["normalised"], abs=6)
    assert rows["mine"]["steps"] == 10**6
    assert "mine" in wording.leaderboard(placed)[1][wording.GROUPS["learner"]]


@pytest.mark.parametrize("change", ["budget.steps=4e5", "tasks.levels_sets.options.num_levels=9"])
def test_the_baselines_are_refused_beside_another_protocol(change, tmp_path):
    with pytest.raises(InputError, match=r"The results of .*a2c.* are stale"):
        benchmark("challenge", tmp_path / "out", [change], entry=OWN + "hasty")
    assert not (tmp_path / "out").exists()


def test_results_of_protocol_1_open_with_the_suite_that_lies_beside_them(tmp_path):
    told = []
    settings = [f"baselines={PROTOCOL_1}", "only=null"]
    old = benchmark(
        PROTOCOL_1 / "suite-as-run.yaml",
        tmp_path,
        settings,
        progress=lambda *now: told.append(now[0]),
    )
    assert told == ["0 runs to do"]
    assert [row["algorithm"] for row in old.ranking(track="raw")] == ["maskable_ppo", "greedy"]
    (sentence,) = wording.left_out(old, track="self-play")
    assert "only ever played their untrained network" in sentence


def test_results_of_protocol_1_are_never_merged_with_these(tmp_path):
    with pytest.raises(InputError, match=r"are stale: .* protocol: 1, not 2"):
        benchmark("challenge", tmp_path / "out", merge=PROTOCOL_1)


def test_a_folders_report_of_protocol_1_is_set_aside(report, tmp_path):
    out = shutil.copytree(PROTOCOL_1, tmp_path / "out")
    assert benchmark("challenge", out).summary == report.summary
    for name in ("suite-as-run.yaml", "report/results.json"):
        assert (out / "protocol-1" / name).read_bytes() == (PROTOCOL_1 / name).read_bytes()
