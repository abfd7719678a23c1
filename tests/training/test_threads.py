"""A seed gives the same weights on any number of threads."""

import pytest

from gravity_training import train
from tests.training.conftest import tiny
from tests.training.test_runs import weights

SEVERAL_SHARDS = ("num_envs=64", "hyperparameters.batch_size=300", "total_timesteps=2000")


@pytest.mark.parametrize(
    ("algorithm", "keys"),
    [
        ("maskable_ppo", []),
        ("maskable_ppo", ["observation=planes"]),
        ("maskable_ppo", ["game=gravity_delta", "options={players: 4}", "opponents=self"]),
        ("maskable_ppo", ["network=tests.training.test_own_networks:Residual", "opponents=self"]),
        ("maskable_ppo", ["network=MlpPolicy", "opponents=[maskable_ppo, generalist]"]),
        ("tests.training.test_maskable_ppo:AddsNothing", []),
        ("td", []),
        ("alphazero", ["total_timesteps=500"]),
    ],
)
def test_the_weights_do_not_depend_on_the_threads(algorithm, keys, tmp_path):
    found = []
    for threads in (1, 3):
        folder = tmp_path / str(threads)
        train(tiny(algorithm, *SEVERAL_SHARDS, *keys, f"threads={threads}"), folder)
        found.append(weights(folder))
    assert found[0] == found[1]
