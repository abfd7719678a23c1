"""A user's own parts get all that ours get."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize, unwrap_vec_normalize

from gravity_env import InputError, evaluate, load_game
from gravity_env.errors import GravityWarning
from gravity_training import (
    Checkpoint,
    Config,
    TrainingError,
    load_agent,
    load_config,
    make_vec_env,
    register_algorithm,
    register_network,
    train,
)
from gravity_training.run.starting import new_learner
from tests.conftest import decisions, outcomes
from tests.training.conftest import learn
from tests.training.own import mine
from tests.training.test_runs import contents, logged, stop_at, weights

ROOT = Path(__file__).parents[3]
MINE, SB3 = "tests.training.own.mine:", "stable_baselines3.common.vec_env:"
NORMALIZE, STACK = SB3 + "VecNormalize", {SB3 + "VecFrameStack": {"n_stack": 3}}
GAME = load_game("miniature")
STEPS = {"n_steps": 32, "batch_size": 256}
REPLAY = {"buffer_size": 1500, "learning_starts": 200, "target_update_interval": 320}
LSTM = {"parameters": {"lstm_hidden_size": 8, "n_lstm_layers": 2, "net_arch": [8]}}
NET = {"kind": MINE + "Net", "parameters": {"width": 8}}


def small(**keys):
    usual = {"game": "miniature", "total_timesteps": 3072, "num_envs": 32}
    usual |= {"evaluation": {"games": 20, "every": 1024}}
    usual |= {} if "algorithm" in keys else {"hyperparameters": STEPS}
    return Config.parse(usual | keys, "the test's config")


CASES = {
    "network": {"network": NET},
    "network in dqn": {"algorithm": "dqn", "network": NET, "hyperparameters": REPLAY},
    "network in ppo": {"algorithm": "ppo", "network": NET, "hyperparameters": STEPS},
    "observation": {"observation": MINE + "see"},
    "observation in a2c": {"algorithm": "a2c", "observation": MINE + "see", "wrappers": [STACK]},
    "normaliser": {"wrappers": [NORMALIZE, {MINE + "Noisy": {"scale": 0.1}}]},
    "frames in dqn": {
        "algorithm": "dqn",
        "hyperparameters": REPLAY,
        "wrappers": [STACK, NORMALIZE],
    },
    "own state": {"wrappers": [MINE + "Novelty", "stable_baselines3.common.vec_env:VecMonitor"]},
    "own environment": {"observation": "board", "callbacks": [MINE + "Evaluating"]},
    "callback": {"callbacks": [MINE + "Log"]},
    "potential": {"reward_shaping": {"potential": MINE + "lead", "weight": 0.5}},
    "arguments": {
        "hyperparameters": STEPS
        | {"learning_rate": MINE + "cosine", "target_kl": 0.02, "clip_range_vf": "lin_0.3"}
        | {"policy_kwargs": {"optimizer_class": "torch.optim:RMSprop"}}
    },
    "QRDQN": {
        "algorithm": "sb3_contrib:QRDQN",
        "hyperparameters": REPLAY | {"n_steps": 2, "policy_kwargs": {"n_quantiles": 5}},
    },
    "RecurrentPPO": {
        "algorithm": "sb3_contrib:RecurrentPPO",
        "hyperparameters": STEPS | {"n_epochs": 1},
        "network": LSTM,
        "wrappers": [NORMALIZE],
    },
    "TRPO": {"algorithm": "sb3_contrib:TRPO", "hyperparameters": STEPS, "network": "mlp"},
    "ARS": {"algorithm": "sb3_contrib:ARS", "hyperparameters": {"n_delta": 1}, "num_envs": 8},
    "MaskablePPO": {
        "algorithm": "sb3_contrib:MaskablePPO",
        "hyperparameters": STEPS,
        "network": NET,
    },
    "SB3 subclass": {"algorithm": MINE + "Curious", "hyperparameters": STEPS | {"bonus": 1}},
    "Learner": {
        "algorithm": "examples.own_learner:ActorCritic",
        "callbacks": [MINE + "Log"],
        "wrappers": [NORMALIZE],
    },
}


@pytest.mark.parametrize("keys", CASES.values(), ids=CASES)
def test_it_trains_in_a_league_and_resumes_to_the_very_same_weights(keys, tmp_path):
    league = {"opponents": ["self", "greedy"], "league": {"size": 2, "snapshot_every": 1024}}
    config, whole, parts = small(**league, **keys), tmp_path / "whole", tmp_path / "parts"
    train(config, whole)
    stop = int(logged(whole)[len(logged(whole)) * 2 // 3 - 1]["timesteps"])
    assert not train(config, parts, progress=stop_at(stop, signal.SIGTERM)).finished
    assert train(parts, parts, resume=True).finished
    assert weights(parts) == weights(whole) != weights(whole, f"snapshots/{first_of(whole)}")
    assert weights(parts, "best") == weights(whole, "best")
    assert logged(parts) == logged(whole)
    if (whole / "final.zip").exists():
        files = (whole / "final.safetensors", whole / "final.zip")
        one, other = (evaluate(file, GAME, "greedy", games=200, trust=True) for file in files)
        assert outcomes(one) == outcomes(other)


def test_a_run_that_cannot_be_resumed_says_so_once_and_is_refused(tmp_path):
    config = small(callbacks=[MINE + "Counting"])
    with pytest.warns(GravityWarning, match=r"cannot be resumed: Counting\.numbers") as warned:
        train(config, tmp_path, progress=stop_at(2048, signal.SIGTERM))
    assert len([one for one in warned if one.category is GravityWarning]) == 1
    state = (tmp_path / "resume.safetensors").read_bytes()
    with pytest.raises(InputError, match=r"Counting\.numbers \(of the type generator\) changed"):
        train(config, tmp_path, resume=True)
    assert (tmp_path / "resume.safetensors").read_bytes() == state


def first_of(run):
    return min(run.glob("snapshots/*")).stem


@pytest.mark.parametrize(
    "case", ["observation in a2c", "normaliser", "frames in dqn", "RecurrentPPO"]
)
def test_a_checkpoint_is_shown_what_its_network_saw_in_training(case):
    learner = new_learner(small(**CASES[case]))
    learn(learner)
    env, model, agent = learner.model.env, learner.model, learner.agent()
    if normaliser := unwrap_vec_normalize(env):
        normaliser.training = False
    batch, seen = env.env.batch, env.reset()
    memory, state, starts, endings = agent.new_memory(32), None, np.ones(32, bool), 0
    for _ in range(25):
        with torch.no_grad():
            if case == "RecurrentPPO":
                state = state or (torch.zeros(2, 32, 8),) * 2
                chances, state = model.policy.get_distribution(
                    torch.tensor(seen), state, torch.tensor(starts).float()
                )
                expected = chances.distribution.logits
            elif case == "frames in dqn":
                expected = model.q_net(torch.tensor(seen), env.action_masks())
            else:
                expected = model.policy.log_probs_and_values(
                    torch.tensor(seen), env.action_masks()
                )[0]
        mask, scores = batch.states.action_mask, agent.scores(batch.states, memory)
        ours, theirs = (np.where(mask, one, -1e9) for one in (scores, expected.numpy()))
        relative = [(one - one.max(1, keepdims=True))[mask] for one in (ours, theirs)]
        assert relative[0] == pytest.approx(relative[1], abs=2e-3)
        seen, _, starts, _ = env.step(ours.argmax(1))
        memory[starts], endings = 0, endings + starts.sum()
    assert endings


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"network": NET}, "mine:Net"),
        ({"observation": MINE + "see"}, "mine:see"),
        (
            {
                "network": {
                    "kind": "MlpPolicy",
                    "parameters": {"activation_fn": "torch.nn:Identity"},
                }
            },
            "Identity",
        ),
        (CASES["RecurrentPPO"] | {"wrappers": [NORMALIZE, STACK]}, None),
        (CASES["SB3 subclass"] | {"network": {"parameters": {"activation_fn": "nn.ELU"}}}, None),
        (CASES["callback"] | CASES["normaliser"] | CASES["potential"], None),
    ],
)
def test_a_checkpoint_needs_trust_only_for_code_that_it_plays_with(keys, named, tmp_path):
    train(small(**keys, total_timesteps=1), tmp_path)
    if named:
        with pytest.raises(InputError, match=rf"would import .*{named}.*--trust"):
            load_agent(tmp_path, GAME)
    assert evaluate(tmp_path, games=10, trust=bool(named)).results[0].games == 10


def test_a_run_trusts_an_opponent_that_uses_only_its_own_code(tmp_path):
    train(small(network=NET, total_timesteps=1), first := tmp_path / "first")
    train(
        small(network=NET, total_timesteps=1, opponents=str(first), start_from=str(first)),
        tmp_path / "a",
    )
    with pytest.raises(InputError, match="would import"):
        train(small(opponents=str(first)), tmp_path / "b")


def test_what_is_registered_is_stored_by_its_module_and_needs_no_trust(tmp_path, monkeypatch):
    for registry in ("networks.NETWORKS", "config.algorithms.ALGORITHMS"):
        module, name = f"gravity_training.{registry}".rsplit(".", 1)
        own = getattr(sys.modules[module], name)
        monkeypatch.setattr(own, "_registered", dict(own._registered))
    register_network("small_net", mine.Net)
    register_algorithm("curious", mine.Curious)
    train(small(algorithm="curious", network="small_net", hyperparameters=STEPS), tmp_path)
    stored = load_config(tmp_path)
    assert (stored.algorithm, stored.network.kind) == (MINE + "Curious", MINE + "Net")
    assert load_agent(tmp_path, GAME).values(decisions(GAME)).shape == (64,)
    with pytest.raises(InputError, match="called 'mlp' already"):
        register_network("mlp", mine.Net)


def faulty(fault):
    return {"network": {"kind": MINE + "Faulty", "parameters": {"fault": fault}}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"network": "nowhere:Net"}, "Could not import the network 'nowhere:Net'.*No module"),
        ({"network": NET | {"parameters": {"depth": 1}}}, "network .*Net.*'depth'"),
        ({"network": MINE + "Blind"}, r"Blind' failed in forward\(observation, action_mask\)"),
        ({"network": MINE + "EVENTS"}, "must be a class"),
        (faulty("raises"), r"(?s)Faulty' failed.*IndexError.*mine.py.*scores\[0, 0, 0\]"),
        (faulty("in_training"), r"(?s)the network .*Faulty.*IndexError.*mine.py"),
        (faulty("alone"), "the pair"),
        (faulty("column"), r"values as float32 of shape \(3,\).*\(3, 1\)"),
        (faulty("narrow"), r"scores as float32 of shape \(3, 16\).*\(3, 15\)"),
        (faulty("double"), "not a tensor of float64"),
        (faulty("nan"), "NaN"),
        ({"network": "MlpLstmPolicy"}, "Unknown policy 'MlpLstmPolicy'"),
        ({"algorithm": "sb3_contrib:QRDQN", "network": NET}, "features_extractor_class"),
        ({"algorithm": "stable_baselines3:SAC"}, "only supports"),
        ({"algorithm": MINE + "EVENTS"}, "must be an SB3 class"),
        ({"algorithm": MINE + "Idle"}, "must add to self.timesteps"),
        ({"hyperparameters": {"target_kl": "low"}}, "target_kl: .*number"),
        ({"hyperparameters": {"target_k": 1}}, "Did you mean 'target_kl'"),
        ({"hyperparameters": {"tensorboard_log": "logs"}}, "the trainer sets tensorboard_log"),
        ({"hyperparameters": {"learning_rate": MINE + "see"}}, "schedule .*see' failed"),
        ({"wrappers": [MINE + "Doubling"]}, "Doubling' changes the observations.*training_only"),
        ({"wrappers": [MINE + "Noisy"]}, "wrapper .*Noisy' failed.*'scale'"),
        ({"wrappers": [MINE + "Breaking"]}, r"(?s)Breaking' failed.*mine.py.*in step_wait"),
        ({"wrappers": ["VecNormalize"]}, "wrappers: write each as module:Class"),
        ({"wrappers": [STACK], "network": "shared_head"}, "stacked frames"),
        ({"callbacks": [MINE + "Forgetful"]}, "Forgetful' returned None"),
        ({"callbacks": ["builtins:dict"]}, "must be an SB3 BaseCallback"),
        ({"reward_shaping": MINE + "see"}, "a finite number for each"),
        ({"reward_shaping": 1, "observation": MINE + "see"}, "shows no progress"),
        ({"algorithm": "td", "opponents": "optimal"}, "can be: self, random, greedy"),
        ({"algorithm": "td", "wrappers": [NORMALIZE]}, "td has no use for wrappers"),
    ],
)
def test_unsound_code_is_named_by_the_first_step_and_leaves_no_run(keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(small(**keys), tmp_path)
    assert not [path for path in contents(tmp_path) if path.name != ".lock"]


def test_code_that_fails_later_leaves_the_saved_run_as_it_was(tmp_path):
    saved = {}
    with pytest.raises(TrainingError, match=r"(?s)Late' failed.*mine.py.*step 1,024 are intact"):
        train(
            small(callbacks=[MINE + "Late"]),
            tmp_path,
            progress=lambda _: saved.update(contents(tmp_path)),
        )
    assert contents(tmp_path) == saved


def test_noise_that_is_marked_as_such_stays_out_of_the_agent(tmp_path):
    train(small(wrappers=[MINE + "Augmenting"], total_timesteps=1), tmp_path)
    assert not Checkpoint.load(tmp_path / "final.safetensors").preprocessing.steps


@pytest.mark.parametrize("algorithm", ["maskable_ppo", "td"])
def test_a_callback_starts_once_gets_every_row_and_can_end_the_run(algorithm, tmp_path):
    mine.EVENTS.clear()
    keys = {"algorithm": algorithm, "hyperparameters": STEPS}
    status = train(small(**keys, callbacks=[{MINE + "Log": {"until": 2048}}]), tmp_path)
    assert (status.timesteps, status.finished) == (2048, True)
    events = [event for event in mine.EVENTS if "time/fps" not in str(event)]  # SB3's own dumps
    assert [event[0] for event in events] == ["start", 1024, 2048, "end"]
    assert events[0][1] == 3072
    assert events[1][1].keys() >= {"loss", "evaluation_win_rate", "=calls"}
    assert logged(tmp_path)[-1]["'=calls"] == ("2" if algorithm == "td" else "64")


def test_a_schedule_is_a_function_of_the_share_that_remains(tmp_path):
    train(small(**CASES["arguments"]), tmp_path)
    rows = logged(tmp_path)
    expected = [mine.cosine(share) for share in (2 / 3, 1 / 3, 0)]  # after each rollout
    assert [float(row["learning_rate"]) for row in rows] == pytest.approx(expected, rel=1e-4)
    assert [row["clip_range_vf"] for row in rows] == ["0.2", "0.1", "0"]


def test_each_judge_has_a_curve_and_their_mean_chooses_the_best(tmp_path):
    train(small(evaluation={"against": ["random", "optimal"], "games": 400}), tmp_path)
    for row in logged(tmp_path):
        easy, hard = (float(row[f"evaluation_win_rate/{name}"]) for name in ("random", "optimal"))
        assert easy > hard + 0.1
        assert float(row["evaluation_win_rate"]) == pytest.approx((easy + hard) / 2)


def test_a_generator_keeps_its_sb3_model_and_is_told_what_it_lacks(tmp_path):
    keys = {"game": "miniature", "total_timesteps": 1024, "evaluation": {"games": 20}}
    config = Config.parse(keys | {"algorithm": MINE + "stock", "parameters": {"n_steps": 64}}, "")
    with pytest.warns(GravityWarning, match=r"cannot be resumed[^;]*$"):
        train(config, tmp_path / "a")
    assert [row["timesteps"] for row in logged(tmp_path / "a")] == ["512", "1024"]
    assert load_agent(tmp_path / "a", GAME).policy.activation_fn is torch.nn.ELU
    with pytest.raises(InputError, match="no state to resume"):
        train(config, tmp_path / "a", resume=True)
    scripted = {
        "algorithm": "tests.training.benchmarking.algorithms:scripted",
        "total_timesteps": 30,
    }
    with pytest.warns(GravityWarning, match="keeps no checkpoints"):
        train(Config.parse(keys | scripted, ""), tmp_path / "b")
    assert (tmp_path / "b" / "seed.txt").exists()
    assert all(row["evaluation_win_rate"] for row in logged(tmp_path / "b"))


def test_a_model_is_shown_what_its_wrappers_showed_it(tmp_path):
    env = VecFrameStack(VecNormalize(make_vec_env(GAME, 16, 0)), 2)
    model = PPO("MlpPolicy", env, n_steps=16, n_epochs=1, seed=0).learn(256)
    model.save(tmp_path / "model.zip")
    env.venv.save(tmp_path / "stats.pkl")
    env.venv.training = False
    seen = torch.tensor(env.reset())
    expected = model.policy.get_distribution(seen).distribution.logits.detach().numpy()
    named = f"{tmp_path}/model.zip:normalize={tmp_path}/stats.pkl,frame_stack=2"
    for agent in (model, named):
        scores = load_agent(agent, GAME, trust=True).scores(env.unwrapped.env.batch.states)
        assert scores == pytest.approx(expected, abs=1e-4)
    with pytest.raises(InputError, match=r"normalize=vecnormalize\.pkl"):
        load_agent(f"{tmp_path}/model.zip:frame_stack=2", GAME, trust=True)


NETWORK = """\
import torch


