"""The example of a Python bot that answers for many games at once."""

import numpy as np
import pytest

from examples.batched_bot import Weigher
from gravity_env import evaluate
from tests.conftest import random_legal
from tests.env.agents.contests import FOUR, ONE_SET, THREE


@pytest.mark.parametrize("game", [ONE_SET, THREE, FOUR], ids=repr)
def test_it_beats_random(game):
    [result] = evaluate("examples.batched_bot:Weigher", game, "random", games=1200).results
    assert result.interval[0] > 0.85


def test_a_batch_asks_it_about_many_games_in_each_call():
    sizes = []

    class Counted(Weigher):
        def choose(self, states, keys):
            sizes.append(len(states))
            return super().choose(states, keys)

    bot, rng = Counted(THREE), np.random.default_rng(0)
    batch = THREE.batch(512, 0, seats=[None, bot, bot])
    step = batch.reset()
    for _ in range(20):
        step = batch.step(random_legal(step.action_mask, rng))
    assert np.mean(sizes) > 50
