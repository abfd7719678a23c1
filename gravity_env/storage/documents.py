"""Reading and writing YAML 1.2 files, and reading `key=value` settings from a command line."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import lru_cache
from importlib import resources
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.reader import Reader
from ruamel.yaml.resolver import VersionedResolver

from gravity_env.errors import InputError, brief, unknown
from gravity_env.storage.files import errors_naming

MAX_BYTES = 100_000
MAX_VALUES = 10_000  # counted with every alias written out
MAX_DEPTH = 20

# Characters that look like a space or are invisible, but that YAML reads as letters.
_BLANK = r"[\xa0\u1680\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]"
# The start of a line, up to the end of a key in block style or in flow style.
_KEY = r"""(?: *(?:- +)?|[^#'"]*[{,] *)[\w.]+"""
# A blank in the indentation, after a list's dash, or on either side of a key's colon.
_STRAY_BLANK = re.compile(rf"(?: *-?|{_KEY}:|{_KEY}(?={_BLANK}+ *:))({_BLANK})")


def shipped(folder: str = "") -> dict[str, Path]:
    """The YAML files that ship in a folder of configs/, by name."""
    paths = Path(str(resources.files("gravity_configs")), folder).glob("*.yaml")
    return {path.stem: path for path in sorted(paths)}


def find_document(name: str | Path, kind: str, folder: str = "") -> Path:
    """The file at the path `name`, or else the shipped file of that name in configs/`folder`."""
    path = Path(os.path.expanduser(name))
    if path.is_file():
        return path
    if str(name) in shipped(folder):
        return shipped(folder)[str(name)]
    choices = unknown(f"shipped {kind}", path.stem, shipped(folder))
    raise InputError(f"There is no {kind} file {path}. {choices}")


def read_yaml(path: Path) -> Any:
    """The data in a file. The loader knows UTF-8 and UTF-16, with or without a byte-order mark."""
    with path.open("rb") as file:
        return parse_yaml(file.read(MAX_BYTES + 1), str(path))


def parse_yaml(text: str | bytes, source: str) -> Any:
    """The data in a text. An `InputError` starts with `source`, which says where it came from."""
    return deepcopy(_parsed(text, source, VersionedResolver))


class _NoneAsNull(VersionedResolver):
    """A resolver that reads an unquoted `None` as null, since sweep tools write null that way."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        is_none = kind is ScalarNode and value == "None"
        return super().resolve(kind, "null" if is_none else value, implicit)


@lru_cache(64)  # a variant is read each time that a game is loaded by its name
def _parsed(text: str | bytes, source: str, resolver: type[VersionedResolver]) -> Any:
    """The data in a text. The result is cached, so a caller must copy it."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{source} is larger than the limit of {MAX_BYTES:,} bytes.")

    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver = resolver
    try:
        _check_blanks(Reader(text).prefix(len(text)), source)
        _check_size(yaml.compose(text), source)
        return yaml.load(text)
    except RecursionError:
        raise InputError(f"{source} is nested deeper than {MAX_DEPTH} levels.") from None
    except MarkedYAMLError as error:
        problem = str(error.problem).split(" with value")[0]
        if "'\\t'" in problem:
            problem = "YAML allows no tab here; indent with spaces"
        elif isinstance(error, DuplicateKeyError):
            problem += "; keep only one"
        raise InputError(f"{source}, line {error.problem_mark.line + 1}: {problem}.") from None
    except InputError:
        raise
    except (YAMLError, ValueError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{source} is not YAML in UTF-8: {reason}.") from None


def write_yaml(data: Any, path: Path) -> None:
    yaml = YAML()
    yaml.width = MAX_BYTES  # ruamel would fold a long key, and then fail to read it
    yaml.indent(sequence=4, offset=2)
    with errors_naming(path), path.open("w", encoding="utf-8") as file:
        yaml.dump(data, file)


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """The values of `key=value` arguments, by key. A later argument overrides an earlier one.

    Each value is read as YAML, in which `None` also stands for null.
    """
    parsed: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals or not key.strip():
            raise InputError(f"Write a setting as key=value, not {brief(setting)}.")
        key = key.strip()
        parsed.pop(key, None)  # move a repeated key to the end, since keys are applied in order
        parsed[key] = deepcopy(_parsed(value, f"The value of {key}", _NoneAsNull))
    return parsed


def with_values(data: Any, values: Mapping[str, Any]) -> Any:
    """`data` with values set, on a copy. A key inside a section has dots: `options.players`."""
    if not isinstance(data, dict):
        return data
    for key, value in values.items():
        data = _with_value(data, key.split("."), value, key)
    return data


def _with_value(section: Any, path: list[str], value: Any, key: str) -> dict[str, Any]:
    """`section` with the value at `path` set. It is a copy, since a YAML anchor may share it."""
    if section is None:
        section = {}
    if not isinstance(section, dict):
        raise InputError(f"Cannot set {key}: what it lies in is {brief(section)}, not a section.")

    first, *rest = path
    if rest:
        value = _with_value(section.get(first), rest, value, key)
    return section | {first: value}


def _check_blanks(text: str, source: str) -> None:
    """Refuse a no-break space or a similar character, as text copied from web pages often has."""
    for number, line in enumerate(text.lstrip("\ufeff").splitlines(), 1):
        if stray := _STRAY_BLANK.match(line):
            blank = stray[1]
            raise InputError(
                f"{source}, line {number}: column {stray.end()} holds U+{ord(blank):04X}, "
                f"{unicodedata.name(blank).lower()}, which YAML reads as a letter. "
                "Type a plain space in its place, or remove it."
            )


def _check_size(root: Any, source: str) -> None:
    """Refuse a document that its aliases would blow up, before anything is built from it."""
    waiting = [(root, 0)]  # the nodes to visit, each with its depth
    count = 0
    while waiting:
        node, depth = waiting.pop()
        count += 1
        if depth > MAX_DEPTH:
            raise InputError(f"{source} is nested deeper than {MAX_DEPTH} levels.")
        if count + len(waiting) > MAX_VALUES:
            raise InputError(f"{source} holds more than {MAX_VALUES:,} values, aliases included.")

        children = getattr(node, "value", None)
        if isinstance(children, list):
            for child in children:
                # A mapping's child is a pair of nodes, for the key and for the value.
                parts = child if isinstance(child, tuple) else [child]
                waiting += [(part, depth + 1) for part in parts]
