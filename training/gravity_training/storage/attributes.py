"""Which of an object's attributes are its state, and how they are read and set."""

import sys
from collections import defaultdict, deque
from contextlib import suppress
from functools import lru_cache
from types import MemberDescriptorType
from typing import Any

import gymnasium
import numpy as np
import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import BaseBuffer, RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.vec_env import VecEnv

from gravity_env import Agent

OURS = ("gravity_env", "gravity_training")
FRAMEWORKS = ("stable_baselines3", "sb3_contrib", "torch", "gymnasium")
RUN_PARTS = (BaseAlgorithm, BaseBuffer, BaseCallback, VecEnv, gymnasium.Env, torch.nn.Module, Agent)
"""The classes that a config's own code extends. A class with `unsaved` counts as one too."""

_MODULE_STATE = {"training", "_parameters", "_buffers", "_non_persistent_buffers_set", "_modules"}
_NOT_STATE: dict[type, set[str]] = {
    BaseCallback: {"model", "parent", "locals", "globals"},
    VecEnv: {"class_attributes", "metadata", "reset_infos", "_options", "_seeds"},
    # Each call of `learn` sets the last three.
    BaseAlgorithm: {
        *("policy_kwargs", "_custom_logger"),
        *("start_time", "_total_timesteps", "_num_timesteps_at_start"),
    },
    # Each rollout fills it anew.
    RolloutBuffer: {
        *("pos", "full", "generator_ready", "observations", "actions", "action_masks", "rewards"),
        *("returns", "episode_starts", "values", "log_probs", "advantages", "seq_start_indices"),
        *("hidden_states_pi", "cell_states_pi", "hidden_states_vf", "cell_states_vf"),
        *("pad", "pad_and_flatten"),
    },
    Distribution: {"distribution"},
    MaskableDistribution: {"distribution"},
    torch.nn.Module: set(vars(torch.nn.Module())) - _MODULE_STATE,  # its hooks
    # Its `state_dict` covers what every optimiser has, and a scheduler wraps `step`.
    torch.optim.Optimizer: {*vars(torch.optim.Optimizer([torch.zeros(0)], {})), "step"},
}


def package_of(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def is_run_part(cls: type) -> bool:
    return issubclass(cls, RUN_PARTS) or hasattr(cls, "unsaved")


def users_classes(cls: type) -> list[type]:
    """Those of a class and its bases that are not ours, a framework's or Python's."""
    known = {*OURS, *FRAMEWORKS, *sys.stdlib_module_names} - {"__main__"}
    return [base for base in cls.__mro__ if package_of(base) not in known]


@lru_cache(1024)
def unsaved(cls: type) -> frozenset[str]:
    """The attributes that any base lists as `unsaved`, and SB3's and torch's that are no state."""
    names: set[str] = set()
    for base in cls.__mro__:
        names.update(_NOT_STATE.get(base, ()))
        listed = vars(base).get("unsaved", ())
        names.update([listed] if isinstance(listed, str) else listed)
    return frozenset(names)


def attributes(thing: Any) -> dict[str, Any]:
    """An object's state by name, whether it is in `__dict__`, in a slot or in the class."""
    cls: type = type(thing)
    found = {name: getattr(cls, name) for name in _class_containers(cls)}
    with suppress(AttributeError):
        found |= object.__getattribute__(thing, "__dict__")
    for name, slot in _slots(cls).items():
        with suppress(AttributeError):
            found[name] = slot.__get__(thing)
    if issubclass(cls, Agent) and not users_classes(cls):
        return {"_rng": found.get("_rng")}  # nothing else changes in one of our agents
    skipped = unsaved(cls)
    return {name: value for name, value in found.items() if name not in skipped}


def set_attribute(thing: Any, name: str, value: Any) -> None:
    """Set it with no regard to a frozen dataclass, or to any other `__setattr__`."""
    if slot := _slots(type(thing)).get(name):  # type: ignore[arg-type]
        slot.__set__(thing, value)
    else:
        vars(thing)[name] = value


@lru_cache(1024)
def _slots(cls: type) -> dict[str, MemberDescriptorType]:
    return {
        name: member
        for base in cls.__mro__
        if "__slots__" in vars(base) or base is defaultdict
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType)
    }


@lru_cache(1024)
def _class_containers(cls: type) -> list[str]:
    """A user's callback may fill a `table = {}` that stands in the body of its class."""
    return [
        name
        for base in (users_classes(cls) if is_run_part(cls) else [])
        for name, value in vars(base).items()
        if isinstance(value, dict | list | set | deque | np.ndarray) and not name.startswith("__")
    ]
