"""`Saved` data, put back into live objects."""

from typing import Any

from gravity_env import InputError
from gravity_training.storage import kinds, migrations
from gravity_training.storage.attributes import attributes, set_attribute, unsaved
from gravity_training.storage.inventory import Inventory, items_by_step, step_to
from gravity_training.storage.kinds import Kind, Mutable, Value
from gravity_training.storage.saved import DELETED, LEFT, LOST, QUOTED, SCALARS, Raw, Saved

_ABSENT: Any = object()  # stands for an object that the setup has not made, or not yet


def restore_attributes(
    thing: Any, saved: dict[str, Any], inventory: Inventory | None = None
) -> None:
    """Make `thing`, fresh from its setup, go on from what `attributes_of` gave.

    It may be called again after a later stage of the setup, and then restores what that made too.
    """
    if inventory is None or not inventory.is_root(thing):
        inventory = Inventory.of_the_present(thing)
    # The roots share what they restore, until one of them is restored anew.
    if id(thing) in inventory.restored:
        inventory.restored = {}
    inventory.restored[id(thing)] = (saved, thing)
    _Restoring(inventory).attributes(thing, saved)


def built(saved: Any) -> Any:
    """The value that `copy_of` was given."""
    return _Restoring(Inventory()).restored(saved, _ABSENT)


def advice(lost: str) -> str:
    """What to say of something that changed and could not be saved."""
    return (
        f"{lost} changed, and cannot be saved. If the run does not depend on it, list the "
        "attribute in its class's `unsaved`; or else give the class `state_dict` and "
        "`load_state_dict`."
    )


class _Restoring:
    """One walk over saved data. `live` is what lies in a saved object's place now."""

    def __init__(self, inventory: Inventory):
        self._inventory = inventory
        self._filled: set[int] = set()
        self._harmless: set[int] = set()

    def restored(self, saved: Any, live: Any) -> Any:
        inventory = self._inventory
        if type(saved) is str:
            inventory.disown(saved)
        if type(saved) in SCALARS or type(saved) is Raw:
            return saved
        if type(saved) is not Saved:
            return migrations.restored(None if live is _ABSENT else live, saved)
        if id(saved) in inventory.restored:
            return inventory.restored[id(saved)][1]
        if saved.kind == LOST:
            raise InputError(f"the run would not go on as it was. {advice(saved.items[0])}")
        if saved.kind == QUOTED:
            return saved.items[0]
        if saved.kind == LEFT:
            return inventory.objects.get(saved.address or "", live)
        kind = kinds.BY_NAME[saved.kind]
        if isinstance(kind, Value) and kind.is_constant and saved.address in inventory.objects:
            return inventory.objects[saved.address]
        target = self._target(saved, kind, live)
        if target is _ABSENT and saved.address and self._needs_setup(saved):
            return live
        if isinstance(kind, Value):
            return self._value(saved, kind, target)
        return self._mutable(saved, kind, target)

    def attributes(self, thing: Any, saved: dict[str, Any]) -> None:
        present = attributes(thing)
        skipped = unsaved(type(thing))  # type: ignore[arg-type]
        for name, part in saved.items():
            if name in skipped:
                continue
            if isinstance(part, Saved) and part.kind == DELETED:
                vars(thing).pop(name, None)
                continue
            live = present.get(name, _ABSENT)
            value = self.restored(part, live)
            if value is not live and value is not _ABSENT:
                set_attribute(thing, name, value)

    def _target(self, saved: Saved, kind: Kind, live: Any) -> Any:
        """This process's own copy of an object that the setup made."""
        if not saved.address:
            return _ABSENT
        target = self._inventory.objects.get(saved.address, live)
        if target is _ABSENT or type(target) in SCALARS or id(target) in self._filled:
            return _ABSENT
        found = self._inventory.sorter.kind_of(target, False, self._harmless)
        if found is not (kinds.ARRAY if kind is kinds.FIRST_ROWS else kind):
            return _ABSENT
        return target if isinstance(kind, Value) or kind.fits(target, saved) else _ABSENT

    def _needs_setup(self, saved: Saved) -> bool:
        """Whether it cannot be built, since it or a part of it is for the setup to make."""
        waiting = [saved]
        seen = {id(saved)}
        while waiting:
            one = waiting.pop()
            if one is not saved and one.address in self._inventory.objects:
                continue
            is_mutable = isinstance(kinds.BY_NAME.get(one.kind), Mutable)
            if one.kind == LEFT or (is_mutable and one.cls is None):
                return True
            parts = [part for part in one.parts() if id(part) not in seen]
            seen.update(map(id, parts))
            waiting += parts
        return False

    def _value(self, saved: Saved, kind: Value, target: Any) -> Any:
        items = self._items(saved, kind, target)
        if id(saved) in self._inventory.restored:  # a cycle has led back to it
            return self._inventory.restored[id(saved)][1]
        if target is not _ABSENT and _are_same(items, list(kind.parts(target))):
            return self._remember(saved, target)
        if any(item is _ABSENT for item in items):
            return _ABSENT
        value = kind.build(*items)
        self._inventory.disown(value)
        return self._remember(saved, value)

    def _mutable(self, saved: Saved, kind: Mutable, target: Any) -> Any:
        thing = target
        if target is _ABSENT:
            if (cls := self.restored(saved.cls, _ABSENT)) is _ABSENT:
                return _ABSENT
            thing = kind.empty(cls, saved)
            self._inventory.disown(thing)
        self._filled.add(id(thing))
        self._remember(saved, thing)
        if saved.attributes:
            self.attributes(thing, saved.attributes)
        items = self._items(saved, kind, target)
        if saved.keys is None:
            kind.fill(thing, None, [item for item in items if item is not _ABSENT])
            return thing
        keys = [self.restored(key, _ABSENT) for key in saved.keys]
        pairs = [pair for pair in zip(keys, items, strict=True) if not _has_absent(pair)]
        kind.fill(thing, [key for key, _ in pairs], [item for _, item in pairs])
        return thing

    def _items(self, saved: Saved, kind: Kind, target: Any) -> list[Any]:
        if target is _ABSENT:
            return [self.restored(item, _ABSENT) for item in saved.items]
        present = dict(items_by_step(kind, target))
        return [
            self.restored(item, present.get(step_to(index, saved.keys), _ABSENT))
            for index, item in enumerate(saved.items)
        ]

    def _remember(self, saved: Saved, thing: Any) -> Any:
        self._inventory.restored[id(saved)] = (saved, thing)
        return thing


def _has_absent(things: tuple[Any, ...]) -> bool:
    return any(thing is _ABSENT for thing in things)


def _are_same(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(
        one is other or (type(one) is type(other) and type(one) in SCALARS and one == other)
        for one, other in zip(first, second, strict=True)
    )
