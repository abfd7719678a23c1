"""`train`: the loop around any learner, with its logs, checkpoints and resuming."""

import math
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from threading import Event
from typing import Any, NamedTuple

from gravity_env import AgentError, InputError, evaluate
from gravity_env.agents.registry import resolve
from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import GravityError, GravityWarning
from gravity_training.agents.compiled import compiled_agent
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import SELF, Config, load_config
from gravity_training.learners.learner import new_learner
from gravity_training.run import guards, inputs
from gravity_training.run.logs import Logs
from gravity_training.run.resuming import Origin
from gravity_training.run_folder import RunFolder, claimed
from gravity_training.storage import state_file

SAVE_EVERY_SECONDS = 60
RECENT_GAMES = 2000  # about so many of the latest make the current win rate
SCORE = "evaluation_win_rate"


class TrainingError(GravityError, RuntimeError):
    """A run could not go on. Its last good checkpoint is intact."""


class Status(NamedTuple):
    """How far a run has come."""

    folder: Path
    timesteps: int
    total: int
    seconds: float  # spent playing and learning; choosing `best` and saving come on top
    win_rate: float | None  # in the latest training games

    @property
    def finished(self) -> bool:
        return self.timesteps >= self.total

    @property
    def speed(self) -> float:
        return self.timesteps / self.seconds if self.seconds else 0.0


@dataclass
class _Counters:
    seconds: float = 0.0
    recent_games: float = 0.0
    recent_wins: float = 0.0
    best_score: float = -1.0
    log_sizes: tuple[int, int] = (0, 0)  # the second is the TensorBoard file's


def train(
    config: Config | str | Path,
    out: str | Path,
    resume: bool = False,
    progress: Callable[[Status], None] | None = None,
    trust: bool = False,
) -> Status:
    """Train into the run folder `out`. Ctrl-C or SIGTERM saves and returns early.

    With `resume`, go on from the last save, to the same weights as a run that never stopped.
    The code that the config names is trusted. `trust` also allows opponents that run other code:
    SB3 `.zip` files, and checkpoints of a user's own network.
    """
    config = config if isinstance(config, Config) else load_config(config)
    folder = RunFolder(out)
    guards.check_folder(folder, resume)
    with guards.torch_threads(config.threads), guards.stop_requests() as stop:
        as_read = folder.state_stamp()
        run = _Run(config, folder, resume, trust)  # finds bad input before the folder is touched
        try:
            with claimed(folder.path):
                guards.check_folder(folder, resume)
                if folder.state_stamp() != as_read:
                    raise InputError(f"Another process has just trained in {folder.path}.")
                return run.go(stop, progress or (lambda _: None))
        except OSError as error:
            raise run.failure(f"Could not write to {folder.path}: {error.strerror}") from error


