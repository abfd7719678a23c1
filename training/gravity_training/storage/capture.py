"""The changing parts of any object, taken out as plain data and put back into a new one.

Those are its numbers, arrays, tensors and random generators, whatever has a `state_dict`, its
games in progress, and the same within the SB3 objects and the user's own objects that it holds.
"""

import enum
import inspect
import json
import random
import sysconfig
import warnings
from collections import deque
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from gravity_env import Agent, Batch, Game, InputError
from gravity_env.envs.vector import GravityVectorEnv
from gravity_env.errors import GravityWarning

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_FIXED = (Agent, BaseModel, Game, Logger, RolloutBuffer, enum.Enum)
_NOT_STATE = {
    ReplayBuffer: (),
    BaseCallback: ("model", "parent", "locals", "globals"),
    VecEnv: ("class_attributes", "metadata", "reset_infos", "_options", "_seeds"),
    BaseAlgorithm: (
        *("policy_kwargs", "_custom_logger"),
        *("start_time", "_num_timesteps_at_start", "_total_timesteps"),  # of one call of `learn`
    ),
}


class Inner(dict[str, Any]):
    """An object's state. It cannot stand in for the object, only be put into one."""


def attributes_of(thing: object, seen: set[int] | None = None) -> Inner:
    """The state in an object's attributes, but for those that its class lists as `unsaved`."""
    seen = set() if seen is None else seen
    seen.add(id(thing))
    skipped = [n for kind, names in _NOT_STATE.items() if isinstance(thing, kind) for n in names]
    skipped += getattr(type(thing), "unsaved", ())
    found = Inner()
    for name, value in vars(thing).items():
        if name in skipped or value is None or isinstance(value, str):
            continue
        if isinstance(thing, ReplayBuffer) and isinstance(value, np.ndarray):
            found[name] = Inner(filled=value[: thing.size() + thing.optimize_memory_usage])
        elif not (isinstance(state := _state_of(value, seen), Inner) and not state):
            found[name] = state
    return found


def restore_attributes(thing: object, saved: dict[str, Any]) -> None:
    for name, state in saved.items():
        fresh = vars(thing).get(name)
        if fresh is None and isinstance(state, Inner):
            _inexact(f"{type(thing).__name__}.{name} is not made in __init__")
        else:
            vars(thing)[name] = _restored(fresh, state)


def games_of(batch: Batch) -> Inner:
    text = json.dumps(batch.save(), separators=(",", ":"))
    return Inner(slots=np.frombuffer(text.encode(), np.uint8), memories=batch.memories)


def restore_games(games: Batch | GravityVectorEnv, saved: dict[str, Any]) -> Any:
    """Returns what `games.restore` does."""
    shown = games.restore(json.loads(saved["slots"].tobytes()))
    if "memories" in saved:
        _batch_in(games).memories = saved["memories"]
    return shown


def _batch_in(games: Batch | GravityVectorEnv) -> Batch:
    return games if isinstance(games, Batch) else games.batch


def _state_of(thing: Any, seen: set[int]) -> Any:
    """An empty `Inner` stands for what has no state, or was met before."""
    if isinstance(thing, bool | int | float | str | None) and not isinstance(thing, enum.Enum):
        return thing
    if isinstance(thing, np.ndarray | np.generic):
        return thing if thing.dtype.kind in "biuf" else Inner()
    if isinstance(thing, torch.Tensor):
        return Inner() if thing.data_ptr() in seen else thing
    if isinstance(thing, dict):
        plain = all(isinstance(key, str | int) for key in thing)
        return {key: _state_of(part, seen) for key, part in thing.items()} if plain else Inner()
    if isinstance(thing, deque):
        return deque((_state_of(part, seen) for part in thing), thing.maxlen)
    if isinstance(thing, list | tuple):
        parts = [_state_of(part, seen) for part in thing]
        return parts if isinstance(thing, list) else tuple(parts)
    if id(thing) in seen or isinstance(thing, _FIXED):
        return Inner()
    seen.add(id(thing))
    return _object_state(thing, seen)


