"""What every stored format has: a name, a version, and migrations from its earlier versions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from gravity_env.errors import InputError, brief

Contents = dict[str, Any]
Migration = Callable[[Contents], Contents]


class LaterReleaseError(InputError):
    """A file has a version that only a later release reads. The file may well be sound."""


@dataclass(frozen=True)
class Format:
    """A kind of file that users keep, and that every later release must open.

    To change a format, append a migration, which raises its version by one. Keep a small file of
    the old version in tests/data.

    >>> scores = Format("score sheet", migrations=(lambda old: old | {"unit": "points"},))
    >>> scores.header
    {'format': 'gravity-env score sheet', 'version': 2}
    >>> scores.upgraded({"format": "gravity-env score sheet", "version": 1}, "old.json")
    {'format': 'gravity-env score sheet', 'version': 2, 'unit': 'points'}

    Args:
        name: what messages call such a file.
        migrations: the first turns the contents of version 1 into those of version 2, and so on.
        is_labelled: whether a file names its format. An unlabelled file, such as one that people
            write by hand, may leave out its version too, and then has version 1.
        version_key: the key that holds the version.
    """

    name: str
    migrations: tuple[Migration, ...] = ()
    is_labelled: bool = True
    version_key: str = "version"

    @property
    def version(self) -> int:
        """The version that this release writes."""
        return len(self.migrations) + 1

    @property
    def label(self) -> str:
        return f"gravity-env {self.name}"

    @property
    def header(self) -> Contents:
        """The keys with which a new file starts."""
        label = {"format": self.label} if self.is_labelled else {}
        return label | {self.version_key: self.version}

    def upgraded(self, contents: object, source: str) -> Contents:
        """A file's contents, header included, as this release would have written them.

        An `InputError` starts with `source`, which says where the contents came from.
        """
        if not isinstance(contents, Mapping):
            raise InputError(f"{source} is no {self.name} file: it holds {brief(contents)}.")
        if self.is_labelled and contents.get("format") != self.label:
            found = brief(contents.get("format"))
            raise InputError(f"{source} is no {self.name} file: its format is {found}.")

        version = self._version_of(contents, source)
        upgraded = dict(contents)
        for migrate in self.migrations[version - 1 :]:
            upgraded = migrate(upgraded)
        return upgraded | self.header

    def _version_of(self, contents: Mapping[str, Any], source: str) -> int:
        given = contents.get(self.version_key)
        if given is None and not self.is_labelled:
            return 1
        digits = str(given).removesuffix(".0")  # in a tensor file's metadata, a version is text
        if not (digits.isdecimal() and len(digits) < 10 and int(digits) >= 1):
            raise InputError(
                f"{source} has the version {brief(given)}, which is no whole number from 1 up. "
                f"This release writes version {self.version}."
            )

        version = int(digits)
        if version > self.version:
            raise LaterReleaseError(
                f"{source} is from a later release: it has version {digits}, and this release "
                f"reads {self.name} files up to version {self.version}. Upgrade gravity-env."
            )
        return version
