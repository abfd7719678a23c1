"""`resume.safetensors`: nested plain data. Its arrays are tensors, and its outline is one too."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gravity_env import InputError
from gravity_env.errors import brief
from gravity_env.storage import tensor_files
from gravity_env.storage.formats import Contents, Format
from gravity_env.storage.tensor_files import Tensors, under
from gravity_training.storage.capture import Inner

_OUTLINE = "outline.json"
_SEQUENCES = {"list": list, "tuple": tuple}


def write(path: Path, state: dict[str, Any]) -> None:
    tensors: Tensors = {}
    outline = json.dumps(_outline(state, "", tensors))
    tensors[_OUTLINE] = np.frombuffer(outline.encode(), np.uint8)
    tensor_files.write(path, tensors, FORMAT.header)


def read(path: Path) -> dict[str, Any]:
    with tensor_files.opened(path, FORMAT) as file:
        contents: Contents = file.metadata | {"tensors": file.tensors()}
    with blaming(path):
        if outline := contents["tensors"].get(_OUTLINE, np.empty(0)).tobytes():
            contents["state"] = _filled(json.loads(outline), contents["tensors"])
        return dict(FORMAT.upgraded(contents, "it")["state"])


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Whatever the block finds that does not fit is the fault of the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {path}: {error}") from None
    except (LookupError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        reason = " ".join(repr(error).split())[:400]
        raise InputError(f"{path} is damaged, or its run's code has changed: {reason}") from None


def _outline(part: Any, place: str, tensors: Tensors) -> Any:
    if isinstance(part, np.ndarray | np.generic | torch.Tensor):
        array = part.detach().cpu().numpy() if isinstance(part, torch.Tensor) else np.asarray(part)
        while place in tensors:
            place += "'"
        tensors[place] = array
        kind = "tensor" if torch.is_tensor(part) else "array" if part is array else "number"
        return {kind: place, "finite": bool(np.isfinite(array).all())}
    if isinstance(part, dict):
        pairs = [[k, _outline(v, f"{place}/{k}".lstrip("/"), tensors)] for k, v in part.items()]
        return {"object" if isinstance(part, Inner) else "dict": pairs}
    if isinstance(part, list | tuple | deque):
        items = [_outline(item, f"{place}/{at}", tensors) for at, item in enumerate(part)]
        if isinstance(part, deque):
            return {"deque": items, "most": part.maxlen}
        return {"list" if isinstance(part, list) else "tuple": items}
    if not isinstance(part, bool | int | float | str | None):
        raise InputError(f"A run's state holds plain data, and {place} is {brief(part)}.")
    return part


def _filled(outline: Any, tensors: Tensors) -> Any:
    if not isinstance(outline, dict):
        return outline
    kind, content = next(iter(outline.items()))
    if kind in ("tensor", "array", "number"):
        array = _finite(content, tensors[content]) if outline["finite"] else tensors[content]
        return torch.tensor(array) if kind == "tensor" else array if kind == "array" else array[()]
    if kind in ("object", "dict"):
        pairs = {key: _filled(part, tensors) for key, part in content}
        return Inner(pairs) if kind == "object" else pairs
    items = [_filled(item, tensors) for item in content]
    return deque(items, outline["most"]) if kind == "deque" else _SEQUENCES[kind](items)


def _finite(name: str, array: Any) -> Any:
    if not np.isfinite(array).all():
        raise InputError(
            f"its tensor {brief(name)} holds NaN or an infinity. To train on from the run's "
            "agent, begin a new run with start_from."
        )
    return array


def _from_version_1(metadata: Contents) -> Contents:
    """Release 0.1.0 kept its notes in the metadata, and had only its own five algorithms."""
    notes = json.loads(metadata["learner"])
    tensors = {name: _finite(name, array) for name, array in metadata["tensors"].items()}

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


def _from_version_2(contents: Contents) -> Contents:
    """The learner held the callbacks, and each wrapper lay between two of the trainer's own.

    `run/migration.py` does the rest, once there is a learner.
    """
    state = contents["state"]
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


FORMAT = Format(
    "run state", migrations=(_from_version_1, _from_version_2), version_key="format_version"
)
