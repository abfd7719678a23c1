"""A picture of one run: the win rates of its snapshots, by the steps that each had trained."""

from collections.abc import Mapping
from pathlib import Path

from gravity_env.arena.results import Evaluation
from gravity_env.arena.standings import figure_for, shortened
from gravity_env.games.game import Game
from gravity_env.storage.files import replacing

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")
MARKERS = "os^DvP"


def write_progress(path: Path, run: str, game: Game, by_steps: Mapping[int, Evaluation]) -> None:
    """A line for each opponent, with its 95% band and, where it is known, its optimum."""
    figure, steps = figure_for(path), list(by_steps)
    from matplotlib.ticker import EngFormatter, PercentFormatter

    figure.set_size_inches(8.5, 4.5)
    axes, keys = figure.subplots(), []
    for number, results in enumerate(zip(*(one.results for one in by_steps.values()), strict=True)):
        colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
        rates, ends = [one.win_rate for one in results], [one.interval for one in results]
        axes.fill_between(steps, *zip(*ends, strict=True), color=colour, alpha=0.18, linewidth=0)
        (line,) = axes.plot(steps, rates, color=colour, marker=marker, markersize=4)
        keys.append((line, f"against {shortened(results[0].opponent, 30)}: {rates[-1]:.1%}"))
        if (best := results[0].optimum) is not None:
            line = axes.axhline(best, color=colour, linestyle="--", linewidth=1)
            keys.append((line, f"perfect play: {best:.1%}"))
    even = axes.axhline(1 / game.num_players, color="0.5", linestyle=":", linewidth=1)
    keys.append((even, "an even share"))
    legend = axes.legend(*zip(*keys, strict=True), loc="upper left", bbox_to_anchor=(1, 1))
    legend.set_frame_on(False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.set_title(f"{shortened(run)}\n{shortened(repr(game))}", parse_math=False, fontsize=11)
    axes.set(xlabel="Steps of training", ylabel="Win rate, with 95% interval")
    axes.set(xlim=(0, 1.03 * max(*steps, 1)), ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)
