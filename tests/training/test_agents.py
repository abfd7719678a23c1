import json
import pickle
import random

import gymnasium
import numpy as np
import pytest
import safetensors.numpy
import torch
from safetensors import safe_open
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO

from gravity_env import States, evaluate, load_game, tournament
from gravity_training import Checkpoint, load_agent, make_vec_env, train
from gravity_training.policies import QPolicy
from tests.conftest import decisions, outcomes
from tests.training.conftest import tiny

SETS = load_game("gaining_gravity", sets_to_win=1)


def rewritten(run, tmp_path, tensors=None, **metadata):
    with safe_open(run / "final.safetensors", "numpy") as file:
        metadata = file.metadata() | metadata
    weights = safetensors.numpy.load_file(run / "final.safetensors") | (tensors or {})
    safetensors.numpy.save_file(weights, tmp_path / "changed.safetensors", metadata)
    return tmp_path / "changed.safetensors"


def test_a_checkpoint_says_what_it_is(run):
    with safe_open(run / "final.safetensors", "numpy") as file:
        metadata = file.metadata()
    plain = ("format_version", "game", "environment_version", "observation")
    assert [metadata[key] for key in plain] == ["2", "gaining_gravity", "0", "features"]
    assert json.loads(metadata["options"]) == SETS.options_dict()
    assert json.loads(metadata["architecture"])["kind"] == "shared_head"


def test_a_checkpoint_takes_its_path_as_text(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    checkpoint = Checkpoint.load(str(run / "final.safetensors"))
    checkpoint.save("~/copy.safetensors")
    assert Checkpoint.load("~/copy.safetensors").weights.keys() == checkpoint.weights.keys()


def test_the_checkpoint_and_the_zip_play_alike(run):
    states, agent = decisions(SETS), load_agent(run / "final.safetensors", SETS)
    model = MaskablePPO.load(run / "final.zip")
    expected, _ = model.predict(
        states.observe("features"), deterministic=True, action_masks=states.action_mask
    )
    assert (agent.act_batch(states) == expected).all()
    assert (load_agent(run / "final.zip", SETS, trust=True).act_batch(states) == expected).all()
    assert agent.act(states[0]) == expected[0]
    assert agent.values(states).shape == (len(states),)


def test_loading_leaves_the_global_generators_alone(run):
    def generators():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = generators()
    load_agent(run, SETS)
    load_agent(run / "final.zip", SETS, trust=True)
    assert generators() == before


@pytest.mark.parametrize("name", ["trap.safetensors", "trap.zip", "trap.pt"])
def test_loading_never_unpickles(tmp_path, name):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    (tmp_path / name).write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match=r"damaged|--trust"):
        load_agent(tmp_path / name, SETS)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (load_game("gravity_delta"), "plays gaining_gravity_v0, not gravity_delta_v0"),
        (load_game("gaining_gravity", sideways=True), "sideways=false, not true"),
    ],
)
def test_a_checkpoint_for_other_rules_is_refused(run, game, message):
    with pytest.raises(ValueError, match=message):
        load_agent(run, game)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": "3"}, "later release: it has version 3.*Upgrade"),
        ({"format": "other"}, "its format is 'other'"),
        ({"environment_version": "1"}, "Unknown game 'gaining_gravity_v1'"),
        ({"options": "{"}, "damaged"),
        ({"options": "[" * 200_000}, "past the limit"),
        ({"observation": "board"}, "no rows"),
        ({"architecture": '{"kind": "mlp"}'}, "does not fit"),
        ({"architecture": '{"kind": "afterstate"}'}, "do not fit"),
        ({"tensors": {"empty_row": np.array(np.nan, np.float32)}}, "finite"),
    ],
)
def test_a_damaged_checkpoint_is_refused(run, tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        load_agent(rewritten(run, tmp_path, **changes), SETS)


def test_an_agent_trained_on_single_sets_is_shown_no_score(run):
    match = load_game("gaining_gravity", max_turns=500)
    states = decisions(SETS)
    scored = [match.state_from_dict(state.to_dict() | {"sets": [2, 1]}) for state in states]
    assert (load_agent(run, match).values(scored) == load_agent(run, SETS).values(states)).all()


def test_sampling_follows_the_probabilities_and_the_seed(run):
    state = max(decisions(SETS), key=lambda state: len(state.legal_actions()))
    agent = load_agent(f"{run}:sample=true", SETS, seed=1)
    drawn = agent.act_batch([state] * 4000)
    chances = agent.probabilities([state])[0]
    assert np.flatnonzero(chances).tolist() == state.legal_actions() == np.unique(drawn).tolist()
    assert np.bincount(drawn, minlength=16) / 4000 == pytest.approx(chances, abs=0.025)
    assert (load_agent(f"{run}:sample=true", SETS, seed=1).act_batch([state] * 4000) == drawn).all()


def test_an_opponent_in_torch_is_asked_for_many_slots_at_once():
    agent, sizes = load_agent(MaskablePPO("MlpPolicy", make_vec_env(SETS)), SETS), []
    agent.policy.action_net.register_forward_hook(lambda _, given, __: sizes.append(len(given[0])))
    envs = gymnasium.make_vec("gravity_env/GainingGravity-v0", 256, opponents=agent, sets_to_win=1)
    envs.reset(seed=0)
    assert sizes[0] > 100
    assert len(sizes) < 8


@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN, QRDQN, MaskablePPO])
def test_a_model_trained_elsewhere_plays_only_legal_actions_and_stays_frozen(algorithm, tmp_path):
    game = load_game("gravity_delta", players=3, max_rounds=30)
    settings = {"learning_starts": 0} if algorithm in (DQN, QRDQN) else {"n_steps": 16}
    model = algorithm(
        "MlpPolicy", make_vec_env(game, 4), learning_rate=0.05, seed=0, **settings
    ).learn(64)
    model.save(tmp_path / "model.zip")
    states, agent = decisions(game), load_agent(model, game)
    before = agent.scores(states)
    results = [
        evaluate(one, game, "random", games=30, trust=True)
        for one in (model, tmp_path / "model.zip")
    ]
    assert outcomes(results[0]) == outcomes(results[1])
    model.learn(64)
    assert (agent.scores(states) == before).all()
    assert (load_agent(model, game).scores(states) != before).any()
    with pytest.raises(ValueError, match="was not trained on"):
        load_agent(model, SETS)


