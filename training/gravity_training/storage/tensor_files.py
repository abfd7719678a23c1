"""Safetensors files with a named, versioned format. Reading one never unpickles."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from gravity_env import InputError
from gravity_env.engine.interface import Array
from gravity_env.errors import brief
from gravity_env.storage.files import replacing

Tensors = dict[str, Array]


def write(path: Path, tensors: Mapping[str, Array], metadata: Mapping[str, Any]) -> None:
    """Write atomically. Metadata that is not text is stored as JSON."""
    text = {k: v if isinstance(v, str) else json.dumps(v) for k, v in metadata.items()}
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, text))


@contextmanager
def opened(path: Path, kind: str, version: int) -> Iterator[Any]:
    """Open a file of the format `kind`. Any damage that the block meets becomes an `InputError`."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != kind:
                found = brief(metadata.get("format"))
                raise InputError(f"its format is {found}, and {kind!r} is needed here.")
            if metadata.get("format_version") not in list(map(str, range(1, version + 1))):
                raise InputError(
                    f"it has format version {brief(metadata.get('format_version'))}, and this "
                    f"release reads up to version {version}. Upgrade gravity-env."
                )
            yield file
    except InputError as error:
        raise InputError(f"Cannot use {path}: {error}") from None
    except (SafetensorError, KeyError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is no {kind} file: {brief(error)}") from None


def tensors_in(file: Any) -> Tensors:
    return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)


def under(prefix: str, tensors: Mapping[str, Array]) -> Tensors:
    """The tensors named `prefix/NAME`, by NAME."""
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in tensors.items() if name.startswith(start)}
