"""`Table`: what a solve knows so far, and its file."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from gravity_env.engine.interface import Array
from gravity_env.errors import InputError, one_of
from gravity_env.games.game import Game
from gravity_env.games.registration import build, game_classes
from gravity_env.schema import Real, Schema, Whole
from gravity_env.storage import tensor_files
from gravity_env.storage.files import check_size
from gravity_env.storage.formats import Contents, Format

OPPONENTS = ("random", "greedy", "lookahead", "equilibrium")
_HEADER = "gravity_table"
_TENSORS = ("lower", "upper", "equilibrium")

_Chance = Annotated[Real, Field(ge=0, le=1)]


class Status(Schema):
    """How far a solve has come."""

    bounds: tuple[_Chance, _Chance] = (0.0, 1.0)  # on the value of the game
    sweeps: Whole = Field(default=0, ge=0)  # passes over all positions that narrowed the bounds
    inductions: Whole = Field(default=0, ge=0)  # steps of backward induction toward the equilibrium
    drift: _Chance = 1.0  # the largest change in the last step of backward induction
    finished: bool = False  # whether the bounds have ever met


class _Header(Schema):
    """What a table's file holds besides its tensors."""

    version: int
    game: str
    options: dict[str, Any]
    against: Literal["random", "greedy", "lookahead", "equilibrium"]
    status: Status
    sha256: str | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """Proven bounds on the best chance against one opponent, in each position between throws."""

    game: Game
    against: str
    lower: Array
    upper: Array
    equilibrium: Array  # the values that `equilibrium` plays from; empty against a bot
    status: Status

    @property
    def gap(self) -> float:
        """The widest that the bounds are apart in any position."""
        return float((self.upper - self.lower).max())

    def save(self, path: Path) -> None:
        header = FORMAT.header | {
            "game": self.game.id,
            "options": self.game.stored_options(),
            "against": self.against,
            "status": self.status.model_dump(),
        }
        tensors = {name: np.ascontiguousarray(getattr(self, name)) for name in _TENSORS}
        header["sha256"] = _checksum(_Header.parse(header, str(path)), tensors.values())
        tensor_files.write(path, tensors, {_HEADER: header})

    @classmethod
    def read(cls, path: Path) -> "Table":
        """Read a file, and check all but its shapes, which only its game's `Problem` knows."""
        if not path.is_file():
            raise InputError(f"There is no table at {path}. `gravity solve --out` writes one.")
        check_size(path)
        with tensor_files.opened(path, FORMAT) as file:
            if _HEADER not in file.metadata:
                raise InputError("it is no table: `gravity solve` did not write it.")
            contents = json.loads(file.metadata[_HEADER]) | {"tensors": file.tensors()}
            contents = FORMAT.upgraded(contents, "it")

        stored = contents.pop("tensors")
        header = _Header.parse(contents, str(path))
        tensors = [_checked_chances(path, stored, name) for name in _TENSORS]
        lower, upper, equilibrium = tensors
        if lower.shape != upper.shape or (lower > upper).any():
            raise damaged(path, "its lower bounds do not lie under its upper bounds")
        if header.sha256 != _checksum(header, tensors):
            raise damaged(path, "it does not match its checksum")

        try:
            game = build(game_classes[one_of("game", header.game, game_classes)], header.options)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return cls(game, header.against, lower, upper, equilibrium, header.status)


def damaged(path: Path, why: str) -> InputError:
    return InputError(f"{path} is no sound table: {why}. Remove it, and run `gravity solve` again.")


def _checksum(header: _Header, tensors: Iterable[Array]) -> str:
    described = header.model_dump(exclude={"sha256"}, exclude_unset=True)
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    for tensor in tensors:
        digest.update(tensor.reshape(-1).data)
    return digest.hexdigest()


def _checked_chances(path: Path, tensors: tensor_files.Tensors, name: str) -> Array:
    """The tensor with this name, which must hold float32 from 0 to 1."""
    if name not in tensors:
        raise damaged(path, f"it lacks {name}")
    chances = np.array(tensors[name])
    if chances.dtype != np.float32:
        raise damaged(path, f"{name} holds {chances.dtype}, not float32")
    if not ((chances >= 0) & (chances <= 1)).all():
        raise damaged(path, f"{name} holds numbers that are not from 0 to 1")
    return chances


def _with_checksum(contents: Contents) -> Contents:
    """Migrate version 1 to 2. Version 1 had no checksum, so its tensors are taken as they are."""
    fields = {key: value for key, value in contents.items() if key != "tensors"}
    header = _Header.parse(fields | {"version": 2}, "its header")
    tensors = [contents["tensors"][name] for name in _TENSORS if name in contents["tensors"]]
    return contents | {"sha256": _checksum(header, tensors)}


FORMAT = Format("table", migrations=(_with_checksum,), is_labelled=False)
