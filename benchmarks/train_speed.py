"""The parts of speed.py that measure training."""

import sys
import tempfile
import time

import peers
import processes
from measure import Sampler, row, side_by_side

import gravity_training

GAMES = {"Gaining Gravity": "quickstart", "Gravity Delta": "gravity_delta_4"}
STEPS = "total_timesteps=1000000"
SELF_PLAY = ("opponents=self", "league.snapshot_every=50000")  # the league is soon full

# The seconds of training behind the first snapshot that wins 70% of 20,000 fresh sets.
LEARNING = """
import os, pathlib, signal, statistics, tempfile, gravity_env, gravity_training as t
def seconds(seed):
    found = []
    def judge(status):
        path = max(status.folder.glob("snapshots/*"), default=None)
        if path and int(path.stem) == status.timesteps and not found:
            result = gravity_env.evaluate(path, against="greedy", games=20_000).results[0]
            if result.win_rate >= 0.7:
                found.append(status.seconds)
                os.kill(os.getpid(), signal.SIGTERM)
    with tempfile.TemporaryDirectory() as folder:
        settings = [f"seed={seed}", "evaluation={every: 16384, games: 2}"]
        t.train(t.load_config("quickstart", settings), folder, progress=judge)
    return found[0]
print(statistics.median([seconds(seed) for seed in range(100, 106)][1:]))  # the first compiles
"""


def our_training(name: str, *overrides: str) -> Sampler:
    """A whole run, with its logs, its checkpoints and the games that choose `best`."""

    def sample(_: float) -> float:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            run = gravity_training.train(gravity_training.load_config(name, overrides), folder)
            return run.timesteps / (time.perf_counter() - start)

    return sample


def training() -> None:
    ours = {
        f"Training {kind}, {title}": our_training(name, STEPS, *more)
        for kind, more in (("against `greedy`", ()), ("in self-play", SELF_PLAY))
        for title, name in GAMES.items()
    }
    rates = side_by_side(ours | {"tutorial": peers.tutorial_training()}, 0, 3)
    for name in ours:
        row(name, rates[name], "PettingZoo's tutorial", rates["tutorial"])


def trainers() -> None:
    """Other trainers on our environment, with the same rollouts, minibatches and passes."""
    sizes = "hyperparameters={n_steps: 8, batch_size: 512, n_epochs: 1}"
    short = ("total_timesteps=200000", "evaluation={games: 2, every: 1000000}")
    samplers = {
        "ours": our_training("gravity_delta_3", *short, "network={kind: mlp, trunk: [64, 64]}"),
        "sb3-contrib's MaskablePPO": our_training(
            "gravity_delta_3", *short, "algorithm=sb3_contrib:MaskablePPO", "num_envs=512", sizes
        ),
        "TorchRL's PPO": peers.torchrl_training(),
    }
    rates = side_by_side(samplers, 0, 3)
    for peer in list(samplers)[1:]:
        row("Training an MLP, Gravity Delta", rates["ours"], peer, rates[peer])
    sys.path.append(str(processes.ROOT))
    opponents = {"Python": "examples.batched_bot:Weigher", "compiled": "greedy"}
    samplers = {
        kind: our_training("gravity_delta_3", *short, f"opponents={name}")
        for kind, name in opponents.items()
    }
    rates = side_by_side(samplers, 0, 3)
    what = "Training against a batched Python bot"
    row(what, rates["Python"], "Against `greedy`", rates["compiled"])


class WithOneMoreTerm(gravity_training.MaskablePPO):
    """Adds a penalty on the size of the values, which takes no network pass of its own."""

    def loss(self, batch, logits, values):
        return super().loss(batch, logits, values) + 0.01 * values.square().mean()


def own_loss() -> None:
    """`quickstart` with a term added to `loss`, beside the plain one."""
    sys.path.append(str(processes.ROOT))
    classes = {
        "plain": "maskable_ppo",
        "a term added to `loss`": "train_speed:WithOneMoreTerm",
        "examples/magnet_ppo.py": "examples.magnet_ppo:Magnet",
    }
    samplers = {
        title: our_training("quickstart", "total_timesteps=500000", f"algorithm={algorithm}")
        for title, algorithm in classes.items()
    }
    rates = side_by_side(samplers, 0, 3)
    for title in list(classes)[1:]:
        row(f"Training with {title}", rates[title], "`maskable_ppo`", rates["plain"])


def algorithms() -> None:
    """Each algorithm with its defaults, on three-player Gravity Delta."""
    short = ("total_timesteps=100000", "evaluation={games: 600, every: 1000000}")
    samplers = {
        algorithm: our_training("gravity_delta_3", f"algorithm={algorithm}", *short)
        for algorithm in ("maskable_ppo", "ppo", "a2c", "dqn", "td")
    }
    for algorithm, rate in side_by_side(samplers, 0, 3).items():
        row(f"Training `{algorithm}`", rate)


def learning() -> None:
    row("`quickstart` to 70%", float(processes.run(LEARNING)[1]), unit="{:.2f} s")
