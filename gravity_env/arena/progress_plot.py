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
    """Plot the win rate against each opponent, with its 95% band and the optimum if it is known.

    `run` is the run's name, for the title. `by_steps` has an evaluation for each snapshot.
    """
    figure = figure_for(path)  # first, because it explains a missing matplotlib
    from matplotlib.ticker import EngFormatter, PercentFormatter

    steps = list(by_steps)
    figure.set_size_inches(8.5, 4.5)
    axes = figure.subplots()
    legend_entries = []

    by_opponent = zip(*(evaluation.results for evaluation in by_steps.values()), strict=True)
    for number, results in enumerate(by_opponent):
        colour = COLOURS[number % len(COLOURS)]
        marker = MARKERS[number % len(MARKERS)]
        rates = [result.win_rate for result in results]
        lows, highs = zip(*(result.interval for result in results), strict=True)
        axes.fill_between(steps, lows, highs, color=colour, alpha=0.18, linewidth=0)
        (line,) = axes.plot(steps, rates, color=colour, marker=marker, markersize=4)
        label = f"against {shortened(results[0].opponent, 30)}: {rates[-1]:.1%}"
        legend_entries.append((line, label))
        if (optimum := results[0].optimum) is not None:
            line = axes.axhline(optimum, color=colour, linestyle="--", linewidth=1)
            legend_entries.append((line, f"perfect play: {optimum:.1%}"))
    even_share = axes.axhline(1 / game.num_players, color="0.5", linestyle=":", linewidth=1)
    legend_entries.append((even_share, "an even share"))

    lines, labels = zip(*legend_entries, strict=True)
    legend = axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1))
    legend.set_frame_on(False)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a `$` in a name is not mathematics

    axes.set_title(f"{shortened(run)}\n{shortened(repr(game))}", parse_math=False, fontsize=11)
    axes.set(xlabel="Steps of training", ylabel="Win rate, with 95% interval")
    axes.set(xlim=(0, 1.03 * max(*steps, 1)), ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)

    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)
