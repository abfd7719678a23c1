"""`Table`: what a solve knows so far, and its file."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gravity_env.engine.interface import Array
from gravity_env.errors import InputError, brief, one_of
from gravity_env.games.game import Game
from gravity_env.games.registration import build, kinds
from gravity_env.schema import Real, Schema, Whole
from gravity_env.storage.files import check_size, replacing

VERSION = 2  # 1 has no checksum
OPPONENTS = ("random", "greedy", "lookahead", "equilibrium")
_HEADER = "gravity_table"
_TENSORS = ("lower", "upper", "equilibrium")

_Chance = Annotated[Real, Field(ge=0, le=1)]


class Status(Schema):
    """How far a solve has come."""

    bounds: tuple[_Chance, _Chance] = (0.0, 1.0)  # on the value of the game
    sweeps: Whole = Field(default=0, ge=0)  # that narrowed the bounds
    inductions: Whole = Field(default=0, ge=0)  # steps of backward induction toward the equilibrium
    drift: _Chance = 1.0  # the largest change in the last of those
    finished: bool = False  # whether the bounds have ever met


class _Header(Schema):
    version: Literal[1, 2]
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
        header = {"version": VERSION, "game": self.game.id, "options": self.game.stored_options()}
        header |= {"against": self.against, "status": self.status.model_dump()}
        tensors = {name: np.ascontiguousarray(getattr(self, name)) for name in _TENSORS}
        header["sha256"] = _checksum(_Header.parse(header, str(path)), tensors.values())
        with replacing(path) as draft:
            draft.write_bytes(save(tensors, {_HEADER: json.dumps(header)}))

    @classmethod
    def read(cls, path: Path) -> "Table":
        """Read a file, and check all but its shapes, which only its game's `Problem` knows."""
        if not path.is_file():
            raise InputError(f"There is no table at {path}. `gravity solve --out` writes one.")
        check_size(path)
        try:
            with safe_open(path, "np") as file:
                header = _read_header(path, (file.metadata() or {}).get(_HEADER))
                tensors = [_read_chances(path, file, name) for name in _TENSORS]
        except SafetensorError as error:
            raise damaged(path, str(error)) from None
        lower, upper, equilibrium = tensors
        if lower.shape != upper.shape or (lower > upper).any():
            raise damaged(path, "its lower bounds do not lie under its upper bounds")
        if header.version > 1 and header.sha256 != _checksum(header, tensors):
            raise damaged(path, "it does not match its checksum")
        try:
            game = build(kinds[one_of("game", header.game, kinds)], header.options)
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


def _read_header(path: Path, text: str | None) -> _Header:
    try:
        data = json.loads(text or "")
    except (ValueError, RecursionError):
        raise InputError(f"{path} is no table: `gravity solve` did not write it.") from None
    if isinstance(data, dict) and data.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"{path} is a table of version {brief(data.get('version'))}, but this release reads "
            f"versions up to {VERSION}. Upgrade gravity-env, or solve it again."
        )
    return _Header.parse(data, str(path))


def _read_chances(path: Path, file: Any, name: str) -> Array:
    if (kind := file.get_slice(name).get_dtype()) != "F32":
        raise damaged(path, f"{name} holds {kind}, not F32")
    chances = np.array(file.get_tensor(name))
    if not ((chances >= 0) & (chances <= 1)).all():
        raise damaged(path, f"{name} holds numbers that are not from 0 to 1")
    return chances
