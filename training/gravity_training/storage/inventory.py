"""`Inventory`: the objects that a run's setup made, which a resumed run's setup makes again."""

import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

from gravity_training.storage.attributes import attributes
from gravity_training.storage.kinds import Kind, Mutable
from gravity_training.storage.saved import SCALARS, CannotSaveError
from gravity_training.storage.sorting import Sorter, Unsaved, fingerprint


class Inventory:
    """Each object has an address: the way to it when it was first seen, which is the same in every
    process of a run. So a resumed run finds the object to restore wherever it has moved since.

    Call `take` after each stage of the setup, whether the run is new or resumed, and before the
    state is restored.
    """

    def __init__(self) -> None:
        self.sorter = Sorter()
        self.roots: tuple[Any, ...] = ()
        self.modules = frozenset(sys.modules)  # those that a resumed run will have loaded too
        self.objects: dict[str, Any] = {}
        self.addresses: dict[int, str] = {}
        self.fingerprints: dict[str, object] = {}
        self.attribute_names: dict[str, set[str]] = {}
        self.texts: dict[tuple[str, str], str] = {}  # by the address of their holder, and a step
        self.restored: dict[int, tuple[Any, Any]] = {}  # by id: each `Saved`, and what it became
        self._not_from_setup: dict[int, Any] = {}
        self._stage = 0

    @classmethod
    def of_the_present(cls, thing: Any) -> "Inventory":
        """For an object that nobody watched from its start, any of whose text may have changed."""
        inventory = cls()
        inventory.take(thing)
        inventory.texts.clear()
        return inventory

    def take(self, *roots: Any) -> None:
        """Note what the setup has made within `roots` since the last call."""
        self._stage += 1
        if self._stage == 1:
            self.modules = frozenset(sys.modules)
        self.roots = roots
        self.restored = {}
        for root in roots:
            self.sorter.add_users_code(type(root))
        waiting = deque((f"{self._stage}:{number}", root) for number, root in enumerate(roots))
        seen: dict[int, Any] = {}
        harmless: set[int] = set()
        while waiting:
            place, thing = waiting.popleft()
            if id(thing) in seen:
                continue
            seen[id(thing)] = thing
            for step, part in self._note(thing, place, harmless).items():
                if type(part) not in SCALARS:
                    waiting.append((place + step, part))
                elif type(part) is str and id(part) not in self._not_from_setup:
                    self.texts[self.addresses.get(id(thing), ""), step] = part

    def end_setup(self) -> None:
        """Let go of what restoring needed, which may be as large as the run's whole state."""
        self.restored = {}
        self._not_from_setup = {}

    def is_root(self, thing: object) -> bool:
        return any(thing is root for root in self.roots)

    def disown(self, thing: object) -> None:
        """Note that `thing` came from a saved state, so the next process's setup will lack it."""
        self._not_from_setup[id(thing)] = thing

    def _note(self, thing: Any, place: str, harmless: set[int]) -> dict[str, Any]:
        """Give an object its address, and return its parts by their steps."""
        if id(thing) not in self.addresses and id(thing) not in self._not_from_setup:
            self.addresses[id(thing)] = place
            self.objects[place] = thing
        address = self.addresses.get(id(thing))
        kind = None if self.is_root(thing) else self.sorter.kind_of(thing, not address, harmless)
        if isinstance(kind, Unsaved):
            if kind is Unsaved.OPAQUE and address:
                self.fingerprints[address] = fingerprint(thing)
            return {}
        parts = {} if kind is None else dict(items_by_step(kind, thing))
        if kind is None or (isinstance(kind, Mutable) and kind.has_attributes):
            found = attributes(thing)
            parts |= {f".{name}": value for name, value in found.items()}
            if address and found:
                self.attribute_names.setdefault(address, set()).update(found)
        return parts


def items_by_step(kind: Kind, thing: Any) -> Iterator[tuple[str, Any]]:
    """The live objects and scalars that a container holds, each with the step that leads to it."""
    if not kind.holds_objects:
        return
    keys = kind.keys(thing) if isinstance(kind, Mutable) else None
    try:
        for index, item in enumerate(kind.parts(thing)):
            yield step_to(index, keys), item
    except CannotSaveError:
        return


def step_to(index: int, keys: list[Any] | None) -> str:
    """A mapping's item is known by its key if that is a scalar, and else by its position."""
    if keys is not None and type(keys[index]) in SCALARS:
        return f"[{keys[index]!r}]"
    return f"#{index}"