def test_a_recurrent_model_keeps_a_state_for_each_game():
    game = load_game("miniature")
    keywords = {"lstm_hidden_size": 8, "n_lstm_layers": 2}
    model = RecurrentPPO("MlpLstmPolicy", make_vec_env(game, 2), policy_kwargs=keywords, seed=0)
    with torch.no_grad():  # so that what it remembers matters
        for weight in model.policy.parameters():
            weight.normal_()

    def forgetful(observation, mask):
        return int(np.where(mask, plain(observation, None)[0], -np.inf).argmax())

    def plain(observation, state):
        state = state or (torch.zeros(2, 1, 8),) * 2
        found = model.policy.get_distribution(
            torch.tensor(observation)[None], state, torch.zeros(1)
        )
        return found[0].distribution.logits[0].detach().numpy(), found[1]

    agent, batch = load_agent(model, game), game.batch(20, 0, seats=[model, None])
    moves, memory, differs = [], {}, False
    watched = game.batch(
        20,
        0,
        seats=[agent, "greedy"],
        observation=None,
        autoreset="disabled",
        watch=lambda slots, actions: moves.extend(
            zip(slots, States.unchecked(game, watched._states[slots]), actions, strict=True)
        ),
    )
    watched.reset()
    for slot, state, action in (move for move in moves if move[1].current_player == 0):
        scores, memory[slot] = plain(state.observe(), memory.get(slot))
        assert action == max(state.legal_actions(), key=scores.__getitem__)
        differs |= action != forgetful(state.observe(), States.of(game, [state]).action_mask[0])
    assert differs
    assert batch.reset().action_mask.any(axis=1).all()


def test_an_exported_dqn_explores_legal_actions_only_and_its_policy_loads(tmp_path):
    train(tiny("dqn", "hyperparameters.exploration=0.5"), tmp_path)
    states, model = decisions(SETS, 400), DQN.load(tmp_path / "final.zip")
    shown = np.hstack([states.observe("features"), states.action_mask])
    best = model.predict(shown, deterministic=True)[0]
    for _ in range(10):
        actions = model.predict(shown, deterministic=False)[0]
        assert states.action_mask[range(400), actions].all()
        assert 0.2 < (actions != best).mean() < 0.5
    model.policy.save(tmp_path / "policy")
    assert (QPolicy.load(tmp_path / "policy").predict(shown, deterministic=True)[0] == best).all()


def test_a_checkpoint_cannot_ask_for_a_far_larger_network_than_it_holds(run, tmp_path):
    kind = "stable_baselines3.common.policies:ActorCriticPolicy"
    architecture = json.dumps({"kind": kind, "parameters": {"net_arch": [10**6]}})
    with pytest.raises(ValueError, match="far larger"):
        load_agent(rewritten(run, tmp_path, architecture=architecture), SETS)


def test_a_run_folder_enters_all_its_checkpoints_in_a_tournament(run):
    standings = tournament([run], games=20)
    names = sorted(entry.agent.split("/")[-1] for entry in standings.ratings)
    assert names == ["000000001024.safetensors", "000000002048.safetensors", "greedy"]
    assert standings.options["sets_to_win"] == 1
    assert len({entry.sha256 for entry in standings.ratings}) == 3


def test_a_network_answers_an_empty_batch():
    agent = load_agent("maskable_ppo", load_game("gravity_delta", players=3))
    assert agent.act_batch([]).shape == (0,)
