"""An SB3 model plays on what it was shown in training, or it is refused."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

from gravity_env import InputError, load_game
from gravity_training import Config, load_agent, make_vec_env, train
from gravity_training.agents.sb3_models import note_task
from gravity_training.value_units import ValueUnits
from tests.conftest import decisions
from tests.training.own import mine

GAME = load_game("gravity_delta", players=3)
SB3 = "stable_baselines3.common.vec_env:"


def gym_env():
    return gymnasium.make("gravity_env/GravityDelta-v0", players=3)


def learnt(env):
    return PPO("MlpPolicy", env, n_steps=16, batch_size=16, n_epochs=1, seed=0).learn(32)


def logits(model, shown):
    with torch.no_grad():
        return model.policy.get_distribution(torch.tensor(shown)).distribution.logits.numpy()


def negated(states, players):
    """An observation of the same size as `board`."""
    return -states.observe("board", players)


class Doubling(gymnasium.Wrapper):
    def reset(self, **keywords):
        observation, info = self.env.reset(**keywords)
        return 2 * observation, info

    def step(self, action):
        observation, *rest = self.env.step(action)
        return 2 * observation, *rest


class Counting(gymnasium.Wrapper):
    resets = 0

    def reset(self, **keywords):
        self.resets += 1
        return self.env.reset(**keywords)


def test_gymnasiums_normalisers_are_repeated_and_undone():
    normalised = wrappers.NormalizeObservation(gym_env())
    env = wrappers.NormalizeReward(normalised)
    model, states = learnt(env), decisions(GAME)
    normalised.update_running_mean = False
    shown = np.array([normalised.observation(row) for row in states.observe("board")])
    agent = load_agent(model, GAME)
    assert agent.scores(states) == pytest.approx(logits(model, shown), abs=1e-4)
    values = model.policy.predict_values(torch.tensor(shown))[:, 0].detach().numpy()
    deviation = np.sqrt(env.return_rms.var + env.epsilon)
    assert agent.values(states) == pytest.approx(values * deviation, abs=1e-4)


@pytest.mark.parametrize(
    ("wrap", "named"),
    [
        (lambda: wrappers.TransformObservation(gym_env(), np.negative, None), "Transform"),
        (lambda: wrappers.FrameStackObservation(gym_env(), 1), "FrameStackObservation"),
        (lambda: Doubling(gym_env()), "Doubling"),
        (lambda: mine.Doubling(make_vec_env(GAME, 2)), "Doubling"),
    ],
)
def test_any_other_change_to_observations_is_refused(wrap, named):
    with pytest.raises(InputError, match=f"trained under {named}.*module:attribute"):
        load_agent(learnt(wrap()), GAME)


def test_a_wrapper_that_leaves_observations_alone_is_accepted_and_left_alone():
    states, counting = decisions(GAME), Counting(wrappers.FlattenObservation(gym_env()))
    for env in (counting, mine.Noisy(make_vec_env(GAME, 2), 0.1)):
        model = learnt(env)
        resets = counting.resets
        expected = logits(model, states.observe("board"))
        assert load_agent(model, GAME).scores(states) == pytest.approx(expected, abs=1e-6)
        assert counting.resets == resets


def test_a_model_in_memory_is_shown_its_environments_own_observation():
    model = learnt(make_vec_env(GAME, 2, observation=f"{__name__}:negated"))
    states = decisions(GAME)
    expected = logits(model, -states.observe("board"))
    assert load_agent(model, GAME).scores(states) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: learnt(VecNormalize(make_vec_env(GAME, 2))),
        lambda: learnt(wrappers.NormalizeObservation(gym_env())),
        lambda: DQN("MlpPolicy", VecNormalize(make_vec_env(GAME, 4)), buffer_size=64).learn(64),
    ],
    ids=["VecNormalize", "NormalizeObservation", "off-policy"],
)
def test_a_zip_that_lacks_its_normaliser_is_refused(make, tmp_path):
    make().save(tmp_path / "model.zip")
    with pytest.raises(InputError, match=r"normalize=vecnormalize\.pkl"):
        load_agent(tmp_path / "model.zip", GAME, trust=True)
    raw = load_agent(f"{tmp_path}/model.zip:normalize=false", GAME, trust=True)
    assert not raw.preprocessing.steps


def test_a_zip_whose_normaliser_scaled_only_rewards_plays_and_needs_it_for_values(tmp_path):
    env = VecNormalize(make_vec_env(GAME, 8, 0), norm_obs=False, clip_reward=1e6)
    model, states = learnt(env), decisions(GAME)
    model.save(tmp_path / "model.zip")
    env.save(tmp_path / "statistics.pkl")
    with pytest.raises(InputError, match="under VecNormalize"):
        load_agent(tmp_path / "model.zip", GAME, trust=True).values(states)
    named = load_agent(
        f"{tmp_path}/model.zip:normalize={tmp_path}/statistics.pkl", GAME, trust=True
    )
    assert named.values(states) == pytest.approx(load_agent(model, GAME).values(states))


def test_named_statistics_may_be_those_of_the_stacked_frames(tmp_path):
    env = VecNormalize(VecFrameStack(make_vec_env(GAME, 4, 0), 2))
    model, states = learnt(env), decisions(GAME)
    model.save(tmp_path / "model.zip")
    env.save(tmp_path / "statistics.pkl")
    name = f"{tmp_path}/model.zip:normalize={tmp_path}/statistics.pkl,frame_stack=2"
    expected = load_agent(model, GAME).scores(states)
    assert load_agent(name, GAME, trust=True).scores(states) == pytest.approx(expected)


def test_a_parameter_leaves_the_rest_of_what_our_zip_holds(tmp_path):
    config = {
        "game": "gravity_delta",
        "options": {"players": 3},
        "observation": "board",
        "wrappers": [SB3 + "VecNormalize", {SB3 + "VecFrameStack": {"n_stack": 2}}],
        "total_timesteps": 256,
        "num_envs": 32,
        "hyperparameters": {"n_steps": 8, "batch_size": 64},
        "evaluation": {"games": 3},
    }
    train(Config.parse(config, "the test's config"), tmp_path)
    states = decisions(GAME)
    expected = load_agent(tmp_path / "final.zip", GAME, trust=True).scores(states)
    for parameter in ("frame_stack=2", f"normalize={tmp_path}/vecnormalize.pkl"):
        agent = load_agent(f"{tmp_path}/final.zip:{parameter}", GAME, trust=True)
        assert np.array_equal(agent.scores(states), expected)
    with pytest.raises(InputError, match="frame_stack is 3, and the model stacks 2"):
        load_agent(f"{tmp_path}/final.zip:frame_stack=3", GAME, trust=True)


def test_a_compiled_policy_plays_from_memory_and_from_its_zip(tmp_path):
    model, states = MaskablePPO("MlpPolicy", make_vec_env(GAME), seed=0), decisions(GAME)
    expected = load_agent(model, GAME).scores(states)
    model.policy = torch.compile(model.policy, backend="eager")
    model.save(tmp_path / "model.zip")
    for agent in (model, model.policy, tmp_path / "model.zip"):
        assert np.array_equal(load_agent(agent, GAME, trust=True).scores(states), expected)


def test_a_zip_that_a_callback_saves_in_our_trainer_needs_only_its_statistics(tmp_path):
    env = VecNormalize(VecFrameStack(make_vec_env(GAME, 4, 0, observation="features"), 2))
    model, states = learnt(env), decisions(GAME)
    note_task(model, GAME, "features", ValueUnits.of_shaping(3))
    model.save(tmp_path / "model.zip")
    env.save(tmp_path / "statistics.pkl")
    with pytest.raises(InputError, match=r"normalize=vecnormalize\.pkl"):
        load_agent(tmp_path / "model.zip", GAME, trust=True)
    name = f"{tmp_path}/model.zip:normalize={tmp_path}/statistics.pkl"
    saved, live = load_agent(name, GAME, trust=True), load_agent(model, GAME)
    assert saved.scores(states) == pytest.approx(live.scores(states))
    assert saved.value_units == live.value_units
    assert saved.value_units.potential_weight == 3


def test_wrappers_in_other_processes_are_refused():
    env = SubprocVecEnv([lambda: wrappers.NormalizeObservation(gym_env())], "fork")
    with closing(env), pytest.raises(InputError, match="ObservationWrapper inside SubprocVecEnv"):
        load_agent(PPO("MlpPolicy", env), GAME)
