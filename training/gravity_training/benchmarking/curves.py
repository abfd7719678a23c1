"""The evaluator with which the run loop measures a benchmark's learning curve."""

import copy
import tempfile
from collections.abc import Callable
from pathlib import Path
from threading import Event

from gravity_env import Agent, Game, make_agent
from gravity_env.agents.registry import AgentLike
from gravity_env.storage.temporary_files import temporary
from gravity_training.benchmarking.results import CurvePoint
from gravity_training.benchmarking.scoring import Scorer
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import Config
from gravity_training.learners.learner import Learner
from gravity_training.run.evaluation import SCORE, Evaluator, Spent
from gravity_training.run.loop import Run

_warmed_up: set[str] = set()


class CurveEvaluator(Evaluator):
    """Adds a point to `curve` before the first update, and at each even share of the budget.

    Attributes:
        observation: what the latest agent acted on, if it says.
    """

    def __init__(
        self,
        scorer: Scorer,
        curve: list[CurvePoint],
        should_give_up: Callable[[list[CurvePoint]], bool] | None = None,
    ):
        self._scorer = scorer
        self._curve = curve
        self._should_give_up = should_give_up
        self.observation: str | None = None

    def start(self, learner: Learner, spent: Spent) -> None:
        if spent.share < 1:  # a generator may spend it all before its first yield
            self.evaluate(learner, spent)

    def is_due(self, before: Spent, now: Spent) -> bool:
        points = self._scorer.settings.points
        return int(now.share * points) > int(before.share * points)

    def evaluate(self, learner: Learner, spent: Spent) -> dict[str, float]:
        game = self._scorer.game
        agent = make_agent(_moved_to(learner.agent(), game), game)
        self.observation = agent.observation
        is_final = spent.share == 1
        point = CurvePoint(
            steps=spent.steps,
            seconds=spent.seconds,
            simulated=learner.simulated,
            **self._scorer.measure(agent, is_final, len(self._curve)),
        )
        self._curve.append(point)
        if self._should_give_up and not is_final:
            self.gives_up = self._should_give_up(self._curve)
        return {SCORE: point.win_rate}


class _NoEvaluator(Evaluator):
    """An evaluator that measures nothing."""

    def is_due(self, before: Spent, now: Spent) -> bool:
        return False

    def evaluate(self, learner: Learner, spent: Spent) -> dict[str, float]:
        return {}


def warm_up(config: Config, trust: bool) -> None:
    """Make one update and discard it, or a process's first run would be timed while compiling."""
    kind = config.model_dump_json(exclude={"seed", "hyperparameters"})
    if kind in _warmed_up or ALGORITHMS[config.algorithm].generator:
        return
    without_callbacks = config.model_copy(update={"callbacks": ()})
    stop = Event()
    stop.set()
    with temporary(Path(tempfile.mkdtemp(prefix="gravity-run-"))) as folder:
        run = Run(without_callbacks, folder, evaluator=_NoEvaluator(), is_light=True, trust=trust)
        run.go(stop)
    _warmed_up.add(kind)


def _moved_to(agent: AgentLike, game: Game) -> AgentLike:
    """`agent` as a player of the test's `game`, whose options may differ from the training's."""
    if not isinstance(agent, Agent) or agent.game == game:
        return agent
    moved = copy.copy(agent)
    moved.game = game
    return moved
