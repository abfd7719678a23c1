"""The suite `challenge`, and the baselines that ship with it."""

from dataclasses import replace

import pytest

from gravity_env import InputError
from gravity_training import benchmark
from gravity_training.benchmarking import wording
from gravity_training.benchmarking.results import RunResult
from tests.training.benchmarking.test_benchmark import OWN, ROOT, here  # noqa: F401
from tools.leaderboard import MARKED, leaderboard, shipped_report

pytestmark = pytest.mark.usefixtures("here")

TRACKS = ("raw", "levels", "opponents", "self-play")


@pytest.fixture(scope="module")
def report():
    return shipped_report()


@pytest.mark.parametrize("task", ["raw_sets", "levels_sets", "self_play_race"])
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
    assert (len(again.runs), again.failures, again.summary) == (350, {}, report.summary)
    assert wording.left_out(report)[0] in (tmp_path / "report/index.html").read_text()
    assert all(row["machine"] and row["versions"] for row in again.runs)


def test_the_manual_has_the_shipped_leaderboard(report):
    page = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    assert MARKED.search(page)[0] == leaderboard(report)


def test_no_baseline_that_never_met_its_trained_self_is_shown_as_self_play(report):
    learners = {row["algorithm"] for row in report.ranking(track="self-play")} & {*report.learners}
    assert learners == {"td", "alphazero"}
    (sentence,) = wording.left_out(report, track="self-play")
    assert "maskable_ppo" in sentence
    assert "only ever played their untrained network" in sentence
    assert not wording.left_out(report, track="raw")


def test_the_readme_has_the_shipped_scores(report):
    raw = {row["algorithm"]: round(row["normalised"]) for row in report.ranking(track="raw")}
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    assert (
        f"AlphaZero scores {raw['alphazero']}, MaskablePPO {raw['maskable_ppo']}, "
        f"DQN {raw['dqn']}, and sb3-contrib's stock MaskablePPO {raw['sb3_contrib:MaskablePPO']}. "
        f"The scripted `expert` has {raw['expert']}."
    ) in readme


@pytest.mark.parametrize("track", TRACKS)
def test_each_track_tells_the_masked_learners_apart(track, report):
    rows = report.ranking(track=track)
    best, *_, worst = (row for row in rows if row["kind"] != "fixed" and row["algorithm"] != "ppo")
    assert best["normalised"] > max(40, worst["normalised"] + 15)
    assert best["normalised_low"] > worst["normalised_high"]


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
