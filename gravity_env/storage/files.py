"""Writing files so that a crash or a full disk never leaves half of one."""

import csv
import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from gravity_env.errors import InputError
from gravity_env.storage.temporary_files import temporary

MAX_TENSOR_FILE = 10**9  # bytes; three times the largest network or table that can be made
_WRITE_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
_DRAFT = re.compile(r"\..*\.gravity-\d+\.draft(\.[^.]*)?")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield the path of a draft to write, which replaces `path` only if the block succeeds."""
    path = Path(os.path.expanduser(path))
    draft = path.with_name(f".{path.stem}.gravity-{os.getpid()}.draft{path.suffix}")
    with temporary(draft), errors_naming(path, draft):
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def remove_drafts(folder: Path) -> None:
    """Remove the drafts that `replacing` left in a folder when its process was killed."""
    for path in folder.glob(".*.draft*"):
        if _DRAFT.fullmatch(path.name):
            path.unlink(missing_ok=True)


@contextmanager
def errors_naming(path: Path, stand_in: Path | None = None) -> Iterator[None]:
    """Make an `OSError` in the block name `path`.

    This applies to a failed write that names no file, and to any error that names `stand_in`, such
    as a draft or a lock file, of which the user knows nothing.
    """
    try:
        yield
    except OSError as error:
        is_nameless = error.filename is None and error.errno in _WRITE_FAILURES
        if is_nameless or (stand_in and str(error.filename) == str(stand_in)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def new_file(path: str | Path) -> Path:
    """Check, before long work, that a result can go to `path` and would overwrite nothing."""
    path = Path(os.path.expanduser(path))
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Choose another name, or remove it.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    return path


@contextmanager
def reserved(path: str | Path) -> Iterator[Path]:
    """Check `path` as `new_file` does, and keep others from reserving it until the block ends."""
    with exclusive_write(new_file(path)):
        yield new_file(path)  # check again: the lock's last holder may just have written the file


@contextmanager
def exclusive_write(path: Path) -> Iterator[None]:
    """Lock `path` against other writers. The system frees the lock if the process is killed."""
    lock_file = path.absolute().with_name(f".{path.name}.gravity-lock")
    busy = f"Another process is writing {path}. Choose another name, or wait for it to end."
    with locked(path, lock_file, busy), temporary(lock_file):
        yield


@contextmanager
def locked(path: Path, lock_file: Path, busy: str) -> Iterator[None]:
    """Hold the lock that guards `path`, or else raise an `InputError` with the message `busy`."""
    from filelock import FileLock, Timeout

    try:
        with errors_naming(path, lock_file):
            lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise InputError(busy) from None
    with lock:
        yield


def check_size(path: Path) -> None:
    """Refuse a checkpoint or a table that is too large, before it is read into memory."""
    if path.stat().st_size > MAX_TENSOR_FILE:
        raise InputError(f"{path} is larger than the limit of {MAX_TENSOR_FILE:,} bytes.")


@contextmanager
def writing(path: Path) -> Iterator[IO[str]]:
    """Like `replacing`, for text: yield the draft, open for UTF-8 whatever the locale."""
    with (
        replacing(path) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        yield file


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with writing(path) as file:
        csv.writer(file).writerows(map(escape_formula, row) for row in rows)


def escape_formula(cell: object) -> object:
    """A CSV cell, with an apostrophe in front if a spreadsheet would take it for a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
