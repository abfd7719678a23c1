import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import psutil
import pytest

from gravity_env import InputError, evaluate, tournament
from gravity_env.arena.executors import Threads
from gravity_env.storage.documents import shipped, write_yaml
from gravity_training import benchmark, load_config, train
from gravity_training.benchmarking import store
from gravity_training.benchmarking.job import output_of
from gravity_training.benchmarking.results import RunKey
from gravity_training.benchmarking.suite import Suite, load_suite
from gravity_training.checkpoint import Checkpoint
from gravity_training.learners.trial import trial_seed

ROOT = Path(__file__).parents[3]
OWN = "tests.training.benchmarking.algorithms:"
QUICK = {"points": 2, "games": 40, "final_games": 200}
SMALL = {"num_envs": 32, "hyperparameters": {"n_steps": 4}}
NAME = '=1+1 <script>alert("$x$")</script> ../é'


def suite(algorithms, **changes):
    usual = {"tasks": ["miniature"], "seeds": 2, "budget": {"steps": 40}, "evaluation": QUICK}
    return usual | {"algorithms": algorithms} | changes


def only_job(algorithm, **changes):
    return Suite.parse(suite({"one": algorithm}, seeds=1, **changes), "").jobs().popitem()[1]


def written(folder, data):
    write_yaml(data, folder / "suite.yaml")
    return folder / "suite.yaml"


