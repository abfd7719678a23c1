"""A digest of all that goes into a function's compiled code, for the name that it is cached under.

Numba notices edits to the function's own file only, and would go on running old rules. This follows
the function's globals into the functions, tables and constants that they name, wherever those are.
It reads the objects as well as their files, which may have been edited since they were imported.
"""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import EnumMeta
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
_VERSIONS = (llvmlite.__version__, numba.__version__, np.__version__)
_COMPILER = {str(Path(__file__).with_name(name)) for name in ("compiler.py", "internals.py")}


def fingerprint(function: FunctionType, settings: tuple[Any, ...]) -> str:
    reader = _Reader()
    digest = hashlib.sha256(repr(list(reader.parts((function, settings, _VERSIONS)))).encode())
    for path in sorted(reader.files | _COMPILER, key=lambda path: Path(path).parts[::-1]):
        with suppress(OSError):  # a function that was typed at a prompt has no file
            digest.update(Path(path).read_bytes())
    return digest.hexdigest()


class _Reader:
    def __init__(self) -> None:
        self.files: set[str] = set()
        self._seen: dict[Any, int] = {}

    def parts(self, thing: Any, names: Sequence[str] = ()) -> Iterator[object]:
        """Values whose text tells `thing` from any other. A module is read for `names` only."""
        yield type(thing).__name__
        if isinstance(thing, tuple | list):
            yield len(thing), getattr(thing, "_fields", ())
            for item in thing:
                yield from self.parts(item, names)
        elif isinstance(thing, dict):
            yield from self.parts(list(thing.items()), names)
        elif isinstance(thing, set | frozenset):
            yield sorted(map(repr, thing))
        elif isinstance(thing, np.ndarray | np.generic):
            yield thing.dtype, thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
        elif isinstance(thing, CodeType):
            yield thing.co_code, thing.co_names, thing.co_varnames, thing.co_exceptiontable
            yield from self.parts(thing.co_consts)
        elif isinstance(thing, ModuleType):
            yield thing.__name__
            if not _is_library(thing.__name__) and self._is_new((thing, *names)):
                yield from self.parts(_named(vars(thing), names), names)
        elif isinstance(thing, EnumMeta):
            yield list[Any](thing)
        elif isinstance(thing, type):
            yield thing.__qualname__, getattr(thing, "_fields", ())
            yield from self.parts(getattr(thing, "_field_defaults", None))
        elif isinstance(thing, FunctionType):
            yield from self._function(thing)
        elif hasattr(thing, "__wrapped__"):  # a compiled function or an intrinsic
            yield from self.parts((thing.__wrapped__, getattr(thing, "targetoptions", None)))
        elif type(thing).__module__ == f"{__package__}.compiler":
            # A `Routine` that shares its name with a field. Its own text differs in each process.
            yield "a routine"
        else:
            yield thing

    def _function(self, function: FunctionType) -> Iterator[object]:
        code = function.__code__
        if _is_library(function.__module__ or ""):
            yield function.__module__, function.__qualname__
        elif not self._is_new(function):
            yield self._seen[function]
        else:
            self.files.add(code.co_filename)
            names, cells = _names(code), [cell.cell_contents for cell in function.__closure__ or ()]
            used = (code, function.__defaults__, cells, _named(function.__globals__, names))
            yield from self.parts(used, names)

    def _is_new(self, key: Any) -> bool:
        is_new = key not in self._seen
        self._seen.setdefault(key, len(self._seen))
        return is_new


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that some code, or a function inside it, names."""
    inside = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for inner in inside for name in _names(inner))]


def _named(namespace: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace}


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
