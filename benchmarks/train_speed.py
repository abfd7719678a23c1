"""The parts of speed.py that measure training."""

import tempfile
import time
from collections.abc import Iterator

import gravity_training
from benchmarks import peers, processes
from benchmarks.measure import Row, Sampler, side_by_side

CONFIGS = {"Gaining Gravity": "quickstart", "Gravity Delta": "gravity_delta_4"}
STEPS = "total_timesteps=1000000"
SELF_PLAY = ("opponents=self", "league.snapshot_every=50000")  # the league is soon full
OVERRIDES_BY_OPPONENT = {"against `greedy`": (), "in self-play": SELF_PLAY}
ROUNDS = 3

# It prints the seconds of training before the first snapshot that wins 70% of 20,000 new games.
LEARNING = """
import os, signal, statistics, tempfile, gravity_env, gravity_training

def seconds_to_goal(seed):
    reached_at = []

    def stop_at_goal(status):
        snapshot = max(status.folder.glob("snapshots/*"), default=None)
        is_new = snapshot and int(snapshot.stem) == status.timesteps
        if is_new and not reached_at:
            result = gravity_env.evaluate(snapshot, against="greedy", games=20_000).results[0]
            if result.win_rate >= 0.7:
                reached_at.append(status.seconds)
                os.kill(os.getpid(), signal.SIGTERM)  # `train` then stops and returns

    with tempfile.TemporaryDirectory() as folder:
        overrides = [f"seed={seed}", "evaluation={every: 16384, games: 2}"]
        config = gravity_training.load_config("quickstart", overrides)
        gravity_training.train(config, folder, progress=stop_at_goal)
    return reached_at[0]

seconds_to_goal(100)  # the first run compiles
print(statistics.median(seconds_to_goal(seed) for seed in range(101, 106)))
"""


def our_training(name: str, *overrides: str) -> Sampler:
    """Training steps per second of the config `name`.

    A sample is a whole run, with its logs, its checkpoints and the games that choose `best`.
    """

    def sample(_: float) -> float:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            run = gravity_training.train(gravity_training.load_config(name, overrides), folder)
            return run.timesteps / (time.perf_counter() - start)

    return sample


def median_rates(samplers: dict[str, Sampler]) -> dict[str, float]:
    """`side_by_side` for samplers that do a fixed amount of work, and so ignore the seconds."""
    return side_by_side(samplers, seconds=0, rounds=ROUNDS)


def training() -> Iterator[Row]:
    """Training steps per second of shipped configs, beside PettingZoo's tutorial."""
    ours = {}
    for opponent, overrides in OVERRIDES_BY_OPPONENT.items():
        for title, config in CONFIGS.items():
            ours[f"{title}, {opponent}"] = our_training(config, STEPS, *overrides)

    rates = median_rates(ours | {"tutorial": peers.tutorial_training()})
    for what in ours:
        yield Row(what, rates[what], "PettingZoo's tutorial", rates["tutorial"])


def trainers() -> Iterator[Row]:
    """Other trainers on our environment, with the same rollouts, minibatches and passes.

    The last row is our trainer against a bot in Python, beside the same against a compiled one.
    """
    short_run = (
        "gravity_delta_3",
        "total_timesteps=200000",
        "evaluation={games: 2, every: 1000000}",
    )
    ours = our_training(*short_run, "network={kind: mlp, trunk: [64, 64]}")
    others = {
        "sb3-contrib's MaskablePPO": our_training(
            *short_run,
            "algorithm=sb3_contrib:MaskablePPO",
            "num_envs=512",
            "hyperparameters={n_steps: 8, batch_size: 512, n_epochs: 1}",
        ),
        "TorchRL's PPO": peers.torchrl_training(),
    }
    rates = median_rates({"ours": ours} | others)
    for peer in others:
        yield Row("`maskable_ppo`", rates["ours"], peer, rates[peer])

    by_opponent = {
        "Python": our_training(*short_run, "opponents=examples.batched_bot:Weigher"),
        "compiled": our_training(*short_run, "opponents=greedy"),
    }
    rates = median_rates(by_opponent)
    what = "Against a batched Python bot"
    yield Row(what, rates["Python"], "Against `greedy`", rates["compiled"])


class WithOneMoreTerm(gravity_training.MaskablePPO):
    """PPO with a penalty on the size of the values, which takes no network pass of its own."""

    def loss(self, batch, logits, values):
        return super().loss(batch, logits, values) + 0.01 * values.square().mean()


def own_loss() -> Iterator[Row]:
    """Training steps per second of `quickstart` with a user's loss, beside the plain one."""
    subclasses = {
        "a term added to `loss`": "benchmarks.train_speed:WithOneMoreTerm",
        "examples/magnet_ppo.py": "examples.magnet_ppo:Magnet",
    }
    classes = {"plain": "maskable_ppo"} | subclasses
    samplers = {
        title: our_training("quickstart", "total_timesteps=500000", f"algorithm={algorithm}")
        for title, algorithm in classes.items()
    }
    rates = median_rates(samplers)
    for title in subclasses:
        yield Row(f"With {title}", rates[title], "`maskable_ppo`", rates["plain"])


def algorithms() -> Iterator[Row]:
    """Steps per second of each algorithm with its defaults, on three-player Gravity Delta."""
    overrides = ("total_timesteps=100000", "evaluation={games: 600, every: 1000000}")
    samplers = {
        algorithm: our_training("gravity_delta_3", f"algorithm={algorithm}", *overrides)
        for algorithm in ("maskable_ppo", "ppo", "a2c", "dqn", "td")
    }
    for algorithm, rate in median_rates(samplers).items():
        yield Row(f"`{algorithm}`", rate)


def learning() -> Iterator[Row]:
    """The seconds for which `quickstart` trains until it wins 70% against `greedy`."""
    seconds = float(processes.run(LEARNING).output)
    yield Row("`quickstart` to 70%", seconds, unit="{:.2f} s")
