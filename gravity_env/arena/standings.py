"""A tournament's outcome, and the files that it can be written to."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gravity_env.agents.replies import ReplyCounts
from gravity_env.errors import InputError, needs_extra
from gravity_env.storage.files import replacing, write_csv
from gravity_env.storage.formats import Format

PLOT_FORMATS = (".png", ".svg", ".pdf")
PAYOFFS = Format("payoff tensor")


@dataclass
class Rating:
    """One agent's place in a tournament."""

    agent: str
    rating: float  # in Elo above the anchor
    interval: tuple[float, float]  # 95%, from a bootstrap
    games: int
    wins: int
    sha256: str | None
    observation: str | None


@dataclass
class Standings:
    """Ratings, best first, and a cross-table in the same order."""

    game: str
    environment_version: int
    options: dict[str, Any]
    seed: int
    anchor: str  # the bot that is rated 0
    tables: int  # how many matchups were played
    deals: int
    games: int
    truncations: int
    ratings: list[Rating]
    cross_table: list[list[float | None]]  # the row's share of the wins against the column
    trained_with: dict[str, dict[str, Any]] = field(default_factory=dict)  # as in an `Evaluation`
    # With `copies`: `payoffs[s][i][j]...` is the mean reward in seat s when the agents i, j, ... of
    # `ratings` sit in the seats 0, 1, ...
    payoffs: list[Any] | None = None
    replies: dict[str, ReplyCounts] = field(default_factory=dict)  # as in an `Evaluation`

    def to_dict(self) -> dict[str, Any]:
        """What `gravity tournament --json` prints."""
        return asdict(self)

    def write_csv(self, path: str | Path) -> None:
        """Write a row for each agent: its rating, and then its row of the cross-table."""
        columns = ["agent", "rating", "low", "high", "games", "wins", "sha256", "observation"]
        rows: list[list[Any]] = [[*columns, *(f"vs {entry.agent}" for entry in self.ratings)]]
        for entry, shares in zip(self.ratings, self.cross_table, strict=True):
            counts = [entry.games, entry.wins, entry.sha256, entry.observation]
            rows.append([entry.agent, entry.rating, *entry.interval, *counts, *shares])
        write_csv(Path(path), rows)

    def write_payoffs(self, path: str | Path) -> None:
        """Write the agents' names, and the payoffs as alpha-rank takes them, to a `.npz` file."""
        if self.payoffs is None:
            raise InputError("Payoffs need every seating. Play the tournament with copies=True.")
        check_payoffs_name(path)
        arrays: dict[str, Any] = PAYOFFS.header | {
            "agents": [entry.agent for entry in self.ratings],
            "payoffs": self.payoffs,
            "games": self.deals,  # how many games each payoff is the mean of
        }
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)

    def write_plot(self, path: str | Path) -> None:
        """Plot the ratings with their intervals, as PNG, SVG or PDF. Needs the `plot` extra."""
        figure = figure_for(path)
        names = [shortened(entry.agent) for entry in self.ratings]
        figure.set_size_inches(5.5 + 0.08 * max(map(len, names)), 1.4 + 0.35 * len(names))
        axes = figure.subplots()

        axes.axvline(0, color="0.6", linewidth=1)
        for row, entry in enumerate(self.ratings):
            axes.plot(entry.interval, [row, row], color="tab:blue", marker="|")
            axes.plot(entry.rating, row, "o", color="tab:blue", markersize=4)
            label = f"{entry.rating:+.0f}"
            right_end = (entry.interval[1], row)
            axes.annotate(label, right_end, (6, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set(ylim=(len(names) - 0.5, -0.5), title=f"{self.game}, {self.games:,} games")
        axes.set_xlabel(f"Elo above {self.anchor}, with 95% interval")
        axes.margins(x=0.12)
        axes.spines[["top", "right"]].set_visible(False)
        with replacing(Path(path)) as draft:
            figure.savefig(draft, dpi=150)


def check_payoffs_name(path: str | Path) -> None:
    if Path(path).suffix.lower() != ".npz":
        raise InputError(f"The payoffs are a NumPy file, whose name must end in .npz; not {path}.")


def figure_for(path: str | Path) -> Any:
    """An empty figure. Raises if `path` has no known suffix or matplotlib is missing."""
    if Path(path).suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"A plot's name must end in {', '.join(PLOT_FORMATS)}; not {path}.")
    with needs_extra("plot", "Plotting"):
        from matplotlib.figure import Figure
    return Figure(layout="constrained")


def shortened(name: str, max_length: int = 60) -> str:
    """`name`, with its beginning replaced by three dots if it is too long."""
    return name if len(name) <= max_length else f"...{name[3 - max_length :]}"
