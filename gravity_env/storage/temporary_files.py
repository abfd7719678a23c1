"""Temporary files and folders that go when their block ends, or the process is told to stop."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_OWNERS: dict[Path, int] = {}  # a forked child inherits this, and must leave its parent's files


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Remove `path` after the block. A signal that the program handles itself is left to it."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    taken = [n for n in _ENDINGS if on_main_thread and signal.getsignal(n) is signal.SIG_DFL]
    _OWNERS[path] = os.getpid()
    for number in taken:
        signal.signal(number, _terminate)
    try:
        yield path
    finally:
        _remove(path)
        _OWNERS.pop(path, None)
        for number in taken:
            if signal.getsignal(number) is _terminate:
                signal.signal(number, signal.SIG_DFL)


def _terminate(number: int, _frame: object) -> None:
    for path, owner in list(_OWNERS.items()):
        if owner == os.getpid():
            _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process outlives that signal


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
