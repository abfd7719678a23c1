"""What earlier releases stored must go on opening. Never regenerate these files; add new ones."""

import json
import shutil
from pathlib import Path

import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN

from gravity_env import States, load_game
from gravity_training import Checkpoint, load_agent, load_config, train
from gravity_training.run.loop import Run

DATA = Path(__file__).parents[1] / "data"
RUNS = sorted(DATA.glob("run_v*"))


def test_there_is_a_stored_run_for_each_kind_of_network_and_state():
    kinds = {load_config(run).network.kind for run in RUNS}
    assert kinds == {"shared_head", "mlp", "afterstate", "cnn", "MlpPolicy"}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_a_stored_checkpoint_plays_as_it_did(run):
    game, played = load_config(run).load_game(), json.loads((run / "played.json").read_text())
    agent, state = load_agent(run, game), game.state_from_dict(played["position"])
    values = (
        agent.action_values([state])
        if hasattr(agent, "search")
        else agent.scores(States.of(game, [state]))
    )
    assert values[0, state.legal_actions()] == pytest.approx(played["values"], abs=1e-5)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_a_stored_state_holds_the_runs_last_weights(run):
    restored = Run(load_config(run), run, resume=True).learner.checkpoint({}).weights
    last = Checkpoint.load(run / "final.safetensors").weights
    assert restored.keys() == last.keys()
    assert all((restored[name] == last[name]).all() for name in last)


@pytest.mark.filterwarnings("error::gravity_env.errors.GravityWarning")
@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_a_stored_run_resumes(run, tmp_path):
    folder, seen = shutil.copytree(run, tmp_path / "run"), []
    before = (run / "progress.csv").read_text()
    for total in (48, 64):  # the second time from a state that this release has written
        config = load_config(run, [f"total_timesteps={total}"])
        train(config, folder, resume=True, progress=seen.append)
    assert [status.timesteps for status in seen] == [48, 64]
    assert (folder / "progress.csv").read_text().startswith(before)


@pytest.mark.parametrize(
    ("name", "kind"), [("maskable_ppo", MaskablePPO), ("a2c", A2C), ("dqn", DQN)]
)
def test_an_exported_model_plays_as_it_did_and_loads_in_sb3(name, kind):
    folder, game = DATA / "exports_v1", load_game("gravity_delta", players=3)
    played = json.loads((folder / "played.json").read_text())[name]
    state, agent = (
        game.state_from_dict(played["position"]),
        load_agent(folder / f"{name}.zip", game, trust=True),
    )
    values = agent.scores(States.of(game, [state]))[0, state.legal_actions()]
    assert values - values.max() == pytest.approx(played["values"], abs=1e-5)
    assert kind.load(folder / f"{name}.zip").num_timesteps == 32
