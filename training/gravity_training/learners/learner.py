"""`Learner`: the base class of every algorithm.

The loop in `run/` asks a learner for its updates, and keeps the logs and the files.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import torch
from stable_baselines3.common.utils import get_device
from stable_baselines3.common.vec_env import VecEnv

from gravity_env import Agent, Game, InputError
from gravity_env.agents.registry import AgentLike
from gravity_env.envs.seeding import derive_seed
from gravity_training.agents.checkpoints import checkpoint_agent
from gravity_training.agents.wrappers import preprocessing_of, start_normalisers, value_units_of
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.hyperparameters import Hyperparameters as AnyHyperparameters
from gravity_training.config.schedules import Schedule
from gravity_training.config.schema import SELF, Config
from gravity_training.config.sections import Part
from gravity_training.learners.league import League
from gravity_training.learners.recorder import Recorder
from gravity_training.learners.training_env import TrainingEnv
from gravity_training.learners.wrappers import Checked, has_own_wrappers, wrapped
from gravity_training.networks import NetworkSpec, building
from gravity_training.preprocessing import Preprocessing
from gravity_training.storage.capture import attributes_of
from gravity_training.storage.inventory import Inventory
from gravity_training.storage.restoring import restore_attributes
from gravity_training.value_units import ValueUnits

MAX_BUFFER_BYTES = 8 * 2**30

Update = tuple[int, int, dict[str, float]]
"""The games that ended in an update, how many of them the learner won, and numbers to log."""


class Learner:
    """The base class of an algorithm.

    A subclass builds its parts in `__init__`, and writes `advance`.

    A learner that sets `self.network = self.make_network()` gets checkpoints, and so a best one. A
    learner that plays in `make_env()` gets the config's opponents, league, positions, shaping and
    wrappers. A learner's attributes are saved for `--resume`; see `state_dict`. The run seeds the
    global random generators, and saves their states too.

    Attributes:
        timesteps: how many decisions the learner has made. `advance` adds to it.
        simulated: how many steps the learner has taken in searches with the rules, if any.
        progress: the share of the budget that is spent, which the run keeps up to date.
        logger: an SB3 logger. What is recorded in it goes to the run's logs.
    """

    Hyperparameters: ClassVar[type[AnyHyperparameters]] = AnyHyperparameters
    """The algorithm's settings, with their defaults and limits. By default any are accepted."""
    metrics: tuple[str, ...] = ()
    """The first columns of the log. Any other number that `advance` reports gets a column too."""
    samples = True
    """Whether the network's scores are logits, so that the league's snapshots sample from them."""
    resumable = True
    """Whether the learner's state can be saved for `--resume`."""
    unsaved: tuple[str, ...] = ("trust", "progress", "_settings")
    """The attributes that `--resume` does not restore."""
    network: torch.nn.Module

    def __init__(self, config: Config, game: Game, trust: bool = False):
        """`trust` allows opponents that run code which the config does not name."""
        self.config = config
        self.game = game
        self.trust = trust
        self.timesteps = 0
        self.simulated = 0
        self.progress = 0.0
        self.device = get_device(config.device)
        self.architecture = config.network
        self.logger = Recorder()
        self.setup_inventory = Inventory()  # the run fills it in, once the learner is set up
        self._games: TrainingEnv | None = None
        self._wrapped: VecEnv | None = None

    def advance(self) -> Update:
        """Play and learn for one update.

        Returns the number of games that finished, the number of those that the learner won, and a
        dict of metrics to log.
        """
        raise InputError(f"The algorithm {self.config.algorithm!r} must have a method `advance`.")

    # What an algorithm is given.

    def make_env(self) -> VecEnv:
        """The run's `num_envs` games, as an SB3 `VecEnv`. Call this once, before `make_network`.

        The environment also has `action_masks()`, and `results()`, which gives the numbers of games
        finished and won since it was last called.
        """
        env = self._make_env(self.config.wrappers, watched=True)
        return Checked(env) if has_own_wrappers(env) else env

    def make_network(self) -> torch.nn.Module:
        """Build the config's `network`, check it, and move it to the learner's `device`."""
        network = building.build(self.config.network, self.network_spec())
        self.check_network(network)
        return network.to(self.device)

    def settings(self) -> dict[str, Any]:
        """The hyperparameters by name, with each schedule's value at this point of the run."""
        return {
            key: value.at(self.progress) if isinstance(value, Schedule) else value
            for key, value in self._settings.items()
        }

    def network_spec(self) -> NetworkSpec:
        """The shapes of the inputs and outputs that the learner's network is built for."""
        return NetworkSpec.of(self.game, self.config.observation, self._preprocessing())

    def _preprocessing(self) -> Preprocessing:
        """What the learner's wrappers now do to an observation."""
        return preprocessing_of(self._wrapped)

    def _shaping(self) -> ValueUnits:
        """What the config's shaping does to the values. It applies to the games of `make_env`."""
        return ValueUnits.of_shaping(self.config.reward_shaping if self._games else 0)

    def sample_inputs(self, count: int) -> tuple[Any, Any]:
        """The observations of `count` new games as the network gets them, and their masks."""
        states = self.game.batch(count, 0, observation=None).states
        observations = states.observe(self.config.observation)
        preprocessing = self._preprocessing()
        frames = torch.zeros(count, preprocessing.memory_size(observations.shape[1:])).numpy()
        return preprocessing.apply(observations, frames), states.action_mask

    def check_network(self, network: torch.nn.Module) -> None:
        """Refuse a network whose outputs are not those of a policy network."""
        with torch.random.fork_rng(devices=[]):
            building.check(network, self.architecture.kind, *self.sample_inputs(3))

    # What an algorithm gives.

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint | None:
        """The learner's agent as it is now, or `None` if it has no form that can be stored.

        `training` is stored with it: the run's config, steps and seconds.
        """
        if not hasattr(self, "network"):
            return None
        return Checkpoint(
            game=self.game,
            algorithm=self.config.algorithm,
            observation=self.config.observation,
            network=self.architecture,
            weights=building.weights_of(self.network),
            training=training,
            preprocessing=self._preprocessing(),
            value_units=value_units_of(self._wrapped, self.game, self._shaping()),
        )

    def agent(self) -> AgentLike:
        """The learner's agent as it is now. A learner with no `network` overrides this."""
        checkpoint = self.checkpoint({})
        if checkpoint is None:
            raise InputError(f"{self.config.algorithm} needs a `network`, or a method `agent`.")
        return checkpoint_agent(checkpoint, self.game, "learner")

    def start_from(self, checkpoint: Checkpoint) -> None:
        """Take a checkpoint's weights, and its normaliser's statistics."""
        own = self.checkpoint({})
        if own is None:
            raise InputError(f"start_from gives weights, and {self.config.algorithm} has none.")
        if _inputs_and_network(checkpoint) != _inputs_and_network(own):
            raise InputError(
                f"start_from has the observation {checkpoint.observation!r}, the network "
                f"{checkpoint.network.model_dump_json()} and the wrappers "
                f"{checkpoint.preprocessing.plain()}. Give the config the same."
            )
        building.load_weights(self.network, checkpoint.weights, "start_from")
        if self._wrapped is not None:
            steps = checkpoint.training.get("timesteps", 0)
            start_normalisers(self._wrapped, checkpoint.preprocessing, steps)

    def export(self, path: Path) -> None:
        """Write the model in its library's own format, if it has one."""

    def describe_execution(self) -> str | None:
        """A sentence that says whether the learner runs in compiled code or in torch, and why."""
        return None

    def state_dict(self) -> dict[str, Any]:
        """All that changes during training. By default that is what the attributes hold."""
        return attributes_of(self, self.setup_inventory)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make a new learner go on from what `state_dict` gave."""
        restore_attributes(self, state, self.setup_inventory)

    # What the run calls.

    @contextmanager
    def running(self, folder: Path) -> Iterator[None]:
        """A context around all the updates of one process. The learner may write in `folder`."""
        yield

    def before_update(self) -> None:
        """Bring the shaping's discount and the league's opponents up to date."""
        if self._games:
            self._games.gamma = self._discount()
            self._games.seat_league(self.timesteps, self.progress)

    def _discount(self) -> float:
        """The algorithm's gamma, by which shaping discounts the potential."""
        return self.settings().get("gamma", 1.0)

    # What SB3's callbacks ask of their `model`, which is the learner unless it has an SB3 model.

    @property
    def num_timesteps(self) -> int:
        return self.timesteps

    def get_env(self) -> VecEnv | None:
        return self._wrapped

    def _make_env(self, wrappers: Iterable[Part], watched: bool) -> VecEnv:
        league = League(
            self.config, self.game, lambda: self.checkpoint({}), self._rival, self.trust
        )
        self._games = TrainingEnv(self.config, self.game, league, watched)
        self._games.seed(training_seed(self.config))
        self._wrapped = wrapped(self._games, wrappers)
        return self._wrapped

    def _rival(self, checkpoint: Checkpoint) -> Agent:
        """A snapshot of the learner as an opponent."""
        return checkpoint_agent(checkpoint, self.game, SELF, {"sample": self.samples})

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """The hyperparameters by name, with schedules not yet evaluated."""
        given = self.config.hyperparameters
        algorithm = ALGORITHMS[self.config.algorithm]
        undeclared = given.model_extra or {}
        return dict(given) | {
            key: algorithm.argument(key, value) for key, value in undeclared.items()
        }


def _inputs_and_network(checkpoint: Checkpoint) -> tuple[Any, ...]:
    """What must be equal for one checkpoint's weights to serve in place of another's."""
    steps = [(step.kind, step.frames) for step in checkpoint.preprocessing.steps]
    return checkpoint.observation, steps, checkpoint.network


def training_seed(config: Config) -> int:
    """The seed of a run's dice, first weights and draws. SB3 takes at most 32 bits."""
    return derive_seed(config.seed, "training") % 2**32


def check_buffer(samples: int, floats: int, remedy: str) -> None:
    """Refuse a buffer of `samples` rows of `floats` float32 each, if it would be too large.

    `remedy` names the settings that the user should lower.
    """
    size = 4 * samples * floats
    if size > MAX_BUFFER_BYTES:
        raise InputError(
            f"The buffer would take {size / 2**30:,.0f} GB, and the limit is "
            f"{MAX_BUFFER_BYTES // 2**30} GB. Lower {remedy}."
        )
