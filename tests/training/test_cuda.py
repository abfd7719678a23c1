"""These need a GPU, and are skipped without one."""

import signal
from pathlib import Path

import pytest
import torch

from gravity_env import evaluate
from gravity_training import load_agent, load_config, train
from tests.conftest import decisions
from tests.training.conftest import tiny
from tests.training.test_runs import LEAGUE, stop_at

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")

ROOT = Path(__file__).parents[2]
POSITIONS = ROOT / "tests" / "data" / "positions_v1.jsonl"
ALGORITHMS = ["maskable_ppo", "ppo", "a2c", "dqn", "td"]
SHORT_RUN = ["evaluation={every: 1024, games: 6}", "total_timesteps=2048"]
PLANES = ["observation=planes", "opponents=[self, greedy]", "league.snapshot_every=512"]
NORMALISE = "stable_baselines3.common.vec_env:VecNormalize"
OTHER_RUNS = {
    "alphazero": ("miniature_alphazero", ["num_envs=64", "hyperparameters.play_simulations=4"]),
    "imitation": ("gravity_delta_3", ["algorithm=imitation", f"positions={POSITIONS}"]),
    "adaptive": ("gravity_delta_short_adaptive", ["num_envs=32"]),
    "cnn": ("gravity_delta_3", ["num_envs=32", "network.kind=cnn", *PLANES]),
    "landing": ("quickstart", ["num_envs=32", "network.kind=landing", *PLANES]),
    "normalised": ("gravity_delta_3", ["num_envs=32", f"wrappers=[{NORMALISE}]"]),
    "own loss": ("quickstart", ["num_envs=32", "algorithm=examples.magnet_ppo:Magnet"]),
    "qrdqn": (ROOT / "examples" / "qrdqn.yaml", []),
    "recurrent": (ROOT / "examples" / "recurrentppo.yaml", []),
    "trpo": (ROOT / "examples" / "trpo.yaml", []),
}


def allocations_on_the_gpu():
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_algorithm_learns_on_the_gpu(algorithm, tmp_path):
    quick = ["total_timesteps=60000", "num_envs=128", "evaluation={every: 1000000, games: 3}"]
    quick += ["hyperparameters.batch_size=256"] * (algorithm != "a2c") + ["device=cuda"]
    before = allocations_on_the_gpu()
    train(load_config("gravity_delta_3", [f"algorithm={algorithm}", *quick]), tmp_path)
    assert allocations_on_the_gpu() > before + 1000
    assert evaluate(tmp_path, against="greedy", games=1500).results[0].interval[0] > 0.25


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_run_moves_between_devices_and_its_agents_play_on_the_cpu(algorithm, tmp_path):
    for device, stop in [("cuda", 512), ("cpu", 1024), ("auto", 1536), ("cuda:0", 2048)]:
        config = tiny(algorithm, *LEAGUE, f"device={device}")
        status = train(config, tmp_path, stop > 512, stop_at(stop, signal.SIGTERM))
        assert status.timesteps == stop
    states = decisions(config.load_game())
    actions = load_agent(tmp_path / "final.safetensors", states.game).act_batch(states)
    if algorithm != "td":
        exported = load_agent(tmp_path / "final.zip", states.game, trust=True)
        assert (exported.act_batch(states) == actions).all()


@pytest.mark.parametrize("name", OTHER_RUNS)
@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_another_kind_of_run_trains_on_the_gpu_and_resumes_across_devices(
    name, first, second, tmp_path
):
    source, overrides = OTHER_RUNS[name]
    timesteps = 0
    for device in (first, second):
        longer = f"total_timesteps={timesteps + 2048}"
        config = load_config(source, [*SHORT_RUN, *overrides, longer, f"device={device}"])
        before = allocations_on_the_gpu()
        status = train(config, tmp_path, resume=timesteps > 0)
        assert status.timesteps >= timesteps + 2048
        if device == "cuda":
            assert allocations_on_the_gpu() > before + 100
        timesteps = status.timesteps

    states = decisions(config.load_game())
    agent = load_agent(tmp_path, states.game, trust=True)
    actions = agent.act_batch(states, agent.new_memory(len(states)))
    assert states.action_mask[range(len(states)), actions].all()
