"""The registry of algorithms, and the entries of those that ship."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gravity_env import InputError
from gravity_env.errors import brief, needs_extra, unknown
from gravity_env.registry import Registry, imported
from gravity_env.schema import UnknownKeyError
from gravity_training.config import hyperparameters, sb3_arguments
from gravity_training.config.hyperparameters import Hyperparameters
from gravity_training.config.schedules import ScheduledNumber, is_schedule
from gravity_training.config.sections import Span

_LEARNERS = "gravity_training.learners"


@dataclass(frozen=True)
class Algorithm:
    """All that a config needs to know of an algorithm. A class may be named as `module:attribute`.

    Attributes:
        learner: the `Learner` class that runs the algorithm.
        hyperparameters: the model of its declared settings.
        model: the SB3 class that the learner runs. A config may give its further arguments too.
        generator: the generator function that the learner runs.
        network: the default kind of network, if that is not the observation's usual one.
        defaults: values for keys of the config, in place of the usual defaults.
        since_version: more defaults, by the first version of a config that has them.
        ignores: the keys of a config that the algorithm has no use for, which are refused.
        searches: whether it looks ahead with the rules, so that a report lists it apart.
        imitates: whether it learns the values of the config's `positions`, and plays no games.
        space: what `tune` searches, unless the config gives a space.
    """

    learner: type | str
    hyperparameters: type[Hyperparameters] = Hyperparameters
    model: type | str | None = None
    generator: Any = None
    network: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    since_version: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    ignores: tuple[str, ...] = ()
    searches: bool = False
    imitates: bool = False
    space: Mapping[str, Span] = field(default_factory=dict)

    def learner_class(self) -> Any:
        return _imported_class(self.learner)

    def model_class(self) -> Any:
        return _imported_class(self.model)

    def keys(self) -> list[str] | None:
        """The names of the algorithm's hyperparameters, or `None` if it takes any."""
        declared = list(self.hyperparameters.model_fields)
        if self.model is None:
            return declared or None
        further = sb3_arguments.parameters_of(self.model_class())
        return [*declared, *(key for key in further if key not in declared)]

    def default_of(self, key: str) -> Any:
        """A hyperparameter's default in version 1, or `None` if there is none."""
        if declared := self.hyperparameters.model_fields.get(key):
            return None if declared.is_required() else declared.default
        if not self.model:
            return None
        parameter = sb3_arguments.parameters_of(self.model_class()).get(key)
        if parameter is None or parameter.default is parameter.empty:
            return None
        return parameter.default

    def settings(self, given: Any) -> Hyperparameters:
        """The section `hyperparameters` of a config, checked."""
        if isinstance(given, dict):
            for key, value in given.items():
                if key not in self.hyperparameters.model_fields:
                    self._check_undeclared(key, value)
        return self.hyperparameters.model_validate(given)

    def _check_undeclared(self, key: str, value: Any) -> None:
        if self.model and key in sb3_arguments.SET_BY_TRAINER:
            raise InputError(f"the trainer sets {key}, so it is no hyperparameter here.")
        known = self.keys()
        if known is not None and key not in known:
            raise UnknownKeyError(str(unknown("key", key, known)), key)
        if self.model:
            self.argument(key, value)  # refuses a value of the wrong type

    def argument(self, key: str, value: Any) -> Any:
        """An undeclared hyperparameter as its learner takes it: typed, imported or scheduled."""
        if is_schedule(value):
            return ScheduledNumber.parse(value, key)
        if self.model is None:
            return value
        return sb3_arguments.typed(sb3_arguments.parameters_of(self.model_class())[key], value)


def _imported_class(named: type | str | None) -> Any:
    """A class that is given as it is, or as `module:attribute`."""
    if not isinstance(named, str):
        return named
    with needs_extra("train", "Training"):
        import stable_baselines3  # noqa: F401
    return imported("algorithm", named)


_NOT_FOR_GENERATORS = (
    *("curriculum", "league", "network", "reward_shaping", "wrappers"),
    *("start_from", "num_envs", "device"),
)


def _adapt(name: str, thing: Any) -> Algorithm:
    """The `Algorithm` for anything that `register_algorithm` takes."""
    if isinstance(thing, Algorithm):
        return thing

    # A class can only extend one whose module is imported already. So this never imports torch.
    parents = getattr(thing, "__mro__", ())
    sb3_module = sys.modules.get("stable_baselines3.common.base_class")
    learner_module = sys.modules.get(f"{_LEARNERS}.learner")
    ppo_module = sys.modules.get("gravity_training.sb3.maskable_ppo")
    if ppo_module and ppo_module.MaskablePPO in parents:
        return replace(ALGORITHMS["maskable_ppo"], model=thing)
    if sb3_module and sb3_module.BaseAlgorithm in parents:
        learner = f"{_LEARNERS}.sb3:SB3Learner"
        # SB3's defaults are meant for its own networks, and for a few games at once.
        policy = next(iter(thing.policy_aliases), None)
        return Algorithm(learner, model=thing, network=policy, defaults={"num_envs": 8})
    if learner_module and learner_module.Learner in parents:
        return Algorithm(thing, thing.Hyperparameters)
    if callable(thing) and not hasattr(thing, "advance"):
        learner = f"{_LEARNERS}.generator:GeneratorLearner"
        return Algorithm(learner, generator=thing, ignores=_NOT_FOR_GENERATORS)
    raise InputError(
        f"The algorithm {name!r} must be an SB3 class, a subclass of gravity_training.Learner or "
        f"a generator function of one Trial, not {brief(thing)}."
    )


