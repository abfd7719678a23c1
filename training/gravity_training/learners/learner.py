"""`Learner`: the one interface between an algorithm and `train`, `benchmark` and `tune`."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import torch
from stable_baselines3.common.utils import get_device, set_random_seed
from stable_baselines3.common.vec_env import VecEnv

from gravity_env import Agent, Game, InputError
from gravity_env.agents.registry import AgentLike, resolve
from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import brief
from gravity_env.registry import users_code
from gravity_training.agents.checkpoints import checkpoint_agent
from gravity_training.agents.compiled import compiled_agent
from gravity_training.agents.references import starting_checkpoint
from gravity_training.agents.wrappers import preprocessing_of, start_normalisers, value_units_of
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.hyperparameters import Hyperparameters as AnyHyperparameters
from gravity_training.config.schedules import Schedule
from gravity_training.config.schema import SELF, Config
from gravity_training.learners.callbacks import Callbacks, Recorder
from gravity_training.learners.league import League
from gravity_training.learners.training_env import TrainingEnv
from gravity_training.learners.wrappers import wrapped
from gravity_training.networks import NetworkSpec, building
from gravity_training.preprocessing import Preprocessing
from gravity_training.run.guards import check_device
from gravity_training.storage.capture import attributes_of, restore_attributes
from gravity_training.value_units import ValueUnits

MAX_BUFFER_BYTES = 8 * 2**30

Update = tuple[int, int, dict[str, float]]
"""The games that ended in an update, how many of them the learner won, and numbers to log."""


class Learner(ABC):
    """An algorithm. A subclass builds its parts in `__init__`, and writes `advance`.

    With `self.network = self.make_network()` it has checkpoints and `best`, and with `make_env()`
    the config's opponents, league, shaping and wrappers. Its attributes are saved for `--resume`;
    see `state_dict`. The global generators are seeded before each update.

    Attributes:
        timesteps: how many decisions it has made. `advance` adds to it.
        simulated: how many steps it has taken in searches with the rules, if it makes any.
        progress: the share of the budget that is spent, which its caller keeps.
        logger: SB3's kind of logger. The numbers recorded in it go to the run's logs.
    """

    Hyperparameters: ClassVar[type[AnyHyperparameters]] = AnyHyperparameters
    """Its settings with their defaults and limits. By default it takes any."""
    metrics: tuple[str, ...] = ()
    """The first columns of its log. Any other number that it reports gets one too."""
    samples = True
    """Whether its scores are logits, so that its snapshots in the league draw their actions."""
    resumable = True
    unsaved: tuple[str, ...] = ("trust", "progress", "seconds", "_settings", "_references")
    network: torch.nn.Module

    def __init__(self, config: Config, game: Game, trust: bool = False):
        """`trust` allows opponents that run code which the config does not name."""
        self.config, self.game, self.trust = config, game, trust
        self.timesteps, self.simulated, self.progress, self.seconds = 0, 0, 0.0, 0.0
        self.device, self.architecture = get_device(config.device), config.network
        self.logger, self._callbacks = Recorder(), Callbacks(config.callbacks)
        self._games: TrainingEnv | None = None
        self._wrapped: VecEnv | None = None

    @abstractmethod
    def advance(self) -> Update:
        """Play and learn for one update. Returns the games finished, those won, and metrics."""

    def make_env(self, infos: bool = True) -> VecEnv:
        """The run's `num_envs` games, as an SB3 `VecEnv`. Call it once, before `make_network`.

        It also has `action_masks()`, and `results()`: the games finished and won since last asked.
        """
        league = League(
            self.config, self.game, lambda: self.checkpoint({}), self._rival, self.trust
        )
        self._games = TrainingEnv(self.config, self.game, league, infos)
        self._wrapped = wrapped(self._games, self.config.wrappers)
        return self._wrapped

    def make_network(self) -> torch.nn.Module:
        """The config's `network`, checked, on its `device`."""
        network = building.build(self.config.network, self.network_spec())
        self.check_network(network)
        return network.to(self.device)

    def network_spec(self) -> NetworkSpec:
        """What its network is built from."""
        return NetworkSpec.of(self.game, self.config.observation, self._preprocessing())

    def _preprocessing(self) -> Preprocessing:
        return preprocessing_of(self._wrapped)

    def _shaping(self) -> ValueUnits:
        """The config's shaping applies only to the games of `make_env`."""
        return ValueUnits.of_shaping(self.config.reward_shaping if self._games else 0)

    def settings(self) -> dict[str, Any]:
        """The hyperparameters by name, with each schedule's value at this point of the run."""
        return {
            key: value.at(self.progress) if isinstance(value, Schedule) else value
            for key, value in self._settings.items()
        }

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint | None:
        """Its agent as it is now, in the form that is stored; or `None`, if it has no such form."""
        if not hasattr(self, "network"):
            return None
        described = (self.game, self.config.algorithm, self.config.observation, self.architecture)
        weights, shown = (
            building.weights_of(self.network),
            self._preprocessing(),
        )
        units = value_units_of(self._wrapped, self.game, self._shaping())
        return Checkpoint(*described, weights, training, preprocessing=shown, value_units=units)

    def agent(self) -> AgentLike:
        """Its agent as it is now. Write this if it has no `network`."""
        if (checkpoint := self.checkpoint({})) is None:
            raise InputError(f"{self.config.algorithm} needs a `network`, or a method `agent`.")
        return checkpoint_agent(checkpoint, self.game, "learner")

    def start_from(self, checkpoint: Checkpoint) -> None:
        """Take a checkpoint's weights, and its normaliser's statistics."""
        own = self.checkpoint({})
        if own is None:
            raise InputError(f"start_from gives weights, and {self.config.algorithm} has none.")
        kinds = [[(s.kind, s.frames) for s in one.preprocessing.steps] for one in (own, checkpoint)]
        same = (checkpoint.network, checkpoint.observation) == (own.network, own.observation)
        if not same or kinds[0] != kinds[1]:
            raise InputError(
                f"start_from has the observation {checkpoint.observation!r}, the network "
                f"{checkpoint.network.model_dump_json()} and the wrappers "
                f"{checkpoint.preprocessing.plain()}. Give the config the same."
            )
        building.load_weights(self.network, checkpoint.weights, "start_from")
        steps = checkpoint.training.get("timesteps", 0)
        start_normalisers(self._wrapped, checkpoint.preprocessing, steps)

    def export(self, path: Path) -> None:  # noqa: B027 (most have nothing to export)
        """Write the model in its library's own format, if it has one."""

    def state_dict(self) -> dict[str, Any]:
        """All that changes as it learns. By default that is what its attributes hold: numbers,
        arrays, tensors, random generators, games and whatever has a `state_dict` itself.
        """
        return attributes_of(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make a new learner go on from what `state_dict` gave."""
        restore_attributes(self, state)

    # The rest is for those who run a learner.

    @contextmanager
    def running(self, folder: Path) -> Iterator[None]:
        """Around all of a process's updates. Callbacks may write in `folder`."""
        self.logger.dir, config = str(folder), self.config
        self._callbacks.facts = {
            "config": config.resolved(),
            "total_timesteps": config.total_timesteps,
        }
        try:
            yield
        finally:
            self._callbacks.finish()

    @property
    def stopped(self) -> bool:
        """Whether a callback has ended the run."""
        return self._callbacks.stopped

    def update(self) -> Update:
        """`advance`, with the dice and opponents that are due. NaN is a `FloatingPointError`."""
        before, start = self.timesteps, time.perf_counter()
        with self._blaming_own_code():
            self._reseed()
            if self._games:
                self._games.gamma = self.settings().get("gamma", self._games.gamma)
                self._games.seat_league(self.timesteps, self.progress)
            given = self._advance_with_callbacks()
        self.seconds += time.perf_counter() - start
        is_update = isinstance(given, tuple) and len(given) == 3 and isinstance(given[2], dict)
        if not is_update or not (self.timesteps > before or self.stopped):
            raise InputError(
                f"The algorithm {self.config.algorithm!r} must add to self.timesteps in `advance`, "
                f"and return (games, wins, a dict of metrics); it returned {brief(given)}."
            )
        for name, value in given[2].items():
            self.logger.record(str(name), value)
        metrics = self._named(self.logger.recent())
        weights = self.network.parameters() if hasattr(self, "network") else ()
        sound = all(math.isfinite(v) for name, v in metrics.items() if name.endswith("loss"))
        if not (sound and all(weight.isfinite().all() for weight in weights)):
            raise FloatingPointError(
                f"The loss became NaN or infinite by step {self.timesteps:,}; "
                "a new run with a lower learning_rate may avoid that"
            )
        return int(given[0]), int(given[1]), metrics

    def check_network(self, network: torch.nn.Module) -> None:
        states = self.game.batch(3, 0, observation=None).states
        steps = self._preprocessing()
        seen = states.observe(self.config.observation)
        memory = torch.zeros(len(seen), steps.memory_size(seen.shape[1:])).numpy()
        with torch.random.fork_rng(devices=[]):
            building.check(
                network, self.architecture.kind, steps.apply(seen, memory), states.action_mask
            )

    # A callback sees a learner that has no SB3 model as its model.

    @property
    def num_timesteps(self) -> int:
        return self.timesteps

    def get_env(self) -> VecEnv | None:
        return self._wrapped

    def _advance_with_callbacks(self) -> Any:
        """A learner that is not SB3's has one step of theirs for each update."""
        callbacks = self._callbacks
        callbacks.init_callback(self)  # type: ignore[arg-type]
        callbacks.on_training_start({}, {})
        callbacks.on_rollout_start()
        given = self.advance()
        callbacks.on_step()
        callbacks.on_rollout_end()
        return given

    def _named(self, recorded: dict[str, float]) -> dict[str, float]:
        """What was recorded, under the names of its columns."""
        return recorded

    def _reseed(self) -> None:
        reseed(self.config, f"update {self.timesteps}")

    def _rival(self, checkpoint: Checkpoint) -> Agent:
        return compiled_agent(
            checkpoint_agent(checkpoint, self.game, SELF, {"sample": self.samples})
        )

    def _blaming_own_code(self) -> Any:
        own = [f"the {key} {name!r}" for name, key in self._references.items() if key != "agent"]
        return users_code(f"Training with {' and '.join(own)} failed") if own else nullcontext()

    @cached_property
    def _references(self) -> dict[str, str]:
        return self.config.references()

    @cached_property
    def _settings(self) -> dict[str, Any]:
        given, algorithm = self.config.hyperparameters, ALGORITHMS[self.config.algorithm]
        further = given.model_extra or {}
        return dict(given) | {key: algorithm.argument(key, value) for key, value in further.items()}


def new_learner(config: Config, trust: bool = False, resuming: bool = False) -> Learner:
    """A learner with its first weights, which one that is `resuming` is about to replace."""
    check_device(config.device)
    kind, game = ALGORITHMS[config.algorithm].learner_class(), config.load_game()
    reseed(config, "network")
    with users_code(f"The algorithm {config.algorithm!r} could not be set up"):
        learner: Learner = kind(config, game, trust)
    if not hasattr(learner, "_callbacks"):
        raise InputError(f"{config.algorithm} must call super().__init__(config, game, trust).")
    if config.start_from and not resuming:
        learner.start_from(starting_checkpoint(resolve(config.start_from), game))
    return learner


def reseed(config: Config, purpose: str) -> None:
    """Seeding each update afresh leaves no generator state to save."""
    set_random_seed(derive_seed(config.seed, purpose) % 2**32)


def check_buffer(samples: int, floats: int, remedy: str) -> None:
    if (size := 4 * samples * floats) > MAX_BUFFER_BYTES:
        raise InputError(
            f"The buffer would take {size / 2**30:,.0f} GB, and the limit is "
            f"{MAX_BUFFER_BYTES // 2**30} GB. Lower {remedy}."
        )
