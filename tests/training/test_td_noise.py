"""With `balance_noise`, `td` throws again where its targets are noisy, and weighs those less."""

import numpy as np
import pytest
import torch

from gravity_env import load_game, make_agent
from gravity_env.agents.value_games import Experience, gather, throw_again
from gravity_training import Checkpoint, load_config, train
from gravity_training.learners.td import TDLearner
from gravity_training.learners.td_noise import LEAST_ERROR, NoiseNetwork, fit_noise, predict_noise

SHORT = load_game("short")
BALANCED = ["game=short", "algorithm=td", "opponents=self", "hyperparameters.balance_noise=true"]
SMALL = ["network.trunk=[16]", "num_envs=32", "evaluation.games=3"]


def test_the_noise_network_learns_each_inputs_mean_absolute_error():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    network = NoiseNetwork(inputs=2)
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    noise = np.array([0.003, 0.1])
    indices = np.arange(512)[:, None] % 2
    values = np.ones((512, 1), np.float32)
    for _ in range(300):
        errors = rng.exponential(noise[indices[:, 0]]).astype(np.float32)
        fit_noise(network, optimizer, Experience(indices, values, None, errors, None, 0, 0, 0))
    learnt = predict_noise(network, indices[:2], values[:2])
    assert learnt == pytest.approx(noise + LEAST_ERROR, rel=0.2)


def test_new_throws_have_the_mean_of_the_games_own_and_are_independent_of_them():
    agent = make_agent("champion", SHORT)
    played = gather(agent, 20_000, key=1, exploration=0.0, td_lambda=0.0)
    again, simulated = throw_again(agent, played.situations, key=2)
    once_more, _ = throw_again(agent, played.situations, key=3)
    assert simulated > len(again)

    # Taken by seat, and not from the mover on, the searcher's advantage would vanish.
    movers = played.situations["state"]["mover"]
    searcher = (np.arange(len(again)), (played.situations["searcher"] - movers) % 3)
    assert played.targets[searcher].mean() > 0.38
    assert again[searcher].mean() == pytest.approx(played.targets[searcher].mean(), abs=0.005)
    assert np.std(again - played.targets) == pytest.approx(np.std(again - once_more), rel=0.05)


def test_noisy_afterstates_are_thrown_more_often_and_count_for_less(monkeypatch):
    learner = TDLearner(load_config("gravity_delta_3", [*BALANCED, *SMALL]), SHORT)
    noise = np.where(np.arange(1000) % 2, 0.09, 0.01).astype(np.float32)
    monkeypatch.setattr("gravity_training.learners.td_noise.predict_noise", lambda *_: noise)
    agent = make_agent("champion", SHORT)
    np.random.seed(0)
    samples = learner._balance(agent, gather(agent, 1000, key=1, exploration=0.0, td_lambda=0.0))

    weights = samples.targets.sum(axis=1)
    assert weights.mean() == pytest.approx(1)
    assert weights[0] / weights[1] == pytest.approx(9)
    assert np.mean(weights[1000:] < 1) == pytest.approx(0.9, abs=0.03)


def test_a_balanced_run_has_the_same_weights_after_resuming_and_on_two_threads(tmp_path):
    def config(steps, threads):
        rate = "hyperparameters={learning_rate: 1e-3, exploration: 0.05, balance_noise: true}"
        more = [rate, f"total_timesteps={steps}", f"threads={threads}"]
        return load_config("gravity_delta_3", [*BALANCED, *SMALL, *more])

    train(config(4096, 1), tmp_path / "whole")
    train(config(2048, 2), tmp_path / "parts")
    train(config(4096, 2), tmp_path / "parts", resume=True)
    whole, parts = (
        Checkpoint.load(tmp_path / run / "final.safetensors") for run in ("whole", "parts")
    )
    for name, weights in whole.weights.items():
        np.testing.assert_array_equal(weights, parts.weights[name])
