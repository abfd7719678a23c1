"""Cutting long compiled calls short, so that Ctrl-C is prompt.

Python hears a signal only in its main thread, and only between compiled calls. So a long call runs
in another thread, under a `Stop` that the main one can set. Compiled code that sees `is_stopped()`
may return anything, since `Stopped` is then raised in place of its result.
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
_MOST_HELPERS = 1024

# Each thread keeps the address of its flag in CPython's thread-specific storage, under this key.
_KEY_SYMBOL = "gravity_env_stop_key"
_KEY = ctypes.c_void_p(
    ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))()
)
ctypes.pythonapi.PyThread_tss_create(_KEY)
binding.add_symbol(_KEY_SYMBOL, _KEY.value)


class Stopped(BaseException):
    """Ends work whose `Stop` was set. Like KeyboardInterrupt, it is no fault of the work's."""


class _Thread(threading.local):
    stop: "Stop | None" = None


_thread = _Thread()


class Stop:
    """A signal to the threads that `run` under it. Once set, it stays set."""

    def __init__(self) -> None:
        self.flag = ctypes.c_bool()

    def set(self) -> None:
        self.flag.value = True

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Call `work` in this thread, which must be under no other stop."""
        _thread.stop = self
        ctypes.pythonapi.PyThread_tss_set(_KEY, ctypes.byref(self.flag))
        try:
            raise_if_stopped()
            result = work(*arguments)
            raise_if_stopped()
            return result
        finally:
            _thread.stop = None
            ctypes.pythonapi.PyThread_tss_set(_KEY, None)


def raise_if_stopped() -> None:
    if _thread.stop and _thread.stop.flag:
        raise Stopped


def start_helper(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Call `work` in another thread, under the same stop as this one."""
    pool, stop = _pool(os.getpid()), _thread.stop
    return pool.submit(stop.run, work, *arguments) if stop else pool.submit(work, *arguments)


def interruptibly(work: Callable[[], object], is_quick: bool = False) -> None:
    """Make a compiled call. One that `is_quick` is not worth the hand-over to another thread."""
    if is_quick or _thread.stop or threading.current_thread() is not threading.main_thread():
        work()
        raise_if_stopped()
        return
    stop, running = Stop(), []
    try:
        running.append(_pool(os.getpid()).submit(stop.run, work))
        while not wait(running, timeout=0.1).done:  # on Windows an endless wait hears no signal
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
        byte, key = ir.IntType(8), _key_in(builder.module)
        flag, before = call_named(builder, "PyThread_tss_get", key.type, key), builder.block
        with builder.if_then(builder.icmp_unsigned("!=", flag, flag.type(None))):
            is_set, reading = builder.load_atomic(flag, "monotonic", 1), builder.block
        found = builder.phi(byte)
        found.add_incoming(byte(0), before)
        found.add_incoming(is_set, reading)
        return builder.icmp_unsigned("!=", found, byte(0))

    return types.boolean(), generate


@intrinsic
def own_stop(_: Any) -> Any:
    """This thread's stop as a number, for a helper to `obey_stop`. It is 0 if there is none."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        key = _key_in(builder.module)
        flag = call_named(builder, "PyThread_tss_get", key.type, key)
        return builder.ptrtoint(flag, ir.IntType(64))

    return types.int64(), generate


@intrinsic
def obey_stop(_: Any, stop: Any) -> Any:
    """Make `is_stopped` in this thread follow what `own_stop` gave in another."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        key = _key_in(builder.module)
        flag = builder.inttoptr(values[0], key.type)
        call_named(builder, "PyThread_tss_set", ir.IntType(32), key, flag)

    return types.void(types.int64), generate


def _key_in(module: Any) -> Any:
    return module.globals.get(_KEY_SYMBOL) or ir.GlobalVariable(module, ir.IntType(8), _KEY_SYMBOL)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(_MOST_HELPERS, thread_name_prefix="gravity")
