"""YAML 1.2 files and `key=value` settings, as people write them."""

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
from gravity_env.storage.files import naming

MAX_BYTES = 100_000
MAX_VALUES = 10_000  # counted with every alias written out
MAX_DEPTH = 20

# What looks like a space or like nothing, where YAML needs a real space or none.
_BLANK = r"[\xa0\u1680\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]"
_KEY = r"""(?: *(?:- +)?|[^#'"]*[{,] *)[\w.]+"""
_STRAY_BLANK = re.compile(rf"(?: *-?|{_KEY}:|{_KEY}(?={_BLANK}+ *:))({_BLANK})")


def shipped(folder: str = "") -> dict[str, Path]:
    """The YAML files that ship in a folder of configs/, by name."""
    paths = Path(str(resources.files("gravity_configs")), folder).glob("*.yaml")
    return {path.stem: path for path in sorted(paths)}


def find_document(name: str | Path, kind: str, folder: str = "") -> Path:
    """The file with this path, or else the one with this name that ships in `folder`."""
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
    """Reads a `None` without quotes as null, since that is how sweep tools write it."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        is_none = kind is ScalarNode and value == "None"
        return super().resolve(kind, "null" if is_none else value, implicit)


@lru_cache(64)  # a variant is read each time that a game is loaded by its name
def _parsed(text: str | bytes, source: str, resolver: type[VersionedResolver]) -> Any:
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
    yaml.width = MAX_BYTES  # it would fold a long key, and then fail to read it
    yaml.indent(sequence=4, offset=2)
    with naming(path), path.open("w", encoding="utf-8") as file:
        yaml.dump(data, file)


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """The values of `key=value` arguments, each read as YAML or as `None`. A later one wins."""
    parsed: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals or not key.strip():
            raise InputError(f"Write a setting as key=value, not {brief(setting)}.")
        key = key.strip()
        parsed.pop(key, None)  # it must come after any key that it is to win over
        parsed[key] = deepcopy(_parsed(value, f"The value of {key}", _NoneAsNull))
    return parsed


def with_values(data: Any, values: Mapping[str, Any]) -> Any:
    """`data` with values set. A key inside a section has dots, as in `options.players`."""
    for key, value in values.items() if isinstance(data, dict) else ():
        data = _with(data, key.split("."), value, key)
    return data


def _with(section: Any, path: list[str], value: Any, key: str) -> dict[str, Any]:
    """A copy of `section` with a value set, since a YAML anchor may share the original."""
    if not isinstance(section := {} if section is None else section, dict):
        raise InputError(f"Cannot set {key}: what it lies in is {brief(section)}, not a section.")
    first, *rest = path
    return section | {first: _with(section.get(first), rest, value, key) if rest else value}


def _check_blanks(text: str, source: str) -> None:
    """Name a no-break space and its kin, which web pages put into what is copied from them."""
    for number, line in enumerate(text.lstrip("\ufeff").splitlines(), 1):
        if stray := _STRAY_BLANK.match(line):
            raise InputError(
                f"{source}, line {number}: column {stray.end()} holds U+{ord(stray[1]):04X}, "
                f"{unicodedata.name(stray[1]).lower()}, which YAML reads as a letter. "
                "Type a plain space in its place, or remove it."
            )


def _check_size(root: Any, source: str) -> None:
    """Refuse a document that its aliases would blow up, before anything is built from it."""
    waiting, count = [(root, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        count += 1
        if depth > MAX_DEPTH:
            raise InputError(f"{source} is nested deeper than {MAX_DEPTH} levels.")
        if count + len(waiting) > MAX_VALUES:
            raise InputError(f"{source} holds more than {MAX_VALUES:,} values, aliases included.")
        for child in node.value if isinstance(getattr(node, "value", None), list) else ():
            waiting += [
                (part, depth + 1) for part in (child if isinstance(child, tuple) else [child])
            ]
