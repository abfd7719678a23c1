"""An agent's values are in the game's units, whatever training did to the rewards."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from gravity_env import InputError, evaluate, load_game
from gravity_training import Checkpoint, Config, load_agent, make_vec_env, train
from gravity_training.value_units import ValueUnits
from tests.conftest import decisions
from tests.training.own import mine

DATA = Path(__file__).parents[1] / "data"
GAME = load_game("gravity_delta", players=3, track_length=8)
MINE = "tests.training.own.mine:"
NORMALIZE = "stable_baselines3.common.vec_env:VecNormalize"


def trained(folder, steps=2048, **keys):
    config = {
        "game": GAME.name,
        "options": {"players": 3, "track_length": 8},
        "opponents": "random",
        "num_envs": 64,
        "total_timesteps": steps,
        "hyperparameters": {"n_steps": 16, "batch_size": 256},
        "evaluation": {"games": 3, "every": steps},
    }
    return train(Config.parse(config | keys, "the test's config"), folder).folder


def raw_values(checkpoint, states):
    """The network's own output."""
    return load_agent(replace(checkpoint, value_units=ValueUnits()), states.game).values(states)


@pytest.mark.parametrize(
    "keys",
    [
        {"wrappers": [NORMALIZE]},
        {"reward_shaping": 3},
        {"wrappers": [NORMALIZE], "reward_shaping": {"potential": MINE + "lead", "weight": 3}},
    ],
    ids=["normaliser", "shaping", "both"],
)
def test_the_mean_value_is_the_mean_return(keys, tmp_path):
    run = trained(tmp_path, 40_960, **keys)
    agent = load_agent(f"{run}:sample=true", GAME, seed=0, trust=True)
    batch = GAME.batch(2000, 0, seats=[None, "random", "random"], autoreset="disabled")
    batch.reset()
    for _ in range(2):  # to where the potential is far from 0
        batch.step(_moves(agent, batch.states))
    playing = batch.states.current_player == 0
    states = batch.states[playing]
    while (batch.states.current_player >= 0).any():
        batch.step(_moves(agent, batch.states))
    mean_return = batch.states.returns[playing, 0].mean()

    assert agent.values(states).mean() == pytest.approx(mean_return, abs=0.1)
    checkpoint = Checkpoint.load(run / "final.safetensors")
    assert abs(raw_values(checkpoint, states).mean() - mean_return) > 0.5
    exported = load_agent(run / "final.zip", GAME, trust=True)
    assert exported.values(states) == pytest.approx(agent.values(states), abs=1e-4)


def _moves(agent, states):
    actions, playing = np.zeros(len(states), int), states.current_player >= 0
    actions[playing] = agent.act_batch(states[playing])
    return actions


def test_a_search_sees_the_same_values_in_any_units(tmp_path):
    """A critic that is eight times as large, and says so, must search exactly alike."""
    plain = Checkpoint.load(trained(tmp_path, network="mlp") / "final.safetensors")
    plain = replace(plain, search={"simulations": 8, "value_scale": 2})
    factors = np.ones(GAME.num_actions + 1, np.float32)
    factors[-1] = 8  # the last output of an `mlp` is the value
    weights = {
        "out.weight": plain.weights["out.weight"] * factors[:, None],
        "out.bias": plain.weights["out.bias"] * factors,
    }
    unsaid = replace(plain, weights=plain.weights | weights)
    said = replace(unsaid, value_units=ValueUnits(reward_scale=8))
    states = decisions(GAME, 200)
    moves = [load_agent(one, GAME).act_batch(states) for one in (plain, said, unsaid)]
    assert (moves[0] == moves[1]).all()
    assert (moves[0] != moves[2]).any()


def test_an_own_potential_is_imported_only_for_values_and_only_with_trust(tmp_path):
    run = trained(tmp_path, reward_shaping={"potential": MINE + "lead", "weight": 2})
    states = decisions(GAME)
    assert evaluate(run, against="random", games=3).results[0].games == 3
    with pytest.raises(InputError, match=r"would import .*mine:lead.*--trust"):
        load_agent(run, GAME).values(states)
    with pytest.raises(InputError, match=r"cannot search.*would import .*mine:lead.*--trust"):
        load_agent(f"{run}:simulations=4", GAME)
    raw = raw_values(Checkpoint.load(run / "best.safetensors"), states)
    expected = raw + 2 * mine.lead(states, states.current_player)
    assert load_agent(run, GAME, trust=True).values(states) == pytest.approx(expected, abs=1e-6)


def test_values_learnt_under_an_own_wrapper_are_refused_until_its_scale_is_stated(tmp_path):
    run = trained(tmp_path, wrappers=[{MINE + "Noisy": {"scale": 0.1}}])
    states = decisions(GAME)
    for name in (f"{run}/final.safetensors", f"{run}/final.zip"):
        with pytest.raises(InputError, match=r"under Noisy.*:reward_scale=X"):
            load_agent(f"{name}:simulations=4", GAME, trust=True)
        halved = load_agent(f"{name}:reward_scale=2", GAME, trust=True).values(states)
        raw = raw_values(Checkpoint.load(run / "final.safetensors"), states)
        assert halved == pytest.approx(raw / 2, abs=1e-6)


@pytest.mark.parametrize(("players", "scale"), [(2, 10), (3, None)])
def test_a_normaliser_that_clips_the_rewards(players, scale):
    game = GAME if players == 3 else load_game("miniature")
    env = VecNormalize(make_vec_env(game, 2))
    env.ret_rms.var = 1e-4  # so a win would be paid 100, and is clipped to 10
    agent = load_agent(PPO("MlpPolicy", env, n_steps=32), game)
    if scale:
        assert agent.value_units == ValueUnits(reward_scale=scale)
    else:
        with pytest.raises(InputError, match="under VecNormalize"):
            agent.values(decisions(game))


def test_the_first_release_shaping_is_undone_from_its_config(tmp_path):
    folder = DATA / "checkpoint_v1_shaped"
    stored = json.loads((folder / "values.json").read_text())
    state = GAME.state_from_dict(stored["position"])
    expected = stored["raw_value"] + 3 * state.observe(observation="board")[0]
    assert abs(expected - stored["raw_value"]) > 0.5
    for file in ("final.safetensors", "final.zip"):
        agent = load_agent(folder / file, GAME, trust=True)
        assert agent.values([state]) == pytest.approx([expected], abs=1e-5)
    shutil.copy(folder / "final.zip", tmp_path)
    assert load_agent(tmp_path / "final.zip", GAME, trust=True).act(state) in state.legal_actions()


def test_the_first_release_lost_its_normalisers_scale_so_its_values_are_refused():
    game = load_game("gravity_delta", players=3)
    agent = load_agent(DATA / "run_v2_wrapped_ppo", game)
    assert "under VecNormalize" in agent.value_units.why_unknown()
    with pytest.raises(InputError, match="gives no values: they depend on its memory"):
        agent.values(decisions(game))


def test_a_version_2_checkpoint_keeps_its_units():
    folder = DATA / "checkpoint_v2"
    stored = json.loads((folder / "values.json").read_text())
    state = GAME.state_from_dict(stored["position"])
    agent = load_agent(folder / "final.safetensors", GAME)
    assert agent.values([state]) == pytest.approx([stored["value"]], abs=1e-5)
    assert agent.value_units.reward_scale > 1
    assert agent.value_units.potential_weight == 3
