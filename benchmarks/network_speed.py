"""The parts of speed.py that measure checkpoints in play, and a user's networks in training."""

import statistics
import tempfile
import timeit
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import gravity_training
from benchmarks import processes
from benchmarks.measure import Row, random_legal
from benchmarks.train_speed import OVERRIDES_BY_OPPONENT, STEPS, median_rates, our_training
from gravity_training.run.starting import new_learner

WIDTH = 64
MATRIX_SIZE = 1024  # of the products that show a core's peak speed


class Plain(nn.Module):
    """Our `mlp` with `trunk: [64, 64]` as a user might write it, with any activation."""

    def __init__(self, spec, activation="ReLU"):
        super().__init__()
        self.body = nn.Sequential(nn.Flatten(), nn.LazyLinear(WIDTH), getattr(nn, activation)())
        self.body.extend([nn.Linear(WIDTH, WIDTH), getattr(nn, activation)()])
        self.scores = nn.Linear(WIDTH, spec.num_actions)
        self.value = nn.Linear(WIDTH, 1)

    def forward(self, observation, action_mask):
        hidden = self.body(observation)
        return self.scores(hidden), self.value(hidden).squeeze(-1)


class Residual(nn.Module):
    """The layers of `Plain`, each with LayerNorm and GELU, and a sum around the second."""

    def __init__(self, spec):
        super().__init__()
        self.first = nn.Sequential(nn.LazyLinear(WIDTH), nn.LayerNorm(WIDTH), nn.GELU())
        self.second = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.GELU())
        self.scores = nn.Linear(WIDTH, spec.num_actions)
        self.value = nn.Linear(WIDTH, 1)

    def forward(self, observation, action_mask):
        hidden = self.first(observation.flatten(1))
        hidden = hidden + self.second(hidden)
        return self.scores(hidden), self.value(hidden).squeeze(-1)


OURS = "our `mlp`"
OUR_NETWORK = "{kind: mlp, trunk: [64, 64]}"
OTHER_NETWORKS = {
    "ReLU": "benchmarks.network_speed:Plain",
    "Tanh": "{kind: 'benchmarks.network_speed:Plain', parameters: {activation: Tanh}}",
    "LayerNorm, GELU and a sum": "benchmarks.network_speed:Residual",
    "SB3's `MlpPolicy`, with two towers": "{kind: MlpPolicy, parameters: {net_arch: [64, 64]}}",
}


def own_networks() -> Iterator[Row]:
    """Whole runs of `quickstart`, with a user's network in the place of our `mlp` of that size."""
    networks = {OURS: OUR_NETWORK} | OTHER_NETWORKS
    for opponent, overrides in OVERRIDES_BY_OPPONENT.items():
        samplers = {
            name: our_training("quickstart", STEPS, f"network={network}", *overrides)
            for name, network in networks.items()
        }
        rates = median_rates(samplers)
        for name in OTHER_NETWORKS:
            yield Row(f"{name}, {opponent}", rates[name], OURS.capitalize(), rates[OURS])


def against_checkpoints() -> Iterator[Row]:
    """Whole runs, with a shipped checkpoint in the place of `greedy`."""
    checkpoints_by_config = {
        "quickstart": ("maskable_ppo", "generalist"),
        "gravity_delta_3": ("maskable_ppo",),
        "gravity_delta_4": ("maskable_ppo",),
    }
    for config, checkpoints in checkpoints_by_config.items():
        samplers = {
            opponent: our_training(config, STEPS, f"opponents={opponent}")
            for opponent in ("greedy", *checkpoints)
        }
        rates = median_rates(samplers)
        for checkpoint in checkpoints:
            what = f"`{config}` against `{checkpoint}`"
            yield Row(what, rates[checkpoint], "Against `greedy`", rates["greedy"])


def _seconds_to_evaluate(*arguments: str) -> float:
    """The time of a new process of `gravity evaluate ARGUMENTS --against greedy --games 2000`."""
    command = ["evaluate", *arguments, "--against", "greedy", "--games", "2000"]
    return processes.run(f"from gravity_cli.main import main; main({command})").seconds


def evaluating() -> Iterator[Row]:
    """The time of `gravity evaluate` for a run, beside that for a bot in the same game."""
    for name in ("quickstart", "gravity_delta_4", "gaining_gravity_planes"):
        config = gravity_training.load_config(name, ["total_timesteps=100000"])
        game_arguments = ["--game", config.game]
        for option, value in config.options.items():
            game_arguments += ["--set", f"{option}={value}"]

        run_times = []
        bot_times = []
        with tempfile.TemporaryDirectory() as folder:
            gravity_training.train(config, folder)
            for _ in range(4):
                run_times.append(_seconds_to_evaluate(folder))
                bot_times.append(_seconds_to_evaluate("greedy", *game_arguments))
        run_seconds = statistics.median(run_times[1:])  # the first round is a warm-up
        bot_seconds = statistics.median(bot_times[1:])

        what = f"`gravity evaluate` of a run of `{name}`"
        yield Row(what, run_seconds, "Of `greedy`", bot_seconds, unit="{:.2f} s")


def _operations_per_step(config) -> float:
    """The floating-point operations in the network's matrix products, for one step of training.

    A step takes a forward pass to choose its action, and a forward and a backward pass each epoch.
    """
    learner = new_learner(config)
    batch = learner.game.batch(4096, 0, seats=[None, "greedy"], observation=config.observation)
    step = batch.reset()
    rng = np.random.default_rng(0)
    for _ in range(100):  # so that the positions are typical ones, and no openings
        step = batch.step(random_legal(step.action_mask, rng))
    observation = torch.from_numpy(step.observation)
    action_mask = torch.from_numpy(step.action_mask)

    with FlopCounterMode(display=False) as forward:
        outputs = learner.network(observation, action_mask)
    with FlopCounterMode(display=False) as backward:
        sum(output.sum() for output in outputs).backward()

    to_act = forward.get_total_flops()
    per_epoch = forward.get_total_flops() + backward.get_total_flops()
    return (to_act + config.hyperparameters.n_epochs * per_epoch) / batch.num_envs


def _peak_flops(_seconds: float) -> float:
    """Floating-point operations per second, in the quickest of some large float32 products."""
    matrix = np.ones((MATRIX_SIZE, MATRIX_SIZE), np.float32)
    operations = 2 * MATRIX_SIZE**3  # a multiplication and an addition for each term
    seconds = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=30))
    return operations / seconds


def arithmetic() -> Iterator[Row]:
    """`quickstart` beside the speed at which this core could do its arithmetic alone."""
    operations = _operations_per_step(gravity_training.load_config("quickstart"))
    rates = median_rates({"ours": our_training("quickstart"), "peak": _peak_flops})
    what = f"`quickstart`, with {operations:,.0f} operations a step"
    limit = f"those alone, at {rates['peak'] / 1e9:.0f} GFLOPS"
    yield Row(what, rates["ours"], limit, rates["peak"] / operations)
