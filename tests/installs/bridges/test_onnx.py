"""Exported networks in ONNX Runtime. It needs the `onnx` extra."""

import errno
import json
import os
from dataclasses import replace
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from sb3_contrib import ARS, QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO

from examples.landing_pig import LandingPig
from gravity_env import InputError, States, load_game
from gravity_training import Checkpoint, Config, NetworkSpec, load_agent, make_vec_env, train
from gravity_training.networks import building
from gravity_training.networks.architecture import Network
from gravity_training.onnx import export_agent
from tests.conftest import random_legal
from tests.training.conftest import tiny
from tests.training.own.mine import Net

DATA = Path(__file__).parents[2] / "data"
SETS, THREE = load_game("gaining_gravity", sets_to_win=1), load_game("gravity_delta", players=3)
WIDE = ["....P....", "3.......1", "..1...2..", ".1..4..1.", "........."]


class Counting(Net):
    def forward(self, observation, action_mask):
        return super().forward(observation.reshape(len(observation), -1), action_mask)


class ThroughNumpy(Net):
    def forward(self, observation, action_mask):
        signs = observation if observation.numpy().sum() > 0 else -observation
        return super().forward(signs, action_mask)


class Noisy(Net):
    def forward(self, observation, action_mask):
        scores, values = super().forward(observation, action_mask)
        return scores + torch.rand_like(scores), values


def untrained(kind, game=THREE):
    network = Network(kind=f"{__name__}:{kind.__name__}")
    weights = building.weights_of(kind(NetworkSpec.of(game, "board")))
    return Checkpoint(game, "maskable_ppo", "board", network, weights)


def played(game, steps=150):
    """Decisions from the beginning to the end of random games."""
    batch, rng = game.batch(16, 1), np.random.default_rng(1)
    step, found = batch.reset(), []
    for _ in range(steps):
        found.append(batch.states)
        step = batch.step(random_legal(step.action_mask, rng))
    return States.concatenate(found)


def run(path, observation, mask):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {"observation": observation, "action_mask": mask})


def assert_plays_as(agent, path):
    """Where the best two scores differ by rounding alone, either action will do."""
    onnx.checker.check_model(path, full_check=True)
    states = played(agent.game)
    for some in (states[:1], states[:7], states):
        mask, own = some.action_mask, agent.scores(some)
        scores, *values = run(path, some.observe(agent.observation), mask)
        own_values = [] if agent.why_no_values() else [agent.values(some)]
        np.testing.assert_allclose(scores[mask], own[mask], atol=1e-4, rtol=1e-4)
        np.testing.assert_allclose(values, own_values, atol=1e-4, rtol=1e-4)
        assert (scores[~mask] == -1e9).all()
        rows, actions = np.arange(len(some)), agent.act_batch(some)
        np.testing.assert_allclose(
            own[rows, scores.argmax(1)], own[rows, actions], atol=1e-5, rtol=0
        )
    same = (scores.argmax(1) == actions).sum()
    print(f"{Path(agent.name).name} on {agent.game!r}: the same action in {same} of {len(rows)}")


def assert_takes_empty_masks_and_batches(agent, path):
    states = played(agent.game, 1)
    seen, mask = states.observe(agent.observation), states.action_mask
    scores, values = run(path, seen, np.zeros_like(mask))  # as for a seat that waits
    assert (scores == -1e9).all()
    assert np.isfinite(values).all()
    assert [part.shape for part in run(path, seen[:0], mask[:0])] == [(0, mask.shape[1]), (0,)]


@pytest.mark.parametrize(
    ("name", "game"),
    [
        ("maskable_ppo", load_game("gaining_gravity")),  # shown no score
        ("generalist", load_game("gaining_gravity", layout=WIDE)),
        ("maskable_ppo", load_game("gravity_delta", track_length=20)),
    ],
)
def test_a_shipped_network_picks_the_same_actions_at_any_batch_size(name, game, tmp_path):
    agent, path = load_agent(name, game), export_agent(name, tmp_path / "agent.onnx", game)
    assert_plays_as(agent, path)
    assert_takes_empty_masks_and_batches(agent, path)


