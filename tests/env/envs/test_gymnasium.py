import copy
import pickle
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import gravity_env
from gravity_env.envs.vector import GravityVectorEnv
from tests.conftest import gym_id, random_legal

DELTA = "gravity_env/GravityDelta-v0"


def make(game, **settings):
    return gymnasium.make(gym_id(game), **game.options_dict(), **settings)


def make_vec(game, count, **settings):
    return gymnasium.make_vec(gym_id(game), count, **game.options_dict(), **settings)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation", ["board", "features"])
def test_gymnasiums_own_check_passes(game, observation):
    check_env(make(game, observation=observation).unwrapped)


@pytest.mark.parametrize("seat", [None, 0, 1])
def test_the_learner_gets_its_own_seats_reward_whoever_ends_the_game(game, seat):
    env, rng, seats, endings = (
        make(game, seat=seat, opponents="random"),
        np.random.default_rng(0),
        set(),
        set(),
    )
    for seed in range(40):
        _, info = env.reset(seed=seed)
        own, done = info["seat"], False
        while not done:
            assert env.unwrapped.position()["mover"] == own == info["seat"]
            assert (env.get_wrapper_attr("action_masks")() == info["action_mask"]).all()
            seen, reward, terminated, truncated, info = env.step(
                random_legal(info["action_mask"], rng)
            )
            done = terminated or truncated
        state = env.unwrapped.game_state()
        assert reward == pytest.approx(state.returns[own])
        assert (terminated, truncated) == (state.is_terminal, state.is_truncated)
        assert (seen == state.observe(own)).all()
        seats.add(own)
        endings.add(np.sign(reward))
    assert seats == (set(range(game.num_players)) if seat is None else {seat})
    assert endings >= {1, -1}
    with pytest.raises(ResetNeeded):
        env.step(0)


def test_listed_opponents_sit_after_the_learner_in_turn_order():
    seen = {}

    class Spy:
        def __init__(self, name):
            self.name = name

        def act(self, state):
            seen.setdefault(self.name, set()).add(state.current_player)
            return state.legal_actions()[0]

    env = gymnasium.make(DELTA, seat=2, opponents=[Spy("next"), "greedy", Spy("last")])
    env.reset(seed=0)
    for _ in range(4):
        env.step(0)
    assert seen == {"next": {3}, "last": {1}}


def test_the_three_answers_to_an_illegal_action():
    def attempt(mode):
        env = gymnasium.make(DELTA, illegal_action=mode)
        env.reset(seed=3)
        return (*env.step(23)[1:], env.unwrapped.position())

    *_, info, position = attempt("random")
    assert info["illegal_action"] is True
    assert position == attempt("random")[-1]
    assert attempt("lose")[:3] == (pytest.approx(-1 / 3), True, False)
    with pytest.raises(ValueError, match="legal actions are"):
        attempt("raise")


def test_games_that_end_before_the_learners_first_decision_are_dealt_again_and_counted():
    envs = gymnasium.make_vec(DELTA, 200, track_length=5)
    _, info = envs.reset(seed=0)
    assert info["action_mask"].any(axis=1).all()
    assert 0 < np.count_nonzero(info["redeals"]) < 200


