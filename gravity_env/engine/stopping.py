"""Cutting long compiled calls short, so that Ctrl-C is prompt.

Python handles a signal only in its main thread, and only between compiled calls. So a long call
runs in another thread, under a `Stop` that the main thread can set. Compiled code that sees
`is_stopped()` may return anything, since `Stopped` is then raised in place of its result.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

from llvmlite import binding, ir
from numba import types

from gravity_env.engine.intrinsics import call_named, intrinsic

Result = TypeVar("Result")

QUICK_MOVES = 1024  # a bot that is not `slow` makes this many in a fraction of a second
_MAX_HELPERS = 1024

# Each thread keeps the address of its flag in CPython's thread-specific storage, under this key.
_KEY_SYMBOL = "gravity_env_stop_key"
_allocate_key = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))
_KEY = ctypes.c_void_p(_allocate_key())
ctypes.pythonapi.PyThread_tss_create(_KEY)
binding.add_symbol(_KEY_SYMBOL, _KEY.value)


class Stopped(BaseException):
    """Raised in work whose `Stop` was set. Like KeyboardInterrupt, it does not mean an error."""


class _ThreadState(threading.local):
    """The stop that each thread runs under, as Python sees it."""

    stop: "Stop | None" = None


_this_thread = _ThreadState()


class Stop:
    """A flag that tells the threads that `run` under it to stop. Once set, it stays set."""

    def __init__(self) -> None:
        self.flag = ctypes.c_bool()

    def set(self) -> None:
        self.flag.value = True

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Call `work` in this thread, which must be under no other stop."""
        _this_thread.stop = self
        ctypes.pythonapi.PyThread_tss_set(_KEY, ctypes.byref(self.flag))
        try:
            raise_if_stopped()
            result = work(*arguments)
            raise_if_stopped()
            return result
        finally:
            _this_thread.stop = None
            ctypes.pythonapi.PyThread_tss_set(_KEY, None)


def raise_if_stopped() -> None:
    if _this_thread.stop and _this_thread.stop.flag:
        raise Stopped


def start_helper(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Call `work` in another thread, under the same stop as this one."""
    pool = _pool(os.getpid())
    stop = _this_thread.stop
    return pool.submit(stop.run, work, *arguments) if stop else pool.submit(work, *arguments)


def interruptibly(work: Callable[[], object], is_quick: bool = False) -> None:
    """Call `work`, which runs compiled code, so that Ctrl-C can cut it short.

    The main thread hands the work to another thread, and waits. Work that `is_quick` is not worth
    that hand-over, and runs in this thread.
    """
    if is_quick or _this_thread.stop or threading.current_thread() is not threading.main_thread():
        work()
        raise_if_stopped()
        return

    stop = Stop()
    running = []  # the work's future, unless the interrupt comes before it is submitted
    try:
        running.append(_pool(os.getpid()).submit(stop.run, work))
        while not wait(running, timeout=0.1).done:  # on Windows, no signal ends an endless wait
            pass
    except BaseException:
        stop.set()
        wait(running)
        raise
    running[0].result()


@intrinsic
def is_stopped(_: Any) -> Any:
    """Whether this thread's stop is set. It takes a few nanoseconds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # In C: flag = PyThread_tss_get(key); return flag && *flag;
        byte = ir.IntType(8)
        key = _key_in(builder.module)
        flag = call_named(builder, "PyThread_tss_get", key.type, key)
        block_without_flag = builder.block
        with builder.if_then(builder.icmp_unsigned("!=", flag, flag.type(None))):
            is_set = builder.load_atomic(flag, "monotonic", 1)
            block_with_flag = builder.block

        found = builder.phi(byte)
        found.add_incoming(byte(0), block_without_flag)
        found.add_incoming(is_set, block_with_flag)
        return builder.icmp_unsigned("!=", found, byte(0))

    return types.boolean(), generate


@intrinsic
def current_stop(_: Any) -> Any:
    """The address of this thread's stop flag, for a helper's `follow_stop`; 0 if it has none."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        key = _key_in(builder.module)
        flag = call_named(builder, "PyThread_tss_get", key.type, key)
        return builder.ptrtoint(flag, ir.IntType(64))

    return types.int64(), generate


@intrinsic
def follow_stop(_: Any, stop: Any) -> Any:
    """Make `is_stopped` in this thread follow what `current_stop` gave in another."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        key = _key_in(builder.module)
        flag = builder.inttoptr(values[0], key.type)
        call_named(builder, "PyThread_tss_set", ir.IntType(32), key, flag)

    return types.void(types.int64), generate


def _key_in(module: Any) -> Any:
    """The storage key as a global of an LLVM module, which is declared on first use."""
    return module.globals.get(_KEY_SYMBOL) or ir.GlobalVariable(module, ir.IntType(8), _KEY_SYMBOL)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(_MAX_HELPERS, thread_name_prefix="gravity")
