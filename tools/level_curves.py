"""Train on few and on many levels of Gaining Gravity, and draw docs/pictures/levels.png."""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from gravity_env import evaluate, load_game
from gravity_training import load_config, train
from gravity_training.benchmarking.figures import COLOURS, STYLE

COUNTS, SEEDS, NETWORKS = (1, 10, 100, 1000), (1, 2, 3), ("landing", "mlp")
STEPS, GAMES = 1_500_000, 6000
TEST = load_game("gaining_gravity", sets_to_win=1, num_levels=1000, start_level=1_000_000)


def win_rates(network: str, count: int, seed: int) -> list[float]:
    """Of the last weights, on the training levels and on the test levels. Each seed has its own."""
    levels = [f"options.num_levels={count}", f"options.start_level={1000 * seed}", f"seed={seed}"]
    length = [f"total_timesteps={STEPS}", f"evaluation={{every: {STEPS}, games: 2}}"]
    config = load_config("gaining_gravity_planes", [*levels, *length, f"network={network}"])
    with tempfile.TemporaryDirectory() as folder:
        train(config, folder)
        rates = [
            100
            * evaluate(folder, game, "greedy", games=GAMES, seed=2027, threads=1)
            .results[0]
            .win_rate
            for game in (config.load_game(), TEST)
        ]
    print(
        f"{network}, {count} levels, seed {seed}: {rates[0]:.1f}% and {rates[1]:.1f}%", flush=True
    )
    return rates


def draw(rates: np.ndarray) -> Figure:
    """`rates` is by network, count of levels and seed, and then training and test."""
    figure = Figure((7.5, 3.2), layout="constrained")
    for network, own, axes in zip(NETWORKS, rates, figure.subplots(1, 2, sharey=True), strict=True):
        for side, label in enumerate(("Its training levels", "1,000 test levels")):
            look = {"color": COLOURS[side], "marker": "os"[side]}
            axes.plot(COUNTS, own[..., side], **look, linestyle="", markersize=3, alpha=0.4)
            axes.plot(COUNTS, own[..., side].mean(1), **look, markersize=5, label=label)
        axes.set(xscale="log", xlabel="Training levels", title=f"network: {network}", ylim=(0, 85))
        axes.set_xticks(COUNTS, [f"{count:,}" for count in COUNTS])
        axes.minorticks_off()
    figure.axes[0].set_ylabel("Win rate against greedy, %")
    figure.axes[0].legend(frameon=False, loc="lower right")
    return figure


if __name__ == "__main__":
    found = np.array([[[win_rates(n, c, s) for s in SEEDS] for c in COUNTS] for n in NETWORKS])
    with rc_context(STYLE):
        draw(found).savefig(Path(__file__).parents[1] / "docs" / "pictures" / "levels.png", dpi=130)
    print(found.mean(2).round(1))
