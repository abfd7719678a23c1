"""The state of live objects, taken out as `Saved` data.

What the run's setup made is saved so that it can be restored in place, and what was made later so
that it can be built again. docs/own-code.md says what users can rely on.
"""

from typing import Any

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer

from gravity_training.storage import kinds
from gravity_training.storage.attributes import attributes, is_run_part, unsaved
from gravity_training.storage.inventory import Inventory, step_to
from gravity_training.storage.kinds import Kind, Mutable, Value
from gravity_training.storage.saved import (
    DELETED,
    LEFT,
    LOST,
    QUOTED,
    SCALARS,
    CannotSaveError,
    Raw,
    Saved,
)
from gravity_training.storage.sorting import Unsaved, fingerprint

MAX_DEPTH = 120  # of objects within objects, to stay within Python's limit on recursion


def attributes_of(thing: Any, inventory: Inventory | None = None) -> dict[str, Any]:
    """The state in an object's attributes, but for those that its class lists as `unsaved`.

    Only an `inventory` that was taken of `thing` can tell what has changed and cannot be saved.
    """
    if inventory is None or not inventory.is_root(thing):
        inventory = Inventory.of_the_present(thing)
    inventory.end_setup()
    return _Capture(inventory).attributes(thing, type(thing).__name__, 0)


def copy_of(value: Any, name: str) -> Any:
    """Any value as `Saved` data that shares nothing with a setup. Messages call it `name`."""
    return _Capture(Inventory(), is_copy=True).saved(value, name, 0)


