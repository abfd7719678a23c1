"""`RunJob`: one algorithm on one task with one seed, as a job that any worker can do."""

import copy
import hashlib
import json
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Lock
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from gravity_env import Agent, InputError, make_agent
from gravity_env.agents.registry import resolve
from gravity_env.envs.seeding import derive_seed
from gravity_env.schema import Schema, Whole
from gravity_env.storage.documents import write_yaml
from gravity_env.storage.temporary_files import temporary
from gravity_training.agents.references import starting_checkpoint
from gravity_training.benchmarking.results import (
    CurvePoint,
    RunResult,
    installed_versions,
    this_machine,
)
from gravity_training.benchmarking.scoring import Scoring, moved_to
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import Config
from gravity_training.run import inputs
from gravity_training.run.budget import Budget
from gravity_training.run_folder import RunFolder

if TYPE_CHECKING:
    from gravity_training.learners.learner import Learner

_warmed_up: set[str] = set()
_ONE_AT_A_TIME = Lock()  # the learners seed global generators, and a Dask worker may have threads


class CurveSettings(Schema):
    """A curve has `points` even stretches. The last ends in the run's score, from `final_games`."""

    points: Whole = Field(default=10, ge=1, le=1000)
    games: Whole = Field(default=600, ge=1, le=10**7)
    final_games: Whole = Field(default=6000, ge=1, le=10**7)


Outcome = tuple[RunResult, dict[str, bytes]]  # and the files that the algorithm wrote