def _object_state(thing: Any, seen: set[int]) -> Inner:
    match thing:
        case torch.nn.Module():
            weights = thing.state_dict()
            seen.update(one.data_ptr() for one in weights.values() if torch.is_tensor(one))
            own = {k: v for k, v in vars(thing).items() if isinstance(v, torch.optim.Optimizer)}
            return Inner(weights | {f"+{name}": _state_of(one, seen) for name, one in own.items()})
        case _ if hasattr(type(thing), "load_state_dict"):
            return Inner(thing.state_dict())
        case np.random.Generator():
            return Inner(state=thing.bit_generator.state)
        case np.random.RandomState() | torch.Generator():
            return Inner(state=thing.get_state())
        case random.Random():
            return Inner(state=thing.getstate())
        case Batch() | GravityVectorEnv():
            try:
                return games_of(_batch_in(thing))
            except InputError:
                _inexact("its own games have finished slots; give them the autoreset same_step")
        case _ if isinstance(thing, tuple(_NOT_STATE)) or _is_known(thing):
            return attributes_of(thing, seen)
    return Inner()


def _is_known(thing: object) -> bool:
    """Whether it is an object of SB3's or of the user's. Another library's may hold anything."""
    module = inspect.getmodule(type(thing))
    if callable(thing) or not hasattr(thing, "__dict__") or module is None:
        return False
    if module.__name__.startswith(("stable_baselines3.", "sb3_contrib.")):
        return True
    path = getattr(module, "__file__", None)
    is_users = not path.startswith(_INSTALLED) if path else module.__name__ == "__main__"
    return is_users and not module.__name__.startswith(("gravity_env.", "gravity_training."))


def _restored(fresh: Any, saved: Any) -> Any:
    if isinstance(saved, Inner):
        if saved and fresh is not None:
            _restore_object(fresh, saved)
        return fresh
    if isinstance(saved, torch.Tensor) and isinstance(fresh, torch.Tensor):
        if fresh.is_leaf and fresh.requires_grad:  # an optimiser holds it
            fresh.detach().copy_(saved)
            return fresh
        return saved.to(fresh.device)
    if isinstance(saved, dict) and isinstance(fresh, dict):
        parts = {key: _restored(fresh.get(key), part) for key, part in saved.items()}
        fresh.clear()
        fresh.update(parts.items() if type(fresh) is dict else parts)
        return fresh
    if isinstance(saved, list | tuple | deque):
        paired = isinstance(fresh, list | tuple) and len(fresh) == len(saved)
        items = [_restored(fresh[at] if paired else None, part) for at, part in enumerate(saved)]
        if isinstance(saved, deque):
            return deque(items, saved.maxlen)
        return getattr(fresh, "_make", type(saved))(items)
    return saved


def _restore_object(thing: Any, saved: Inner) -> None:
    match thing:
        case np.ndarray():
            thing[: len(saved["filled"])] = saved["filled"]
        case torch.nn.Module():
            thing.load_state_dict({k: v for k, v in saved.items() if not k.startswith("+")})
            restore_attributes(thing, {k[1:]: v for k, v in saved.items() if k.startswith("+")})
        case torch.optim.Optimizer():
            thing.load_state_dict(thing.state_dict() | saved)
        case _ if hasattr(type(thing), "load_state_dict"):
            thing.load_state_dict(dict(saved))
        case np.random.Generator():
            thing.bit_generator.state = saved["state"]
        case np.random.RandomState() | torch.Generator():
            thing.set_state(saved["state"])
        case random.Random():
            thing.setstate(saved["state"])
        case Batch() | GravityVectorEnv():
            restore_games(thing, saved)
        case _:
            restore_attributes(thing, saved)


def _inexact(why: str) -> None:
    warnings.warn(f"A resumed run will differ from an unbroken one: {why}.", GravityWarning, 3)