class _Capture:
    """One walk over live objects. `name` says where one is, as in `Class.attribute.inner`."""

    def __init__(self, inventory: Inventory, is_copy: bool = False):
        self._inventory = inventory
        self._is_copy = is_copy
        self._seen: dict[int, tuple[Any, Saved]] = {}  # holding an object keeps its id its own
        self._harmless: set[int] = set()

    def saved(self, thing: Any, name: str, depth: int) -> Any:
        if type(thing) in SCALARS or type(thing) is Raw:
            return thing
        if type(thing) is Saved:
            return Saved(QUOTED, items=[thing])
        if id(thing) in self._seen:
            return self._seen[id(thing)][1]
        address = None if self._is_copy else self._inventory.addresses.get(id(thing))
        saved = Saved(LEFT, address, source=None if self._is_copy else thing)
        self._seen[id(thing)] = (thing, saved)
        kind = None
        try:
            if depth > MAX_DEPTH:
                raise CannotSaveError(f"it is nested more than {MAX_DEPTH} deep")
            kind = self._kind_of(thing, address)
            if kind is not None:
                self._take_apart(thing, kind, saved, name, depth + 1)
        except CannotSaveError as error:
            is_constant = address and isinstance(kind, Value) and kind.is_constant
            saved.kind = LEFT if is_constant else LOST
            saved.items = [] if is_constant else [f"{name[:200]} ({error})"]
            saved.cls = saved.keys = None
            saved.attributes = {}
        return saved

    def attributes(self, thing: Any, name: str, depth: int) -> dict[str, Any]:
        address = None if self._is_copy else self._inventory.addresses.get(id(thing))
        name = type(thing).__name__ if is_run_part(type(thing)) and address else name
        found = {}
        for key, value in attributes(thing).items():
            if isinstance(thing, ReplayBuffer) and _has_a_row_for_each_step(value, thing):
                self._keep_first_rows(value, thing)
            if self._is_text_of_setup(value, address, f".{key}"):
                found[key] = Saved(LEFT)
            else:
                found[key] = self.saved(value, f"{name}.{key}", depth)
        names_at_setup = self._inventory.attribute_names.get(address or "", set())
        for key in sorted(names_at_setup - found.keys() - unsaved(type(thing))):  # type: ignore[arg-type]
            found[key] = Saved(DELETED)
        return found

    def _kind_of(self, thing: Any, address: str | None) -> Kind | None:
        """The kind to save an object as, or `None` to leave it to the setup."""
        inventory = self._inventory
        if address and inventory.is_root(thing):
            return None  # it is saved by itself
        kind = inventory.sorter.kind_of(thing, address is None, self._harmless)
        if kind is Unsaved.OPAQUE:
            now = fingerprint(thing)
            if now is not None and now != inventory.fingerprints.get(address or ""):
                what = f"{type(thing).__module__}.{type(thing).__qualname__}"
                raise CannotSaveError(f"of the type {what.removeprefix('builtins.')}")
        if isinstance(kind, Unsaved):
            return None
        if kind is kinds.ARRAY and not address and self._is_view_of_setup(thing):
            return kinds.VIEW
        return kind

    def _take_apart(self, thing: Any, kind: Kind, saved: Saved, name: str, depth: int) -> None:
        saved.kind = kind.name
        if isinstance(kind, Mutable):
            saved.cls = self._class_of(thing, kind, saved.address, name)
            if (keys := kind.keys(thing)) is not None:
                saved.keys = [self.saved(key, name, depth) for key in keys]
        parts = list(kind.parts(thing))
        if kind in (kinds.NAMED, kinds.CODE) and parts[0] not in self._inventory.modules:
            raise CannotSaveError(f"it needs {parts[0]}; import that at the top of your module")
        if kind is kinds.STATE_DICT:
            copying = _Capture(self._inventory, is_copy=True)
            saved.items = [copying.saved(parts[0], f"{name}.state_dict()", depth)]
        else:
            saved.items = [self.saved(part, name, depth) for part in parts]
        if saved.address and kind.holds_objects:
            for index, part in enumerate(parts):
                is_text = type(part) is str
                if is_text and self._is_text_of_setup(
                    part, saved.address, step_to(index, saved.keys)
                ):
                    saved.items[index] = Saved(LEFT)
        if isinstance(kind, Mutable) and kind.has_attributes:
            saved.attributes = self.attributes(thing, name, depth)
        if not saved.address:
            _check_handles(saved, kind)

    def _class_of(self, thing: Any, kind: Mutable, address: str | None, name: str) -> Saved | None:
        """The class from which to build the object. One that the setup made can do without."""
        cls: Saved = self.saved(type(thing), name, 0)
        try:
            kind.check_can_be_made(thing)
        except CannotSaveError:
            if address:
                return None
            raise
        return None if address and cls.kind == LOST else cls

    def _is_text_of_setup(self, value: object, address: str | None, step: str) -> bool:
        """Such text may be a password or a path, which the next process must set for itself."""
        if type(value) is not str or not address:
            return False
        return self._inventory.texts.get((address, step)) == value

    def _is_view_of_setup(self, array: Any) -> bool:
        base = array.base
        if self._is_copy or type(base) is not np.ndarray:
            return False
        return id(base) in self._inventory.addresses and base.flags.c_contiguous

    def _keep_first_rows(self, array: Any, buffer: ReplayBuffer) -> None:
        rows = array[: buffer.size() + buffer.optimize_memory_usage]
        address = None if self._is_copy else self._inventory.addresses.get(id(array))
        saved = Saved(kinds.FIRST_ROWS.name, address, items=[Raw(rows), len(array)])
        saved.source = None if self._is_copy else array
        saved.cls = self.saved(np.ndarray, "", 0)
        self._seen.setdefault(id(array), (array, saved))


def _check_handles(saved: Saved, kind: Kind) -> None:
    """A new object cannot be built again around an open file or the like. A list can omit it."""
    for name, part in saved.attributes.items():
        if _is_left_out(part):
            raise CannotSaveError(f"it was made during the run, with a {name} of its own")
    if kind in kinds.COLLECTIONS or not any(map(_is_left_out, saved.items)):
        return
    if kind is kinds.TUPLE and not all(map(_is_left_out, saved.items[1:])):
        raise CannotSaveError("it is a tuple that mixes data with an open file or the like")
    saved.kind = LEFT  # it is a mere handle too, such as a file's `write`
    saved.cls = None
    saved.items = []


def _is_left_out(part: object) -> bool:
    return type(part) is Saved and part.kind == LEFT and not part.address


def _has_a_row_for_each_step(value: Any, buffer: ReplayBuffer) -> bool:
    return type(value) is np.ndarray and value.shape[:2] == (buffer.buffer_size, buffer.n_envs)