@dataclass(eq=False)
class RunJob:
    """It carries its agents' files along, since a worker may share no disk."""

    config: Config
    budget: Budget
    measuring: CurveSettings
    trust: bool = False
    gives_up: Callable[[list[CurvePoint]], bool] | None = None  # asked at each point but the last
    scoring: Scoring = field(default_factory=Scoring)
    files: dict[str, bytes] = field(init=False)
    code: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        """An agent that could not play is refused here, before any work."""
        config, game = self.config, self.config.load_game()
        self.config = config.model_copy(
            update={"game": game.reference, "options": game.stored_options()}
        )
        self.code = inputs.code_digests(config)
        self.scoring.check(config)
        self._players(config)
        self._judges(config)
        if config.start_from:
            starting_checkpoint(resolve(config.start_from), game)
        self.files = inputs.agent_files(config)

    @property
    def observation(self) -> str:
        is_own = self.config.network.kind == "afterstate"
        return self.config.network.kind if is_own else self.config.observation

    def with_seed(self, seed: int) -> Self:
        run = copy.copy(self)
        run.config = self.config.model_copy(update={"seed": seed})
        return run

    def fingerprint(self) -> str:
        """A digest of what was asked for. Defaults stay out, since a release may add some."""
        asked = self.config.model_dump(mode="json", exclude_unset=True)
        asked["game"] = self.config.load_game().id
        if (
            self.config.network
            == Config.parse(self.config.resolved() | {"network": None}, "").network
        ):
            del asked["network"]
        settings = [asked, None, self.budget.model_dump(), self.measuring.model_dump(), self.code]
        settings += [self.scoring.model_dump()] * (self.scoring != Scoring())
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        for content in self.files.values():
            digest.update(content)
        return digest.hexdigest()

    def is_over(self, result: RunResult) -> bool:
        """Whether a stored result is that of a whole run, whose last point is its score."""
        if result.error or not result.curve:
            return False
        last = result.curve[-1]
        spent = result.stopped or self.budget.share(last.steps, last.seconds) >= 1
        return spent and last.games >= self.measuring.final_games

    def __call__(self) -> Outcome:
        curve: list[CurvePoint] = []
        facts: dict[str, Any] = {"machine": this_machine(), "versions": installed_versions()}
        with _ONE_AT_A_TIME, temporary(Path(tempfile.mkdtemp(prefix="gravity-run-"))) as name:
            (folder := Path(name, "out")).mkdir()
            try:
                config = self.config.with_agents(inputs.write_copies(self.files, Path(name)))
                facts |= self._learn(config, RunFolder(folder), curve)
            except (Exception, SystemExit) as failure:
                facts["error"] = _account_of(failure)
            paths = (path for path in folder.rglob("*") if path.is_file())
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        return RunResult(curve=curve, **facts), files

    def _learn(self, config: Config, folder: RunFolder, curve: list[CurvePoint]) -> dict[str, Any]:
        """Learn as `train` would. Returns some fields of the result."""
        from gravity_training.run import loop
        from gravity_training.run.evaluation import SCORE, Evaluator, Spent

        running = inputs.running_code_digests(config)
        if stale := [name for name in self.code if self.code[name] != running.get(name)]:
            raise InputError(
                f"The worker runs another version of the module {stale[0]} than the one that was "
                "asked for. Give it the same file, and start it again."
            )
        game, job = self.scoring.test_game(config.load_game()), self

        class Curve(Evaluator):
            def start(self, learner: "Learner", spent: Spent) -> None:
                if spent.share < 1:
                    self.evaluate(learner, spent)

            def is_due(self, before: Spent, now: Spent) -> bool:
                points = job.measuring.points
                return int(now.share * points) > int(before.share * points)

            def evaluate(self, learner: "Learner", spent: Spent) -> dict[str, float]:
                self.agent = make_agent(moved_to(learner.agent(), game), game)
                found = job._measure(self.agent, config, final=spent.share == 1)
                effort: dict[str, Any] = {"steps": spent.steps, "seconds": spent.seconds}
                curve.append(CurvePoint(**effort, simulated=learner.simulated, **found))
                self.gives_up = bool(spent.share < 1 and job.gives_up and job.gives_up(curve))
                return {SCORE: found["win_rate"]}

        # One update is thrown away, or a process's first run would be timed while compiling.
        kind = config.model_dump_json(exclude={"seed", "hyperparameters"})
        if kind not in _warmed_up and not ALGORITHMS[config.algorithm].generator:
            (stop := Event()).set()
            quiet = {
                "callbacks": (),
                "evaluation": config.evaluation.model_copy(update={"games": 1}),
            }
            with tempfile.TemporaryDirectory() as scratch:
                plain = config.model_copy(update=quiet)
                loop.Run(plain, scratch, is_light=True, trust=self.trust).go(stop)
            _warmed_up.add(kind)
        evaluator = Curve()
        how: dict[str, Any] = {"budget": self.budget, "evaluator": evaluator, "trust": self.trust}
        loop.Run(config, folder.path, is_light=True, **how).go()
        write_yaml(self.config.resolved(), folder.config)  # with its agents' own names
        last = curve[-1]
        stopped = not evaluator.gives_up and self.budget.share(last.steps, last.seconds) < 1
        return {"stopped": stopped, "observation": evaluator.agent.observation}

    def _measure(self, agent: Agent, config: Config, final: bool) -> dict[str, Any]:
        games = self.measuring.final_games if final else self.measuring.games
        seed = derive_seed(config.seed, "score" if final else "curve")
        return self.scoring.of(agent, self._judges(config), games, seed, final)

    def _judges(self, config: Config) -> list[Agent]:
        game, names = self.scoring.test_game(config.load_game()), config.evaluation.opponents
        return [resolve(name, self.trust or config.references()).load(game) for name in names]

    def _players(self, config: Config) -> list[Agent]:
        game, names = config.load_game(), config.named_opponents()
        return [resolve(name, self.trust or config.references()).load(game) for name in names]


class FixedAgentJob(RunJob):
    """An agent that learns nothing. As its config's one opponent, it has its file carried."""

    def fingerprint(self) -> str:
        return inputs.digest(f"fixed {super().fingerprint()}".encode())

    def is_over(self, result: RunResult) -> bool:
        return bool(result.curve) and not result.error

    def _learn(self, config: Config, folder: RunFolder, curve: list[CurvePoint]) -> dict[str, Any]:
        (agent,) = self._players(config)
        curve.append(CurvePoint(steps=0, seconds=0, **self._measure(agent, config, final=True)))
        return {"observation": agent.observation}

    def _players(self, config: Config) -> list[Agent]:
        game = self.scoring.test_game(config.load_game())
        return [resolve(next(iter(config.opponents)), self.trust or config.references()).load(game)]


def _account_of(failure: BaseException) -> str:
    """A traceback that ends in one line of what went wrong: the user's own error, if it was one."""
    if isinstance(failure, InputError) and failure.__cause__:
        failure = failure.__cause__
    return "".join(traceback.format_exception(failure))


def outcome_of(future: Future[Outcome]) -> Outcome:
    """A finished job's outcome, which is a failure too if its process died."""
    if error := future.exception():
        summary = f"{type(error).__name__}: {' '.join(str(error).split())}"
        return RunResult(error=f"{error.__cause__ or ''}\n{summary}".strip()), {}
    return future.result()
