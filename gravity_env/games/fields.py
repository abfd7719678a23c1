"""The plain form of a position, for a game that has none of its own: its state's fields."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import NOBODY
from gravity_env.errors import InputError, brief, one_of, whole_number
from gravity_env.games.state import impossible, members

if TYPE_CHECKING:
    from gravity_env.games.game import Game

PHASES = ("chance", "decision", "won", "truncated", "forfeited")
_USUAL = {"phase": "decision", "winner": NOBODY, "reason": 0}


def write_fields(record: Record) -> dict[str, Any]:
    plain = {name: record[name].tolist() for name in record.dtype.names}
    return plain | {"legal": members(plain["legal"]), "phase": PHASES[plain["phase"]]}


def read_fields(game: "Game", data: object, record: Record) -> None:
    """Write `data` into a blank record, and check all that can be checked without the rules."""
    if not isinstance(data, Mapping):
        raise InputError(f"A position is a mapping of keys to values, not {brief(data)}.")
    given = _USUAL | {one_of("key", key, record.dtype.names): data[key] for key in data}
    if missing := [name for name in record.dtype.names if name not in given]:
        raise InputError(f"The position lacks {', '.join(missing)}.")
    phase, legal = one_of("phase", given["phase"], PHASES[1:]), given["legal"]
    if not isinstance(legal, list | tuple) or bool(legal) != (phase == "decision"):
        raise impossible("legal lists the actions at a decision, and is empty otherwise")
    actions = {whole_number("An action", action, 0, game.num_actions - 1) for action in legal}
    last = game.num_players - 1
    whole_number("mover", given["mover"], 0 if phase == "decision" else NOBODY, last)
    whole_number("winner", given["winner"], 0 if phase == "won" else NOBODY, last)
    whole_number("reason", given["reason"], 0, len(game.ways_to_win) - 1)
    given |= {"phase": PHASES.index(phase), "legal": sum(1 << action for action in actions)}
    for name, value in given.items():
        record[name] = _fitted(name, value, record.dtype[name])


def _fitted(name: str, value: Any, field: np.dtype[Any]) -> Any:
    try:
        with np.errstate(all="raise"):
            array = np.array(value, field.base)
        is_kept = np.array_equal(array, value) or field.base.kind == "f"
        if array.shape == field.shape and is_kept and np.isfinite(array).all():
            return array
    except (TypeError, ValueError, ArithmeticError):
        pass
    shape = f" of shape {field.shape}" if field.shape else ""
    raise InputError(f"{name} must fit {field.base}{shape}, and {brief(value)} does not.")
