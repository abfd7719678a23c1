"""What an algorithm is given, what it gives back, and ours in that form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gravity_env import Game
from gravity_env.agents.registry import AgentLike
from gravity_env.documents import write_yaml
from gravity_training.config import Config
from gravity_training.run_folder import RunFolder


@dataclass
class Trial:
    """One run of an algorithm, as the algorithm sees it."""

    game: Game
    observation: str
    opponents: dict[str, float]  # the agents to train against, with their weights
    seed: int
    parameters: dict[str, Any]  # from the suite
    folder: Path  # whatever is written here is kept with the results
    progress: float = field(default=0.0, init=False)  # the share of the budget that is spent


Algorithm = Callable[[Trial], Iterator[tuple[int, AgentLike]]]
"""A generator that learns, and often yields its steps so far and its agent. It is closed when the
budget is spent. The clock starts after a first yield with 0 steps, and stops while it is suspended.
"""

_warmed_up: set[str] = set()


def built_in(trial: Trial, config: Config, named: Config) -> Iterator[tuple[int, AgentLike]]:
    """Learn as `gravity train` would. `named` has the agents' files as the user named them."""
    from gravity_training.guards import torch_threads
    from gravity_training.learners import new_learner, update

    with torch_threads(config.threads):
        # One update is thrown away, or a process's first run would be timed while compiling.
        if (kind := config.model_dump_json(exclude={"seed", "hyperparameters"})) not in _warmed_up:
            update(new_learner(config))
            _warmed_up.add(kind)
        learner, folder = new_learner(config), RunFolder(trial.folder)
        try:
            while True:
                yield learner.timesteps, learner.checkpoint({})
                learner.progress = trial.progress
                update(learner)
        except GeneratorExit:
            described = {"timesteps": learner.timesteps, "config": named.resolved()}
            learner.checkpoint(described).save(folder.final)
            write_yaml(named.resolved(), folder.config)
