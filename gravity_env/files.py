"""Writing files so that a crash or a full disk never leaves half of one."""

import csv
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gravity_env.errors import InputError

MAX_TENSOR_FILE = 10**9  # the largest network or table that can be made takes a third of this


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It takes the place of `path` only if the block succeeds."""
    path = Path(os.path.expanduser(path))
    draft = path.with_name(f".{path.stem}.{os.getpid()}.draft{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def new_file(path: str | Path) -> Path:
    """Check, before long work, that a result can go to `path` and would overwrite nothing."""
    path = Path(os.path.expanduser(path))
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name, or remove it.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    return path


def check_size(path: Path) -> None:
    """Refuse a checkpoint or a table before it is read into memory."""
    if path.stat().st_size > MAX_TENSOR_FILE:
        raise InputError(f"{path} is larger than the limit of {MAX_TENSOR_FILE:,} bytes.")


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from taking a name for a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
