"""Train on few and on many levels of Gaining Gravity, and draw docs/pictures/levels.png."""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from gravity_env import evaluate, load_game
from gravity_training import load_config, train
from gravity_training.benchmarking.figures import STYLE
from gravity_training.benchmarking.selection import COLOURS

PICTURE = Path(__file__).parents[1] / "docs" / "pictures" / "levels.png"
LEVEL_COUNTS = (1, 10, 100, 1000)
SEEDS = (1, 2, 3)
STEPS = 1_500_000  # of training
GAMES = 6000  # for each win rate
TEST = load_game("gaining_gravity", sets_to_win=1, num_levels=1000, start_level=1_000_000)


def win_rates(count: int, seed: int) -> list[float]:
    """Train on `count` levels. Return the win rates on them and on the test levels, in percent.

    Each seed trains on levels of its own.
    """
    levels = [f"options.num_levels={count}", f"options.start_level={1000 * seed}", f"seed={seed}"]
    length = [f"total_timesteps={STEPS}", f"evaluation={{every: {STEPS}, games: 2}}"]
    config = load_config("gaining_gravity_planes", [*levels, *length])
    with tempfile.TemporaryDirectory() as folder:
        train(config, folder)
        games = (config.load_game(), TEST)
        reports = [evaluate(folder, game, "greedy", games=GAMES, seed=2027) for game in games]
    rates = [100 * report.results[0].win_rate for report in reports]
    print(f"{count} levels, seed {seed}: {rates[0]:.1f}% and {rates[1]:.1f}%", flush=True)
    return rates


def draw(rates: np.ndarray) -> None:
    """Plot `rates`, of the shape (level counts, seeds, 2). The last axis is training, then test."""
    with rc_context(STYLE):
        axes = Figure((5.5, 3.2), layout="constrained").subplots()
        for split, label in enumerate(("On its training levels", "On 1,000 test levels")):
            style = {"color": COLOURS[split], "marker": "os"[split]}
            axes.plot(
                LEVEL_COUNTS, rates[..., split], **style, linestyle="", markersize=3, alpha=0.4
            )
            axes.plot(LEVEL_COUNTS, rates[..., split].mean(1), **style, markersize=5, label=label)
        axes.set(xscale="log", xlabel="Training levels", ylim=(66, 78))
        axes.set_ylabel("Win rate against greedy, %")
        axes.set_xticks(LEVEL_COUNTS, [f"{count:,}" for count in LEVEL_COUNTS])
        axes.minorticks_off()
        axes.legend(frameon=False)
        axes.figure.savefig(PICTURE, dpi=130)


if __name__ == "__main__":
    draw(np.array([[win_rates(count, seed) for seed in SEEDS] for count in LEVEL_COUNTS]))
