"""`resume.safetensors`: a run's state. It holds no pickles, and reading it imports nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gravity_env import InputError
from gravity_env.storage import tensor_files
from gravity_env.storage.formats import Contents, Format
from gravity_training.storage import migrations, outline
from gravity_training.storage.capture import copy_of
from gravity_training.storage.restoring import advice, built

FORMAT = Format(
    "run state",
    migrations=(migrations.from_version_1, migrations.from_version_2),
    version_key="format_version",
)

_MAX_NAMED = 5  # in a warning, of the things that could not be saved
_MAX_REASON_LENGTH = 400  # characters


def write(path: Path, state: dict[str, Any]) -> str | None:
    """Save a run's state.

    Returns a warning for the user if something has changed that the file cannot hold, or else None.
    """
    encoded = outline.Encoded(copy_of(state, "the learner's state_dict()"))
    tensor_files.write(path, encoded.tensors, FORMAT.header)
    if not encoded.lost:
        return None
    lost = " and ".join(dict.fromkeys(encoded.lost[:_MAX_NAMED]))
    return f"This run cannot be resumed: {advice(lost)}"


def read(path: Path) -> dict[str, Any]:
    """The state that `write` saved, in this release or an earlier one."""
    with tensor_files.opened(path, FORMAT) as file:
        contents: Contents = file.metadata | {"tensors": file.tensors()}
    with errors_naming_file(path):
        contents = FORMAT.upgraded(contents, "it")
        if "state" in contents:  # a migration has decoded it
            return dict(contents["state"])
        return dict(built(outline.decoded(contents["tensors"])))


@contextmanager
def errors_naming_file(path: Path) -> Iterator[None]:
    """Report an error within the block as an `InputError` about the file at `path`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {path}: {error}") from None
    except (LookupError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        reason = " ".join(repr(error).split())[:_MAX_REASON_LENGTH]
        raise InputError(f"{path} is damaged, or its run's code has changed: {reason}") from None
