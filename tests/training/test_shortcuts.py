"""A batch plays a policy network inside its loop, and makes the choices that its agent would."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from torch import nn

from gravity_env import evaluate, load_game
from gravity_env.errors import AgentError
from gravity_training import Checkpoint, load_agent, make_vec_env
from gravity_training.networks import building
from gravity_training.networks.architecture import Network
from tests.training.test_networks import FLAT, FOUR, LANDING, SETS, Odd, built, own
from tests.training.test_own_networks import STYLES, Sequential

MATCH = load_game("gaining_gravity", sets_to_win=2)


class WithDropout(Sequential):
    def __init__(self, spec):
        super().__init__(spec)
        self.body.append(nn.Dropout(0.5))


def checkpoint_of(architecture, game, observation):
    weights = building.weights_of(built(architecture, game, observation))
    return Checkpoint(game, "maskable_ppo", observation, architecture, weights)


def questions_in_the_same_games(agent, games=40):
    """How many decisions the agent is asked for, in games that must go as it would play them."""
    seats = [agent, *["random"] * (agent.game.num_players - 1)]
    keywords = {"seats": seats, "observation": None, "autoreset": "disabled"}
    watched = agent.game.batch(games, 0, watch=lambda *_: None, **keywords)  # so it asks Python
    watched.reset()
    asked, answer = [], agent.answer
    agent.answer = lambda states, *more: asked.append(len(states)) or answer(states, *more)
    batch = agent.game.batch(games, 0, **keywords)
    batch.reset()
    assert batch.save() == watched.save()
    return sum(asked)


@pytest.mark.parametrize(
    ("name", "game"),
    [
        ("maskable_ppo", FOUR),
        ("maskable_ppo:sample=true", SETS),
        ("maskable_ppo", MATCH),
        ("generalist", MATCH),
        ("generalist:sample=true", load_game("gaining_gravity", sets_to_win=1, num_levels=50)),
    ],
    ids=str,
)
def test_a_shipped_policy_needs_no_python(name, game):
    assert questions_in_the_same_games(load_agent(name, game)) == 0


CASES = {name: FLAT[name] for name in list(FLAT)[1:10]} | LANDING
CASES |= {kind.__name__: (own(kind), FOUR, "board") for kind in (*STYLES, WithDropout)}


@pytest.mark.parametrize("case", CASES)
def test_nor_does_any_network_that_can_be_traced(case):
    checkpoint = checkpoint_of(*CASES[case])
    assert questions_in_the_same_games(load_agent(checkpoint, checkpoint.game), 8) == 0


def test_nor_does_sb3s_own_policy():
    model = MaskablePPO("MlpPolicy", make_vec_env(SETS), seed=0)
    assert questions_in_the_same_games(load_agent(model, SETS)) == 0


@pytest.mark.parametrize(
    "case",
    [
        (own(Odd, does="sine"), SETS, "board"),
        (Network(kind="mlp", trunk=[600, 600]), SETS, "board"),
    ],
    ids=["in torch", "too many weights"],
)
def test_other_networks_are_asked(case):
    agent = load_agent(checkpoint_of(*case), SETS)
    assert agent.shortcut is None
    assert questions_in_the_same_games(agent, 4) > 0


def test_so_is_one_for_a_decision_that_does_not_fit_on_the_stack():
    wide = Network(kind="shared_head", head=[2048, 1, 2048, 1, 2048, 1, 2048])
    agent = load_agent(checkpoint_of(wide, SETS, "features"), SETS)
    assert agent.shortcut
    assert questions_in_the_same_games(agent, 4) > 0


def test_logits_that_overflow_are_an_error_and_no_move():
    checkpoint = checkpoint_of(Network(kind="mlp"), SETS, "board")
    huge = {name: np.sign(array) * np.float32(1e30) for name, array in checkpoint.weights.items()}
    with pytest.raises(AgentError, match="the network's output is not finite"):
        evaluate(replace(checkpoint, weights=huge), SETS, "random", games=4)


def test_a_batch_that_plays_one_can_be_pickled():
    batch = SETS.batch(16, 0, seats=[None, "generalist"])
    actions = batch.reset().action_mask.argmax(axis=1)
    stored = pickle.dumps(batch)
    wanted = batch.step(actions).observation
    del batch
    assert (pickle.loads(stored).step(actions).observation == wanted).all()