class _Run:
    def __init__(self, config: Config, folder: RunFolder, resume: bool, trust: bool):
        self.config, self.folder, self.game = config, folder, config.load_game()
        self.counters, self.files, saved = _Counters(), dict[str, bytes](), None
        _check_resumable(config, folder, resume)
        if resume and folder.resume.exists():
            state = state_file.read(folder.resume)
            with state_file.blaming(folder.resume):
                origin = Origin(**state["origin"]) if "origin" in state else None
                self.counters, saved = _Counters(**state["counters"]), state.get("learner")
                steps = int(saved["timesteps"]) if saved else 0
            self.origin = origin or Origin.unrecorded(folder)
            config = self.origin.continued(config, folder, steps)
        else:
            if resume:
                Origin.unrecorded(folder).continued(config, folder, 0)
            self.files = inputs.agent_files(config)
            self.origin = Origin.of(config, self.files)
        self.judges = [
            resolve(name, trust or config.references()).load(self.game)
            for name in config.evaluation.opponents
        ]
        self.learner = new_learner(config, trust, resuming=bool(saved))
        if saved:
            with state_file.blaming(folder.resume):
                self.learner.load_state_dict(saved)
            self.learner.timesteps = steps
        self.learner.seconds, self.saved_steps = self.counters.seconds, self.learner.timesteps

    def go(self, stop: Event, progress: Callable[[Status], None]) -> Status:
        learner, logs, saved_at = self.learner, None, time.monotonic()
        every = self.config.evaluation.every or max(1, self.config.total_timesteps // 10)
        with learner.running(self.folder.path), ExitStack() as files:
            self._check_agent()
            logged = self.saved_steps
            while not ((self.status().finished and logged) or (stop.is_set() and logs)):
                values = {} if self.status().finished else self._update()
                # Only now, so that code which fails at its first step leaves no run behind.
                logs = logs or files.enter_context(closing(self._begin()))
                if judged := learner.timesteps // every > logged // every or self.status().finished:
                    values |= self._judge()
                logs.write(logged := learner.timesteps, values)
                learner.logger.publish(logged, values)
                self.counters.log_sizes = (0, logs.size())
                if judged or stop.is_set() or time.monotonic() > saved_at + SAVE_EVERY_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
                progress(self.status())
            if logs is None:  # it had finished, though perhaps not its last files
                guards.describe_run(self.folder, self.config)
            if self.saved_steps != learner.timesteps:
                self._save()
            if checkpoint := self._checkpoint():
                checkpoint.save(self.folder.final)
            learner.export(self.folder.export)
        return self.status()

    def status(self) -> Status:
        counters, learner = self.counters, self.learner
        total = learner.timesteps if learner.stopped else self.config.total_timesteps
        rate = counters.recent_wins / counters.recent_games if counters.recent_games else None
        return Status(self.folder.path, learner.timesteps, total, learner.seconds, rate)

    def failure(self, what: str) -> TrainingError:
        kept = f"The checkpoints up to step {self.saved_steps:,} are intact"
        kept += ", for --resume." if self.learner.resumable else "."
        return TrainingError(f"{what}. {kept if self.saved_steps else 'Nothing was saved yet.'}")

    def _check_agent(self) -> None:
        """Say before training what the run will lack."""
        if self.config.references():
            self.learner.agent()
        lacks = [] if self.learner.resumable else ["cannot be resumed, as it has no state to save"]
        if self._checkpoint() is None:
            lacks.append(
                "keeps no checkpoints and no `best`: those need a Learner's `network`, or an SB3 "
                "model as the agent"
            )
        if lacks:
            warnings.warn(
                f"A run of {self.config.algorithm} {'; and '.join(lacks)}.", GravityWarning, 2
            )

    def _begin(self) -> Logs:
        folder = self.folder
        guards.describe_run(folder, self.config)
        inputs.write_copies(self.files, folder.inputs)
        if self.learner.resumable and not folder.resume.exists():
            state = {"origin": asdict(self.origin), "counters": asdict(_Counters())}
            state_file.write(folder.resume, state)  # so that no agent is ever without a state
        columns = ["seconds", "win_rate", SCORE, *self._curves(), *self.learner.metrics]
        return Logs(folder, columns, self.saved_steps, self.counters.log_sizes[1])

    def _curves(self) -> list[str]:
        """A column for each agent in a list of judges, by the name that the run began with."""
        names = self.origin.config["evaluation"]["against"]
        return [] if isinstance(names, str) else [f"{SCORE}/{name}" for name in names]

    def _update(self) -> dict[str, float]:
        counters, learner = self.counters, self.learner
        learner.progress = learner.timesteps / self.config.total_timesteps
        try:
            games, wins, metrics = learner.update()
        except FloatingPointError as error:
            raise self.failure(str(error)) from None
        except (InputError, AgentError) as error:
            if not self.saved_steps:
                raise
            raise self.failure(f"{error}\nThe run has stopped") from error
        fading = math.exp(-games / RECENT_GAMES)
        counters.recent_games = counters.recent_games * fading + games
        counters.recent_wins = counters.recent_wins * fading + wins
        counters.seconds = learner.seconds
        metrics.pop("timesteps", None)
        return (
            metrics | {"seconds": learner.seconds} | ({"win_rate": wins / games} if games else {})
        )

    def _checkpoint(self) -> Checkpoint | None:
        effort = {"timesteps": self.learner.timesteps, "seconds": round(self.learner.seconds, 1)}
        return self.learner.checkpoint(effort | {"config": self.config.resolved()})

    def _judge(self) -> dict[str, float]:
        """Play the arena on throws kept for this, and keep the checkpoint; as `best`, if it is."""
        agent, config = compiled_agent(self.learner.agent()), self.config
        how: dict[str, Any] = {
            "games": config.evaluation.games,
            "seed": derive_seed(config.seed, "selection"),
        }
        rates = [
            evaluate(agent, self.game, judge, threads=config.threads, **how).results[0].win_rate
            for judge in self.judges
        ]
        if checkpoint := self._checkpoint():
            checkpoint.save(self.folder.snapshot(self.learner.timesteps))
            if fmean(rates) >= self.counters.best_score:
                checkpoint.save(self.folder.best)
                self.counters.best_score = fmean(rates)
        return {SCORE: fmean(rates)} | dict(zip(self._curves(), rates, strict=False))

    def _save(self) -> None:
        if self.learner.resumable:
            learner = self.learner.state_dict() | {"timesteps": self.learner.timesteps}
            notes = {"origin": asdict(self.origin), "counters": asdict(self.counters)}
            state_file.write(self.folder.resume, notes | {"learner": learner})
        self.saved_steps = self.learner.timesteps


def _check_resumable(config: Config, folder: RunFolder, resume: bool) -> None:
    if ALGORITHMS[config.algorithm].generator:
        if resume:
            raise InputError(f"{config.algorithm} is a generator, which has no state to resume.")
        if SELF in config.opponents:
            raise InputError(
                f"The opponent `self` is a league that needs a Learner, and {config.algorithm} is "
                "a generator, which plays its own games."
            )
    if resume and not folder.resume.exists() and folder.holds_an_agent():
        raise InputError(
            f"{folder.path} holds a trained agent but no {folder.resume.name}, so it cannot be "
            f"resumed. To train on from it, begin a new run with start_from={folder.name}"
        )
