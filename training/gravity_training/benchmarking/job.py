"""One entry on one task with one seed, as a job that any worker can do."""

import copy
import json
import tempfile
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, Self

from gravity_env import Agent, Game, InputError, read_positions
from gravity_env.agents.registry import resolve
from gravity_env.storage.temporary_files import temporary
from gravity_training.agents.references import starting_checkpoint
from gravity_training.benchmarking.results import (
    CurvePoint,
    RunResult,
    installed_versions,
    this_machine,
)
from gravity_training.benchmarking.scoring import CurveSettings, Scorer, Scoring
from gravity_training.config.schema import Config
from gravity_training.run import inputs
from gravity_training.run.budget import Budget
from gravity_training.run.identity import Identity

_ONE_AT_A_TIME = Lock()  # the learners seed global generators, and a Dask worker may have threads


class JobOutput(NamedTuple):
    """What comes back from a worker, which may share no disk with us."""

    result: RunResult
    files: dict[str, bytes]  # those of the run's folder, by their paths in it


@dataclass(eq=False)
class RunJob:
    """A training run that is scored along a curve. Making it refuses what could not run.

    Attributes:
        gives_up: asked at each point of the curve but the last, whether to end the run there.
        files: the content of each file that the config names, which goes along to the worker.
        code: the digest of each of the user's modules that the run depends on.
    """

    config: Config
    budget: Budget
    curve_settings: CurveSettings
    trust: bool = False
    scoring: Scoring = field(default_factory=Scoring)
    gives_up: Callable[[list[CurvePoint]], bool] | None = None
    files: dict[str, bytes] = field(init=False)
    code: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        config = self.config
        game = config.load_game()
        # A worker may not have the variant file that the config names.
        rules = {"game": game.reference, "options": game.stored_options()}
        self.config = config.model_copy(update=rules)
        self.code = inputs.code_digests(config)
        self.scoring.check(config)
        self._opponents(config)
        self._scorer(config)
        if config.start_from:
            starting_checkpoint(resolve(config.start_from), game)
        if config.positions:
            read_positions(config.positions.file, game)
        if config.league.snapshot_every and self.budget.steps:
            from gravity_training.run.starting import check_league  # it imports torch

            check_league(config, self.budget.steps)
        self.files = inputs.input_files(config)

    @property
    def observation(self) -> str:
        """What its network is shown."""
        is_afterstate = self.config.network.kind == "afterstate"
        return "afterstate" if is_afterstate else self.config.observation

    def with_seed(self, seed: int) -> Self:
        job = copy.copy(self)
        job.config = self.config.model_copy(update={"seed": seed})
        return job

    def fingerprint(self) -> str:
        """A digest of all that its result depends on, however its settings were written."""
        files: list[tuple[str, str | None]] = [
            (name, inputs.digest(content)) for name, content in self.files.items()
        ]
        identity = Identity(self.config.resolved(), files, self.code)
        facts = [identity.digest(), "fixed" if isinstance(self, FixedAgentJob) else "learning"]
        for settings in (self.budget, self.curve_settings, self.scoring):
            facts.append(json.dumps(settings.model_dump(exclude_defaults=True), sort_keys=True))
        return inputs.digest(json.dumps(facts).encode())

    def is_finished_by(self, result: RunResult) -> bool:
        """Whether a stored result is that of the whole run, so that it need not be repeated."""
        learns = not isinstance(self, FixedAgentJob)
        if result.error or self.scoring.what_it_lacks(result, self.budget if learns else None):
            return False
        return result.curve[-1].games >= self.curve_settings.final_games

    def __call__(self) -> JobOutput:
        """Do the run in a temporary folder. A failure becomes the result's `error`."""
        curve: list[CurvePoint] = []
        facts: dict[str, Any] = {"machine": this_machine(), "versions": installed_versions()}
        with _ONE_AT_A_TIME, temporary(Path(tempfile.mkdtemp(prefix="gravity-run-"))) as scratch:
            folder = scratch / "run"
            try:
                self._check_code()
                local = self.config.with_inputs(inputs.write_copies(self.files, scratch))
                facts |= self._run(local, folder, curve)
            except (Exception, SystemExit) as failure:
                facts["error"] = _traceback_of(failure)
            paths = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        return JobOutput(RunResult(curve=curve, **facts), files)

    def _run(self, local: Config, folder: Path, curve: list[CurvePoint]) -> dict[str, Any]:
        """Fill `folder` and `curve`, and return further fields of the result.

        `local` is the config with its agents' files where they lie on this worker.
        """
        from gravity_training.benchmarking import curves  # it imports torch, which a bot is spared
        from gravity_training.run.loop import Run
        from gravity_training.run.starting import check_league

        curves.warm_up(local, self.trust)
        evaluator = curves.CurveEvaluator(self._scorer(local), curve, self.gives_up)
        run = Run(
            local,
            folder,
            budget=self.budget,
            evaluator=evaluator,
            is_light=True,
            described_as=self.config,
            trust=self.trust,
        )
        run.go()
        last = curve[-1]
        if self.budget.seconds:  # only now is it known how many steps those were
            check_league(local, last.steps)
        stopped = self.budget.share(last.steps, last.seconds) < 1 and not evaluator.gives_up
        return {"stopped": stopped, "observation": evaluator.observation}

    def _check_code(self) -> None:
        running = inputs.running_code_digests(self.config) if self.code else {}
        for module, digest in self.code.items():
            if running.get(module) != digest:
                raise InputError(
                    f"The worker runs another version of the module {module} than the one that was "
                    "asked for. Give it the same file, and start it again."
                )

    def _scorer(self, config: Config) -> Scorer:
        game = self.scoring.test_game(config.load_game())
        judges = self._agents(config.evaluation.opponents, config, game)
        return Scorer(game, judges, self.scoring.measure, self.curve_settings, config.seed)

    def _opponents(self, config: Config) -> list[Agent]:
        return self._agents(config.named_opponents(), config, config.load_game())

    def _agents(self, names: Iterable[str], config: Config, game: Game) -> list[Agent]:
        """A stored agent may always use the code that the config itself names."""
        return [resolve(name, self.trust or config.references()).load(game) for name in names]


class FixedAgentJob(RunJob):
    """The scoring of an agent that learns nothing. Its config names it as the one opponent."""

    def _run(self, local: Config, folder: Path, curve: list[CurvePoint]) -> dict[str, Any]:
        (agent,) = self._opponents(local)
        measured = self._scorer(local).measure(agent, is_final=True)
        curve.append(CurvePoint(steps=0, seconds=0, **measured))
        return {"observation": agent.observation}

    def _opponents(self, config: Config) -> list[Agent]:
        return self._agents(config.opponents, config, self.scoring.test_game(config.load_game()))


def output_of(future: Future[JobOutput]) -> JobOutput:
    """What a finished job gave. If its process died, that is a failed run."""
    if error := future.exception():
        summary = f"{type(error).__name__}: {' '.join(str(error).split())}"
        return JobOutput(RunResult(error=f"{error.__cause__ or ''}\n{summary}".strip()), {})
    return future.result()


def _traceback_of(failure: BaseException) -> str:
    """A traceback that ends in one line of what went wrong: the user's own error, if it was one."""
    if isinstance(failure, InputError) and failure.__cause__:
        failure = failure.__cause__
    return "".join(traceback.format_exception(failure))
