"""Starting any learner, and taking one step with it."""

import numpy as np
from stable_baselines3.common.utils import set_random_seed

from gravity_env import InputError
from gravity_env.agents.spec import Spec
from gravity_env.envs.seeding import derive_seed
from gravity_training.config import Config
from gravity_training.guards import check_device
from gravity_training.learner import Learner
from gravity_training.loading import find_checkpoint
from gravity_training.sb3_learners import DQNLearner, SB3Learner
from gravity_training.td_learner import TDLearner

LEARNERS: dict[str, type[Learner]] = {"dqn": DQNLearner, "td": TDLearner}


def new_learner(config: Config, trust: bool = False, resuming: bool = False) -> Learner:
    """A learner with its first weights, which one that is `resuming` is about to replace."""
    check_device(config.device)
    _reseed(config, "network")
    learner = LEARNERS.get(config.algorithm, SB3Learner)(config, config.load_game(), trust)
    if config.start_from and not resuming:
        start = find_checkpoint(Spec.parse(config.start_from), learner.game)
        if start is None:
            raise InputError(f"start_from, {config.start_from!r}, is no checkpoint or run folder.")
        learner.start_from(start)
    return learner


def update(learner: Learner) -> tuple[int, int, dict[str, float]]:
    """`learner.advance()`, with the dice that are due. A NaN raises `FloatingPointError`."""
    _reseed(learner.config, f"update {learner.timesteps}")
    games, wins, metrics = learner.advance()
    losses = [value for name, value in metrics.items() if name.endswith("loss")]
    sound = all(weight.isfinite().all() for weight in learner.network.parameters())
    if not (sound and np.isfinite(losses).all()):
        raise FloatingPointError(
            f"The loss became NaN or infinite by step {learner.timesteps:,}; "
            "a new run with a lower learning_rate may avoid that"
        )
    return games, wins, metrics


def _reseed(config: Config, purpose: str) -> None:
    """Seeding each update afresh leaves no generator state to save."""
    set_random_seed(derive_seed(config.seed, purpose) % 2**32)
