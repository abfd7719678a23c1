"""`GameStorage`: the part of a game that writes it, and its positions, as plain data."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import NOBODY, Array
from gravity_env.errors import InputError, brief, one_of, whole_number
from gravity_env.games.rules import GameRules, fitted
from gravity_env.games.state import impossible, set_bits

PHASES = ("chance", "decision", "won", "truncated", "forfeited")  # by the engine's number
_DEFAULT_FIELDS = {"phase": "decision", "winner": NOBODY, "reason": 0}


class GameStorage(GameRules):
    """How a file or another process knows a game, and the plain form of its positions."""

    @property
    def id(self) -> str:
        """The name with its version, as in `gravity_delta_v0`."""
        return f"{self.name}_v{self.version}"

    @property
    def reference(self) -> str:
        """The name for `load_game` in any process: a shipped game's `id`, or `module:attribute`."""
        return reference_of(type(self))

    @property
    def code(self) -> str | None:
        """What another process must import for this game: `None` if it ships, else `reference`."""
        return None if is_shipped(type(self)) else self.reference

    def options_dict(self) -> dict[str, Any]:
        """Every option, as plain data."""
        return dict(self.options.model_dump(mode="json"))

    def stored_options(self) -> dict[str, Any]:
        """The options for files and digests: by default, all of them.

        A game that gains an option leaves it out here while it is unused, so that what is stored
        about the game stays the same.
        """
        return self.options_dict()

    def write_position(self, record: Record) -> dict[str, Any]:
        """The plain form of a state that is no chance node. By default, its fields."""
        return write_fields(record)

    def read_position(self, data: object, states: Array) -> None:
        """Check a position and write it into an array of one blank state.

        The default knows no rules: it checks only that each value fits its field.
        """
        read_fields(self, data, self.fields(states))

    def __reduce__(self) -> tuple[Any, ...]:
        if _script_name(type(self)):  # a worker has another __main__
            return _from_script, (self.reference, self.options_dict())
        return type(self), (self.options,)  # addresses mean nothing in another process


def is_shipped(kind: type) -> bool:
    """Whether a class is this package's own."""
    return kind.__module__.startswith("gravity_env.")


def reference_of(kind: type[GameRules]) -> str:
    """The `Game.reference` of a class."""
    if is_shipped(kind):
        return f"{kind.name}_v{kind.version}"
    return f"{_script_name(kind) or kind.__module__}:{kind.__qualname__}"


def write_fields(record: Record) -> dict[str, Any]:
    """A state's fields as plain data."""
    plain = {name: record[name].tolist() for name in record.dtype.names}
    return plain | {"legal": set_bits(plain["legal"]), "phase": PHASES[plain["phase"]]}


def read_fields(game: GameRules, data: object, record: Record) -> None:
    """Write `data` into a blank record, and check all that can be checked without the rules."""
    if not isinstance(data, Mapping):
        raise InputError(f"A position is a mapping of keys to values, not {brief(data)}.")
    given = _DEFAULT_FIELDS | {one_of("key", key, record.dtype.names): data[key] for key in data}
    if missing := [name for name in record.dtype.names if name not in given]:
        raise InputError(f"The position lacks {', '.join(missing)}.")

    phase = one_of("phase", given["phase"], PHASES[1:])  # a chance node has no position
    legal = given["legal"]
    if not isinstance(legal, list | tuple) or bool(legal) != (phase == "decision"):
        raise impossible("legal lists the actions at a decision, and is empty otherwise")
    actions = {whole_number("An action", action, 0, game.num_actions - 1) for action in legal}

    last_seat = game.num_players - 1
    whole_number("mover", given["mover"], 0 if phase == "decision" else NOBODY, last_seat)
    whole_number("winner", given["winner"], 0 if phase == "won" else NOBODY, last_seat)
    whole_number("reason", given["reason"], 0, len(game.ways_to_win) - 1)

    given |= {"phase": PHASES.index(phase), "legal": sum(1 << action for action in actions)}
    for name, value in given.items():
        record[name] = fitted(name, value, record.dtype[name])


def _script_name(kind: type) -> str | None:
    """The name by which to import the script that is running, if `kind` is defined in it."""
    if kind.__module__ not in ("__main__", "__mp_main__"):
        return None
    script = sys.modules[kind.__module__]
    if script.__spec__:
        return script.__spec__.name
    return inspect.getmodulename(getattr(script, "__file__", ""))


def _from_script(reference: str, options: dict[str, Any]) -> GameRules:
    from gravity_env.games import load_game  # which imports this module

    return load_game(reference, **options)
