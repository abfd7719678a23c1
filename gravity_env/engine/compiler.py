"""The five decorators through which this package uses Numba.

| Decorator | Marks a function that is |
|---|---|
| `inlined`, `compiled`, `vectorised` | called by compiled code. From Python, it runs as Python |
| `entry` | called by Python |
| `routine` | called through its address |

Code that is written once for all games reaches a game's rules, observations and bots as routines.
Entries and routines are compiled on first use, and cached on disk if they come from a file.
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
    """The fallback, on Numba's public interface alone: the same results, slower, with no cache."""

    def inner(self, function: Any, inline: bool, vectorise: bool) -> Any:
        return numba.njit(error_model="numpy", forceinline=inline)(function)

    def entry(self, function: Any) -> Any:
        return numba.njit(error_model="numpy", nogil=True)(function)

    def routine(self, function: Any, signature: Any, allocates: bool) -> Any:
        return numba.cfunc(signature, error_model="numpy")(function)


class _NoCompiler:
    """The stand-in while NUMBA_DISABLE_JIT is set. The package imports, but refuses to play."""

    def entry(self, function: Any) -> Any:
        return self._refuse

    def _refuse(self, *_: Any) -> NoReturn:
        raise InputError(
            "gravity-env cannot run while NUMBA_DISABLE_JIT is set, since its compiled functions "
            "call each other by address. Unset the variable."
        )

    inner = routine = _refuse


def _best_compiler() -> Any:
    """The tuned compiler of internals.py if it works with this Numba, or else a fallback."""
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
        options = self.targetoptions
        return _compiler.inner(self.__wrapped__, options["forceinline"], options["vectorise"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "dispatcher"}


# Numba then treats an `_Inner` that compiled code names as that function's dispatcher.
extending.typeof_impl.register(_Inner, lambda inner, _: numba.typeof(inner.dispatcher))


def inlined(function: Function) -> Function:
    """Compile a small function into each of its callers."""
    return cast(Function, _Inner(function, inline=True, vectorise=False))


def compiled(function: Function) -> Function:
    """Compile a function that is too large to inline, or that is part of a recursion."""
    return cast(Function, _Inner(function, inline=False, vectorise=False))


def vectorised(function: Function) -> Function:
    """Compile a function whose loops have independent iterations, into vector instructions."""
    return cast(Function, _Inner(function, inline=False, vectorise=True))


def entry(function: Function) -> Function:
    """Compile a function for Python to call. It releases the GIL and checks no bounds."""
    return cast(Function, _compiler.entry(function))


class Routine:
    """A compiled function with a C address, for `intrinsics.call`. It returns an int64."""

    def __init__(self, function: Callable[..., int], arguments: tuple[Any, ...], allocates: bool):
        self.function = function
        self.arguments = arguments
        self._allocates = allocates

    @cached_property
    def _code(self) -> Any:
        argument_types = (
            numba.from_dtype(kind) if isinstance(kind, np.dtype) else kind
            for kind in self.arguments
        )
        try:
            return _compiler.routine(self.function, types.int64(*argument_types), self._allocates)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"Numba cannot compile the routine {self.place}: {error}") from error

    @property
    def place(self) -> str:
        """The function's name, file and line, for messages."""
        code = self.function.__code__
        return f"{code.co_name} ({code.co_filename}, line {code.co_firstlineno})"

    @property
    def address(self) -> int:
        """Where the code lies in this process. Reading it compiles the routine."""
        return int(self._code.address)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the compiled code, whose address means nothing in another process."""
        return {name: value for name, value in vars(self).items() if name != "_code"}


def routine(*arguments: Any, allocates: bool = False) -> Callable[[Callable[..., int]], Routine]:
    """A decorator that makes a `Routine`, whose arguments have these NumPy dtypes or Numba types.

    Only a routine that `allocates` may create arrays.
    """
    return lambda function: Routine(function, arguments, allocates)
