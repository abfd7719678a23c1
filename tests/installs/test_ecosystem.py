"""Each example and bridge works with its library's current release. -s prints the versions."""

import re
import shlex
import shutil

import pytest

from tests.installs.conftest import ROOT, TORCH, Environment

# The libraries' own wrappers for PettingZoo, which the examples do not use.
WRAPPERS = {
    "tianshou": """
from tianshou.env import PettingZooEnv
env = PettingZooEnv(gravity_delta_v0.env(players=3))
seen, done = env.reset(seed=0)[0], False
while not done:
    seen, rewards, done, _, _ = env.step(seen["mask"].index(True))
assert sorted(rewards) == [-0.5, -0.5, 1]
""",
    "torchrl": """
from torchrl.envs import PettingZooWrapper
env = PettingZooWrapper(gravity_delta_v0.env(players=3, track_length=8), use_mask=True, seed=0)
last = env.rollout(10_000)[-1]["next"]
assert sorted(last[f"player_{seat}", "reward"].item() for seat in range(3)) == [-0.5, -0.5, 1]
env = gravity_delta_v0.parallel_env(players=3, track_length=8, waiting_mask="first")
last = PettingZooWrapper(env, use_mask=True, seed=0).rollout(10_000)[-1]["next"]
assert sorted(last["player", "reward"].flatten().tolist()) == [-0.5, -0.5, 1]
""",
}


@pytest.mark.parametrize(
    ("example", "library"),
    [
        ("with_sb3_contrib", "sb3-contrib"),
        ("with_tianshou", "tianshou"),
        ("with_torchrl", "torchrl"),
        ("self_play_ppo", "torch"),
    ],
)
def test_an_example_learns(example, library, wheel, tmp_path):
    """Random play wins 2% of these games."""
    environment = Environment(tmp_path, wheel, library, TORCH)
    environment.variables["OMP_NUM_THREADS"] = "1"
    output = environment.run("python", ROOT / "examples" / f"{example}.py")
    rate = float(re.search(r"win rate against greedy: (\S+)", output)[1])
    print(re.search(r"Name.*\nVersion.*", environment.run("pip", "show", library))[0].split(), rate)
    assert rate > 0.15
    if library in WRAPPERS:
        environment.run("python", "-c", f"from gravity_env import *\n{WRAPPERS[library]}")


def bridged(name, wheel, folder, *more):
    """An environment with a bridge's extra alone, in which its tests have passed, and then `more`.

    Where the libraries are installed already, `pytest tests/installs/bridges` runs the same tests.
    """
    for_tests = ["pytest", "cvxpy"] if name == "open_spiel" else ["pytest"]  # its value iteration
    environment = Environment(folder, f"{wheel}[{name.replace('_', '-')}]", *for_tests)
    environment.variables |= {"OMP_NUM_THREADS": "1", "MINARI_DATASETS_PATH": str(folder / "data")}
    shutil.copytree(ROOT / "tests", environment.folder / "tests")
    shutil.copy(ROOT / "constraints.txt", environment.folder)  # conftest.py reads it
    print(environment.run("pytest", "-qs", f"tests/installs/bridges/test_{name}.py"))
    print(re.search(r"Name.*\nVersion.*", environment.run("pip", "show", name))[0].split())
    environment.install(*more)
    return environment


def test_open_spiel_plays_our_games_and_its_dqn_learns(wheel, tmp_path):
    environment = bridged("open_spiel", wheel, tmp_path, TORCH, "dm-tree")
    print(output := environment.run("python", ROOT / "examples" / "with_open_spiel.py"))
    random, learner = map(float, re.findall(r"against greedy: (\S+)", output))
    assert learner > random + 0.1


def test_minari_loads_our_datasets_and_a_clone_of_expert_beats_lookahead(wheel, tmp_path):
    environment = bridged("minari", wheel, tmp_path, TORCH)
    example = ROOT / "examples" / "clone_from_minari.py"
    for command in re.findall(
        r"^gravity .*", example.read_text().replace("\\\n", ""), re.MULTILINE
    ):
        environment.run(*shlex.split(command))
    print(output := environment.run("python", example))
    assert float(re.search(r"against lookahead: (\S+)", output)[1]) > 0.35  # a third is even
