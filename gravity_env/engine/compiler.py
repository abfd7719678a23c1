"""The five ways in which this package uses Numba.

`inlined`, `compiled` and `vectorised` mark functions for other compiled code; called from Python,
they run as plain Python. `entry` marks one that Python calls. `routine` marks one that is called
through its address, which is how code written once for all games reaches a game's rules,
observations and bots. Entries and routines are compiled on first use and cached on disk.
"""

import hashlib
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core.registry import CPUDispatcher

from gravity_env.engine.pipeline import GamePipeline, VectorPipeline

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any
"""One element of a NumPy structured array. Compiled code passes it by reference."""

FLOATS = types.CPointer(types.float32)

_PACKAGE = Path(__file__).parent.parent
# Without the runtime there is no reference counting, and no allocation either.
_LEAN: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "pipeline_class": GamePipeline}


class _Inner(CPUDispatcher):  # type: ignore[misc]
    """Compiled with no way in from Python, which saves a fifth of the compiling."""

    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)


def _inner(function: Function, **options: Any) -> Function:
    jit = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_LEAN | options)
    dispatcher = jit(function)
    dispatcher.__class__ = _Inner
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile a small function into each of its callers."""
    return _inner(function, forceinline=True)


def compiled(function: Function) -> Function:
    """Compile a function that is too large to inline, or that calls itself."""
    return _inner(function)


def vectorised(function: Function) -> Function:
    """Compile a function whose loops have independent passes, for vector instructions to share."""
    return _inner(function, pipeline_class=VectorPipeline)


def entry(function: Function) -> Function:
    """Compile a function for Python to call. It releases the GIL and checks no bounds."""
    jit = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_LEAN)
    return cast(Function, jit(_stamped(function)))


class Routine:
    """A compiled function with a C address, for `intrinsics.call`. It returns an int64."""

    def __init__(self, function: Callable[..., int], arguments: tuple[Any, ...], allocates: bool):
        self._function, self._arguments, self._allocates = function, arguments, allocates

    @cached_property
    def _code(self) -> Any:
        kinds = (numba.from_dtype(a) if isinstance(a, np.dtype) else a for a in self._arguments)
        options = _LEAN | {"_nrt": self._allocates, "forceinline": True}  # into its C wrapper
        return numba.cfunc(types.int64(*kinds), cache=True, **options)(_stamped(self._function))

    @property
    def address(self) -> int:
        """Where the code lies in this process. Reading it compiles the routine."""
        return int(self._code.address)


def routine(*arguments: Any, allocates: bool = False) -> Callable[[Callable[..., int]], Routine]:
    """Make a `Routine` whose arguments have the given NumPy dtypes or Numba types."""
    return lambda function: Routine(function, arguments, allocates)


def _stamped(function: Function) -> Function:
    """Put a digest of the code that `function` may call into the name that it is cached under.

    Numba notices edits to the function's own file only, and would go on running old rules.
    """
    folder = Path(function.__code__.co_filename).parent
    digests = [_digest(path) for path in (_PACKAGE / "engine", _PACKAGE / "games", folder)]
    settings = f"{digests} {numba.config.BOUNDSCHECK}"
    function.__qualname__ += "_" + hashlib.sha256(settings.encode()).hexdigest()[:10]
    return function


@cache
def _digest(folder: Path) -> str:
    sources = sorted(folder.glob("**/*.py" if folder.is_relative_to(_PACKAGE) else "*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
