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

COUNTS, SEEDS, STEPS, GAMES = (1, 10, 100, 1000), (1, 2, 3), 1_500_000, 6000
TEST = load_game("gaining_gravity", sets_to_win=1, num_levels=1000, start_level=1_000_000)


def win_rates(count: int, seed: int) -> list[float]:
    """In percent, on the training levels and on the test levels. Each seed has its own levels."""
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
    """`rates` is by count of levels and seed, and then training and test."""
    with rc_context(STYLE):
        axes = Figure((5.5, 3.2), layout="constrained").subplots()
        for side, label in enumerate(("On its training levels", "On 1,000 test levels")):
            look = {"color": COLOURS[side], "marker": "os"[side]}
            axes.plot(COUNTS, rates[..., side], **look, linestyle="", markersize=3, alpha=0.4)
            axes.plot(COUNTS, rates[..., side].mean(1), **look, markersize=5, label=label)
        axes.set(xscale="log", xlabel="Training levels", ylim=(66, 78))
        axes.set_ylabel("Win rate against greedy, %")
        axes.set_xticks(COUNTS, [f"{count:,}" for count in COUNTS])
        axes.minorticks_off()
        axes.legend(frameon=False)
        axes.figure.savefig(Path(__file__).parents[1] / "docs" / "pictures" / "levels.png", dpi=130)


if __name__ == "__main__":
    draw(np.array([[win_rates(count, seed) for seed in SEEDS] for count in COUNTS]))
