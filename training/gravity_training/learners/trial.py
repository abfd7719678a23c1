"""What an algorithm that is written as a generator is given."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gravity_env import Game


@dataclass
class Trial:
    """One run of an algorithm, as a generator function sees it.

    The generator learns, and often yields its steps so far and its agent. It is closed when the
    budget is spent. The clock starts after a first yield with 0 steps, and stops while it waits.

    Attributes:
        opponents: the agents to train against, with their weights.
        parameters: its own settings, from the suite or the config.
        folder: whatever is written here is kept with the results.
        progress: the share of the budget that is spent.
        simulated: add to it each step that you take with the rules in a search.
    """

    game: Game
    observation: str
    opponents: dict[str, float]
    seed: int
    parameters: dict[str, Any]
    folder: Path
    progress: float = field(default=0.0, init=False)
    simulated: int = field(default=0, init=False)