def table(out, name):
    with (out / "report" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def curves(report):
    return [row | {"seconds": None} for row in report.curves]


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def here(monkeypatch):
    """Runs are done in this process, which spares starting others, and no figure is drawn."""
    monkeypatch.setattr(
        "gravity_training.benchmarking.benchmark.executor_for", lambda *_: Threads(1)
    )
    monkeypatch.setattr("gravity_training.benchmarking.page.figures", lambda *_, **__: ())


def test_failures_stay_in_the_report_and_names_stay_text(gravity, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    algorithms = {NAME: OWN + "scripted", "_unlucky": OWN + "unlucky", "crash": OWN + "crashing"}
    path, out = written(tmp_path, suite(algorithms)), tmp_path / "runs" / "benchmark-suite"
    status, output, _ = gravity("benchmark", path, "--workers", 1)
    assert status == 1
    assert "_unlucky on miniature, seed 1: failed with ZeroDivisionError" in output
    runs = table(out, "runs")
    assert [row["failed"] == "True" for row in runs] == [False, False, False, True, True, False]
    assert [float(row["score"]) > 0.3 for row in runs] == [row["failed"] == "False" for row in runs]
    first, unlucky, _ = table(out, "summary")[3:]
    assert (first["algorithm"], unlucky["runs"], unlucky["failed"]) == (f"'{NAME}", "2", "1")
    assert float(unlucky["iqm"]) == float(runs[2]["score"]) / 2
    assert float(first["below_optimum"]) == pytest.approx(0.7688 - float(first["iqm"]), abs=1e-4)
    page = (out / "report" / "index.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert not any(mark in page for mark in ("<script", "<b>", "http:", "https:"))
    assert page.count("<img") == len(list(out.glob("report/*.pdf"))) == 6
    seeds = [int(path.read_text()) for path in out.glob("runs/*/*/*/seed.txt")]
    assert sorted(seeds) == sorted(map(trial_seed, [0, 0, 1, 1]))


def test_only_new_changed_and_failed_runs_are_done(here, tmp_path):
    log = tmp_path / "log"
    logged = {"algorithm": OWN + "scripted", "parameters": {"log": str(log)}}
    path, told = written(tmp_path, suite({"a": logged, "b": OWN + "unlucky"})), []
    for overrides, total in [([], 2), ([], 2), (["seeds=3"], 3), (["budget.steps=50"], 5), ([], 5)]:
        benchmark(path, tmp_path / "out", overrides, progress=lambda *now: told.append(now))
        assert len(log.read_text().split()) == total
    assert told[-2] == ("1 runs to do", 3, 4)


OWN_MODULE = """
def learn(trial):
    for steps in range(0, 100, 10):
        yield steps, {bot!r}
"""


def test_an_edit_to_a_users_module_runs_it_again_and_so_does_force(gravity, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setattr("gravity_training.benchmarking.page.figures", lambda *_, **__: ())
    path = written(tmp_path, suite({"own": "edited:learn", "same": OWN + "scripted"}, seeds=1))

    def score(*flags):
        status, output, told = gravity("benchmark", path, "--json", "--workers", 1, *flags)
        assert status == 0
        return json.loads(output)["runs"][0]["score"], re.findall("Reusing 1 .* of (.*)", told)

    (tmp_path / "edited.py").write_text(OWN_MODULE.format(bot="random"))
    weak, reused = score()
    assert reused == []
    assert score() == (weak, ["own", "same"])
    (tmp_path / "edited.py").write_text(OWN_MODULE.format(bot="optimal"))
    strong, reused = score()
    assert (strong > weak + 0.2, reused) == (True, ["same"])
    assert score("--force") == (strong, [])


def test_a_worker_that_holds_an_older_module_says_so(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "aging.py").write_text(OWN_MODULE.format(bot="random"))
    assert not only_job("aging:learn")()[0].error
    (tmp_path / "aging.py").write_text(OWN_MODULE.format(bot="optimal"))
    assert "another version of the module aging" in only_job("aging:learn")()[0].reason


def test_a_stored_result_that_cannot_be_right_is_refused_or_run_again(here, tmp_path):
    path, out = written(tmp_path, suite({"a": OWN + "scripted"}, seeds=1)), tmp_path / "out"
    expected = curves(benchmark(path, out))
    stored = next(out.glob("runs/*/*/*/result.json"))
    result = json.loads(stored.read_text())
    stored.write_text(json.dumps(result | {"curve": result["curve"][:-1]}))
    assert curves(benchmark(path, out)) == expected
    result["curve"][-1]["win_rate"] = 55
    stored.write_text(json.dumps(result))
    with pytest.raises(InputError, match=r"curve\.2\.win_rate.*Remove it"):
        benchmark(path, out)


def test_a_suite_takes_a_users_parts_and_each_run_that_can_keeps_its_agent(here, tmp_path):
    own = "tests.training.own.mine:"
    (tmp_path / "board.yaml").write_text("game: miniature\noptions: {counterweight: 1}")
    algorithms = {
        "generator": {"algorithm": own + "stock", "parameters": {"n_steps": 64}},
        "network": {
            "algorithm": "a2c",
            "network": own + "Net",
            "observation": own + "see",
            **SMALL,
        },
        "learner": {"algorithm": "examples.own_learner:ActorCritic", "num_envs": 16},
        "zoo": {"algorithm": "sb3_contrib:TRPO", "n_steps": 32, "normalize": True},
    }
    data = suite(algorithms, tasks={"mine": "board.yaml"}, seeds=1, budget={"steps": 256})
    assert not benchmark(written(tmp_path, data), tmp_path / "out").failures
    for name in algorithms:
        folder = next(tmp_path.glob(f"out/runs/mine/{name}/*"))
        assert evaluate(folder, games=2, trust=name == "network").options["counterweight"] == 1


def test_a_curve_has_its_points_and_a_budget_in_seconds_leaves_evaluation_out():
    (result, _), slow = only_job(OWN + "scripted")(), {"nap": 0.02, "bot": "lookahead"}
    assert [(point.steps, point.games) for point in result.curve] == [(0, 40), (20, 40), (40, 200)]
    run = only_job({"algorithm": OWN + "scripted", "parameters": slow}, budget={"seconds": 0.1})
    end = run()[0].curve[-1]
    assert end.seconds >= 0.1
    assert 0 < end.steps <= 50


def test_schedules_follow_a_budget_in_seconds():
    result, files = only_job({"algorithm": "a2c", **SMALL}, budget={"seconds": 0.5})()
    assert not result.error
    rows = csv.DictReader(files["progress.csv"].decode().splitlines())
    rates = [float(row["learning_rate"]) for row in rows]
    assert rates == sorted(rates, reverse=True)
    assert rates[0] == 3e-3 > rates[-1] > 2e-4


def test_self_play_whose_seconds_end_before_a_trained_snapshot_has_no_score():
    entry = {"algorithm": "a2c", "league": {"snapshot_every": 10**9}, **SMALL}
    task = {"game": "miniature", "opponents": "self"}
    result = only_job(entry, tasks=[task], budget={"seconds": 0.01})().result
    assert "only be the untrained network" in result.reason


@pytest.mark.parametrize(("name", "why"), [("lazy", "stopped before"), ("stuck", "at least 1")])
def test_an_algorithm_that_breaks_the_interface_is_told_how(name, why):
    assert why in only_job(OWN + name)()[0].reason


@pytest.mark.parametrize("algorithm", ["a2c", "td"])
def test_a_run_learns_what_train_would_and_takes_its_files_along(algorithm, run, tmp_path):
    judge = shutil.copy(run / "final.safetensors", tmp_path / "my judge.safetensors")
    task = {"game": "gaining_gravity", "options": {"sets_to_win": 1}, "against": str(judge)}
    task |= {"opponents": "greedy" if algorithm == "td" else f"{judge}:sample=true"}
    job = only_job({"algorithm": algorithm, **SMALL}, tasks=[task], budget={"steps": 384})
    train(job.config, tmp_path / "trained")
    judge.unlink()
    store.write(tmp_path / "back", job())
    assert load_config(tmp_path / "back").resolved() == job.config.resolved()
    ours, theirs = (
        Checkpoint.load(tmp_path / f / "final.safetensors") for f in ("back", "trained")
    )
    assert ours.training["config"] == theirs.training["config"]
    assert all((ours.weights[name] == theirs.weights[name]).all() for name in theirs.weights)


def test_a_run_is_an_ordinary_run_folder_with_its_logs(here, tmp_path):
    data = suite({"a2c": SMALL, "own": OWN + "scripted"}, seeds=1, budget={"steps": 512})
    report = benchmark(written(tmp_path, data), tmp_path / "out")
    for name in data["algorithms"]:
        folder = next(tmp_path.glob(f"out/runs/miniature/{name}/*"))
        with (folder / "progress.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if row["evaluation_win_rate"]]
        logged = [(int(row["timesteps"]), float(row["evaluation_win_rate"])) for row in rows]
        curve = report.results["miniature", name, 0].curve
        assert logged == [(point.steps, pytest.approx(point.win_rate)) for point in curve[1:]]
        assert any(folder.glob("tensorboard/events.*"))
        assert load_config(folder).total_timesteps == 512


def test_the_example_algorithm_learns(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    runs = load_suite(ROOT / "examples" / "own_algorithm.yaml", ["evaluation.points=1"])[0].jobs()
    result, files = runs[RunKey("miniature", "reinforce", 0)]()
    assert result.curve[0].win_rate < 0.4 < 0.5 < result.score
    assert "weights.npy" in files


def test_scores_are_the_same_locally_after_a_kill_and_on_a_cluster_that_loses_a_worker(
    here, tmp_path, monkeypatch
):
    log = tmp_path / "log"
    napping = {"algorithm": OWN + "scripted", "parameters": {"log": str(log), "nap": 0.01}}
    data = suite({"nap": napping, "a2c": SMALL}, budget={"steps": 512})
    path, command = written(tmp_path, data), [sys.executable, "-m"]
    expected = benchmark(path, tmp_path / "local")
    assert not expected.failures

    arguments = ["gravity_cli", "benchmark", path, "--out", tmp_path / "killed", "--workers", "1"]
    with psutil.Popen(command + arguments, cwd=ROOT) as client:
        wait_for(lambda: list(tmp_path.glob("killed/runs/*/*/*/result.json")))
        for process in [*client.children(recursive=True), client][::-1]:
            process.kill()
    assert len(list(tmp_path.glob("killed/runs/*/*/*/result.json"))) < 4
    assert curves(benchmark(path, tmp_path / "killed")) == curves(expected)

    monkeypatch.undo()
    monkeypatch.setattr("gravity_training.benchmarking.page.figures", lambda *_, **__: ())
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    log.unlink()
    with Cluster(tmp_path) as cluster, Threads(1) as aside:
        future = aside.submit(lambda: benchmark(path, tmp_path / "far", scheduler=cluster.address))
        wait_for(lambda: future.done() or (log.exists() and log.read_text()))
        cluster.workers[int(log.read_text().split()[0])].kill()
        assert curves(future.result()) == curves(expected)
        assert len(log.read_text().split()) == 3  # the run that it was doing was begun again
        how = {"agents": ["random", "optimal"], "game": "miniature", "games": 40}
        assert tournament(**how, scheduler=cluster.address) == tournament(**how)
    folder = next(tmp_path.glob("far/runs/miniature/a2c/seed-0-*"))
    assert evaluate(folder, against="random", games=2).observation == "features"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_worker_ends_with_its_parent_and_leaves_no_files(ending, tmp_path):
    log = tmp_path / "log"
    entry = {"algorithm": OWN + "endless", "parameters": {"log": str(log)}}
    path = written(tmp_path, suite({"a": entry}, seeds=1))
    command = [sys.executable, "-m", "gravity_cli", "benchmark", path, "--out", tmp_path / "out"]
    with psutil.Popen([*command, "--workers", "1"], cwd=ROOT) as parent:
        try:
            wait_for(lambda: log.exists() and log.read_text().endswith("\n"))
            pid, folder = log.read_text().strip().split(" ", 1)
            worker = psutil.Process(int(pid))
        finally:  # the run is endless, so a failure must end it too
            parent.send_signal(ending)
    try:
        wait_for(lambda: has_ended(worker))
    finally:
        if not has_ended(worker):
            worker.kill()
    assert not Path(folder).exists()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_seeds_of_a_generator_share_no_games(here, tmp_path):
    benchmark(written(tmp_path, suite({"a": OWN + "dice"})), tmp_path / "out")
    first, second = (np.load(path) for path in tmp_path.glob("out/runs/*/*/*/games.npy"))
    assert len(np.unique(np.concatenate([first, second]), axis=0)) == 128


class Cluster:
    """A scheduler and two workers on 127.0.0.1, each worker in a folder of its own."""

    def __init__(self, folder):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        local += ["--scheduler-file", folder / "scheduler.json"]
        self._started = []
        self._start(folder, "scheduler", "--port", "0", *local)
        for name in ("one", "two"):
            (folder / name).mkdir()
            self._start(folder / name, "worker", "--no-nanny", "--nthreads", "2", *local)
        self.workers, self._file = {p.pid: p for p in self._started[1:]}, folder / "scheduler.json"

    def _start(self, folder, *arguments):
        command = [sys.executable, "-m", "dask", *arguments]
        self._started.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    @property
    def address(self):
        wait_for(lambda: self._file.exists() and self._file.read_text().endswith("}"))
        return json.loads(self._file.read_text())["address"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()


def test_a_tournament_of_a_users_agents_is_the_same_in_processes():
    how = {"game": "miniature", "games": 40}
    agents = ["tests.training.benchmarking.algorithms:first_legal"]
    assert tournament(agents, **how, threads=2) == tournament(agents, **how, threads=1)


def test_a_job_that_was_lost_is_a_failed_run():
    error = RuntimeError("the worker\ndied")
    error.__cause__ = MemoryError("its own last words")
    (future := Future()).set_exception(error)
    assert str(output_of(future)[0]) == "failed with RuntimeError: the worker died"
    assert "its own last words" in output_of(future)[0].error


def test_lists_and_mappings_and_spellings_give_the_same_runs():
    listed = suite(["MaskablePPO", {"name": "b", "algorithm": "a2c", "num_envs": 1e2}], seeds=[0])
    mapped = suite({"maskable_ppo": None, "b": {"algorithm": "a2c", "num_envs": 100}}, seeds="1")
    mapped["version"] = None
    one, other = (Suite.parse(data, "").jobs().values() for data in (listed, mapped))
    assert [run.fingerprint() for run in one] == [run.fingerprint() for run in other]


@pytest.mark.parametrize("name", shipped("suites"))
def test_a_shipped_suite_loads_and_so_does_its_stored_copy(name, tmp_path):
    loaded, path = load_suite(name)
    again = load_suite(written(tmp_path, loaded.model_dump(mode="json", exclude_none=True)))[0]
    assert again == loaded
    assert len(loaded.jobs(path.parent)) == {"smoke": 4, "standard": 90, "challenge": 415}[name]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"budget": {"steps": 5, "seconds": 5}}, "budget: give either steps or seconds"),
        ({"algorithms": ["ppo", "ppo"]}, "two are called 'ppo'"),
        ({"algorithms": ["maskable_pp"]}, "Did you mean 'maskable_ppo'"),
        ({"algorithms": {"ppo": {"num_env": 3}}}, "Did you mean 'num_envs'"),
        ({"algorithms": {"ppo": {"seed": 3}}}, "Unknown key 'seed'"),
        ({"algorithms": ["nowhere:learn"]}, "Could not import"),
        ({"algorithms": {"a": {"algorithm": OWN + "lazy", "num_envs": 3}}}, "under `parameters`"),
        ({"tasks": [{"game": "miniature", "opponents": "gredy"}]}, "Did you mean 'greedy'"),
        ({"algorithms": {"ppo": {"opponents": "lookahead"}}}, "takes no `opponents`"),
        (
            {"algorithms": {"ppo": {"curriculum": [{"after": 0.5, "opponents": "random"}]}}},
            "takes no `curriculum`",
        ),
        (
            {
                "tasks": [{"game": "miniature", "opponents": "self"}],
                "algorithms": {"ppo": {"league": {"snapshot_every": 40}}},
            },
            "only be the untrained network",
        ),
        ({"version": 2}, "later release"),
        ({"seeds": [1, 1]}, "only once"),
        ({"seeds": 10**9}, "seeds must be at most 1,000"),
    ],
)
def test_a_bad_suite_is_refused_before_any_work(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        benchmark(written(tmp_path, suite(["ppo"]) | changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_bad_number_of_workers_is_refused_by_that_name(tmp_path):
    with pytest.raises(InputError, match=r"^workers must be"):
        benchmark("smoke", tmp_path, workers=0)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(InputError, match="holds other files"):
        benchmark("smoke", tmp_path)
