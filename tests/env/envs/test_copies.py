"""Vectorisers copy one new environment, and may never seed the copies."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

from gravity_env import Batch, gravity_delta_v0, load_game, make_agent

GAME = load_game("gravity_delta")
DELTA = "gravity_env/GravityDelta-v0"
COPIES = 8


def opening(env):
    """The first positions of a few games, which no two streams of dice have in common."""
    positions = []
    for _ in range(3):
        env.reset()
        positions.append(env.unwrapped.position())
    return positions


def first_row(batch):
    return [batch.reset().observation[0].tolist() for _ in range(3)]


def first_vector_row(envs):
    return [envs.reset()[0][0].tolist() for _ in range(3)]


def sampled_actions(env):
    return [env.action_space.sample().tolist() for _ in range(20)]


def chosen_actions(agent):
    return agent.act_batch(GAME.initial_states(20).sample_chance(0)).tolist()


def streams(original, draw, duplicate=lambda thing: pickle.loads(pickle.dumps(thing))):
    return len({repr(draw(duplicate(original))) for _ in range(COPIES)})


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (gravity_delta_v0.env, opening),
        (gravity_delta_v0.parallel_env, opening),
        (lambda: gymnasium.make(DELTA), opening),
        (lambda: gymnasium.make(DELTA), sampled_actions),
        (lambda: gymnasium.make_vec(DELTA, 2), first_vector_row),
        (lambda: gymnasium.make_vec(DELTA, 2), sampled_actions),
        (lambda: Batch(GAME, 2), first_row),
        (lambda: Batch(GAME, 2, [None, 5]), first_row),
        (lambda: make_agent("random", GAME), chosen_actions),
    ],
)
def test_copies_of_what_was_never_seeded_or_used_draw_differently(make, draw):
    assert streams(make(), draw) == streams(make(), draw, copy.deepcopy) == COPIES


def test_copies_of_what_was_seeded_or_used_draw_alike():
    env, batch = gravity_delta_v0.env(), Batch(GAME, 2)
    env.reset()
    batch.reset()
    assert streams(env, opening) == streams(batch, first_row) == 1
    assert streams(Batch(GAME, 2, [5, None]), first_row) == 1
    assert streams(make_agent("random", GAME, seed=5), chosen_actions) == 1


def test_a_new_batch_that_is_restored_goes_on_with_the_saved_dice():
    saved, restored = Batch(GAME, 2), Batch(GAME, 2)
    restored.restore(saved.save())
    np.testing.assert_array_equal(*(it.reset([None, None]).observation for it in (saved, restored)))
