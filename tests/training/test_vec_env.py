from functools import partial

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecMonitor,
    VecVideoRecorder,
)

from gravity_env import load_game
from gravity_training import make_vec_env
from tests.conftest import gym_id, random_legal


def single(game, **settings):
    name, options = f"gravity_env:{gym_id(game)}", game.options_dict()
    return lambda: gymnasium.make(name, **options, **settings)


@pytest.mark.filterwarnings("error")
def test_sb3s_own_check_passes(game):
    check_env(single(game, observation="features")())


def test_it_matches_sb3s_own_vector_environment_through_resets_and_truncations(game):
    ours, theirs = (
        make_vec_env(game, 6, opponents="random"),
        DummyVecEnv([single(game, opponents="random")] * 6),
    )
    rng, endings = np.random.default_rng(0), []
    for env in (ours, theirs):
        env.seed(3)
    np.testing.assert_array_equal(ours.reset(), theirs.reset())
    for _ in range(300):
        masks = get_action_masks(ours)
        np.testing.assert_array_equal(masks, get_action_masks(theirs))
        assert masks.any(axis=1).all()
        actions = random_legal(masks, rng)
        got, expected = ours.step(actions), theirs.step(actions)
        for array, other in zip(got[:3], expected[:3], strict=True):
            np.testing.assert_array_equal(array, other)
        for done, info, other in zip(got[2], got[3], expected[3], strict=True):
            assert info.keys() == other.keys()
            for key in ("terminal_observation", "TimeLimit.truncated", "seat", "illegal_action"):
                np.testing.assert_array_equal(info.get(key), other.get(key))
            endings += [info["TimeLimit.truncated"]] * int(done)
    capped = min(game.options_dict().get(cap, 1000) for cap in ("max_turns", "max_rounds")) < 1000
    assert set(endings) == {False, capped}


def test_what_sb3_keeps_or_edits_is_never_reused():
    env = make_vec_env("gravity_delta", 4, seed=0)
    env.reset()
    first = env.step(np.zeros(4, int))[:3]
    second = env.step(np.zeros(4, int))[:3]
    assert not any(np.shares_memory(a, b) for a, b in zip(first, second, strict=True))
    assert second[1].flags.writeable


def test_a_seed_waits_for_the_next_reset_and_is_used_once():
    env = make_vec_env("gravity_delta", 4, seed=0)
    first, second = env.reset(), env.reset()
    env.seed(0)
    assert (env.reset() == first).all()
    assert (first != second).any()


def test_attributes_and_swapped_opponents_pass_through_wrappers():
    env = VecMonitor(make_vec_env("gravity_delta", 3, players=3))
    assert is_masking_supported(env)
    with pytest.raises(AttributeError):
        env.get_attr("nothing")
    env.set_attr("opponents", ["random", "lookahead"])
    assert [agent.name for agent in env.unwrapped.env.batch.seats[1:]] == ["random", "lookahead"]


def test_each_slot_can_start_from_its_own_position():
    env = make_vec_env("gravity_delta", 2, seed=0)
    env.reset()
    positions = env.env_method("position")[::-1]
    env.set_options([{"position": position} for position in positions])
    env.reset()
    assert env.env_method("position") == positions


def test_stock_maskable_ppo_never_sends_an_illegal_action():
    env = make_vec_env("gaining_gravity", 16, illegal_action="raise")
    assert MaskablePPO("MlpPolicy", env, n_steps=32, n_epochs=1).learn(1024).num_timesteps == 1024


def test_masks_work_from_a_subprocess():
    env = SubprocVecEnv([single(load_game("gravity_delta"))])
    try:
        env.reset()
        assert is_masking_supported(env)
        assert (get_action_masks(env)[0] == env.reset_infos[0]["action_mask"]).all()
    finally:
        env.close()


@pytest.mark.parametrize(
    "kind", ["ours", "dummy", "subproc", "vector_entry_point", "sync", "async"]
)
def test_one_call_swaps_the_opponents_of_every_kind_of_environment(kind):
    game = load_game("gravity_delta", players=3)

    def first_views(opponents, swap):
        if kind in ("ours", "dummy", "subproc"):
            wrap = {"dummy": DummyVecEnv, "subproc": partial(SubprocVecEnv, start_method="fork")}
            makers = [single(game, opponents=opponents)] * 2
            envs = (
                wrap[kind](makers)
                if kind in wrap
                else make_vec_env(game, 2, 0, opponents=opponents)
            )
            envs.env_method("set_opponents", swap)
            envs.seed(0)
            views = [envs.reset() for _ in range(4)]
        else:
            envs = gymnasium.make_vec(gym_id(game), 2, kind, opponents=opponents, players=3)
            envs.unwrapped.call("set_opponents", swap)
            views = [envs.reset(seed=seed)[0] for seed in range(4)]
        envs.close()
        return np.array(views).tolist()

    swapped = first_views("greedy", "random")
    assert first_views("random", "random") == swapped != first_views("random", "greedy")


def test_a_video_has_the_environments_frame_rate(tmp_path):
    envs = make_vec_env("miniature", 1, render_mode="rgb_array")
    assert VecVideoRecorder(envs, str(tmp_path), lambda _: False).frames_per_sec == 2