ALGORITHMS = Registry("algorithm", _adapt)


def register_algorithm(name: str, algorithm: Any) -> None:
    """Let configs and suites call an algorithm by a short name.

    `algorithm` is an SB3 class, a `Learner` subclass, a generator function of one `Trial`, or any
    of those as `module:attribute`. Stored files name the algorithm by its module, so that they open
    in a process where it is not registered.
    """
    ALGORITHMS.register(name, algorithm)


def _tuned(start: float, end: float, **settings: Any) -> dict[str, Any]:
    """Defaults with a learning rate that goes from `start` to `end`, and other hyperparameters."""
    return {"hyperparameters": {"learning_rate": {"start": start, "end": end}} | settings}


# Each algorithm's space has four settings, so that equal numbers of trials are equal budgets.
_LEARNING_RATE_SPACE = {"hyperparameters.learning_rate.start": Span(low=3e-4, high=2e-2, log=True)}
_BATCH_SIZE_SPACE = {"hyperparameters.batch_size": Span(choices=[256, 512, 1024, 2048])}
_ACTOR_CRITIC_SPACE = _LEARNING_RATE_SPACE | {
    "hyperparameters.gae_lambda": Span(low=0.3, high=1.0),
    "hyperparameters.ent_coef": Span(low=1e-4, high=3e-2, log=True),
}

register_algorithm(
    "maskable_ppo",
    Algorithm(
        f"{_LEARNERS}.sb3:MaskablePPOLearner",
        hyperparameters.PPO,
        "gravity_training:MaskablePPO",
        since_version={
            2: _tuned(
                7e-3, 1e-4, gae_lambda=0.5, ent_coef=0.005, batch_size=512, n_steps=8, n_epochs=1
            )
        },
        space=_ACTOR_CRITIC_SPACE | _BATCH_SIZE_SPACE,
    ),
)
register_algorithm(
    "ppo",
    Algorithm(
        f"{_LEARNERS}.sb3:UnmaskedLearner",
        hyperparameters.PPO,
        "stable_baselines3:PPO",
        since_version={
            2: _tuned(0.00948, 2e-4, gae_lambda=0.429, ent_coef=0.00681, batch_size=256)
        },
        space=_ACTOR_CRITIC_SPACE | _BATCH_SIZE_SPACE,
    ),
)
register_algorithm(
    "a2c",
    Algorithm(
        f"{_LEARNERS}.sb3:A2CLearner",
        hyperparameters.A2C,
        "gravity_training.sb3.maskable_a2c:MaskableA2C",
        since_version={2: _tuned(0.00739, 2e-4, gae_lambda=0.558, ent_coef=0.0278, n_steps=2)},
        space=_ACTOR_CRITIC_SPACE | {"hyperparameters.n_steps": Span(choices=[2, 4, 8])},
    ),
)
register_algorithm(
    "dqn",
    Algorithm(
        f"{_LEARNERS}.sb3:DQNLearner",
        hyperparameters.DQN,
        "gravity_training.sb3.maskable_dqn:MaskableDQN",
        since_version={
            2: _tuned(
                0.00241, 2e-4, gamma=0.956, exploration={"start": 1, "end": 0.0435, "until": 0.2}
            )
        },
        space=_LEARNING_RATE_SPACE
        | {
            "hyperparameters.gamma": Span(low=0.8, high=1.0),
            "hyperparameters.target_update_interval": Span(choices=[2048, 8192, 32768]),
            "hyperparameters.exploration.end": Span(low=0.01, high=0.2, log=True),
        },
    ),
)
register_algorithm(
    "td",
    Algorithm(
        f"{_LEARNERS}.td:TDLearner",
        hyperparameters.TD,
        network="afterstate",
        since_version={2: _tuned(0.00512, 2e-5, batch_size=1024, td_lambda=0.749, n_steps=8)},
        ignores=("wrappers",),
        searches=True,
        space=_LEARNING_RATE_SPACE
        | _BATCH_SIZE_SPACE
        | {
            "hyperparameters.td_lambda": Span(low=0.0, high=0.9),
            "hyperparameters.n_steps": Span(choices=[4, 8, 16, 32]),
        },
    ),
)
register_algorithm(
    "alphazero",
    Algorithm(
        f"{_LEARNERS}.alphazero:AlphaZeroLearner",
        hyperparameters.AlphaZero,
        since_version={3: {"hyperparameters": {"td_lambda": 0.9}}},
        ignores=("curriculum", "league", "wrappers", "reward_shaping"),
        searches=True,
        space=_LEARNING_RATE_SPACE
        | {
            "hyperparameters.value_scale": Span(low=0.1, high=4.0, log=True),
            "hyperparameters.afterstate_weight": Span(low=2.0, high=64.0, log=True),
            "hyperparameters.vf_coef": Span(low=1.0, high=32.0, log=True),
        },
    ),
)
register_algorithm(
    "imitation",
    Algorithm(
        f"{_LEARNERS}.imitation:ImitationLearner",
        hyperparameters.Imitation,
        ignores=("curriculum", "league", "wrappers", "reward_shaping"),
        imitates=True,
        space=_LEARNING_RATE_SPACE
        | _BATCH_SIZE_SPACE
        | {
            "hyperparameters.temperature": Span(low=0.003, high=0.1, log=True),
            "hyperparameters.vf_coef": Span(low=0.1, high=4.0, log=True),
        },
    ),
)