class Net(torch.nn.Module):
    def __init__(self, spec, width):
        super().__init__()
        self.hidden = torch.nn.Linear(spec.observation_shape[0], width)
        self.out = torch.nn.Linear(width, spec.num_actions + 1)

    def forward(self, observation, action_mask):
        out = self.out(self.hidden(observation).relu())
        return out[:, 1:], out[:, 0]
"""
CONFIG = """\
game: miniature
network: {kind: own_net:Net, parameters: {width: 32}}
wrappers: [stable_baselines3.common.vec_env:VecNormalize]
opponents: self
league: {size: 2, snapshot_every: 4096}
total_timesteps: 40960
num_envs: 64
evaluation: {games: 20, every: 4096}
"""


def test_a_network_is_killed_resumed_evaluated_graded_and_played(gravity, tmp_path):
    (tmp_path / "own_net.py").write_text(NETWORK)
    (tmp_path / "mine.yaml").write_text(CONFIG)
    command = [sys.executable, "-m", "gravity_cli", "train", "mine.yaml", "--out", "killed"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(tmp_path.glob("killed/snapshots/0*"))) < 3:
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (tmp_path / "killed" / "final.safetensors").exists()
    for refused in ("evaluate", "grade"):
        assert "would import 'own_net:Net'" in gravity(refused, "killed")[2]
    assert "own_net" not in sys.modules
    assert "evaluate ./killed --against greedy --trust" in gravity("train", "killed", "--resume")[1]
    gravity("train", "mine.yaml", "--out", "whole")
    assert weights(tmp_path / "killed") == weights(tmp_path / "whole")
    status, output, _ = gravity("evaluate", "killed", "--against", "random", "--trust", "--json")
    assert status == 0
    assert json.loads(output)["results"][0]["interval"][0] > 0.5
    assert gravity("grade", "killed", "--trust", "--games", 20)[0] == 0


@pytest.mark.parametrize("name", ["QRDQN", "RecurrentPPO", "TRPO"])
def test_an_algorithm_of_sb3_contrib_beats_random(name, tmp_path):
    train(load_config(ROOT / "examples" / f"{name.lower()}.yaml"), tmp_path)
    assert evaluate(tmp_path, against="random", games=2000).results[0].interval[0] > 0.55
