"""The steps behind the bridge to Pgx. tests/installs/bridges has those that need JAX."""

import subprocess
import sys

import numpy as np
import pytest

from gravity_env import InputError, load_game
from gravity_env.envs.pure_steps import PureSteps, states_of
from tests.conftest import random_legal


def random_keys(rng, count):
    return rng.integers(2**32, size=(count, 2), dtype=np.uint32)


def dealt(steps, keys):
    out = steps.blank(len(keys))
    steps.deal(out, keys)
    return out


def stepped(steps, before, actions, keys, stays=False):
    out = steps.blank(len(keys))
    steps.step(out, before.words, actions, keys, stays)
    return out


def test_a_step_is_an_action_of_our_states_and_then_a_throw(game):
    steps, rng = PureSteps(game, "planes"), np.random.default_rng(0)
    now = dealt(steps, random_keys(rng, 32))
    while not now.is_over.all():
        actions = random_legal(now.action_mask, rng)
        moved = states_of(game, now.words).apply(actions)
        before, now = now, stepped(steps, now, actions, random_keys(rng, 32))
        states = states_of(game, now.words)

        assert list(states[~moved.is_chance]) == list(moved[~moved.is_chance])
        assert not states.is_chance.any()
        assert np.array_equal(now.observation, states.observe("planes"))
        assert np.array_equal(now.action_mask, states.action_mask)
        assert np.array_equal(now.mover, states.mover)
        assert np.array_equal(now.rewards, states.returns * ~before.is_over[:, None])
        assert np.array_equal(now.is_truncated, states.is_truncated)
        assert np.array_equal(now.is_over, states.is_truncated | states.is_terminal)


def test_a_row_depends_on_its_state_action_and_key_alone(game):
    steps, rng = PureSteps(game, "board"), np.random.default_rng(0)
    now, rows = dealt(steps, random_keys(rng, 32)), rng.permutation(32)[:9]
    differed = False
    for _ in range(6):
        actions, keys = random_legal(now.action_mask, rng), random_keys(rng, 32)
        some = now._make(array[rows] for array in now)
        other_dice = stepped(steps, now, actions, keys + 1)
        now = stepped(steps, now, actions, keys)
        for whole, part in zip(now, stepped(steps, some, actions[rows], keys[rows]), strict=True):
            assert np.array_equal(whole[rows], part)
        differed |= not np.array_equal(other_dice.words, now.words)
    assert differed


def test_neighbouring_keys_throw_fair_dice():
    game, count = load_game("gravity_delta"), 12_000
    keys = np.column_stack([np.zeros(count), np.arange(count)]).astype(np.uint32)
    states = states_of(game, dealt(PureSteps(game, "board"), keys).words)
    faces = np.array([state.to_record()["green"][0] for state in states])
    pairs = np.bincount(6 * faces[::2] + faces[1::2] - 7, minlength=36)
    assert np.square(pairs - pairs.mean()).sum() / pairs.mean() < 67  # chi-square's 99.9%


@pytest.mark.parametrize("action", [16, 24, 64, -1, 2**40])
def test_an_illegal_action_loses_unless_the_game_stays(action):
    steps, keys = PureSteps(load_game("short"), "board"), np.ones((2, 2), np.uint32)
    before = dealt(steps, keys)
    after = stepped(steps, before, np.full(2, action), keys, stays=np.array([False, True]))
    assert after.is_over.tolist() == [True, False]
    assert np.roll(after.rewards, -before.mover[0], axis=1).tolist() == [[-1, 0.5, 0.5], [0, 0, 0]]
    assert np.array_equal(after.words[1], before.words[1])


def test_a_game_that_the_dice_end_before_any_decision_is_dealt_again():
    pig = load_game("examples.pig:Pig", goal=3)
    assert pig.initial_states(100).sample_chance(0).is_terminal.sum() > 50
    now = dealt(PureSteps(pig, "board"), random_keys(np.random.default_rng(0), 100))
    assert now.action_mask.all()
    assert not now.rewards.any()
    with pytest.raises(InputError, match="no player ever had a decision"):
        PureSteps(load_game("examples.pig:Pig", goal=2), "board")


def test_an_observation_that_is_a_python_function_is_shown_too(game):
    now = dealt(PureSteps(game, "afterstate"), random_keys(np.random.default_rng(0), 8))
    assert np.array_equal(now.observation, states_of(game, now.words).observe("afterstate"))


WITHOUT_THE_EXTRA = """
import sys
import gravity_env

print(sorted({"jax", "pgx", "gravity_env.pgx", "gravity_env.text"} & set(sys.modules)))
sys.modules["jax"] = None
import gravity_env.pgx
"""


def test_the_bridges_are_imported_on_request_and_a_missing_extra_says_what_to_install():
    ran = subprocess.run([sys.executable, "-c", WITHOUT_THE_EXTRA], capture_output=True, text=True)
    assert ran.stdout == "[]\n"
    assert ran.stderr.endswith('run: pip install ".[pgx]"\n')
