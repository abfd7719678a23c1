import numpy as np
import pytest

from gravity_env import InputError
from gravity_env.agents.value_agent import SearchParameters, ValueAgent, input_size
from tests.env.agents.contests import THREE, decisions


def network(scale):
    rng, shapes = np.random.default_rng(0), [(16, input_size(THREE)), (3, 16)]
    layers = [
        (scale * rng.standard_normal(shape, np.float32), np.zeros(shape[0], np.float32))
        for shape in shapes
    ]
    return ValueAgent(THREE, layers, SearchParameters(), False, "mine")


def test_finite_weights_whose_output_would_overflow_are_refused():
    with pytest.raises(InputError, match="weights of mine are so large that its output may not be"):
        network(1e20)


def test_large_weights_that_cannot_overflow_still_play():
    states = decisions(THREE, 20)
    assert np.isfinite(network(1e15).action_values(states)[states.action_mask]).all()
