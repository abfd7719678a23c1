"""These need a GPU, and are skipped without one."""

import signal

import pytest
import torch

from gravity_env import evaluate
from gravity_training import load_agent, load_config, train
from tests.conftest import decisions
from tests.training.conftest import tiny
from tests.training.test_runs import LEAGUE, stop_at

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU"),
    pytest.mark.parametrize("algorithm", ["maskable_ppo", "ppo", "a2c", "dqn", "td"]),
]


def test_an_algorithm_learns_on_the_gpu(algorithm, tmp_path):
    quick = ["total_timesteps=60000", "num_envs=128", "evaluation={every: 1000000, games: 3}"]
    quick += ["hyperparameters.batch_size=256"] * (algorithm != "a2c") + ["device=cuda"]
    torch.cuda.reset_accumulated_memory_stats()
    train(load_config("gravity_delta_3", [f"algorithm={algorithm}", *quick]), tmp_path)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > 1000
    assert evaluate(tmp_path, against="greedy", games=1500).results[0].interval[0] > 0.25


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
