import json
import shutil
import sqlite3
from pathlib import Path

import optuna
import pytest

from gravity_env import InputError
from gravity_env.arena.executors import Threads
from gravity_env.errors import GravityError
from gravity_training import load_config, tune
from gravity_training.benchmarking.job import JobOutput, RunJob
from gravity_training.benchmarking.results import CurvePoint, RunResult
from gravity_training.benchmarking.study import Study

RATE = "hyperparameters.learning_rate"
TINY = ["game=miniature", "algorithm=a2c", "num_envs=64", "total_timesteps=2560"]
TINY += ["evaluation.games=200", "tune.check_seeds=1"]


@pytest.fixture(autouse=True)
def here(monkeypatch):
    monkeypatch.setattr(
        "gravity_training.benchmarking.benchmark.executor_for", lambda *_: Threads(1)
    )


def trials(folder):
    return optuna.load_study(
        study_name="gravity", storage=f"sqlite:///{folder}/study.sqlite3"
    ).trials


def test_a_study_prunes_finds_the_setting_that_learns_and_checks_it_afresh(gravity, monkeypatch):
    seeds, call = [], RunJob.__call__
    monkeypatch.setattr(
        RunJob, "__call__", lambda run: (seeds.append(run.config.seed), call(run))[1]
    )
    space = f"tune.space={{{RATE}: [1e-9, 0.02], network.trunk: [[8], [8, 8], [9], [10], [11]]}}"
    settings = [*TINY, space, f"{RATE}=1e-9", "tune.trials=9"]
    settings.append("total_timesteps=10240")  # enough to beat the luckiest untrained network
    status, output, _ = gravity("tune", "quickstart", *settings, "--json", "--out", "a ?{b}")
    found = json.loads(output)
    assert (status, found["settings"][RATE]) == (0, 0.02)
    assert found["trials"]["pruned"] == 9 - found["trials"]["complete"] > 0
    assert found["gain"] > 0.1
    assert load_config(found["config"]).hyperparameters.learning_rate.start == 0.02
    folders = sorted(Path(found["config"]).parent.glob("trials/*"))
    assert [load_config(folder).seed for folder in folders] == seeds[:9]
    assert all((folder / "progress.csv").stat().st_size for folder in folders)
    assert seeds[0] == seeds[8] != seeds[9] == seeds[10]


