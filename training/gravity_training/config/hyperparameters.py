"""Each algorithm's hyperparameters, with their limits and their defaults in version 1."""

from typing import Any

from pydantic import ConfigDict, Field, model_validator

from gravity_env.agents.kinds import KindsOfRival
from gravity_env.schema import Schema, Whole
from gravity_training.config.schedules import (
    Fraction,
    Positive,
    ScheduledFraction,
    ScheduledPositive,
    ScheduledWeight,
    Weight,
)


class Hyperparameters(Schema):
    """An algorithm's settings.

    A subclass declares them as Pydantic fields, and a config that gives any other is refused.
    """

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        return data  # `Algorithm.settings` knows which further keys there may be


class Updates(Hyperparameters):
    """The settings that all the algorithms that ship have.

    Each update follows `n_steps` steps in each of `num_envs` games.
    """

    learning_rate: ScheduledPositive = ScheduledPositive(start=3e-3, end=2e-4)
    n_steps: Whole = Field(32, ge=1, le=100_000)
    max_grad_norm: Positive = 0.5


class ActorCritic(Updates):
    """The settings that A2C and PPO share, under SB3's names."""

    gamma: Fraction = 1.0
    gae_lambda: Fraction = 0.7
    ent_coef: ScheduledWeight = ScheduledWeight(start=0.005, end=0.005)
    vf_coef: Weight = 0.5


class A2C(ActorCritic):
    """The hyperparameters of `a2c`."""

    n_steps: Whole = Field(4, ge=1, le=100_000)
    use_rms_prop: bool = False
    normalize_advantage: bool = True


class PPO(ActorCritic):
    """The hyperparameters of `maskable_ppo` and `ppo`."""

    batch_size: Whole = Field(2048, ge=2, le=2**20)
    n_epochs: Whole = Field(2, ge=1, le=1000)
    clip_range: ScheduledPositive = ScheduledPositive(start=0.2, end=0.2)


class DQN(Updates):
    """The hyperparameters of `dqn`."""

    learning_rate: ScheduledPositive = ScheduledPositive(start=2e-3, end=2e-4)
    n_steps: Whole = Field(4, ge=1, le=100_000)
    max_grad_norm: Positive = 10.0
    gamma: Fraction = 0.99
    buffer_size: Whole = Field(100_000, ge=1, le=10**8)
    batch_size: Whole = Field(512, ge=1, le=2**20)
    gradient_steps: Whole = Field(8, ge=-1, le=100_000)  # -1 is one for each step, as in SB3
    learning_starts: Whole = Field(4096, ge=0)
    target_update_interval: Whole = Field(8192, ge=1)
    exploration: ScheduledFraction = ScheduledFraction(start=1.0, end=0.05, until=0.2)


class TD(Updates, KindsOfRival):
    """The hyperparameters of `td`, which include the kinds of rival that it tells apart."""

    learning_rate: ScheduledPositive = ScheduledPositive(start=2e-3, end=2e-5)
    batch_size: Whole = Field(512, ge=1, le=2**20)
    n_epochs: Whole = Field(1, ge=1, le=1000)
    td_lambda: Fraction = 0.5
    prune: bool = False  # whether to search only the actions that a quick look finds best
    doubt: Fraction = 0.0  # the temperature of the rivals' choices, in training and in play
    balance_noise: bool = False  # whether noisy afterstates get more throws, each of less weight
    strong_share: Fraction = 0.3  # with `kinds`, the share of training rivals that are strong
    play_depth: Whole = Field(1, ge=1, le=3)  # the checkpoints' search depth; training uses 1
    exploration: ScheduledFraction = ScheduledFraction(start=0.1, end=0.02, until=0.5)


class AlphaZero(Updates):
    """The hyperparameters of `alphazero`."""

    learning_rate: ScheduledPositive = ScheduledPositive(start=3e-3, end=2e-5)
    n_steps: Whole = Field(8, ge=1, le=100_000)
    max_grad_norm: Positive = 1.0
    simulations: Whole = Field(8, ge=1, le=10_000)
    play_simulations: Whole = Field(32, ge=0, le=10_000)  # for the checkpoints, in play
    afterstate_weight: Weight = 16.0
    value_scale: Weight = 1.0
    td_lambda: Fraction = 0.0
    exploration: ScheduledFraction = ScheduledFraction(start=0.1, end=0.1)
    buffer_size: Whole = Field(65_536, ge=1, le=10**8)
    batch_size: Whole = Field(512, ge=1, le=2**20)
    gradient_steps: Whole = Field(24, ge=1, le=100_000)
    vf_coef: Weight = 8.0


class Imitation(Updates):
    """The hyperparameters of `imitation`."""

    learning_rate: ScheduledPositive = ScheduledPositive(start=3e-3, end=2e-5)
    max_grad_norm: Positive = 1.0
    batch_size: Whole = Field(256, ge=1, le=2**20)
    temperature: Positive = 0.02  # of the softmax over the actions' chances to win
    vf_coef: Weight = 0.5
