"""Our own networks play where torch cannot be imported, by graphs traced from their one source."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gravity_env import InputError
from gravity_training import NetworkSpec, load_agent
from gravity_training.agents.in_torch import NetworkAgent
from gravity_training.agents.shipped import shipped_checkpoints
from gravity_training.networks import building
from gravity_training.networks.architecture import TRACED_WITHOUT_TORCH, Network
from gravity_training.networks.tracing import trace_policy
from gravity_training.networks.without_torch import graph_of
from tests.conftest import decisions
from tests.training.test_networks import FLAT, LANDING, SETS, built
from tests.training.test_shortcuts import checkpoint_of

DATA = Path(__file__).parents[1] / "data"
OURS = {name: one for name, one in (FLAT | LANDING).items() if one[0].kind in TRACED_WITHOUT_TORCH}

# For each file, a digest of its agent's actions in the positions of some random games.
CHOICES = """
import hashlib, json, pathlib, sys
import numpy as np
from gravity_training import Checkpoint, load_agent
found = {}
for name, path in json.loads(sys.argv[1]).items():
    game = Checkpoint.load(pathlib.Path(path.partition(":")[0])).game
    agent, batch, rng = load_agent(path, game, seed=0), game.batch(16, 0), np.random.default_rng(0)
    masks, memory, digest = batch.reset().action_mask, agent.new_memory(16), hashlib.sha256()
    for _ in range(12):
        digest.update(agent.act_batch(batch.states, memory).tobytes())
        masks = batch.step((masks + rng.random(masks.shape)).argmax(axis=1)).action_mask
    found[name] = digest.hexdigest()[:12]
print(json.dumps(found, indent=1))
"""
NO_TORCH = "import sys; sys.modules.update(torch=None, stable_baselines3=None, sb3_contrib=None)"


def files_that_need_no_torch():
    files = {f"{path.parent.name}/{path.stem}": str(path) for path in shipped_checkpoints()}
    for run in ("v1_dqn", "v1_maskable_ppo", "v1_td_gravity_delta", "v2_wrapped_ppo"):
        files[f"run_{run}"] = str(DATA / f"run_{run}" / "final.safetensors")
    for name, parameter in [
        ("gaining_gravity/generalist", "sample=true"),
        ("gravity_delta_3/maskable_ppo", "simulations=8"),
    ]:
        files[f"{name}:{parameter}"] = f"{files[name]}:{parameter}"
    return files


def test_every_shipped_agent_and_old_runs_choose_as_released_with_no_torch():
    """choices_v1.json is what release 0.2.0 prints for CHOICES, with torch."""
    command = [sys.executable, "-c", NO_TORCH + CHOICES, json.dumps(files_that_need_no_torch())]
    found = json.loads(subprocess.check_output(command))
    assert found == json.loads((DATA / "choices_v1.json").read_text())


def test_ties_between_mirrored_moves_are_broken_as_released():
    """In one of a thousand of these positions, the order of the sums decides."""
    states = decisions(SETS, 20_000, steps=5)
    counts = np.bincount(load_agent("maskable_ppo", SETS).act_batch(states))
    assert counts[:8].tolist() == [5076, 640, 0, 792, 3174, 536, 0, 622]
    assert counts[8:].tolist() == [3671, 1293, 0, 778, 1856, 547, 0, 1015]


def test_another_network_says_what_to_install():
    code = f"{NO_TORCH}; from gravity_cli.main import main; main()"
    command = [sys.executable, "-c", code, "evaluate", DATA / "run_v2_alphazero"]
    error = subprocess.run(command, capture_output=True, text=True).stderr
    assert error.startswith("Error: The network 'cnn' needs torch")
    assert error.endswith('pip install ".[train]"\n')


@pytest.mark.parametrize("case", OURS)
def test_the_graph_is_the_one_that_torch_gives(case):
    architecture, game, observation = OURS[case]
    network, spec = built(*OURS[case]), NetworkSpec.of(game, observation)
    graph = graph_of(architecture, spec, building.weights_of(network), case)
    assert graph == trace_policy(network, spec).graph


@pytest.mark.parametrize("case", ["odd widths", "mlp", "landing"])
def test_the_agent_gives_torchs_scores_and_values(case):
    checkpoint = checkpoint_of(*OURS[case])
    game, states = checkpoint.game, decisions(checkpoint.game, 100)
    ours, theirs = load_agent(checkpoint, game), NetworkAgent(checkpoint, game, "torch", {})
    masks = states.action_mask
    np.testing.assert_allclose(ours.scores(states)[masks], theirs.scores(states)[masks], atol=1e-5)
    np.testing.assert_allclose(ours.values(states), theirs.values(states), atol=1e-5)


@pytest.mark.parametrize("case", ["shared_head", "mlp", "landing"])
def test_no_tensor_of_another_shape_reaches_compiled_code(case):
    checkpoint = checkpoint_of(*OURS[case])
    weights = checkpoint.weights
    damaged = [weights | {"spare": np.zeros(1, np.float32)}]
    for name, array in weights.items():
        damaged.append({other: one for other, one in weights.items() if other != name})
        damaged.append(weights | {name: array[None]})
        if array.ndim:
            damaged += [weights | {name: array[1:]}, weights | {name: array[..., :1]}]
    for one in damaged:
        with pytest.raises(InputError, match="does not fit the network: its tensor"):
            load_agent(replace(checkpoint, weights=one), checkpoint.game)


def test_an_agent_keeps_its_own_copy_of_the_weights():
    checkpoint, states = checkpoint_of(Network(kind="mlp"), SETS, "board"), decisions(SETS)
    first, second = (load_agent(checkpoint, SETS) for _ in range(2))
    before = first.scores(states)
    checkpoint.weights["out.weight"][:] = 0
    assert (second.scores(states) == before).all()
