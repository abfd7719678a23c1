import copy
import pickle

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, seed_test

from gravity_env import gaining_gravity_v0, gravity_delta_v0
from gravity_env.envs.aec import GravityAEC
from tests.conftest import random_legal

DELTA = {
    "spaces": [10, 10, 7, 13],
    "heights": [0, 1, 0, 0],
    "green": [2, 5, 9, 4],
    "yellow": [4, 1, 3, 7],
    "starter": 0,
    "mover": 0,
    "doubles": 0,
    "round": 3,
    "winner": None,
}


def play_out(env, seed=0):
    """Random play to the end: the positions met, and what `last` paid each agent."""
    rng, positions, paid = np.random.default_rng(seed), [], {}
    for agent in env.agent_iter():
        seen, reward, terminated, truncated, _ = env.last()
        paid[agent] = paid.get(agent, 0) + reward
        positions.append(env.position())
        assert seen["action_mask"].any() != (terminated or truncated)
        env.step(None if terminated or truncated else random_legal(seen["action_mask"], rng))
    return positions, paid


@pytest.mark.filterwarnings("ignore:Observation")  # its advice against dict observations
@pytest.mark.parametrize("observation", ["board", "features"])
def test_pettingzoos_own_checks_pass(game, observation):
    api_test(GravityAEC(game, observation), num_cycles=300)
    seed_test(lambda: GravityAEC(game, observation), num_cycles=100)


def test_the_registered_ids_and_the_modules_give_the_same_environment():
    made = pettingzoo.make("aec", "gravity_env/gravity_delta-v0", players=3)
    assert made.possible_agents == ["player_0", "player_1", "player_2"]
    assert (
        made.game
        == gravity_delta_v0.env(players=3).game
        == gravity_delta_v0.raw_env(players=3).game
    )
    assert (
        pettingzoo.make("aec", "gravity_env/gaining_gravity-v0").game
        == gaining_gravity_v0.env().game
    )


def test_every_agent_is_paid_its_return_once_and_then_leaves(game):
    env, endings = GravityAEC(game), set()
    for seed in range(30):
        env.reset(seed)
        _, paid = play_out(env)
        state = env.game_state()
        assert [paid[agent] for agent in env.possible_agents] == list(state.returns)
        assert env.agents == []
        endings.add(state.winner)
    assert len(endings - {None}) > 1


def test_only_the_mover_has_a_mask(game):
    env = GravityAEC(game)
    env.reset(0)
    for agent in env.agents:
        legal = np.flatnonzero(env.observe(agent)["action_mask"]).tolist()
        assert legal == (env.game_state().legal_actions() if agent == env.agent_selection else [])


@pytest.mark.parametrize("action", [16, 24, -1, 2**70, None, 1.0, "3", True, [3], np.array([1, 2])])
def test_an_illegal_action_names_the_legal_ones_and_changes_nothing(action):
    env = gravity_delta_v0.env()
    env.reset(0, {"position": DELTA})
    with pytest.raises(ValueError, match=r"legal actions are \[0, 1, 2, .*15\]"):
        env.step(action)
    assert env.position() == DELTA


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_with_the_same_game_and_leaves_the_original_alone(game, duplicate):
    env = GravityAEC(game)
    env.reset(5)
    env.step(env.game_state().legal_actions()[0])
    before, twin = env.position(), duplicate(env)
    rest = play_out(twin)
    assert env.position() == before
    assert play_out(env) == rest


def test_a_refused_position_leaves_the_game_in_progress():
    env = gravity_delta_v0.env()
    env.reset(0, {"position": DELTA, "unknown keys": "are let through"})
    won = DELTA | {"spaces": [30, 10, 7, 13], "heights": [0] * 4, "winner": 0}
    won |= {"green": [0, 5, 9, 4], "yellow": [0, 1, 3, 7]}
    with pytest.raises(ValueError, match="finished"):
        env.reset(1, {"position": won})
    with pytest.raises(ValueError, match=r"heights on space 10 must be \[0, 1\]"):
        env.reset(1, {"position": DELTA | {"heights": [0, 0, 0, 0]}})
    assert env.position() == DELTA


def test_a_position_with_no_legal_action_is_refused():
    env = gaining_gravity_v0.env()
    env.reset(0)
    stuck = env.position() | {"mover": 0, "dice": [6, 6]}
    stuck["pieces"][0][0]["line"] = 0
    with pytest.raises(ValueError, match="no legal action"):
        env.reset(options={"position": stuck})


def test_calls_out_of_order_are_refused():
    env = gravity_delta_v0.env(render_mode="ansi")
    for call in (lambda: env.step(0), env.last, env.render, env.state, env.position):
        with pytest.raises(RuntimeError, match=r"reset\(\)"):
            call()
    env.reset(0)
    with pytest.raises(RuntimeError, match="each pass"):
        list(env.agent_iter())


def test_the_text_picture_shows_the_stacks_the_dice_and_the_pull():
    env = gravity_delta_v0.env(render_mode="ansi")
    env.reset(options={"position": DELTA})
    assert env.render().splitlines() == [
        "          1",
        "       2  0  3",
        "@....+....+....+....+....+....H",
        "0         10        20        30",
        "green  d6:2  d8:5  d10:9  d12:4",
        "yellow d4:4  d6:1  d8:3  d10:7",
        "round 3, started by player_0",
        "player_0 to draft; the pull is toward the Home Ship",
    ]
    assert env.state() in env.state_space
