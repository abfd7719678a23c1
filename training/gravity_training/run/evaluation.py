"""How a run measures its agent as it goes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from gravity_env import Agent, evaluate
from gravity_env.envs.seeding import derive_seed
from gravity_training.config.schema import Config
from gravity_training.learners.learner import Learner

SCORE = "evaluation_win_rate"


class Spent(NamedTuple):
    """How much of its budget a run has spent."""

    steps: int
    seconds: float
    share: float  # 1 once the run has finished


class Evaluator(ABC):
    """Plays a run's agent between updates. Its time is not the run's.

    Attributes:
        columns: the names of the values that it gives.
        gives_up: set it to end the run at once, as finished.
    """

    columns: Sequence[str] = (SCORE,)
    gives_up = False

    def start(self, learner: Learner, spent: Spent) -> None:  # noqa: B027 (it is optional)
        """Called before a new run's first update."""

    @abstractmethod
    def is_due(self, before: Spent, now: Spent) -> bool:
        """Whether to evaluate after the update between these. A run's last update always is."""

    @abstractmethod
    def evaluate(self, learner: Learner, spent: Spent) -> dict[str, float]:
        """Values for the logs. The snapshot with the highest `SCORE` becomes `best`."""


class Arena(Evaluator):
    """A config's `evaluation`: games against its opponents, on throws that are kept for this.

    `names` are the opponents' names as the run began with them, which head their columns.
    """

    def __init__(self, config: Config, opponents: Sequence[Agent], names: str | Sequence[str]):
        self._config = config
        self._opponents = opponents
        self._curves = [] if isinstance(names, str) else [f"{SCORE}/{name}" for name in names]
        self.columns = [SCORE, *self._curves]

    def is_due(self, before: Spent, now: Spent) -> bool:
        every = self._config.evaluation.every or max(1, self._config.total_timesteps // 10)
        return now.steps // every > before.steps // every

    def evaluate(self, learner: Learner, spent: Spent) -> dict[str, float]:
        config = self._config
        agent = learner.agent()
        rates = []
        for opponent in self._opponents:
            evaluation = evaluate(
                agent,
                learner.game,
                opponent,
                games=config.evaluation.games,
                seed=derive_seed(config.seed, "selection"),
                threads=config.threads,
            )
            rates.append(evaluation.results[0].win_rate)
        return {SCORE: fmean(rates)} | dict(zip(self._curves, rates, strict=False))
