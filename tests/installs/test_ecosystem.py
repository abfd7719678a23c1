"""Each example learns with the current release of its trainer. With -s it prints the versions."""

import re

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
