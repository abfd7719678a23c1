"""An agent that learnt single sets plays each set of a match as it would play a single set."""

import numpy as np
import pytest
from sb3_contrib import MaskablePPO

from gravity_env import States, load_game, make_bot
from gravity_training import Config, load_agent, make_vec_env, train
from tests.conftest import decisions

SETS = load_game("miniature")
MATCH = load_game("miniature", sets_to_win=3)
TINY = {"game": "miniature", "total_timesteps": 256, "num_envs": 32, "evaluation": {"games": 2}}
STEPS = {"hyperparameters": {"n_steps": 8, "batch_size": 64}}


def in_a_match(states, sets):
    return States.of(
        MATCH, [MATCH.state_from_dict(one.to_dict() | {"sets": sets}) for one in states]
    )


def about_to_be_won():
    """The positions of some games between `greedy` bots in which one move ends the set."""
    batch, greedy, found = SETS.batch(64, 0), make_bot("greedy", SETS, seed=0), []
    batch.reset()
    for _ in range(40):
        states = batch.states
        actions = greedy.act_batch(states)
        found.append(states[wins_the_set(states, actions)])
        batch.step(actions)
    return States.concatenate(found)


def wins_the_set(states, actions):
    return states.apply(actions).returns[range(len(states)), states.current_player] == 1


@pytest.mark.parametrize(
    ("keys", "parameters"),
    [({"algorithm": "alphazero"} | STEPS, ""), (STEPS, ":simulations=32,value_scale=1")],
    ids=["alphazero", "a policy that searches"],
)
def test_a_search_makes_the_same_moves_in_a_match(keys, parameters, tmp_path):
    train(Config.parse(TINY | keys, "the test's config"), tmp_path)
    name, states = f"{tmp_path}{parameters}", about_to_be_won()
    moves = load_agent(name, SETS).act_batch(states)
    assert wins_the_set(states, moves).sum() > 20
    for sets in ([0, 0], [1, 2]):
        assert (load_agent(name, MATCH).act_batch(in_a_match(states, sets)) == moves).all()


@pytest.mark.parametrize("observation", ["board", "tests.training.own.mine:see"])
@pytest.mark.parametrize("file", ["final.safetensors", "final.zip"])
def test_any_observation_shows_it_no_score(observation, file, tmp_path):
    train(Config.parse(TINY | STEPS | {"observation": observation}, "the test's config"), tmp_path)
    states = decisions(SETS)
    alone, in_match = (load_agent(tmp_path / file, game, trust=True) for game in (SETS, MATCH))
    assert np.array_equal(in_match.scores(in_a_match(states, [2, 1])), alone.scores(states))


@pytest.mark.parametrize("trained_on", [SETS, MATCH], ids=["single sets", "matches"])
def test_a_model_in_memory_is_shown_the_score_only_if_its_games_had_one(trained_on):
    agent = load_agent(MaskablePPO("MlpPolicy", make_vec_env(trained_on), seed=0), MATCH)
    level, ahead = (agent.scores(in_a_match(decisions(SETS), sets)) for sets in ([0, 0], [2, 1]))
    assert np.array_equal(level, ahead) == (trained_on is SETS)
