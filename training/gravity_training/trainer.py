"""`train`: the loop around any learner, with its logs, checkpoints and resuming."""

import json
import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Event
from typing import NamedTuple

from gravity_env import evaluate, make_agent
from gravity_env.agents.spec import Spec
from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import GravityError
from gravity_training import guards, tensor_files
from gravity_training.checkpoint import Checkpoint
from gravity_training.config import Config, load_config
from gravity_training.learners import new_learner, update
from gravity_training.loading import agent_from
from gravity_training.logs import Logs
from gravity_training.run_folder import RunFolder, claimed

STATE_FORMAT, STATE_VERSION = "gravity-env run state", 1
SAVE_EVERY_SECONDS = 60
RECENT_GAMES = 2000  # about so many of the latest make the current win rate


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
    log_sizes: tuple[int, int] = (0, 0)


def train(
    config: Config | str | Path,
    out: str | Path,
    resume: bool = False,
    progress: Callable[[Status], None] | None = None,
    trust: bool = False,
) -> Status:
    """Train into the run folder `out`. Ctrl-C or SIGTERM saves and returns early.

    With `resume`, go on from the last save, to the same weights as a run that never stopped.
    `trust` allows SB3 `.zip` files, which can run code, as opponents.
    """
    config = config if isinstance(config, Config) else load_config(config)
    folder = RunFolder(out)
    guards.check_folder(folder, config, resume)
    with guards.torch_threads(config.threads), guards.stop_requests() as stop:
        run = _Run(config, folder, resume, trust)  # finds bad input before the folder is touched
        try:
            with claimed(folder.path):
                guards.check_folder(folder, config, resume)
                if folder.resume.exists():
                    run.restore()
                guards.describe_run(folder, config)
                return run.go(stop, progress or (lambda _: None))
        except OSError as error:
            raise run.failure(f"Could not write to {folder.path}: {error.strerror}") from error


class _Run:
    def __init__(self, config: Config, folder: RunFolder, resume: bool, trust: bool):
        self.config, self.folder, self.game = config, folder, config.load_game()
        self.counters, self.saved_steps = _Counters(), 0
        self.judge = make_agent(config.evaluation.against, self.game, trust=trust)
        self.learner = new_learner(config, trust, resuming=resume and folder.resume.exists())

    def go(self, stop: Event, progress: Callable[[Status], None]) -> Status:
        every = self.config.evaluation.every or max(1, self.config.total_timesteps // 10)
        columns = ["seconds", "win_rate", "evaluation_win_rate", *self.learner.metrics]
        saved_at = time.monotonic()
        with closing(Logs(self.folder, columns, self.counters.log_sizes)) as logs:
            while not (self.status().finished or stop.is_set()):
                period = self.learner.timesteps // every
                values = self._update()
                if judged := self.learner.timesteps // every > period or self.status().finished:
                    values["evaluation_win_rate"] = self._judge()
                logs.write(self.learner.timesteps, values)
                self.counters.log_sizes = logs.sizes()
                if judged or stop.is_set() or time.monotonic() > saved_at + SAVE_EVERY_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
                progress(self.status())
        if self.saved_steps != self.learner.timesteps:
            self._save()
        self._checkpoint().save(self.folder.final)
        self.learner.export(self.folder.export)
        return self.status()

    def status(self) -> Status:
        counters, steps = self.counters, (self.learner.timesteps, self.config.total_timesteps)
        rate = counters.recent_wins / counters.recent_games if counters.recent_games else None
        return Status(self.folder.path, *steps, counters.seconds, rate)

    def failure(self, what: str) -> TrainingError:
        kept = f"The checkpoints up to step {self.saved_steps:,} are intact, for --resume."
        return TrainingError(f"{what}. {kept if self.saved_steps else 'Nothing was saved yet.'}")

    def restore(self) -> None:
        with tensor_files.opened(self.folder.resume, STATE_FORMAT, STATE_VERSION) as file:
            notes = file.metadata()
            self.learner.restore(tensor_files.tensors_in(file), json.loads(notes["learner"]))
            self.counters = _Counters(**json.loads(notes["counters"]))
        self.saved_steps = self.learner.timesteps

    def _update(self) -> dict[str, float]:
        counters, start = self.counters, time.perf_counter()
        self.learner.progress = self.learner.timesteps / self.config.total_timesteps
        try:
            games, wins, metrics = update(self.learner)
        except FloatingPointError as error:
            raise self.failure(str(error)) from None
        fading = math.exp(-games / RECENT_GAMES)
        counters.recent_games = counters.recent_games * fading + games
        counters.recent_wins = counters.recent_wins * fading + wins
        counters.seconds += time.perf_counter() - start
        return (
            metrics | {"seconds": counters.seconds} | ({"win_rate": wins / games} if games else {})
        )

    def _checkpoint(self) -> Checkpoint:
        effort = {"timesteps": self.learner.timesteps, "seconds": round(self.counters.seconds, 1)}
        return self.learner.checkpoint(effort | {"config": self.config.resolved()})

    def _judge(self) -> float:
        """Play the arena on throws kept for this, and keep the checkpoint; as `best`, if it is."""
        checkpoint, config = self._checkpoint(), self.config
        evaluation = evaluate(
            agent_from(checkpoint, Spec.parse("learner"), self.game),
            self.game,
            self.judge,
            games=config.evaluation.games,
            seed=derive_seed(config.seed, "selection"),
            threads=config.threads,
        )
        score = evaluation.results[0].win_rate
        checkpoint.save(self.folder.snapshot(self.learner.timesteps))
        if score >= self.counters.best_score:
            checkpoint.save(self.folder.best)
            self.counters.best_score = score
        return score

    def _save(self) -> None:
        tensors, notes = self.learner.save()
        metadata = {"learner": notes, "counters": asdict(self.counters)}
        header = {"format": STATE_FORMAT, "format_version": STATE_VERSION}
        tensor_files.write(self.folder.resume, tensors, header | metadata)
        self.saved_steps = self.learner.timesteps
