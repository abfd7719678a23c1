"""`Trial`: what an algorithm that is written as a generator is given."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gravity_env import Game, Starts
from gravity_env.envs.seeding import derive_seed


@dataclass
class Trial:
    """One run of an algorithm, as a generator function sees it.

    The generator trains an agent, and yields `(steps so far, agent)` at short intervals. It is
    closed when the budget is spent. The run's clock starts after a first yield with 0 steps, and
    stops while the generator is paused at a yield.

    Attributes:
        opponents: the agents to train against, with their weights.
        seed: a number below 2**31 that is derived from the run's seed. Give it to any library, and
            to any batch: the games of one run share no dice with those of the next seed.
        parameters: the algorithm's own settings, from the suite or the config.
        folder: whatever is written here is kept with the results.
        starts: where the config's `positions` begin a share of the games. Pass it on as `starts=`,
            to `make_vec_env` or to a batch.
        progress: the share of the budget that is spent.
        simulated: add to it each step that you take with the rules in a search.
    """

    game: Game
    observation: str
    opponents: dict[str, float]
    seed: int
    parameters: dict[str, Any]
    folder: Path
    starts: Starts | None = None
    progress: float = field(default=0.0, init=False)
    simulated: int = field(default=0, init=False)


def trial_seed(run_seed: int) -> int:
    """The `seed` of a run's `Trial`.

    Slot `i` of a batch plays the dice of `seed + i`, so the seeds 0 and 1 themselves would give
    nearly the same games.
    """
    return derive_seed(run_seed, "trial") % 2**31
