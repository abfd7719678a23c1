import copy

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from gravity_env import InputError, gaining_gravity_v0, gravity_delta_v0
from gravity_env.envs.aec import GravityAEC
from gravity_env.envs.parallel import GravityParallel
from tests.conftest import random_legal


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("waiting_mask", ["zeros", "first"])
def test_pettingzoos_own_checks_pass(game, waiting_mask):
    parallel_api_test(GravityParallel(game, waiting_mask), num_cycles=300)
    parallel_seed_test(lambda: GravityParallel(game, waiting_mask, illegal_action="random"), 20)


def test_it_plays_the_same_game_as_the_aec_environment_whatever_the_others_send(game):
    env, turns, rng = GravityParallel(game), GravityAEC(game), np.random.default_rng(0)
    seen, infos = env.reset(seed=3)
    turns.reset(seed=3)
    while env.agents:
        mover = turns.agent_selection
        assert [agent for agent, info in infos.items() if info["to_act"]] == [mover]
        action = random_legal(seen[mover]["action_mask"], rng)
        seen, *outcome, infos = env.step(dict.fromkeys(env.agents, 99) | {mover: action})
        turns.step(action)
        assert outcome == [turns.rewards, turns.terminations, turns.truncations]
        np.testing.assert_equal(seen, {agent: turns.observe(agent) for agent in turns.agents})
    assert env.position() == turns.position()
    assert env.game_state().current_player is None
    assert not any(info["to_act"] for info in infos.values())
    with pytest.raises(RuntimeError, match="call reset"):
        env.step({})


def test_a_waiting_agent_can_be_given_one_action_to_sample():
    seen, infos = gravity_delta_v0.parallel_env(players=3, waiting_mask="first").reset(seed=0)
    plain = gravity_delta_v0.parallel_env(players=3).reset(seed=0)[0]
    for agent, info in infos.items():
        expected = plain[agent]["action_mask"].nonzero()[0].tolist() if info["to_act"] else [0]
        assert seen[agent]["action_mask"].nonzero()[0].tolist() == expected
    assert sum(info["to_act"] for info in infos.values()) == 1


def test_bad_actions_are_refused_and_change_nothing():
    env = gaining_gravity_v0.parallel_env()
    seen, infos = env.reset(seed=0)
    mover, before = max(infos, key=lambda agent: infos[agent]["to_act"]), env.position()
    mask = seen[mover]["action_mask"]
    for actions, message in [
        ([0, 0], "must be a dict"),
        ({}, f"{mover} is to act"),
        ({mover: mask.argmax(), "player_7": 0}, "Unknown agent 'player_7'"),
        ({mover: mask.argmin()}, "The legal actions are"),
    ]:
        with pytest.raises(InputError, match=message):
            env.step(actions)
    copy.deepcopy(env).step({mover: mask.argmax()})
    assert env.position() == before
    with pytest.raises(InputError, match="Choose from: zeros, first"):
        gaining_gravity_v0.parallel_env(waiting_mask="ones")


def test_it_is_registered():
    env = pettingzoo.make("parallel", "gravity_env/gravity_delta-v0", players=3)
    assert list(env.reset(seed=0)[0]) == ["player_0", "player_1", "player_2"]
