"""Training, checkpoints and the Stable-Baselines3 environment. Names import torch on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gravity_env.agents.registry import register_source
from gravity_env.errors import needs_extra
from gravity_training.loading import Checkpoints, load_agent

if TYPE_CHECKING:
    from gravity_training.benchmarking.running import benchmark
    from gravity_training.benchmarking.trial import Trial
    from gravity_training.benchmarking.tuning import tune
    from gravity_training.config import Config, load_config
    from gravity_training.trainer import train
    from gravity_training.vec_env import make_vec_env

__all__ = [
    "Config",
    "Trial",
    "benchmark",
    "load_agent",
    "load_config",
    "make_vec_env",
    "train",
    "tune",
]

_MODULES = {
    "Config": "config",
    "Trial": "benchmarking.trial",
    "benchmark": "benchmarking.running",
    "load_config": "config",
    "make_vec_env": "vec_env",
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
