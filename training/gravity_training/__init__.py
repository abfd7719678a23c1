"""Training, checkpoints and the Stable-Baselines3 environment.

Most names are imported on first use, so importing this package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gravity_env.agents.registry import register_source
from gravity_env.errors import needs_extra
from gravity_training.agents.references import TrainedAgents, load_agent

if TYPE_CHECKING:
    from gravity_training.benchmarking.benchmark import benchmark
    from gravity_training.benchmarking.tuning import tune
    from gravity_training.checkpoint import Checkpoint
    from gravity_training.config.algorithms import register_algorithm
    from gravity_training.config.hyperparameters import Hyperparameters
    from gravity_training.config.schema import Config, load_config
    from gravity_training.exploiting.exploit import exploit
    from gravity_training.learners.learner import Learner
    from gravity_training.learners.trial import Trial
    from gravity_training.networks import NetworkSpec, register_network
    from gravity_training.run.loop import TrainingError, train
    from gravity_training.sb3.maskable_ppo import MaskablePPO
    from gravity_training.sb3.vec_env import make_vec_env

__all__ = [
    "Checkpoint",
    "Config",
    "Hyperparameters",
    "Learner",
    "MaskablePPO",
    "NetworkSpec",
    "TrainingError",
    "Trial",
    "benchmark",
    "exploit",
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
    "Config": "config.schema",
    "Hyperparameters": "config.hyperparameters",
    "Learner": "learners.learner",
    "MaskablePPO": "sb3.maskable_ppo",
    "NetworkSpec": "networks",
    "TrainingError": "run.loop",
    "Trial": "learners.trial",
    "benchmark": "benchmarking.benchmark",
    "exploit": "exploiting.exploit",
    "load_config": "config.schema",
    "make_vec_env": "sb3.vec_env",
    "register_algorithm": "config.algorithms",
    "register_network": "networks",
    "train": "run.loop",
    "tune": "benchmarking.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in ("benchmark", "tune"):
        extra, feature = "research", name  # that extra brings `train` along
    else:
        extra, feature = "train", "Training"
    with needs_extra(extra, feature):
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


register_source(TrainedAgents())
