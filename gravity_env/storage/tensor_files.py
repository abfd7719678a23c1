"""Safetensors files: named arrays, and metadata in text. Reading one never unpickles."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from gravity_env.errors import InputError, brief
from gravity_env.storage.files import replacing
from gravity_env.storage.formats import Format

Tensors = dict[str, NDArray[Any]]


class TensorFile:
    """An open file. Its metadata is read at once, and its tensors only when they are asked for."""

    def __init__(self, file: Any):
        self._file = file
        self.metadata: dict[str, str] = file.metadata() or {}

    def tensors(self) -> Tensors:
        names = self._file.keys()
        return {name: self._file.get_tensor(name) for name in names}


def write(path: Path, tensors: Mapping[str, NDArray[Any]], metadata: Mapping[str, Any]) -> None:
    """Write a tensor file atomically. Metadata that is not text is stored as JSON."""
    text = {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in metadata.items()
    }
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, text))


@contextmanager
def opened(path: Path, kind: Format) -> Iterator[TensorFile]:
    """Open a tensor file. Any damage that the block meets becomes an `InputError` with its path."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with safe_open(path, "numpy") as file:
            yield TensorFile(file)
    except InputError as error:
        raise InputError(f"Cannot use {path}: {error}") from None
    except (SafetensorError, KeyError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is no {kind.name} file: {brief(error)}") from None


def under(prefix: str, tensors: Mapping[str, NDArray[Any]]) -> Tensors:
    """The tensors named `prefix/NAME`, by NAME."""
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in tensors.items() if name.startswith(start)}
