"""Training, checkpoints and the Stable-Baselines3 environment. Names import torch on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gravity_env.agents.registry import register_source
from gravity_env.errors import needs_extra
from gravity_training.loading import Checkpoints, load_agent

if TYPE_CHECKING:
    from gravity_training.algorithms.learner import Learner
    from gravity_training.benchmarking.benchmark import benchmark
    from gravity_training.benchmarking.tuning import tune
    from gravity_training.checkpoint import Checkpoint
    from gravity_training.config import Config, load_config
    from gravity_training.networks import NetworkSpec, register_network
    from gravity_training.settings.algorithms import register_algorithm
    from gravity_training.settings.hyperparameters import Hyperparameters
    from gravity_training.trainer import TrainingError, train
    from gravity_training.trial import Trial
    from gravity_training.vec_env import make_vec_env

__all__ = [
    "Checkpoint",
    "Config",
    "Hyperparameters",
    "Learner",
    "NetworkSpec",
    "TrainingError",
    "Trial",
    "benchmark",
    "load_agent",
    "load_config",
    "make_vec_env",
    "register_algorithm",
    "register_network",
    "train",
    "tune",
]

_MODULES = {
    "Checkpoint": "checkpoint",
    "Config": "config",
    "Hyperparameters": "settings.hyperparameters",
    "Learner": "algorithms.learner",
    "NetworkSpec": "networks",
    "TrainingError": "trainer",
    "Trial": "trial",
    "benchmark": "benchmarking.benchmark",
    "load_config": "config",
    "make_vec_env": "vec_env",
    "register_algorithm": "settings.algorithms",
    "register_network": "networks",
    "train": "trainer",
    "tune": "benchmarking.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    researching = name in ("benchmark", "tune")  # that extra brings `train` along
    with needs_extra(*("research", name) if researching else ("train", "Training")):
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


register_source(Checkpoints())
