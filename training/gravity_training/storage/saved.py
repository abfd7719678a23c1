"""`Saved`: one object of a run's state, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gravity_env.engine.interface import Array

SCALARS = frozenset({type(None), bool, int, float, str})  # these types stand for themselves

# Beside the kinds in kinds.py, a `Saved` may have one of these.
LEFT = "left"  # it is not saved, and stays as the resumed run's setup makes it
LOST = "lost"  # it changed and could not be saved; its one item says what and why
DELETED = "deleted"  # an attribute that the setup made, and the run deleted
QUOTED = "quoted"  # its one item is a `Saved` that a `state_dict` gave, and must get back as it is


class CannotSaveError(Exception):
    """Its message says why, as in "it is a generator"."""


@dataclass(frozen=True, eq=False)
class Raw:
    """An array that goes into the file as it is."""

    array: Array


@dataclass(eq=False, slots=True)
class Saved:
    """Its parts are scalars, `Raw` arrays and other `Saved`, which may be shared or form cycles."""

    kind: str
    address: str | None = None  # in the `Inventory`; an object that was made later has none
    cls: "Saved | None" = None
    keys: list[Any] | None = None  # of a mapping, one for each item
    items: list[Any] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    source: Any = None  # the live object, by which the file finds what was captured twice

    def parts(self) -> Iterator["Saved"]:
        for part in (self.cls, *(self.keys or ()), *self.items, *self.attributes.values()):
            if isinstance(part, Saved):
                yield part
