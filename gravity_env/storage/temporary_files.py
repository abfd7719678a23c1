"""Temporary files and folders, removed when their block ends or the process is terminated."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
# The id of the process that made each path. A forked child must not remove its parent's files.
_OWNERS: dict[Path, int] = {}


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Remove `path` after the block, or on SIGTERM or SIGHUP.

    A signal for which the program has its own handler is left to that handler.
    """
    handled = []
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        handled = [number for number in _SIGNALS if signal.getsignal(number) is signal.SIG_DFL]

    _OWNERS[path] = os.getpid()
    for number in handled:
        signal.signal(number, _terminate)
    try:
        yield path
    finally:
        _remove(path)
        _OWNERS.pop(path, None)
        for number in handled:
            if signal.getsignal(number) is _terminate:
                signal.signal(number, signal.SIG_DFL)


def _terminate(number: int, _frame: object) -> None:
    """Handle a signal: remove this process's temporary files, and then die of that signal."""
    for path, owner in list(_OWNERS.items()):
        if owner == os.getpid():
            _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container survives the signal


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
