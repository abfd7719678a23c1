"""A digest of all that goes into a function's compiled code, for the name that it is cached under.

Numba notices edits to the function's own file only, and would go on running old rules. The digest
follows the function's globals into the functions, tables and constants that they name, wherever
those are. It covers the objects in memory as well as their files, since a file may have been edited
after it was imported.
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
_COMPILER_FILES = {str(Path(__file__).with_name(name)) for name in ("compiler.py", "internals.py")}


def fingerprint(function: FunctionType, settings: tuple[Any, ...]) -> str:
    """The SHA-256, in hex, of a function, all that it uses, and the compiler's `settings`."""
    walker = _Walker()
    parts = list(walker.parts((function, settings, _VERSIONS)))
    digest = hashlib.sha256(repr(parts).encode())

    # Sorting by the ends of the paths gives the same order wherever the package is installed.
    paths = sorted(walker.files | _COMPILER_FILES, key=lambda path: Path(path).parts[::-1])
    for path in paths:
        with suppress(OSError):  # a function that was typed at a prompt has no file
            digest.update(Path(path).read_bytes())
    return digest.hexdigest()


class _Walker:
    """One walk over the objects that a function uses. `files` collects their source files."""

    def __init__(self) -> None:
        self.files: set[str] = set()
        self._seen: dict[Any, int] = {}

    def parts(self, thing: Any, names: Sequence[str] = ()) -> Iterator[object]:
        """Yield values whose `repr` tells `thing` from any other object.

        Of a module, only the attributes in `names` are followed.
        """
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
                yield from self.parts(_look_up(vars(thing), names), names)
        elif isinstance(thing, EnumMeta):
            yield list[Any](thing)
        elif isinstance(thing, type):
            yield thing.__qualname__, getattr(thing, "_fields", ())
            yield from self.parts(getattr(thing, "_field_defaults", None))
        elif isinstance(thing, FunctionType):
            yield from self._function_parts(thing)
        elif hasattr(thing, "__wrapped__"):  # a compiled function or an intrinsic
            yield from self.parts((thing.__wrapped__, getattr(thing, "targetoptions", None)))
        elif type(thing).__module__ == f"{__package__}.compiler":
            # A `Routine`, reached only because a record's field has the same name. Its `repr`
            # differs in each process, so it is left out.
            yield "a routine"
        else:
            yield thing

    def _function_parts(self, function: FunctionType) -> Iterator[object]:
        code = function.__code__
        if _is_library(function.__module__ or ""):
            yield function.__module__, function.__qualname__
        elif not self._is_new(function):
            yield self._seen[function]
        else:
            self.files.add(code.co_filename)
            names = _names_used(code)
            cells = [cell.cell_contents for cell in function.__closure__ or ()]
            used = (code, function.__defaults__, cells, _look_up(function.__globals__, names))
            yield from self.parts(used, names)

    def _is_new(self, key: Any) -> bool:
        """Whether the walk meets `key` for the first time. Keys are numbered in that order."""
        is_new = key not in self._seen
        self._seen.setdefault(key, len(self._seen))
        return is_new


def _names_used(code: CodeType) -> list[str]:
    """The globals and attributes that some code, or a function inside it, names."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _names_used(constant)
    return names


def _look_up(namespace: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace}


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
