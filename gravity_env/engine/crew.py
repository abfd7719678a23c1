"""Sharing a compiled job of a fraction of a millisecond among threads.

A *crew* is a thread pool: the calling thread and its helper threads. To wake a thread and pass it
the GIL takes a tenth of such a job. So the helpers spin in compiled code until the next job comes,
and go to sleep only if none comes for a few milliseconds.

A job has numbered items. The caller takes them from the first on, and the helpers from the last
on, so each thread tends to meet the memory that it worked on last. Nobody waits for a helper that
has taken no item, and a waiting thread yields its core. So a busy machine costs little.

An item returns 0, or else a positive error code, which is called a *fault*. For example:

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
from gravity_env.engine.stopping import current_stop, follow_stop, start_helper

_MAX_SPINS = 4000  # how often a waiting helper yields its core before it sleeps
_RAISED = 2**62  # the fault of an item that raised an exception
_INT64 = ir.IntType(64)

# What a crew's threads share. The first four fields are changed by atomic instructions only.
_SHARED = np.dtype(
    [
        ("untaken", "i8"),  # how many items nobody has taken. It may fall below 0
        ("helped", "i8"),  # how many the helpers have taken
        ("finished", "i8"),  # how many the helpers have finished
        ("fault", "i8"),  # the highest result of an item so far
        ("count", "i8"),  # how many items the job has
        ("routine", "i8"),  # the address of the code that does an item, from `job`
        ("arguments", "i8"),  # the address of that code's arguments, from `job`
        ("stop", "i8"),  # the caller's stop, as `current_stop` gives it
        ("yield_core", "i8"),  # the address of the system's function that yields a core
    ]
)
_UNTAKEN, _HELPED, _FINISHED, _FAULT = range(4)  # those four fields' indices, for `_atomic`


class _Crew:
    """The helper threads of one caller, and the record that they share with it."""

    def __init__(self, threads: int):
        self._shared = np.zeros(1, _SHARED)
        self._shared["yield_core"] = _yield_core_address()
        self._helpers: dict[int, Future[None] | None] = dict.fromkeys(range(1, threads))
        self.address = self._shared.ctypes.data

    def wake(self) -> None:
        """Start each helper that is not running."""
        for thread, helper in self._helpers.items():
            if helper is None or helper.done():
                self._helpers[thread] = start_helper(self._help, thread)

    def _help(self, thread: int) -> None:
        _help(self.address, thread)  # this frame's `self` keeps the shared record alive


class _Crews(threading.local):
    """A thread's own crews, by process id and size. The id matters: no thread survives a fork."""

    def __init__(self) -> None:
        self.known: dict[tuple[int, int], _Crew] = {}


_crews = _Crews()


def crew_of(threads: int) -> int:
    """The `crew` argument of `share_out`, for this thread and `threads - 1` helpers.

    Call this before each job, since it also wakes the helpers that have gone to sleep.
    """
    key = (os.getpid(), threads)
    crew = _crews.known.get(key)
    if crew is None:
        crew = _crews.known[key] = _Crew(threads)
    crew.wake()
    return crew.address


@cache
def _yield_core_address() -> int:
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
        # Put the arguments on the caller's stack, where every thread can read them.
        argument_tuple = values[1]
        stored = stack_space(builder, argument_tuple.type)
        builder.store(argument_tuple, stored)

        # Define `routine(item, thread, address of the arguments)`, which first unpacks them.
        module = builder.module
        routine_type = ir.FunctionType(_INT64, [_INT64] * 3)
        routine = ir.Function(module, routine_type, module.get_unique_name("job"))
        routine.linkage = "internal"
        body = ir.IRBuilder(routine.append_basic_block())
        item, thread, address = routine.args
        loaded = body.load(body.inttoptr(address, stored.type))
        unpacked = [body.extract_value(loaded, index) for index in range(len(arguments))]
        wanted_types = signature.args[2:]  # those after `item` and `thread`
        converted = [
            context.cast(body, value, actual, wanted)
            for value, actual, wanted in zip(unpacked, arguments, wanted_types, strict=True)
        ]

        # The routine calls `work`, and turns an exception into the fault `_RAISED`.
        code = work.dispatcher.overloads[signature.args]
        context.add_linking_libs([code.library])
        status, fault = context.call_internal_no_propagate(
            body, code.fndesc, signature, [item, thread, *converted]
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
    shared = record_at(crew, _SHARED)
    shared.routine, shared.arguments = work
    shared.count = count
    shared.stop = current_stop()
    shared.helped = shared.finished = shared.fault = 0
    _atomic("xchg", crew, _UNTAKEN, count)  # this starts the helpers, so it comes last

    own_items = 0
    while _atomic("add", crew, _UNTAKEN, -1) > 0:
        _do_item(crew, shared, own_items, int64(0))
        own_items += 1

    while _atomic_read(crew, _FINISHED) < count - own_items:
        call(shared.yield_core, ())
    if shared.fault == _RAISED:
        raise RuntimeError("Compiled code raised an exception, such as for an index out of bounds.")
    return shared.fault


@entry
def _help(crew: int, thread: int) -> None:
    """A helper's loop: take items from the end of each job, until no job comes for a while."""
    shared = record_at(crew, _SHARED)
    spins = 0
    while spins < _MAX_SPINS:
        if _atomic_read(crew, _UNTAKEN) > 0 and _atomic("add", crew, _UNTAKEN, -1) > 0:
            # The job cannot end before this item has, so the job's fields no longer change.
            follow_stop(shared.stop)
            item = shared.count - 1 - _atomic("add", crew, _HELPED, 1)
            _do_item(crew, shared, item, thread)
            follow_stop(0)
            _atomic("add", crew, _FINISHED, 1)
            spins = 0
        else:
            call(shared.yield_core, ())
            spins += 1


@inlined
def _do_item(crew: int, shared: Record, item: int, thread: int) -> None:
    if not _atomic_read(crew, _FAULT):
        fault = call(shared.routine, (item, thread, shared.arguments))
        if fault:
            _atomic("max", crew, _FAULT, fault)


def _field_pointer(builder: Any, crew: Any, index: Any) -> Any:
    return builder.gep(builder.inttoptr(crew, _INT64.as_pointer()), [index])


@intrinsic
def _atomic_read(_: Any, crew: Any, index: Any) -> Any:
    """Read a field of the shared record, which another thread may be changing."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_field_pointer(builder, *values), "acquire", 8)

    return types.int64(types.int64, types.int64), generate


@intrinsic
def _atomic(_: Any, operation: Any, crew: Any, index: Any, operand: Any) -> Any:
    """Change a field of the shared record by an LLVM atomic operation. Returns its old value."""
    if not isinstance(operation, types.StringLiteral):
        return None  # Numba then tries again, with the constant

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _operation, crew_value, index_value, operand_value = values
        field = _field_pointer(builder, crew_value, index_value)
        return builder.atomic_rmw(operation.literal_value, field, operand_value, "acq_rel")

    return types.int64(operation, types.int64, types.int64, types.int64), generate
