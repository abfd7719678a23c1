"""The five ways in which this package uses Numba.

`inlined`, `compiled` and `vectorised` mark functions for other compiled code; called from Python,
they run as plain Python. `entry` marks one that Python calls. `routine` marks one that is called
through its address, which is how code written once for all games reaches a game's rules,
observations and bots. Entries and routines are compiled on first use, and cached on disk if they
come from a file.
"""

import logging
from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, NoReturn, TypeVar, cast

import numba
import numpy as np
from numba import extending, types

from gravity_env.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any
"""One element of a NumPy structured array. Compiled code passes it by reference."""

FLOATS = types.CPointer(types.float32)  # the type of a routine's `out`


class _PlainCompiler:
    """Numba's public interface alone: the same results, but slower, and with no cache."""

    def inner(self, function: Any, inline: bool, vectorise: bool) -> Any:
        return numba.njit(error_model="numpy", forceinline=inline)(function)

    def entry(self, function: Any) -> Any:
        return numba.njit(error_model="numpy", nogil=True)(function)

    def routine(self, function: Any, signature: Any, allocates: bool) -> Any:
        return numba.cfunc(signature, error_model="numpy")(function)


class _NoCompiler:
    """Stands in while NUMBA_DISABLE_JIT is set. The package imports, and refuses to play."""

    def entry(self, function: Any) -> Any:
        return self._refuse

    def _refuse(self, *_: Any) -> NoReturn:
        raise InputError(
            "gravity-env cannot run while NUMBA_DISABLE_JIT is set, since its compiled functions "
            "call each other by address. Unset the variable."
        )

    inner = routine = _refuse


def _best_compiler() -> Any:
    if numba.config.DISABLE_JIT:
        return _NoCompiler()
    try:
        from gravity_env.engine.internals import TunedCompiler

        return TunedCompiler()
    except Exception as error:
        logging.getLogger("gravity_env").warning(
            f"gravity-env does not know the insides of Numba {numba.__version__} ({error!r}), so "
            "it runs slower and compiles in every process. Numba 0.68 avoids that."
        )
        return _PlainCompiler()


_compiler = _best_compiler()


class _Inner:
    """A function that compiled code sees as compiled, and Python as it was written."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], inline: bool, vectorise: bool):
        update_wrapper(self, function)
        self.targetoptions = {"forceinline": inline, "vectorise": vectorise}

    def __call__(self, *arguments: Any) -> Any:
        return self.__wrapped__(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        return _compiler.inner(self.__wrapped__, *self.targetoptions.values())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "dispatcher"}


extending.typeof_impl.register(_Inner, lambda inner, _: numba.typeof(inner.dispatcher))


def inlined(function: Function) -> Function:
    """Compile a small function into each of its callers."""
    return cast(Function, _Inner(function, inline=True, vectorise=False))


def compiled(function: Function) -> Function:
    """Compile a function that is too large to inline, or that is part of a recursion."""
    return cast(Function, _Inner(function, inline=False, vectorise=False))


def vectorised(function: Function) -> Function:
    """Compile a function whose loops have independent passes, for vector instructions to share."""
    return cast(Function, _Inner(function, inline=False, vectorise=True))


def entry(function: Function) -> Function:
    """Compile a function for Python to call. It releases the GIL and checks no bounds."""
    return cast(Function, _compiler.entry(function))


class Routine:
    """A compiled function with a C address, for `intrinsics.call`. It returns an int64."""

    def __init__(self, function: Callable[..., int], arguments: tuple[Any, ...], allocates: bool):
        self.function, self.arguments, self._allocates = function, arguments, allocates

    @cached_property
    def _code(self) -> Any:
        kinds = (numba.from_dtype(a) if isinstance(a, np.dtype) else a for a in self.arguments)
        try:
            return _compiler.routine(self.function, types.int64(*kinds), self._allocates)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"Numba cannot compile the routine {self.place}: {error}") from error

    @property
    def place(self) -> str:
        """Its name, file and line, for messages."""
        code = self.function.__code__
        return f"{code.co_name} ({code.co_filename}, line {code.co_firstlineno})"

    @property
    def address(self) -> int:
        """Where the code lies in this process. Reading it compiles the routine."""
        return int(self._code.address)

    def __getstate__(self) -> dict[str, Any]:
        """Addresses mean nothing in another process."""
        return {name: value for name, value in vars(self).items() if name != "_code"}


def routine(*arguments: Any, allocates: bool = False) -> Callable[[Callable[..., int]], Routine]:
    """Make a `Routine` whose arguments have the given NumPy dtypes or Numba types."""
    return lambda function: Routine(function, arguments, allocates)
