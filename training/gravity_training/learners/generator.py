"""`GeneratorLearner`: runs an algorithm that is written as a generator function of a `Trial`."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

from gravity_env import Game, InputError
from gravity_env.agents.registry import AgentLike
from gravity_env.errors import brief, whole_number
from gravity_env.registry import users_code
from gravity_training.agents.sb3_checkpoints import checkpoint_of
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import Config
from gravity_training.learners.learner import Learner, Update
from gravity_training.learners.positions import starts_of
from gravity_training.learners.trial import Trial, trial_seed


class GeneratorLearner(Learner):
    """A learner whose update runs a user's generator to its next yield."""

    resumable = False  # Python cannot save a generator

    def __init__(self, config: Config, game: Game, trust: bool = False):
        super().__init__(config, game, trust)
        self._function: Callable[[Trial], Any] = ALGORITHMS[config.algorithm].generator
        self._agent: AgentLike = None
        self._starts = starts_of(config, game)

    @contextmanager
    def running(self, folder: Path) -> Iterator[None]:
        """Start the generator and take its first yield, and close it at the end."""
        config = self.config
        self._trial = Trial(
            game=self.game,
            observation=config.observation,
            opponents=dict(config.opponents),
            seed=trial_seed(config.seed),
            parameters=config.hyperparameters.model_dump(),
            folder=folder,
            starts=self._starts,
        )
        random.seed(config.seed)
        np.random.seed(config.seed % 2**32)

        with users_code(f"The algorithm {self.config.algorithm!r} failed"):
            self._yields = self._function(self._trial)
            if not isinstance(self._yields, Iterator):
                raise InputError(
                    f"The algorithm {config.algorithm!r} must be a generator function of one "
                    f"Trial, and it returned {brief(self._yields)}."
                )
            self._take_next_yield(least_steps=0)

        try:
            yield
        finally:
            with users_code(f"The algorithm {self.config.algorithm!r} failed"):
                getattr(self._yields, "close", lambda: None)()

    def advance(self) -> Update:
        self._trial.progress = self.progress
        self._take_next_yield(least_steps=self.timesteps + 1)
        return 0, 0, {}  # a generator reports no games and no metrics

    def agent(self) -> AgentLike:
        return self._agent

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint | None:
        agent = self._agent
        if isinstance(agent, BaseAlgorithm):
            agent = checkpoint_of(agent, self.game, self.config.algorithm)
        return replace(agent, training=training) if isinstance(agent, Checkpoint) else None

    def _take_next_yield(self, least_steps: int) -> None:
        """Run the generator to its next yield, and note the steps and the agent that it gives."""
        yielded = next(self._yields, StopIteration)
        if yielded is StopIteration:
            raise InputError(f"{self.config.algorithm} stopped before its budget was spent.")
        if not isinstance(yielded, tuple) or len(yielded) != 2:
            raise InputError("An algorithm must yield pairs of its steps so far and its agent.")

        steps, agent = yielded
        self.timesteps = whole_number("The steps that an algorithm yields", steps, least_steps)
        self.simulated = whole_number("simulated", self._trial.simulated, 0)
        self._agent = agent
