"""How an agent is scored on a task, and the scale that makes tasks comparable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from gravity_env import (
    Agent,
    Game,
    InputError,
    evaluate,
    exploitability,
    grade,
    load_game,
    load_solution,
)
from gravity_env.agents.bot import Bot, Compiled, MayHaveShortcut
from gravity_env.envs.seeding import derive_seed
from gravity_env.schema import Real, Schema, Whole
from gravity_env.solver.exploiting import checked_problem
from gravity_training.benchmarking.results import RunResult
from gravity_training.config.schema import Config
from gravity_training.run.budget import Budget

DECADES = 3  # a gap scores 100 at a thousandth of `random`'s
MAX_GAMES = 10**7
# Exploitability is costly, so a curve has it only at every so many points: see `_is_affordable`.
STRIDE_IN_COMPILED_CODE = 2
STRIDE_IN_PYTHON = 4

Measure = Literal["win_rate", "exploitability", "regret"]

_exploitability_of_bots: dict[tuple[str, Game], float] = {}


class CurveSettings(Schema):
    """A learning curve's `points`, each from `games`. The last is the score, from `final_games`."""

    points: Whole = Field(default=10, ge=1, le=1000)
    games: Whole = Field(default=600, ge=1, le=MAX_GAMES)
    final_games: Whole = Field(default=6000, ge=1, le=MAX_GAMES)


class Scoring(Schema):
    """The rule options that differ in a task's test, and what is measured there."""

    test_options: dict[str, Any] = {}
    measure: Measure = "win_rate"

    def test_game(self, game: Game) -> Game:
        return load_game(game.reference, **game.stored_options() | self.test_options)

    def check(self, config: Config) -> None:
        """Refuse what could only fail once the training is done."""
        game = config.load_game()
        test = self.test_game(game)
        judges = config.evaluation.opponents
        trained = (game.num_players, game.num_actions, game.observation(config.observation).shape)
        tested = (test.num_players, test.num_actions, test.observation(config.observation).shape)
        if trained != tested:
            raise InputError(
                "test_options must keep the players, the actions and the observation's shape, "
                f"and they change those from {trained} to {tested}."
            )
        if self.measure == "exploitability":
            checked_problem(test)
        elif self.measure == "regret" and len(judges) > 1:
            raise InputError("regret is measured against one opponent.")
        elif self.measure == "regret":
            load_solution(test, judges[0])

    def what_it_lacks(self, result: RunResult, budget: Budget | None) -> str | None:
        """Why a stored result gives no score, if it gives none. A fixed agent has no `budget`."""
        if result.error:
            return None  # it scores 0
        if not result.curve:
            return "it has no curve"
        last = result.curve[-1]
        if budget and not result.stopped and budget.share(last.steps, last.seconds) < 1:
            return f"its curve ends before the budget of {budget}"
        if self.measure != "win_rate" and last.gap is None:
            return f"its last point has no `gap`, which is its {self.measure}"
        return None


@dataclass
class Scorer:
    """Measures the agents of one run, in the game of the test."""

    game: Game
    judges: Sequence[Agent]
    task_measure: Measure
    settings: CurveSettings
    run_seed: int

    def measure(self, agent: Agent, is_final: bool, point: int = 0) -> dict[str, Any]:
        """The measured fields of a `CurvePoint`. `point` is its place on the curve, from 0."""
        games = self.settings.final_games if is_final else self.settings.games
        seed = derive_seed(self.run_seed, "score" if is_final else "curve")
        if self.task_measure == "regret":
            return self._regret(agent, games, seed)
        results = [
            evaluate(agent, self.game, judge, games=games, seed=seed, threads=1).results[0]
            for judge in self.judges
        ]
        measured = {"games": results[0].games, "win_rate": fmean(one.win_rate for one in results)}
        if self.task_measure == "exploitability" and (is_final or _is_affordable(agent, point)):
            measured["gap"] = _exploitability(agent, seed)
        return measured

    def _regret(self, agent: Agent, games: int, seed: int) -> dict[str, Any]:
        against = self.judges[0].name
        graded = grade(
            agent, self.game, against, games=games, seed=seed, threads=1, blunders=0, themes=False
        )
        gap = graded.regret.per_game + graded.lost_to_cap
        return {"games": graded.games, "win_rate": graded.counted_win_rate, "gap": gap}


def _is_affordable(agent: Agent, point: int) -> bool:
    """Whether to measure an agent's exploitability at a point of its curve before the last.

    The agent is asked about every decision that there is. That takes seconds if it plays in
    compiled code, and can take minutes if it plays in Python, as a searching network does.
    """
    has_shortcut = isinstance(agent, MayHaveShortcut) and agent.shortcut is not None
    if has_shortcut or isinstance(agent, Compiled):
        return point % STRIDE_IN_COMPILED_CODE == 0
    return point > 0 and point % STRIDE_IN_PYTHON == 0


def _exploitability(agent: Agent, seed: int) -> float:
    """An agent's exploitability.

    A scripted bot's can take minutes, so an exact one is cached: it is the same for every seed.
    """
    is_bot = type(agent) is Bot
    key = (agent.name, agent.game)
    if is_bot and key in _exploitability_of_bots:
        return _exploitability_of_bots[key]
    found = exploitability(agent, agent.game, seed=seed, threads=1)
    if is_bot and found.exact:
        _exploitability_of_bots[key] = found.value
    return found.value


class Scale(Schema):
    """What scores 0 on a task, and what scores 100."""

    floor: Real = Field(ge=0, le=1)  # `random`'s win rate, or its gap
    ceiling: Real | None = Field(default=None, ge=0, le=1)  # a win rate; a gap has no ceiling
    reference: str | None = None  # whose win rate the ceiling is, unless it is the optimum
    digests: dict[str, str] = {}  # of the user's modules and files that it was measured with

    @model_validator(mode="after")
    def _spans(self) -> Self:
        spans = self.floor > 0 if self.ceiling is None else self.ceiling > self.floor
        if not spans:
            raise ValueError("random play is as good as the ceiling, so this scale spans nothing.")
        return self

    def normalised(self, result: RunResult) -> float:
        """A run's score, from 0 for `random` to 100 for the ceiling. A failed run scores 0."""
        if result.error:
            return 0.0
        if self.ceiling is not None:
            return 100 * (result.score - self.floor) / (self.ceiling - self.floor)
        gap = result.curve[-1].gap
        assert gap is not None, "a run without its gap is refused where it is read"
        if gap <= self.floor / 10**DECADES:
            return 100.0
        return 100 * math.log10(self.floor / gap) / DECADES
