"""How an agent is scored on a task, and the scale that makes tasks comparable."""

import copy
import math
from collections.abc import Sequence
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
from gravity_env.agents.bot import Bot
from gravity_env.agents.registry import AgentLike
from gravity_env.schema import Real, Schema
from gravity_env.solver.exploiting import checked_problem
from gravity_training.benchmarking.results import RunResult
from gravity_training.config.schema import Config

DECADES = 3  # a gap scores 100 at a thousandth of `random`'s

_OF_BOTS: dict[Any, float] = {}


class Scoring(Schema):
    """The rule options that differ in the test, and what is measured there."""

    test_options: dict[str, Any] = {}
    measure: Literal["win_rate", "exploitability", "regret"] = "win_rate"

    def test_game(self, game: Game) -> Game:
        return load_game(game.reference, **game.stored_options() | self.test_options)

    def check(self, config: Config) -> None:
        """Refuse what could only fail once the training is done."""
        game, judges = config.load_game(), config.evaluation.opponents
        test = self.test_game(game)
        shapes = [
            (one.num_players, one.num_actions, one.observation(config.observation).shape)
            for one in (game, test)
        ]
        if shapes[0] != shapes[1]:
            raise InputError(
                "test_options must keep the players, the actions and the observation's shape, "
                f"and they change those from {shapes[0]} to {shapes[1]}."
            )
        if self.measure == "exploitability":
            checked_problem(test)
        elif self.measure == "regret" and len(judges) > 1:
            raise InputError("regret is measured against one opponent.")
        elif self.measure == "regret":
            load_solution(test, judges[0])

    def of(
        self, agent: Agent, judges: Sequence[Agent], games: int, seed: int, final: bool
    ) -> dict[str, Any]:
        """The measured fields of a `CurvePoint`. A gap costs much, and only the last has one."""
        how: Any = {"games": games, "seed": seed, "threads": 1}
        if final and self.measure == "regret":
            found = grade(agent, agent.game, judges[0].name, blunders=0, **how)
            gap = found.regret.per_game + found.lost_to_cap
            return {"games": found.games, "win_rate": found.counted_win_rate, "gap": gap}
        results = [evaluate(agent, agent.game, judge, **how).results[0] for judge in judges]
        point = {"games": results[0].games, "win_rate": fmean(one.win_rate for one in results)}
        if final and self.measure == "exploitability":
            point["gap"] = _exploitability(agent, seed)
        return point


def _exploitability(agent: Agent, seed: int) -> float:
    """A scripted bot's can take minutes, and is the same for every seed if it is exact."""
    key = (agent.name, agent.game) if type(agent) is Bot else None
    if key in _OF_BOTS:
        return _OF_BOTS[key]
    found = exploitability(agent, agent.game, seed=seed, threads=1)
    if key and found.exact:
        _OF_BOTS[key] = found.value
    return found.value


def moved_to(agent: AgentLike, game: Game) -> AgentLike:
    """An `Agent` is made for one game, and must now play the test's."""
    if not isinstance(agent, Agent) or agent.game == game:
        return agent
    moved = copy.copy(agent)
    moved.game = game
    return moved


class Scale(Schema):
    """`random`'s win rate or gap, and the win rate that scores 100; a gap has none."""

    floor: Real = Field(ge=0, le=1)
    ceiling: Real | None = Field(default=None, ge=0, le=1)
    reference: str | None = None  # whose rate the ceiling is, unless it is the optimum

    @model_validator(mode="after")
    def _spans(self) -> Self:
        if self.floor == 0 if self.ceiling is None else self.ceiling <= self.floor:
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
