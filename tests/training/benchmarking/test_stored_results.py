"""What earlier releases stored still opens, and is reused where it still holds."""

import json
import shutil

import pytest

from gravity_training import benchmark
from gravity_training.benchmarking import migration, store, wording
from gravity_training.benchmarking.results import RunKey
from gravity_training.benchmarking.results_file import ResultsFile
from gravity_training.benchmarking.suite import load_suite
from tests.training.benchmarking.test_benchmark import ROOT, here, only_job  # noqa: F401

pytestmark = pytest.mark.usefixtures("here")

DATA = ROOT / "tests" / "data"
SELF_PLAY = DATA / "benchmark_v1_self_play"


def told_by(*arguments, **how):
    told = []
    return benchmark(*arguments, progress=lambda text, *_: told.append(text), **how), told


@pytest.mark.parametrize(
    ("algorithm", "digest"),
    [
        ("maskable_ppo", "d868515f6bfd"),
        ("ppo", "2c21a590ad17"),
        ("a2c", "bb0bfe3379a8"),
        ("dqn", "87392f0c4632"),
        ("td", "309bd147596b"),
        ("maskable_ppo_board", "8b5d75824993"),
    ],
)
def test_the_standard_suites_runs_are_found_under_their_released_digests(algorithm, digest):
    job = load_suite("standard")[0].jobs()[RunKey("gravity_delta_3", algorithm, 1)]
    assert digest in [one[:12] for one in migration.fingerprints_in_0_1(job)]


@pytest.mark.parametrize(
    ("entry", "digest"),
    [
        (
            {
                "algorithm": "maskable_ppo",
                "version": 2,
                "hyperparameters": {
                    "learning_rate": {"start": 0.01, "end": 0.0001},
                    "batch_size": 256,
                },
            },
            "956d629b5fa1",
        ),
        ({"algorithm": "ppo", "hyperparameters": {"learning_rate": 0.0003}}, "56ec8c463a10"),
        ({"algorithm": "a2c", "version": 2}, "a95cd9c6226f"),
        ({"algorithm": "dqn", "version": 2}, "5cea2401756c"),
        (
            {
                "algorithm": "sb3_contrib:MaskablePPO",
                "num_envs": 16,
                "hyperparameters": {"n_steps": 8},
            },
            "8b524d1770f3",
        ),
        ({"algorithm": "sb3_contrib:TRPO", "n_steps": 32, "normalize": True}, "65beabae9675"),
        ({"algorithm": "ppo", "policy": "MlpPolicy", "n_steps": 32}, "990c4d5d23b9"),
        (
            {"algorithm": "ppo", "hyperparameters": {"policy_kwargs": {"net_arch": [8]}}},
            "01b3dd484da6",
        ),
        ({"algorithm": "a2c", "network": "mlp", "reward_shaping": 0.5}, "7905f3bfa2e7"),
        ({"algorithm": "alphazero"}, "deeed00cbbe5"),
        ({"config": "quickstart"}, "64024092071d"),
        ({"agent": "lookahead"}, "2344a7a689fc"),
        ({"algorithm": "maskable_ppo", "start_from": "maskable_ppo"}, "8903c143beca"),
    ],
)
def test_other_entries_runs_are_found_under_their_released_digests(entry, digest):
    task = {
        "game": "gaining_gravity",
        "options": {"sets_to_win": 1},
        "against": ["random", "greedy"],
    }
    job = only_job(entry, tasks=[task], budget={"steps": 1000}, evaluation=None).with_seed(1)
    assert digest in [one[:12] for one in migration.fingerprints_in_0_1(job)]


def test_a_run_with_the_usual_network_does_not_stand_for_one_with_another():
    usual, other = (only_job({"algorithm": "a2c", "network": one}) for one in (None, "mlp"))
    assert not {*migration.fingerprints_in_0_1(usual)} & {*migration.fingerprints_in_0_1(other)}


def test_a_benchmark_of_the_first_release_is_still_finished(tmp_path):
    out = shutil.copytree(DATA / "benchmark_v1", tmp_path / "out")
    report, told = told_by(out / store.MARK, out)
    assert told == ["Reusing 1 stored runs of a2c", "0 runs to do"]
    assert report.runs[0]["steps"] == 128


@pytest.mark.parametrize("name", ["results_v1", "results_v2"])
def test_stored_results_are_still_baselines(name, tmp_path):
    report, told = told_by(DATA / name / "suite.yaml", tmp_path, merge=[DATA / name])
    stored = json.loads((DATA / name / "results.json").read_text())["runs"]
    assert told == ["0 runs to do"]
    assert [row["score"] for row in report.runs] == [
        run["result"]["curve"][-1]["win_rate"] for run in stored
    ]


def test_stored_runs_that_did_not_meet_their_tasks_opponents_are_left_out():
    results = ResultsFile.read(SELF_PLAY / "out")
    assert {(one.task, one.algorithm): one.reason for one in results.left_out} == {
        ("duel", "cheat"): migration.OTHER_OPPONENTS,
        ("mirror", "a2c"): migration.NO_SELF_PLAY,
    }
    on_mirror = {run.algorithm for run in results.runs if run.task == "mirror"}
    assert (on_mirror, len(results.runs)) == ({"often", "td", "own", "greedy"}, 9)


def test_short_self_play_of_a_users_algorithm_is_left_out_as_doubtful(tmp_path):
    """The file does not say whether it had a league. As stored, this one took 1,000,000 steps."""
    text = (SELF_PLAY / "out/report/results.json").read_text()
    (tmp_path / "results.json").write_text(text.replace('"steps":1000000', '"steps":256'))
    reasons = {one.algorithm: one.reason for one in ResultsFile.read(tmp_path).left_out}
    assert reasons["own"] == migration.DOUBTFUL_SELF_PLAY


def test_a_stored_folder_repeats_only_the_run_that_never_met_its_trained_self(
    tmp_path, monkeypatch
):
    copy = shutil.copytree(SELF_PLAY, tmp_path / "copy")
    monkeypatch.syspath_prepend(copy)
    report, told = told_by(copy / "suite.yaml", copy / "out")
    assert told[-2] == "1 runs to do"
    assert told[-1].startswith("a2c on mirror, seed 0")
    assert len(report.runs) == 10
    (sentence,) = wording.left_out(report)
    assert "cheat on duel" in sentence


def test_left_out_baselines_are_run_only_when_asked_for(tmp_path, monkeypatch):
    copy = shutil.copytree(SELF_PLAY, tmp_path / "copy")
    monkeypatch.syspath_prepend(copy)
    report, told = told_by(copy / "suite.yaml", tmp_path / "a", ["baselines=out"])
    assert (told, len(report.left_out)) == (["0 runs to do"], 2)
    assert report.row_of("a2c", report.scopes[0]) is None
    report, told = told_by(copy / "suite.yaml", tmp_path / "b", ["baselines=out", "only=a2c"])
    assert (told[0], len(report.left_out)) == ("1 runs to do", 1)


def test_the_entry_that_a_stored_folder_ran_alone_stays_beside_the_next(tmp_path, monkeypatch):
    copy = shutil.copytree(SELF_PLAY, tmp_path / "copy")
    (copy / "out" / store.MARK).write_text("only: often")
    others = ["algorithms={greedy: {agent: greedy}}"]
    report = benchmark(copy / "suite.yaml", copy / "out", others, entry="random")
    assert set(report.kinds) == {"greedy", "often", "random"}
