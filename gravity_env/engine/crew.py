"""Sharing a compiled job of a fraction of a millisecond among threads.

To wake a thread and to pass it Python's lock takes a tenth of such a job. So the helpers of a crew
wait for the next job in compiled code, and go to sleep only if none comes for a few milliseconds.

A job has numbered items. The caller takes them from the first on, and the helpers from the last
on, so each thread tends to meet the memory that it worked on last. Nobody waits for a helper that
has taken no item, and whoever waits offers its core to others. So a busy machine costs little.

    @compiled
    def _double(row, thread, matrix):
        ...
        return 0

    @entry
    def double_all(crew, matrix):
        share_out(crew, len(matrix), job(_double, (matrix,)))

    double_all(crew_of(threads), matrix)
"""

import ctypes
import os
import threading
from concurrent.futures import Future
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, types

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.intrinsics import call, intrinsic, record_at, stack_space
from gravity_env.engine.stopping import obey_stop, own_stop, start_helper

_PATIENCE = 4000  # how often a helper offers its core to others before it sleeps
_RAISED = 2**62  # the fault of an item that raised an exception
_INT64 = ir.IntType(64)

# What a crew's threads share. The first four fields are changed by atomic instructions only.
_BOARD = np.dtype(
    [
        ("untaken", "i8"),  # how many items nobody has taken. It may fall below 0
        ("helped", "i8"),  # how many the helpers have taken
        ("finished", "i8"),  # how many the helpers have finished
        ("fault", "i8"),  # the highest result of an item so far
        ("count", "i8"),
        ("routine", "i8"),  # with `arguments`, what `job` gave
        ("arguments", "i8"),
        ("stop", "i8"),  # the caller's, as `own_stop` gives it
        ("offer_core", "i8"),  # the address of the system's function for that
    ]
)
_UNTAKEN, _HELPED, _FINISHED, _FAULT = range(4)


class _Crew:
    def __init__(self, threads: int):
        self._board = np.zeros(1, _BOARD)
        self._board["offer_core"] = _offer_core_address()
        self._helpers: dict[int, Future[None] | None] = dict.fromkeys(range(1, threads))
        self.address = self._board.ctypes.data

    def wake(self) -> None:
        for thread, helper in self._helpers.items():
            if helper is None or helper.done():
                self._helpers[thread] = start_helper(self._help, thread)

    def _help(self, thread: int) -> None:
        _help(self.address, thread)  # this frame keeps the board alive


class _Crews(threading.local):
    """Each thread leads crews of its own, by process and size. None survives a fork."""

    def __init__(self) -> None:
        self.known: dict[tuple[int, int], _Crew] = {}


_crews = _Crews()


def crew_of(threads: int) -> int:
    """The `crew` for `share_out`: this thread and `threads - 1` helpers. Ask before each call."""
    key = (os.getpid(), threads)
    if (crew := _crews.known.get(key)) is None:
        crew = _crews.known[key] = _Crew(threads)
    crew.wake()
    return crew.address


@cache
def _offer_core_address() -> int:
    if os.name == "nt":
        function = ctypes.CDLL("kernel32").SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return int(ctypes.cast(function, ctypes.c_void_p).value or 0)


@intrinsic
def job(typing: Any, work: Any, arguments: Any) -> Any:
    """A job for `share_out`, whose items are calls of `work(item, thread, *arguments)`.

    `work` is a `compiled` function. It returns 0, or else a positive fault. `thread` is 0 for the
    caller, and counts the helpers from 1. The job lasts until the calling function returns.
    """
    signature = typing.resolve_function_type(work, (types.int64, types.int64, *arguments), {})
    result = types.UniTuple(types.int64, 2)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        stored = stack_space(builder, values[1].type)
        builder.store(values[1], stored)

        module = builder.module
        kind = ir.FunctionType(_INT64, [_INT64] * 3)
        routine = ir.Function(module, kind, module.get_unique_name("job"))
        routine.linkage = "internal"
        body = ir.IRBuilder(routine.append_basic_block())
        item, thread, address = routine.args
        loaded = body.load(body.inttoptr(address, stored.type))
        given = [body.extract_value(loaded, place) for place in range(len(arguments))]
        given = [
            context.cast(body, value, actual, wanted)
            for value, actual, wanted in zip(given, arguments, signature.args[2:], strict=True)
        ]
        code = work.dispatcher.overloads[signature.args]
        context.add_linking_libs([code.library])
        status, fault = context.call_internal_no_propagate(
            body, code.fndesc, signature, [item, thread, *given]
        )
        fault = context.cast(body, fault, signature.return_type, types.int64)
        body.ret(body.select(status.is_error, _INT64(_RAISED), fault))

        addresses = [builder.ptrtoint(routine, _INT64), builder.ptrtoint(stored, _INT64)]
        return context.make_tuple(builder, result, addresses)

    return result(work, arguments), generate


@compiled
def share_out(crew: int, count: int, work: tuple[int, int]) -> int:
    """Do the items from 0 to `count` - 1 of a `job`. Returns 0, or else an item's fault.

    After a fault, the items that have not begun are left out.
    """
    board = record_at(crew, _BOARD)
    board.routine, board.arguments = work
    board.count = count
    board.stop = own_stop()
    board.helped = board.finished = board.fault = 0
    _atomic("xchg", crew, _UNTAKEN, count)

    own = 0
    while _atomic("add", crew, _UNTAKEN, -1) > 0:
        _do_item(crew, board, own, int64(0))
        own += 1
    while _read(crew, _FINISHED) < count - own:
        call(board.offer_core, ())
    if board.fault == _RAISED:
        raise RuntimeError("Compiled code raised an exception, such as for an index out of bounds.")
    return board.fault


@entry
def _help(crew: int, thread: int) -> None:
    board = record_at(crew, _BOARD)
    waits = 0
    while waits < _PATIENCE:
        if _read(crew, _UNTAKEN) > 0 and _atomic("add", crew, _UNTAKEN, -1) > 0:
            # The job cannot end before this item has, so the board now stands still.
            obey_stop(board.stop)
            _do_item(crew, board, board.count - 1 - _atomic("add", crew, _HELPED, 1), thread)
            obey_stop(0)
            _atomic("add", crew, _FINISHED, 1)
            waits = 0
        else:
            call(board.offer_core, ())
            waits += 1


@inlined
def _do_item(crew: int, board: Record, item: int, thread: int) -> None:
    if not _read(crew, _FAULT):
        fault = call(board.routine, (item, thread, board.arguments))
        if fault:
            _atomic("max", crew, _FAULT, fault)


def _field(builder: Any, crew: Any, place: Any) -> Any:
    return builder.gep(builder.inttoptr(crew, _INT64.as_pointer()), [place])


@intrinsic
def _read(_: Any, crew: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_field(builder, *values), "acquire", 8)

    return types.int64(types.int64, types.int64), generate


@intrinsic
def _atomic(_: Any, operation: Any, crew: Any, place: Any, operand: Any) -> Any:
    """Change a field of the board by one of LLVM's atomic operations. Returns what it held."""
    if not isinstance(operation, types.StringLiteral):
        return None  # Numba then tries again, with the constant

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        field = _field(builder, values[1], values[2])
        return builder.atomic_rmw(operation.literal_value, field, values[3], "acq_rel")

    return types.int64(operation, types.int64, types.int64, types.int64), generate