def test_the_command_writes_one_file_that_says_what_it_is_for(gravity, tmp_path):
    rules = ["--game", "gravity_delta", "--set", "players=3"]
    status, output, error = gravity("export", "maskable_ppo", "--onnx", "my agent.onnx", *rules)
    assert (status, error, os.listdir()) == (0, "", ["my agent.onnx"])
    assert output.startswith("Wrote my agent.onnx")
    agent, session = (
        load_agent("maskable_ppo", THREE),
        onnxruntime.InferenceSession("my agent.onnx"),
    )
    assert [
        (one.name, one.type, one.shape) for one in session.get_inputs() + session.get_outputs()
    ] == [
        ("observation", "tensor(float)", ["batch", THREE.observation("features").size]),
        ("action_mask", "tensor(bool)", ["batch", 24]),
        ("scores", "tensor(float)", ["batch", 24]),
        ("value", "tensor(float)", ["batch"]),
    ]
    stated = session.get_modelmeta().custom_metadata_map
    assert load_game(stated["game"], **json.loads(stated["options"])) == THREE
    assert (stated["observation"], stated["agent_sha256"]) == ("features", agent.digest)
    assert b".py" not in Path("my agent.onnx").read_bytes()
    assert_plays_as(agent, "my agent.onnx")


@pytest.mark.parametrize(
    ("algorithm", "settings", "files"),
    [
        ("dqn", ["observation=board"], ["final.safetensors", "final.zip"]),
        (
            "ppo",
            ["wrappers=[stable_baselines3.common.vec_env:VecNormalize]"],
            ["final.safetensors", "final.zip"],
        ),
        ("maskable_ppo", ["observation=planes", "network={trunk: [8], head: [8]}"], ["final.zip"]),
        (
            "a2c",
            ["observation=planes", "network={kind: cnn, trunk: [4], head: [8]}"],
            ["final.safetensors"],
        ),
        (
            "maskable_ppo",
            [f"network={{kind: '{__name__}:Net'}}", "observation=tests.training.own.mine:see"],
            ["final.safetensors"],
        ),
    ],
    ids=["duelling", "normalised", "landing", "cnn", "own"],
)
def test_what_a_run_saves_exports(algorithm, settings, files, tmp_path):
    train(tiny(algorithm, *settings), tmp_path)
    for name in files:
        path = export_agent(tmp_path / name, tmp_path / f"{name}.onnx", SETS, trust=True)
        assert_plays_as(load_agent(tmp_path / name, SETS, trust=True), path)


def test_the_value_is_in_the_games_units_or_left_out(tmp_path):
    checkpoint = Checkpoint.load(DATA / "checkpoint_v2" / "final.safetensors")  # shaped and scaled
    agent = load_agent(checkpoint, checkpoint.game)
    assert not agent.why_no_values()
    assert_plays_as(agent, export_agent(agent, tmp_path / "with.onnx"))

    unknown = replace(checkpoint, value_units=checkpoint.value_units.with_unknown("Mine"))
    path = export_agent(unknown, tmp_path / "without.onnx", checkpoint.game)
    assert [output.name for output in onnx.load(path).graph.output] == ["scores"]


def test_an_own_observation_of_single_sets_does_not_export_for_a_match(tmp_path):
    train(tiny("maskable_ppo", "network=mlp", "observation=tests.training.own.mine:see"), tmp_path)
    with pytest.raises(InputError, match=r"learnt single sets.*sets_to_win=1"):
        export_agent(tmp_path, tmp_path / "agent.onnx", load_game("gaining_gravity"), trust=True)


def test_landing_exports_for_gravity_delta_on_another_track(tmp_path):
    train(tiny("ppo", "observation=planes", name="gravity_delta_4"), tmp_path)
    game = load_game("gravity_delta", track_length=12)
    path = export_agent(tmp_path, tmp_path / "agent.onnx", game)
    assert_plays_as(load_agent(tmp_path, game), path)
    assert_takes_empty_masks_and_batches(load_agent(tmp_path, game), path)


class PigWithNoReaderInTorch(LandingPig):
    name = "pig_with_no_reader_in_torch"
    landings = replace(LandingPig.landings, in_torch=None)


