"""The run states of versions 1 and 2, which held only numbers, arrays and plain containers.

They did not say of what kind an object is, so `restored` goes by the live object that it fills.
"""

import json
import random
import warnings
from collections import deque
from typing import Any

import numpy as np
import torch
from gymnasium import Space

from gravity_env import Batch
from gravity_env.envs.vector import GravityVectorEnv
from gravity_env.errors import GravityWarning
from gravity_env.storage.formats import Contents
from gravity_env.storage.tensor_files import Tensors, under
from gravity_training.storage.attributes import unsaved
from gravity_training.storage.games import restore_games
from gravity_training.storage.outline import OUTLINE, finite


class Inner(dict[str, Any]):
    """An object's state. It cannot stand in for the object, only be put into one."""


def from_version_1(metadata: Contents) -> Contents:
    """Release 0.1.0 kept its notes in the metadata, and had only its own five algorithms."""
    notes = json.loads(metadata["learner"])
    tensors = {name: finite(name, array) for name, array in metadata["tensors"].items()}

    def module(prefix: str) -> Inner:
        return Inner({name: torch.tensor(array) for name, array in under(prefix, tensors).items()})

    moments = {int(name.split("/")[1]) for name in tensors if name.startswith("optimizer/")}
    optimizer = Inner(state={index: dict(module(f"optimizer/{index}")) for index in moments})
    learner = Inner(timesteps=notes["timesteps"], network=module("network"), optimizer=optimizer)
    if "games" in notes:
        league = under("league", tensors)
        places = sorted({int(name.split("/")[0]) for name in league if "/" in name})
        snapshots = [under(str(place), league) for place in places]
        counts = {"games": league["games"], "losses": league["losses"], "snapshots": snapshots}
        slots = np.frombuffer(json.dumps(notes["games"]).encode(), np.uint8)
        learner["_games"] = Inner(league=counts | notes["league"], games={"slots": slots})
        learner["model"] = Inner(num_timesteps=notes["timesteps"], _n_updates=notes["updates"])
    if replay := under("replay", tensors):
        position, (size, slots) = notes["replay_position"], replay["dones"].shape
        buffer = Inner({name: Inner(filled=array) for name, array in replay.items()})
        target = Inner({f"network.{name}": one for name, one in module("target").items()})
        buffer.update(pos=position, full=size > position)
        learner["model"].update(
            replay_buffer=buffer, q_net_target=target, _n_calls=notes["timesteps"] // slots
        )
    return {"state": {"learner": learner, "counters": json.loads(metadata["counters"])}}


def from_version_2(contents: Contents) -> Contents:
    """The learner held the callbacks, and each wrapper lay between two of the trainer's own.

    `run/migration.py` does the rest, once there is a learner.
    """
    if "state" in contents:  # it has come from version 1
        state = contents["state"]
    else:
        tensors = contents["tensors"]
        state = _filled(json.loads(tensors[OUTLINE].tobytes()), tensors)
    counters = state["counters"]
    counters["events_size"] = counters.pop("log_sizes")[1]
    learner = state.get("learner", {})
    callbacks = learner.pop("_callbacks", {}).get("members", [])
    learner.get("model", {}).pop("env", None)
    holder, key = learner, "_wrapped"
    while key in holder:
        wrapper = holder[key] = holder[key]["venv"]
        inside = wrapper.pop("venv", {})
        if "venv" in inside:
            wrapper["venv"] = inside["venv"]
        holder, key = wrapper, "venv"
    return {"state": state | {"callbacks": callbacks, "is_older": True}}


def _filled(outline: Any, tensors: Tensors) -> Any:
    if not isinstance(outline, dict):
        return outline
    kind, content = next(iter(outline.items()))
    if kind in ("tensor", "array", "number"):
        array = finite(content, tensors[content]) if outline["finite"] else tensors[content]
        return torch.tensor(array) if kind == "tensor" else array if kind == "array" else array[()]
    if kind in ("object", "dict"):
        pairs = {key: _filled(part, tensors) for key, part in content}
        return Inner(pairs) if kind == "object" else pairs
    items = [_filled(item, tensors) for item in content]
    if kind == "deque":
        return deque(items, outline["most"])
    return {"list": list, "tuple": tuple}[kind](items)


def restored(fresh: Any, saved: Any) -> Any:
    """The value for a place that holds `fresh` now, which is filled in place where it can be."""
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
        parts = {key: restored(fresh.get(key), part) for key, part in saved.items()}
        fresh.clear()
        fresh.update(parts.items() if type(fresh) is dict else parts)
        return fresh
    if isinstance(saved, list | tuple | deque):
        paired = isinstance(fresh, list | tuple) and len(fresh) == len(saved)
        items = [restored(fresh[at] if paired else None, part) for at, part in enumerate(saved)]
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
            _restore_attributes(thing, {k[1:]: v for k, v in saved.items() if k.startswith("+")})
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
        case Space():  # its generator was seeded anew before each update, or never used
            pass
        case Batch() | GravityVectorEnv():
            restore_games(thing, saved)
        case _:
            _restore_attributes(thing, saved)


def _restore_attributes(thing: Any, saved: dict[str, Any]) -> None:
    for name, state in saved.items():
        fresh = vars(thing).get(name)
        if fresh is None and isinstance(state, Inner):
            warnings.warn(
                "A resumed run will differ from an unbroken one: the release that saved it did not "
                f"keep enough of {type(thing).__name__}.{name}, which is not made in __init__.",
                GravityWarning,
                stacklevel=2,
            )
        elif name not in unsaved(type(thing)):  # type: ignore[arg-type]
            vars(thing)[name] = restored(fresh, state)
