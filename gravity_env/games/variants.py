"""Variant files: a game's name and some of its options, in YAML."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from gravity_env.errors import InputError, brief
from gravity_env.games.registration import registered_class
from gravity_env.schema import Schema, canonical
from gravity_env.storage.documents import read_yaml, shipped
from gravity_env.storage.formats import Format

FORMAT = Format("variant", is_labelled=False)
MAX_CHAINED_FILES = 20  # in a chain of variants of variants


class Variant(Schema):
    """The contents of a variant file. `game` may itself name another variant."""

    version: Literal[1] = 1
    game: str
    options: dict[str, Any] = {}


def variant_file(name: object, earlier: Sequence[Path] = ()) -> Path | None:
    """The file that `name` stands for, or `None` if it is not meant as one.

    `earlier` are the files that led to it. A path in a file starts from that file's folder.
    """
    if isinstance(name, str) and (path := shipped("variants").get(str(canonical(name)))):
        return path
    if not isinstance(name, str | os.PathLike):
        return None

    folder = earlier[-1].parent if earlier else Path()
    path = folder / os.path.expanduser(name)
    if not os.path.isfile(path):
        # Without a slash or a known suffix, the name was probably meant as a game's.
        if isinstance(name, str) and not re.search(r"[/\\]|\.(ya?ml|json)$", name.lower()):
            return None
        named_by = f", which {earlier[-1]} names" if earlier else ""
        raise InputError(f"There is no variant file {brief(str(path))}{named_by}.")

    chain = " -> ".join(map(str, [*earlier, path]))
    if any(map(path.samefile, earlier)):
        raise InputError(f"A variant cannot be a variant of itself: {chain}.")
    if len(earlier) == MAX_CHAINED_FILES:
        raise InputError(
            f"At most {MAX_CHAINED_FILES} variant files can build on each other: {chain}."
        )
    return path


def own_name(name: str | None) -> str | None:
    """What to call the variant that `name` stands for, if that is a user's own file."""
    path = None if registered_class(name) else variant_file(name)
    return path.stem if path and path not in shipped("variants").values() else None


def read_variant(path: Path) -> Variant:
    """Read a variant file. A key may be spelled as in `Sets to win`, and is ignored if empty."""
    data = _normalised(read_yaml(path), path)
    if not isinstance(data, dict):
        raise InputError(
            f"{path} is no variant file, which has the keys `game` and `options`. "
            f"It holds {'nothing' if data is None else brief(data)}."
        )
    data = FORMAT.upgraded(data, str(path))
    if unknown_keys := [key for key in data if key not in Variant.model_fields]:
        raise InputError(
            f"{path}: a variant file has the keys `game`, `options` and `version`, not "
            f"{brief(unknown_keys[0])}. A rule option is indented under `options:`."
        )
    options = _normalised(data.get("options", {}), path)
    return Variant.parse(data | {"options": options}, str(path))


def _normalised(section: Any, path: Path) -> Any:
    """A mapping with its keys in canonical spelling, and without those that have no value."""
    if not isinstance(section, dict):
        return section
    keys = list(map(canonical, section))
    if duplicates := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{path} gives {brief(duplicates[0])} twice; keep only one.")
    return {canonical(key): value for key, value in section.items() if value is not None}
