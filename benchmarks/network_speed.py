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
from benchmarks.measure import Row, random_legal, side_by_side
from benchmarks.train_speed import SELF_PLAY, our_training
from gravity_training.run.starting import new_learner

STEPS = "total_timesteps=1000000"
WIDTH = 64
EVALUATE = "from gravity_cli.main import main; main({})"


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
    """The same linear layers, each with LayerNorm and GELU, and a sum around the second."""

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
NETWORKS = {
    OURS: "{kind: mlp, trunk: [64, 64]}",
    "ReLU": "benchmarks.network_speed:Plain",
    "Tanh": "{kind: 'benchmarks.network_speed:Plain', parameters: {activation: Tanh}}",
    "LayerNorm, GELU and a sum": "benchmarks.network_speed:Residual",
    "SB3's `MlpPolicy`, with two towers": "{kind: MlpPolicy, parameters: {net_arch: [64, 64]}}",
}


def own_networks() -> Iterator[Row]:
    """Whole runs of `quickstart`, with a user's network in the place of our `mlp` of that size."""
    for title, more in (("against `greedy`", ()), ("in self-play", SELF_PLAY)):
        samplers = {
            name: our_training("quickstart", STEPS, f"network={network}", *more)
            for name, network in NETWORKS.items()
        }
        rates = side_by_side(samplers, 0, 3)
        for name in list(NETWORKS)[1:]:
            yield Row(f"{name}, {title}", rates[name], OURS.capitalize(), rates[OURS])


def against_checkpoints() -> Iterator[Row]:
    """Whole runs, with a shipped checkpoint in the place of `greedy`."""
    opponents = {
        "quickstart": ("maskable_ppo", "generalist"),
        "gravity_delta_3": ("maskable_ppo",),
        "gravity_delta_4": ("maskable_ppo",),
    }
    for config, names in opponents.items():
        samplers = {
            name: our_training(config, STEPS, f"opponents={name}") for name in ("greedy", *names)
        }
        rates = side_by_side(samplers, 0, 3)
        for name in names:
            yield Row(
                f"`{config}` against `{name}`", rates[name], "Against `greedy`", rates["greedy"]
            )


def evaluating() -> Iterator[Row]:
    """A whole process of `gravity evaluate RUN --against greedy --games 2000`, and of a bot's."""
    for name in ("quickstart", "gravity_delta_4", "gaining_gravity_planes"):
        config = gravity_training.load_config(name, ["total_timesteps=100000"])
        rules = ["--game", config.game]
        for option, value in config.options.items():
            rules += ["--set", f"{option}={value}"]
        with tempfile.TemporaryDirectory() as folder:
            gravity_training.train(config, folder)
            codes = [
                EVALUATE.format(["evaluate", *agent, "--against", "greedy", "--games", "2000"])
                for agent in ([folder], ["greedy", *rules])
            ]
            turns = [[processes.run(code)[0] for code in codes] for _ in range(4)][1:]
        run, bot = map(statistics.median, zip(*turns, strict=True))
        yield Row(f"`gravity evaluate` of a run of `{name}`", run, "Of `greedy`", bot, "{:.2f} s")


def _operations_per_step(config) -> float:
    """Those in the network's matrix products: to choose an action, and to learn from it."""
    learner = new_learner(config)
    batch = learner.game.batch(4096, 0, seats=[None, "greedy"], observation=config.observation)
    step, rng = batch.reset(), np.random.default_rng(0)
    for _ in range(100):
        step = batch.step(random_legal(step.action_mask, rng))
    with FlopCounterMode(display=False) as forward:
        outputs = learner.network(*map(torch.from_numpy, (step.observation, step.action_mask)))
    with FlopCounterMode(display=False) as backward:
        sum(output.sum() for output in outputs).backward()
    learning = forward.get_total_flops() + backward.get_total_flops()
    return (forward.get_total_flops() + config.hyperparameters.n_epochs * learning) / batch.num_envs


def _peak(seconds: float) -> float:
    """The operations a second of the quickest of some large products of float32 matrices."""
    matrix = np.ones((1024, 1024), np.float32)
    return 2 * 1024**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=30))


def arithmetic() -> Iterator[Row]:
    """`quickstart` beside the speed at which this core could do its arithmetic alone."""
    operations = _operations_per_step(gravity_training.load_config("quickstart"))
    rates = side_by_side({"ours": our_training("quickstart"), "peak": _peak}, 0, 3)
    what = f"`quickstart`, with {operations:,.0f} operations a step"
    limit = f"those alone, at {rates['peak'] / 1e9:.0f} GFLOPS"
    yield Row(what, rates["ours"], limit, rates["peak"] / operations)