def test_landing_exports_for_a_game_of_ones_own_if_that_has_its_reader_in_torch(tmp_path):
    def trained_on(game):
        config = {"game": game, "observation": "board", "network": "landing"}
        config |= {"total_timesteps": 1, "evaluation": {"games": 2}}
        folder = train(Config(**config), tmp_path / game.split(":")[1]).folder
        return load_agent(folder, load_game(game))

    agent = trained_on("examples.landing_pig:LandingPig")
    assert_plays_as(agent, export_agent(agent, tmp_path / "agent.onnx"))
    with pytest.raises(
        InputError, match=r"^The network 'landing' .* the same reader as `in_torch`"
    ):
        export_agent(trained_on(f"{__name__}:PigWithNoReaderInTorch"), tmp_path / "other.onnx")


@pytest.mark.parametrize("kind", [PPO, MaskablePPO, DQN, QRDQN, ARS])
def test_sb3s_own_policies_export_and_still_play(kind, tmp_path):
    keywords = {DQN: {"buffer_size": 8}, QRDQN: {"buffer_size": 8}, ARS: {"zero_policy": False}}
    model = kind("MlpPolicy", make_vec_env(THREE, 1), seed=0, **keywords.get(kind, {}))
    agent = load_agent(model, THREE)
    assert_plays_as(agent, export_agent(agent, tmp_path / "agent.onnx"))


def test_a_network_that_takes_the_length_of_its_batch_exports(tmp_path):
    agent = load_agent(untrained(Counting), THREE)
    assert_plays_as(agent, export_agent(agent, tmp_path / "agent.onnx"))


def test_an_alphazero_run_is_refused_with_a_name_that_exports(gravity):
    folder = DATA / "run_v2_alphazero"
    status, _, error = gravity("export", folder, "--onnx", "agent.onnx")
    assert (status, os.listdir()) == (2, [])
    assert f"as {folder}:simulations=0." in error
    assert gravity("export", f"{folder}:simulations=0", "--onnx", "agent.onnx")[0] == 0
    game = Checkpoint.describe(folder / "best.safetensors").game
    assert_plays_as(load_agent(f"{folder}:simulations=0", game), "agent.onnx")


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ("champion", "champion searches.* Export maskable_ppo, or a run of"),
        ("mcts", "mcts searches.* Export maskable_ppo"),
        ("greedy", "greedy is a bot.* Export maskable_ppo"),
        ("maskable_ppo:simulations=4", "searches.* as maskable_ppo:simulations=0"),
        (RecurrentPPO("MlpLstmPolicy", make_vec_env(THREE, 1)), "remembers earlier turns"),
        (untrained(ThroughNumpy), "torch cannot export .* only torch's operations"),
        (untrained(Noisy), "answers otherwise"),
    ],
)
def test_what_a_file_cannot_hold_is_refused_with_what_it_can(agent, words, tmp_path):
    (path := tmp_path / "agent.onnx").write_text("earlier")
    with pytest.raises(InputError, match=words):
        export_agent(agent, path, THREE, force=True)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


def test_stacked_frames_are_a_memory(tmp_path):
    with pytest.raises(InputError, match="without VecFrameStack"):
        export_agent(DATA / "run_v2_wrapped_ppo", tmp_path / "agent.onnx")


def test_a_file_is_replaced_only_when_told_and_only_by_a_whole_one(gravity, monkeypatch):
    command = ["export", DATA / "run_v2_sb3_policy", "--onnx", "agent.onnx"]
    (path := Path("agent.onnx")).write_text("earlier")
    status, _, error = gravity(*command)
    assert (status, "--force" in error) == (2, True)

    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert gravity(*command, "--force") == (
            1,
            "",
            "Error: agent.onnx: No space left on device.\n",
        )
    assert (os.listdir(), path.read_text()) == (["agent.onnx"], "earlier")
    assert gravity(*command, "--force")[0] == 0
    onnx.checker.check_model(path)


@pytest.mark.parametrize(
    ("source", "target", "words"),
    [
        ("own.safetensors", "own.safetensors", "the agent's own file"),
        ("own.safetensors", ".", "is a folder"),
        ("own.safetensors", "none/agent.onnx", "there is no folder"),
        ("own.safetensors", "agent.onnx", "pass --trust"),
        ("none.safetensors", "agent.onnx", "none.safetensors"),
        ("maskable_ppo", "agent.onnx", "Say which game"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(source, target, words, gravity):
    untrained(Counting).save(path := Path("own.safetensors"))
    before = path.read_bytes()
    status, _, error = gravity("export", source, "--onnx", target, "--force")
    assert (status, os.listdir(), path.read_bytes()) == (2, [path.name], before)
    assert words in error
