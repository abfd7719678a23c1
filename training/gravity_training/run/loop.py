"""The one loop of `train`, `benchmark` and `tune`: a learner's updates, logs and files."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from stable_baselines3.common.utils import set_random_seed

from gravity_env import AgentError, InputError
from gravity_env.agents.registry import resolve
from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import GravityError, GravityWarning
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import SELF, Config, load_config
from gravity_training.config.sections import with_keywords
from gravity_training.learners.learner import Update, training_seed
from gravity_training.learners.recorder import Record
from gravity_training.run import global_generators, guards, inputs, starting
from gravity_training.run.budget import Budget
from gravity_training.run.callbacks import new_callbacks
from gravity_training.run.driving import drive
from gravity_training.run.evaluation import SCORE, Arena, Evaluator, Spent
from gravity_training.run.logs import Logs, numbers_in, publish
from gravity_training.run.migration import load_older_state
from gravity_training.run.resuming import Origin
from gravity_training.run_folder import RunFolder, claimed
from gravity_training.storage import state_file
from gravity_training.storage.capture import attributes_of
from gravity_training.storage.restoring import restore_attributes

SAVE_EVERY_SECONDS = 60
LEAST_SECONDS_BETWEEN_SAVES = 3  # a quick run would otherwise spend a tenth of its time on saving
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
    execution: str | None = None  # whether it runs in compiled code or in torch, and why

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
    events_size: int = 0  # of the TensorBoard file
    stopped_within: int = 0  # the `total_timesteps` of the run, if it was ended before those


def train(
    config: Config | str | Path,
    out: str | Path,
    resume: bool = False,
    progress: Callable[[Status], None] | None = None,
    trust: bool = False,
    allow_edited_code: bool = False,
) -> Status:
    """Train into the run folder `out`. Ctrl-C, or a scheduler's signal, saves and returns early.

    Args:
        config: a config, or anything that `load_config` takes.
        out: the run folder.
        resume: go on from the last save, to the same weights as a run that never stopped. If `out`
            holds no run yet, begin one.
        progress: it is called after each update.
        trust: allow opponents that run code which the config does not name: SB3 `.zip` files, and
            checkpoints of a user's own network. The config's own code is always trusted.
        allow_edited_code: resume even though that code has changed since the last save.
    """
    config = config if isinstance(config, Config) else load_config(config)
    if ALGORITHMS[config.algorithm].generator and SELF in config.opponents:
        raise InputError(
            f"The opponent `self` is a league that needs a Learner, and {config.algorithm} is "
            "a generator, which plays its own games."
        )
    with guards.stop_requests() as stop:
        run = Run(config, out, resume=resume, trust=trust, allow_edited_code=allow_edited_code)
        return run.go(stop, progress)


class Run:
    """One process's share of a run. Making it finds bad input, and does not touch the folder.

    Args:
        budget: by default, the config's `total_timesteps`.
        evaluator: by default, the config's `evaluation`.
        is_light: keep only the config, the logs and the final checkpoint. Such a run has no
            snapshots, no `best`, no export and no state, and is quick to send from a worker.
        described_as: the config that the run's files state, if `config` is a worker's version of
            it, with copies in place of its agents' files.
    """

    _origin: Origin

    def __init__(
        self,
        config: Config,
        out: str | Path,
        *,
        budget: Budget | None = None,
        evaluator: Evaluator | None = None,
        is_light: bool = False,
        described_as: Config | None = None,
        resume: bool = False,
        trust: bool = False,
        allow_edited_code: bool = False,
    ):
        self.config = described_as or config
        self.folder = folder = RunFolder(out)
        self.budget = budget or Budget(steps=config.total_timesteps)
        self._resume = resume
        self._is_light = is_light
        self._counters = _Counters()
        self._input_files: dict[str, bytes] = {}
        self._logs: Logs | None = None
        self._saved_steps = 0
        self._state_warning: str | None = None

        guards.check_folder(folder, resume)
        self._state_stamp = folder.state_stamp()
        is_begun = resume and folder.holds_a_run()
        if is_begun:
            state = self._read_state()
            config = self._origin.continued(config, folder, self._saved_steps, allow_edited_code)
        else:
            state = {}
            if self.budget.steps:
                starting.check_league(config, self.budget.steps)
        if not state:
            self._input_files = inputs.input_files(config)
            self._origin = Origin.of(config, self._input_files)

        self._evaluator = evaluator or self._arena(config, trust)
        with guards.torch_threads(config.threads), self._naming_failures():
            set_random_seed(training_seed(config))
            self._callbacks = new_callbacks(config.callbacks)
            self.learner = starting.new_learner(config, trust, resuming=bool(self._saved_steps))
        self._keeps_state = self.learner.resumable and not is_light
        self._blaming = starting.blame_for(config)
        self._generators = state.get("generators")
        self._take_inventory()
        if self._saved_steps:
            self._restore(state)
        self._logged = self._spent()

    def go(
        self, stop: Event | None = None, progress: Callable[[Status], None] | None = None
    ) -> Status:
        """Learn until the budget is spent, or until `stop` is set."""
        self._stop = stop or Event()
        self._progress = progress
        folder = self.folder
        with (
            guards.torch_threads(self.config.threads),
            self._naming_failures(),
            claimed(folder.path),
        ):
            guards.check_folder(folder, self._resume)
            if folder.state_stamp() != self._state_stamp:
                raise InputError(f"Another process has just trained in {folder.path}.")
            self.learner.logger.dir = str(folder.path)
            with ExitStack() as self._open_files:
                self._update_began = time.perf_counter()
                self._open_files.enter_context(self.learner.running(folder.path))
                self._learn()
                self._write_last_files()
        return self.status()

    def status(self) -> Status:
        counters = self._counters
        steps = self.learner.timesteps
        total = self.config.total_timesteps
        if self._spent().share == 1:
            total = min(total, steps)
        rate = counters.recent_wins / counters.recent_games if counters.recent_games else None
        execution = self.learner.describe_execution() if self._logs else None
        return Status(self.folder.path, steps, total, counters.seconds, rate, execution)

    def before_update(self) -> None:
        if self._logs is None:  # the callbacks have just started
            self._take_inventory()
            if self._saved_steps:
                self._take_up_saved_state()
        self._update_began = time.perf_counter()
        self.learner.progress = self._spent().share
        with self._blaming():
            self.learner.before_update()

    def after_update(self, update: Update, has_stopped: bool = False) -> bool:
        """Log the update, and evaluate and save if it is time. Returns whether to go on."""
        counters = self._counters
        learner = self.learner
        counters.seconds += time.perf_counter() - self._update_began
        if has_stopped:
            counters.stopped_within = self.config.total_timesteps
        games, wins = int(update[0]), int(update[1])
        fading = math.exp(-games / RECENT_GAMES)
        counters.recent_games = counters.recent_games * fading + games
        counters.recent_wins = counters.recent_wins * fading + wins

        records = learner.logger.take(learner.timesteps)
        for name, value in update[2].items():
            records.append(Record(learner.timesteps, str(name), value, ()))
        self._check_finite(numbers_in(records))
        # The folder is written only now, so that code which fails at once leaves no run behind.
        self._logs = self._logs or self._begin()

        values = {"seconds": counters.seconds}
        if games:
            values["win_rate"] = wins / games
        spent = self._spent()
        is_evaluated = spent.share == 1 or self._evaluator.is_due(self._logged, spent)
        if is_evaluated:
            values |= self._evaluate(spent)
        self._logs.write(learner.timesteps, values, records)
        publish(learner.logger, learner.timesteps, numbers_in(records) | values)
        counters.events_size = self._logs.size()
        self._logged = spent

        if spent.share == 1 or self._stop.is_set() or self._is_time_to_save(is_evaluated):
            self._save()
        if self._progress:
            self._progress(self.status())
        if self._stop.is_set() and self._saved_steps != learner.timesteps:
            self._save()
        return self._spent().share < 1 and not self._stop.is_set()

    def _is_time_to_save(self, is_evaluated: bool) -> bool:
        unsaved_seconds = time.monotonic() - self._saved_at
        if is_evaluated:
            return not self._saved_steps or unsaved_seconds >= LEAST_SECONDS_BETWEEN_SAVES
        return unsaved_seconds >= SAVE_EVERY_SECONDS

    def _learn(self) -> None:
        if self.learner.timesteps and not self._saved_steps:  # a generator learnt before it yielded
            self._counters.seconds += time.perf_counter() - self._update_began
        if not self._is_light:
            self._say_what_it_lacks()
        self._saved_at = time.monotonic()
        if not self._saved_steps:
            self._evaluator.start(self.learner, self._logged)
        if self._spent().share < 1:
            drive(self.learner, self._callbacks, self)
        elif not self._saved_steps:  # a generator has spent the budget before its first yield
            self.before_update()
            self.after_update((0, 0, {}))

    def _write_last_files(self) -> None:
        if self._logs:  # with whatever the callbacks recorded as they ended
            self._logs.write_events(self.learner.logger.take(self.learner.timesteps))
        else:  # it had finished, though perhaps not its last files
            guards.write_config_and_command(self.folder, self.config)
        self.learner.progress = self._spent().share
        if checkpoint := self._checkpoint():
            checkpoint.save(self.folder.final)
        if not self._is_light:
            self.learner.export(self.folder.export)

    def _spent(self) -> Spent:
        steps = self.learner.timesteps
        seconds = self._counters.seconds
        has_stopped = self._counters.stopped_within == self.config.total_timesteps
        share = 1.0 if has_stopped else min(1.0, self.budget.share(steps, seconds))
        return Spent(steps, seconds, share)

    def _arena(self, config: Config, trust: bool) -> Arena:
        game = config.load_game()
        names = config.evaluation.opponents
        opponents = [resolve(name, trust or config.references()).load(game) for name in names]
        return Arena(config, opponents, self._origin.config["evaluation"]["against"])

    def _say_what_it_lacks(self) -> None:
        if self.config.references():
            self.learner.agent()  # refuses an agent that could not play
        lacks = []
        if not self.learner.resumable:
            lacks.append("cannot be resumed, as it has no state to save")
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
        """Check the network that has made its first update, and write the folder's first files."""
        with self._blaming():
            starting.check_checkpoint(self.learner)
        folder = self.folder
        guards.write_config_and_command(folder, self.config)
        if not self._is_light:
            inputs.write_copies(self._input_files, folder.inputs)
        if self._keeps_state and not folder.resume.exists():
            state = {"origin": asdict(self._origin), "counters": asdict(_Counters())}
            state_file.write(folder.resume, state)  # so that no agent is ever without a state
        columns = ["seconds", "win_rate", *self._evaluator.columns, *self.learner.metrics]
        logs = Logs(folder, columns, self._saved_steps, self._counters.events_size)
        return self._open_files.enter_context(closing(logs))

    def _check_finite(self, metrics: dict[str, float]) -> None:
        losses = [value for name, value in metrics.items() if name.endswith("loss")]
        weights = self.learner.network.parameters() if hasattr(self.learner, "network") else ()
        if not (all(map(math.isfinite, losses)) and all(map(guards.is_finite, weights))):
            raise self._failure(
                f"The loss became NaN or infinite by step {self.learner.timesteps:,}; "
                "a new run with a lower learning_rate may avoid that"
            )

    def _evaluate(self, spent: Spent) -> dict[str, float]:
        """Evaluate the agent, and keep its checkpoint; also as `best`, if it is."""
        values = self._evaluator.evaluate(self.learner, spent)
        if self._evaluator.gives_up:
            self._counters.stopped_within = self.config.total_timesteps
        if not self._is_light and (checkpoint := self._checkpoint()):
            checkpoint.save(self.folder.snapshot(spent.steps))
            if values[SCORE] >= self._counters.best_score:
                checkpoint.save(self.folder.best)
                self._counters.best_score = values[SCORE]
        return values

    def _checkpoint(self) -> Checkpoint | None:
        training = {
            "timesteps": self.learner.timesteps,
            "seconds": round(self._counters.seconds, 1),
            "config": shareable(self.config),
        }
        return self.learner.checkpoint(training)

    def _take_inventory(self) -> None:
        """Note what the setup has made so far, to tell it from what training makes and changes."""
        if self._keeps_state:
            self.learner.setup_inventory.take(self.learner, *self._callbacks)

    @guards.without_garbage_collection()
    def _save(self) -> None:
        learner = self.learner
        if self._keeps_state:
            state = {
                "origin": asdict(self._origin),
                "counters": asdict(self._counters),
                "learner": learner.state_dict() | {"timesteps": learner.timesteps},
                "callbacks": [
                    attributes_of(one, learner.setup_inventory) for one in self._callbacks
                ],
                "generators": global_generators.states(),
            }
            warning = state_file.write(self.folder.resume, state)
            if warning and warning != self._state_warning:
                warnings.warn(warning, GravityWarning, 2)
            self._state_warning = warning
        self._saved_steps = learner.timesteps
        self._saved_at = time.monotonic()

    def _read_state(self) -> dict[str, Any]:
        """Read the last save, and take the run's origin and counters from it."""
        folder = self.folder
        if ALGORITHMS[self.config.algorithm].generator:
            raise InputError(
                f"{self.config.algorithm} is a generator, which has no state to resume."
            )
        if not folder.resume.exists() and folder.holds_an_agent():
            raise InputError(
                f"{folder.path} holds a trained agent but no {folder.resume.name}, so it cannot be "
                f"resumed. To train on from it, begin a new run with start_from={folder.name}"
            )
        state = state_file.read(folder.resume) if folder.resume.exists() else {}
        with state_file.errors_naming_file(folder.resume):
            origin = Origin(**state["origin"]) if "origin" in state else None
            self._counters = _Counters(**state.get("counters", {}))
            self._saved_steps = int(state["learner"]["timesteps"]) if "learner" in state else 0
        self._origin = origin or Origin.unrecorded(folder)
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        with state_file.errors_naming_file(self.folder.resume):
            if state.get("is_older"):
                load_older_state(self.learner, state["learner"])
            else:
                self.learner.load_state_dict(state["learner"])
            for callback, saved in zip(self._callbacks, state["callbacks"], strict=False):
                restore_attributes(callback, saved, self.learner.setup_inventory)
        self.learner.timesteps = self._saved_steps
        self.learner.progress = self._spent().share

    def _take_up_saved_state(self) -> None:
        """Undo what starting again has changed, just before a resumed run's first update."""
        if self._callbacks:  # as they start, they may set their own attributes and the model's
            self._restore(state_file.read(self.folder.resume))
        if self._generators:
            global_generators.restore(self._generators)
        else:  # the first two versions of the state had none
            set_random_seed(derive_seed(self.config.seed, f"update {self._saved_steps}") % 2**32)

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        """Turn a failure into one line, which says what is left of the run."""
        try:
            yield
        except TrainingError:
            raise
        except Exception as error:
            if guards.is_out_of_memory(error):
                raise self._failure(guards.memory_advice(self.config)) from error
            if isinstance(error, OSError):
                what = f"Could not write to {self.folder.path}: {error.strerror}"
                raise self._failure(what) from error
            if (
                isinstance(error, InputError | AgentError)
                and self._logs
                and self._saved_steps
                and not self._is_light
            ):
                raise self._failure(f"{error}\nThe run has stopped") from error
            raise

    def _failure(self, what: str) -> TrainingError:
        if self._is_light:
            return TrainingError(f"{what}.")
        if not self._saved_steps:
            return TrainingError(f"{what}. Nothing was saved yet.")
        use = "" if ALGORITHMS[self.config.algorithm].generator else ", for --resume"
        return TrainingError(
            f"{what}. The checkpoints up to step {self._saved_steps:,} are intact{use}."
        )


def shareable(config: Config) -> dict[str, Any]:
    """The resolved config for a file that is made to be shared.

    The keywords of callbacks and of the user's wrappers stay out, since one may be a token.
    """
    resolved = config.resolved()
    if config.callbacks:
        resolved["callbacks"] = [name for name, _ in with_keywords(config.callbacks)]
    if config.wrappers:
        resolved["wrappers"] = [
            {name: keywords} if keywords and name.startswith("stable_baselines3.") else name
            for name, keywords in with_keywords(resolved["wrappers"])
        ]
    return resolved