def test_an_interrupted_study_repeats_only_the_trial_that_was_cut_short(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    tune("quickstart", tmp_path, [*TINY, "tune.trials=1"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Study, "record", interrupt)
        tune("quickstart", tmp_path, [*TINY, "tune.trials=3"])
    assert tune("quickstart", tmp_path, [*TINY, "tune.trials=3"]).trials["complete"] == 3
    first, cut, again, last = (trial.params for trial in trials(tmp_path))
    assert first != cut == again != last != first
    with pytest.raises(InputError, match="has num_envs: 64, not 32"):
        tune("quickstart", tmp_path, [*TINY, "num_envs=32"])


GRID = (
    "tune.space={hyperparameters.gamma: [0.9, 1], num_envs: {low: 64, high: 65}, %s: [0.01, 0.02]}"
)


@pytest.fixture
def instant(monkeypatch):
    """A run takes no time, and its win rate is its `gamma`."""

    def pretend(job):
        rate = job.config.hyperparameters.gamma
        end = CurvePoint(steps=job.budget.steps, seconds=1, games=200, win_rate=rate)
        return JobOutput(RunResult(curve=[end]), {})

    monkeypatch.setattr(RunJob, "__call__", pretend)


@pytest.mark.parametrize("asked", [8, 20])
def test_a_grid_is_covered_and_no_setting_is_run_twice(asked, instant, tmp_path):
    tune("quickstart", tmp_path, [*TINY, GRID % RATE, "tune.trials=5"])
    found = tune("quickstart", tmp_path, [*TINY, GRID % RATE, f"tune.trials={asked}"])
    settings = [frozenset(trial.params.items()) for trial in trials(tmp_path)]
    assert len(settings) == len(set(settings)) == found.trials["complete"] == 8


def test_a_setting_that_failed_gets_another_chance_the_next_time(instant, tmp_path, monkeypatch):
    settings = [*TINY, "tune.space={hyperparameters.gamma: [0.5]}", "tune.trials=5"]
    with monkeypatch.context() as patch:
        patch.setattr(RunJob, "__call__", lambda _: JobOutput(RunResult(error="MemoryError"), {}))
        with pytest.raises(GravityError, match="Every trial failed"):
            tune("quickstart", tmp_path, settings)
    assert tune("quickstart", tmp_path, settings).trials == {
        "complete": 1,
        "pruned": 0,
        "failed": 1,
    }


def test_a_study_goes_on_when_a_default_is_spelt_out(instant, tmp_path):
    tune("quickstart", tmp_path, [*TINY, "tune.trials=1"])
    more = [*TINY, "tune.trials=2", "hyperparameters.rms_prop_eps=1e-5"]
    assert tune("quickstart", tmp_path, more).trials["complete"] == 2


def test_a_full_disk_under_the_study_is_one_line(instant, tmp_path, monkeypatch):
    def full(path, connect=sqlite3.connect):
        connection = connect(path)
        connection.execute("PRAGMA max_page_count = 1")  # it may keep the pages that it has
        return connection

    tune("quickstart", tmp_path, [*TINY, "tune.trials=1"])
    monkeypatch.setattr(sqlite3, "connect", full)
    with pytest.raises(
        GravityError, match=r"Could not write to .*sqlite3: database or disk is full"
    ):
        tune("quickstart", tmp_path, [*TINY, "tune.trials=50"])


def test_trials_that_all_fail_say_why(tmp_path):
    space = "tune.space={hyperparameters.batch_size: [255]}"
    settings = [*TINY, "algorithm=ppo", "hyperparameters.n_steps=4", space, "tune.trials=2"]
    with pytest.raises(GravityError, match=r"Every trial failed.*minibatch of one"):
        tune("quickstart", tmp_path, settings)


@pytest.mark.parametrize("algorithm", ["maskable_ppo", "ppo", "a2c", "dqn", "td", "alphazero"])
def test_every_usual_space_fits_its_algorithm_and_is_as_large(algorithm):
    assert len(Study(load_config("quickstart", [f"algorithm={algorithm}"])).space) == 4


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("{hyperparameters.gama: [1]}", "Did you mean 'gamma'"),
        ("{hyperparameters.gamma: {low: 0.5, high: 2}}", "gamma must be at most 1"),
        ("{hyperparameters.gamma: {low: 0, high: 1, log: true}}", "above 0"),
        ("{hyperparameters.gamma: 0.5}", "must be a mapping"),
        ("{seed: [1, 2]}", "Unknown setting 'seed'"),
    ],
)
def test_a_bad_space_is_refused_before_any_work(space, message, tmp_path):
    with pytest.raises(InputError, match=message):
        tune("quickstart", tmp_path / "out", [f"tune.space={space}"])
    assert not (tmp_path / "out").exists()


def test_a_stored_study_goes_on(tmp_path):
    out = shutil.copytree(Path(__file__).parents[2] / "data" / "study_v1", tmp_path / "out")
    before = trials(out)
    tune(out / "config.yaml", out, ["tune.trials=2"])
    assert trials(out)[:-1] == before


def test_a_users_own_parts_are_tuned_until_their_module_changes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (module := tmp_path / "tuned.py").write_text("from tests.training.own.mine import Net")
    own = ["algorithm=examples.own_learner:ActorCritic", "network.kind=tuned:Net", "tune.trials=2"]
    with pytest.raises(InputError, match="no usual settings"):
        tune("quickstart", tmp_path / "out", [*TINY, *own])
    own.append(
        f"tune.space={{network.parameters.width: [4, 8], {RATE}: {{low: 1e-3, high: 1e-2}}}}"
    )
    found = tune("quickstart", tmp_path / "out", [*TINY, *own])
    width = found.settings["network.parameters.width"]
    assert load_config(found.config).network.parameters == {"width": width}
    module.write_text(module.read_text() + "  # edited")
    with pytest.raises(InputError, match="began with another tuned"):
        tune("quickstart", tmp_path / "out", [*TINY, *own])