@pytest.mark.parametrize("limit", [None, 6])
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_each_autoreset_mode_matches_gymnasiums_own_vector_environment(game, mode, limit):
    ours = make_vec(game, 5, autoreset_mode=mode, max_episode_steps=limit)
    theirs = SyncVectorEnv([lambda: make(game, max_episode_steps=limit)] * 5, autoreset_mode=mode)
    rng, ended = np.random.default_rng(0), 0
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert isinstance(ours, GravityVectorEnv)
    assert ours.metadata["autoreset_mode"] is mode

    def same(got, expected):
        for array, other in zip(got[:-1], expected[:-1], strict=True):
            np.testing.assert_allclose(array, other, rtol=1e-6)
        same_info(got[-1], expected[-1])
        return got

    def same_info(got, expected):
        assert got.keys() == expected.keys()
        for key in (key for key in got if not key.startswith("_")):
            assert (got[f"_{key}"] == expected[f"_{key}"]).all()
            if key == "final_info":
                same_info(got[key], expected[key])
            else:
                for slot in np.flatnonzero(got[f"_{key}"]):
                    np.testing.assert_array_equal(got[key][slot], expected[key][slot])

    same(ours.reset(seed=7), theirs.reset(seed=7))
    for _ in range(120):
        actions = rng.integers(game.num_actions, size=5)
        _, _, terminated, truncated, _ = same(ours.step(actions), theirs.step(actions))
        done = terminated | truncated
        ended += done.sum()
        if mode is AutoresetMode.DISABLED and done.any():
            seen = [env.reset(options={"reset_mask": done})[0] for env in (ours, theirs)]
            np.testing.assert_array_equal(*seen)
    assert ended >= (5 if limit is None else 5 * 120 // (limit + 1))


def test_an_episode_that_the_step_limit_ended_takes_no_more_actions():
    settings = {"max_episode_steps": 1, "illegal_action": "raise", "track_length": 200}
    for mode in (AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED):
        envs = gymnasium.make_vec(DELTA, 2, autoreset_mode=mode, **settings)
        mask = envs.reset(seed=0)[1]["action_mask"]
        *_, truncated, info = envs.step(mask.argmax(axis=1))
        assert truncated.all()
        illegal = info["action_mask"].argmin(axis=1)
        if mode is AutoresetMode.DISABLED:
            with pytest.raises(ResetNeeded):
                envs.step(illegal)
        else:
            assert not envs.step(illegal)[3].any()
    with pytest.raises(gravity_env.InputError, match="max_episode_steps must be"):
        gymnasium.make_vec(DELTA, 2, max_episode_steps=0)


def test_names_with_weights_stand_for_a_pool():
    env = gymnasium.make(DELTA, opponents={"random": 3, "greedy": 1}).unwrapped
    assert [agent.name for agent in env.opponents[0].agents] == ["random", "greedy"]
    assert env.opponents[0].weights == (0.75, 0.25)
    with pytest.raises(gravity_env.InputError, match="A pool needs a weight per agent"):
        gymnasium.make(DELTA, opponents={"random": "often"})


def test_a_swapped_opponent_reaches_the_game_through_wrappers():
    env = gymnasium.make(DELTA)
    env.reset(seed=0)
    env.set_wrapper_attr("opponents", lambda observation, mask: 1 / 0)
    with pytest.raises(gravity_env.AgentError, match="ZeroDivisionError"):
        [env.step(0) for _ in range(3)]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_keeps_the_games_in_progress(game, duplicate):
    envs, actions = make_vec(game, 4, threads=2), np.zeros(4, int)
    envs.reset(seed=1)
    envs.step(actions)
    twin = duplicate(envs)
    ahead = [twin.step(actions)[0] for _ in range(30)]
    np.testing.assert_array_equal([envs.step(actions)[0] for _ in range(30)], ahead)


def test_a_step_runs_the_same_python_whatever_the_number_of_slots():
    def lines(count):
        envs, run = gymnasium.make_vec(DELTA, count), []
        envs.reset(seed=0)
        envs.step(np.zeros(count, int))

        def trace(frame, event, _):
            run.append(event)
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        envs.step(np.zeros(count, int))
        sys.settrace(before)
        return len(run)

    assert lines(8) == lines(2048)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"opponents": "gredy"}, "Did you mean 'greedy'"),
        ({"opponents": ["greedy", "random"]}, "or 3, not 2"),
        ({"seat": 4}, "from 0 to 3, not 4"),
        ({"observation": "feature"}, "Did you mean 'features'"),
        ({"illegal_action": "loose"}, "Did you mean 'lose'"),
        ({"player": 3}, "Did you mean 'players'"),
        ({"players": 5}, "at most 4, not 5"),
        ({"max_rounds": True}, "must be a number, not true"),
    ],
)
def test_a_bad_setting_is_named_with_the_nearest_good_one(settings, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make(DELTA, **settings)
