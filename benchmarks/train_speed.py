"""The parts of speed.py that measure training."""

import tempfile
import time
from collections.abc import Iterator

import gravity_training
from benchmarks import peers, processes
from benchmarks.measure import Row, Sampler, side_by_side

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


def training() -> Iterator[Row]:
    ours = {
        f"{title}, {kind}": our_training(name, STEPS, *more)
        for kind, more in (("against `greedy`", ()), ("in self-play", SELF_PLAY))
        for title, name in GAMES.items()
    }
    rates = side_by_side(ours | {"tutorial": peers.tutorial_training()}, 0, 3)
    for name in ours:
        yield Row(name, rates[name], "PettingZoo's tutorial", rates["tutorial"])


def trainers() -> Iterator[Row]:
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
        yield Row("`maskable_ppo`", rates["ours"], peer, rates[peer])
    opponents = {"Python": "examples.batched_bot:Weigher", "compiled": "greedy"}
    samplers = {
        kind: our_training("gravity_delta_3", *short, f"opponents={name}")
        for kind, name in opponents.items()
    }
    rates = side_by_side(samplers, 0, 3)
    what = "Against a batched Python bot"
    yield Row(what, rates["Python"], "Against `greedy`", rates["compiled"])


class WithOneMoreTerm(gravity_training.MaskablePPO):
    """Adds a penalty on the size of the values, which takes no network pass of its own."""

    def loss(self, batch, logits, values):
        return super().loss(batch, logits, values) + 0.01 * values.square().mean()


def own_loss() -> Iterator[Row]:
    """`quickstart` with a term added to `loss`, beside the plain one."""
    classes = {
        "plain": "maskable_ppo",
        "a term added to `loss`": "benchmarks.train_speed:WithOneMoreTerm",
        "examples/magnet_ppo.py": "examples.magnet_ppo:Magnet",
    }
    samplers = {
        title: our_training("quickstart", "total_timesteps=500000", f"algorithm={algorithm}")
        for title, algorithm in classes.items()
    }
    rates = side_by_side(samplers, 0, 3)
    for title in list(classes)[1:]:
        yield Row(f"With {title}", rates[title], "`maskable_ppo`", rates["plain"])


def algorithms() -> Iterator[Row]:
    """Each algorithm with its defaults, on three-player Gravity Delta."""
    short = ("total_timesteps=100000", "evaluation={games: 600, every: 1000000}")
    samplers = {
        algorithm: our_training("gravity_delta_3", f"algorithm={algorithm}", *short)
        for algorithm in ("maskable_ppo", "ppo", "a2c", "dqn", "td")
    }
    for algorithm, rate in side_by_side(samplers, 0, 3).items():
        yield Row(f"`{algorithm}`", rate)


def learning() -> Iterator[Row]:
    yield Row("`quickstart` to 70%", float(processes.run(LEARNING)[1]), unit="{:.2f} s")
