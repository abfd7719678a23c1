"""Each example and bridge works with its library's current release. -s prints the versions."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.installs.conftest import ROOT, TORCH, Environment
from tests.test_docs import blocks

# The libraries' own wrappers for PettingZoo, which the examples do not use.
WRAPPERS = {
    "tianshou": """
from tianshou.env import PettingZooEnv
env = PettingZooEnv(gravity_delta_v0.env(players=3))
seen, done = env.reset(seed=0)[0], False
while not done:
    seen, rewards, done, _, _ = env.step(seen["mask"].index(True))
assert sorted(rewards) == [-0.5, -0.5, 1]
""",
    "torchrl": """
from torchrl.envs import PettingZooWrapper
env = PettingZooWrapper(gravity_delta_v0.env(players=3, track_length=8), use_mask=True, seed=0)
last = env.rollout(10_000)[-1]["next"]
assert sorted(last[f"player_{seat}", "reward"].item() for seat in range(3)) == [-0.5, -0.5, 1]
env = gravity_delta_v0.parallel_env(players=3, track_length=8, waiting_mask="first")
last = PettingZooWrapper(env, use_mask=True, seed=0).rollout(10_000)[-1]["next"]
assert sorted(last["player", "reward"].flatten().tolist()) == [-0.5, -0.5, 1]
""",
}


def versions(environment, *libraries):
    return re.findall(
        r"^Name: (.*)\nVersion: (.*)", environment.run("pip", "show", *libraries), re.MULTILINE
    )


@pytest.mark.parametrize(
    ("example", "library"),
    [
        ("with_sb3_contrib", "sb3-contrib"),
        ("with_tianshou", "tianshou"),
        ("with_torchrl", "torchrl"),
        ("self_play_ppo", "torch"),
    ],
)
def test_an_example_learns(example, library, wheel, tmp_path):
    """Random play wins 2% of these games."""
    environment = Environment(tmp_path, wheel, library, TORCH)
    environment.variables["OMP_NUM_THREADS"] = "1"
    output = environment.run("python", ROOT / "examples" / f"{example}.py")
    rate = float(re.search(r"win rate against greedy: (\S+)", output)[1])
    print(versions(environment, library), rate)
    assert rate > 0.15
    if library in WRAPPERS:
        environment.run("python", "-c", f"from gravity_env import *\n{WRAPPERS[library]}")


def test_rllib_learns_against_a_bot_and_in_self_play(wheel, tmp_path):
    environment = Environment(tmp_path, wheel, "ray[rllib]", TORCH)
    print(versions(environment, "ray", "gymnasium"))
    environment.variables |= {"OMP_NUM_THREADS": "1", "HOME": str(tmp_path)}  # Ray writes there
    for flags in ([], ["--self-play"]):
        output = environment.run("python", ROOT / "examples" / "with_rllib.py", *flags)
        random, learner = map(float, re.findall(r"against greedy: (\S+)", output))
        print(flags, random, learner)
        assert learner > random + 0.1


def test_the_notebook_trains_an_agent_and_shows_its_curve_and_a_replay(wheel, tmp_path):
    environment = Environment(
        tmp_path, f"{wheel}[train,plot,render]", "nbclient", "ipykernel", TORCH
    )
    print(versions(environment, "nbclient", "ipykernel"))
    environment.variables |= {"OMP_NUM_THREADS": "1", "HOME": str(tmp_path)}
    notebook = shutil.copy(ROOT / "examples" / "first_agent.ipynb", environment.folder)
    environment.run("jupyter-execute", "--inplace", notebook)
    cells = json.loads(Path(notebook).read_text(encoding="utf-8"))["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    pictures = [kind for one in outputs for kind in one.get("data", {}) if kind.startswith("image")]
    assert pictures == ["image/svg+xml", "image/svg+xml", "image/png", "image/gif"]
    print(printed := "".join(line for one in outputs for line in one.get("text", [])))
    assert float(re.search(r"against greedy: (\S+)%", printed)[1]) > 60
    assert "Warning" not in printed


READ_MLFLOW = """
import json, mlflow
(run,) = mlflow.search_runs(output_format="list")
curve = mlflow.MlflowClient().get_metric_history(run.info.run_id, "evaluation_win_rate")
points = sorted([point.step, point.value] for point in curve)
print(json.dumps([run.info.status, run.data.params["algorithm"], points]))
"""


def test_the_manuals_tracker_logs_a_run_to_mlflow(wheel, tmp_path):
    environment = Environment(tmp_path, f"{wheel}[train]", "mlflow", TORCH)
    print(versions(environment, "mlflow"))
    store = f"sqlite:///{tmp_path / 'mlflow.db'}"
    environment.variables |= {"MLFLOW_TRACKING_URI": store, "MLFLOW_DISABLE_TELEMETRY": "true"}
    page = ROOT / "docs" / "own-code.md"
    (code,) = (block for block in blocks(page, "python") if "class Track" in block)
    (config,) = (block for block in blocks(page, "yaml") if "mine:Track" in block)
    (environment.folder / "mine.py").write_text(code)
    (environment.folder / "config.yaml").write_text(config)

    short = ["total_timesteps=32768", "evaluation={games: 20, every: 16384}"]
    output = environment.run("gravity", "train", "config.yaml", *short, "--out", "run")
    assert "Traceback" not in output

    with open(environment.folder / "run" / "progress.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["evaluation_win_rate"]]
    curve = [[int(row["timesteps"]), float(row["evaluation_win_rate"])] for row in rows]
    assert len(curve) == 2
    stored = environment.run("python", "-c", READ_MLFLOW).splitlines()[-1]
    assert json.loads(stored) == ["FINISHED", "maskable_ppo", curve]


def bridged(name, wheel, folder, *for_tests):
    """An environment with a bridge's extra alone, in which its tests have passed.

    Where the libraries are installed already, `pytest tests/installs/bridges` runs the same tests.
    """
    environment = Environment(folder, f"{wheel}[{name.replace('_', '-')}]", "pytest", *for_tests)
    environment.variables |= {"OMP_NUM_THREADS": "1", "MINARI_DATASETS_PATH": str(folder / "data")}
    for part in ("tests", "examples"):  # the tests bridge the examples' games too
        shutil.copytree(ROOT / part, environment.folder / part)
    shutil.copy(ROOT / "constraints.txt", environment.folder)  # conftest.py reads it
    print(environment.run("pytest", "-qs", f"tests/installs/bridges/test_{name}.py"))
    print(versions(environment, name))
    return environment


def test_open_spiel_plays_our_games_and_its_dqn_learns(wheel, tmp_path):
    # Its value iteration imports the first of these, and its alpha-rank the others.
    environment = bridged("open_spiel", wheel, tmp_path, "cvxpy", "matplotlib", "networkx")
    environment.install(TORCH, "dm-tree")
    print(output := environment.run("python", ROOT / "examples" / "with_open_spiel.py"))
    random, learner = map(float, re.findall(r"against greedy: (\S+)", output))
    assert learner > random + 0.1


def test_minari_loads_our_datasets_and_a_clone_of_expert_beats_lookahead(wheel, tmp_path):
    environment = bridged("minari", wheel, tmp_path)
    environment.install(TORCH)
    example = ROOT / "examples" / "clone_from_minari.py"
    for command in re.findall(
        r"^gravity .*", example.read_text().replace("\\\n", ""), re.MULTILINE
    ):
        environment.run(*shlex.split(command))
    print(output := environment.run("python", example))
    assert float(re.search(r"against lookahead: (\S+)", output)[1]) > 0.35  # a third is even


def test_pgx_accepts_our_games_and_ppo_in_jax_beats_greedy(wheel, tmp_path):
    environment = bridged("pgx", wheel, tmp_path)
    page = (ROOT / "docs" / "bridges.md").read_text().split("## Pgx")[1]
    environment.run("python", "-c", re.search(r"```py\n(.*?)```", page, re.DOTALL)[1])
    assert (environment.folder / "games.svg").stat().st_size
    environment.install("optax")
    print(versions(environment, "jax", "optax"))
    print(output := environment.run("python", ROOT / "examples" / "with_pgx.py"))
    rates = [float(rate) for rate in re.findall(r"against greedy: (\S+)", output)]
    assert len(rates) == 3
    assert min(rates) > 0.35  # a third is even


def test_a_small_language_model_takes_an_exam_and_trl_trains_it(wheel, tmp_path):
    """It downloads the model, of 270 MB. Both steps are real, and too few to learn anything."""
    environment = Environment(tmp_path, TORCH)
    environment.install(wheel, "trl", TORCH)
    print(versions(environment, "trl", "transformers", "datasets"))
    example = ROOT / "examples" / "with_trl.py"
    print(output := environment.run("python", example, "--steps", 2, "--positions", 6))
    invalid = [int(count) for count in re.findall(r"(\d) of 6 replies were invalid", output)]
    assert len(invalid) == 2
    assert invalid[0] < 6
    rewards = [float(mean) for mean in re.findall(r"'rewards/reward/mean': '?([^',]+)", output)]
    assert len(rewards) == 2
    assert all(-1 <= mean <= 0 for mean in rewards)
    assert max(rewards) > -1  # TRL's completions were read


def test_onnx_runtime_plays_our_networks(wheel, tmp_path):
    environment = bridged("onnx", wheel, tmp_path, TORCH)
    print(versions(environment, "onnxruntime", "onnxscript"))
    page = (ROOT / "docs" / "bridges.md").read_text().split("## ONNX")[1]
    environment.run(*shlex.split(re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1]))
    code = re.search(r"```py\n(.*?)```", page, re.DOTALL)[1]
    print(output := environment.run("python", "-c", code))
    assert float(output) > 0.45  # a third is even
