"""`Saved` data as tensors: its arrays, and an outline in JSON of all the rest.

The outline lists each `Saved` once. A part that is a `Saved` is written as `[its number]`, an array
as a mapping that says where it is, and a scalar as itself.
"""

import json
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from gravity_env import InputError
from gravity_env.engine.interface import Array
from gravity_env.errors import brief
from gravity_env.storage.tensor_files import Tensors
from gravity_training.storage.saved import LOST, Raw, Saved

OUTLINE = "outline.json"
_POOL = "further arrays"  # the bytes of those that have no tensor of their own
_MAX_TENSORS = 1000  # a file's header lists each, and its size is limited


class Encoded:
    """The `tensors` for a file, and what was `lost` in the state that they hold."""

    def __init__(self, root: Saved):
        self.tensors: Tensors = {}
        self.lost: list[str] = []
        self._pool = bytearray()
        self._numbers: dict[int, int] = {}
        self._waiting: list[tuple[int, Saved, str]] = []
        self._part(root, "")
        entries = {}
        while self._waiting:  # depth first, so that a tensor is named after its first holder
            number, saved, place = self._waiting.pop()
            older = len(self._waiting)
            entries[number] = self._entry(saved, place)
            self._waiting[older:] = reversed(self._waiting[older:])
        text = json.dumps([entries[number] for number in sorted(entries)], separators=(",", ":"))
        self.tensors[OUTLINE] = np.frombuffer(text.encode(), np.uint8)
        self.tensors[_POOL] = np.frombuffer(self._pool, np.uint8)

    def _entry(self, saved: Saved, place: str) -> dict[str, Any]:
        entry: dict[str, Any] = {"kind": saved.kind}
        if saved.kind == LOST:
            self.lost.append(saved.items[0])
        if saved.address:
            entry["address"] = saved.address
        if saved.cls:
            entry["class"] = self._part(saved.cls, place)
        places = [place] * len(saved.items)
        if saved.keys is not None:
            entry["keys"] = [self._part(key, place) for key in saved.keys]
            places = [f"{place}{key[:40]}/" if type(key) is str else place for key in saved.keys]
        if saved.items:
            entry["items"] = list(map(self._part, saved.items, places))
        if saved.attributes:
            entry["attributes"] = {
                name: self._part(part, f"{place}{name}/") for name, part in saved.attributes.items()
            }
        return entry

    def _part(self, part: Any, place: str) -> Any:
        if isinstance(part, Raw):
            return self._array(part.array, place)
        if not isinstance(part, Saved):
            return part
        identity = id(part if part.source is None else part.source)
        if identity not in self._numbers:
            self._numbers[identity] = len(self._numbers)
            self._waiting.append((self._numbers[identity], part, place))
        return [self._numbers[identity]]

    def _array(self, array: Array, place: str) -> dict[str, Any]:
        dtype = array.dtype
        is_finite = dtype.kind == "f" and bool(np.isfinite(array).all())
        is_usual = dtype.kind in "biuf" and dtype.itemsize <= 8 and dtype.isnative
        if is_usual and len(self.tensors) < _MAX_TENSORS:
            name = f"{ascii(place)[1:-1]}{len(self.tensors)}"
            self.tensors[name] = array
            return {"tensor": name, "finite": is_finite}
        start = len(self._pool)
        self._pool += array.tobytes()
        described = {"dtype": dtype_to_descr(dtype), "shape": array.shape}
        return {"bytes": [start, len(self._pool)], "finite": is_finite} | described


def decoded(tensors: Tensors) -> Saved:
    """The root that `Encoded` was given."""
    entries = json.loads(tensors[OUTLINE].tobytes())
    everything = [Saved(entry["kind"], entry.get("address")) for entry in entries]

    def part(written: Any) -> Any:
        if isinstance(written, list):
            return everything[written[0]]
        return Raw(_array(written, tensors)) if isinstance(written, dict) else written

    for saved, entry in zip(everything, entries, strict=True):
        saved.cls = part(entry.get("class"))
        saved.keys = list(map(part, entry["keys"])) if "keys" in entry else None
        saved.items = list(map(part, entry.get("items", ())))
        saved.attributes = {name: part(one) for name, one in entry.get("attributes", {}).items()}
    return everything[0]


def _array(written: dict[str, Any], tensors: Tensors) -> Array:
    if "tensor" in written:
        array = tensors[written["tensor"]]
    else:
        start, end = written["bytes"]
        dtype = descr_to_dtype(written["dtype"])
        array = np.frombuffer(tensors[_POOL][start:end], dtype).reshape(written["shape"])
    return finite(written.get("tensor", _POOL), array) if written["finite"] else array


def finite(name: str, array: Array) -> Array:
    """Refuse an array that was finite when it was saved, and is not now."""
    if not np.isfinite(array).all():
        raise InputError(
            f"its tensor {brief(name)} holds NaN or an infinity. To train on from the run's "
            "agent, begin a new run with start_from."
        )
    return array
