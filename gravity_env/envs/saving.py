"""A batch's games in progress as plain data, which does not depend on the engine's own records."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from gravity_env.engine.interface import NOBODY, Array
from gravity_env.envs import loop
from gravity_env.errors import InputError
from gravity_env.games.game import Game
from gravity_env.games.state import States
from gravity_env.schema import Schema

_Bits = Annotated[int, Field(ge=-(2**63), lt=2**63)]
_Count = Annotated[int, Field(ge=0, lt=2**31)]


class _Slot(Schema):
    seed: _Bits
    episodes: _Bits
    dice_key: _Bits
    choice_key: _Bits
    decisions: _Count
    draws: _Count
    roles: list[int]
    position: dict[str, Any]


_NUMBERS = [name for name in _Slot.model_fields if name not in ("roles", "position")]


def save(game: Game, slots: Array, states: States) -> list[dict[str, Any]]:
    numbers, roles = slots[_NUMBERS].tolist(), slots["roles"][:, : game.num_players].tolist()
    records = np.ndarray(len(states), game.state_dtype, states.array, strides=states.array.strides)
    return [
        dict(zip(_NUMBERS, own, strict=True), roles=seated, position=game.write_position(record))
        for own, seated, record in zip(numbers, roles, records, strict=True)
    ]


def restore(game: Game, saved: Any, slots: Array, config: Array) -> tuple[Array, Array]:
    """New arrays of slots and of states, for a batch that has these slots and this config now."""
    if not isinstance(saved, list) or len(saved) != len(slots):
        raise InputError(f"The saved games do not fit a batch of {len(slots)} slots.")
    parsed = [_Slot.parse(slot, "A saved game") for slot in saved]
    states = States.of(game, (game.state_from_dict(slot.position) for slot in parsed))
    answered_by = config["answered_by"][0]
    known = set(np.flatnonzero(answered_by != loop.CALLER)) | set(range(game.num_players))
    for slot, mover in zip(parsed, states.current_player, strict=True):
        seated = len(slot.roles) == game.num_players and known.issuperset(slot.roles)
        kinds = answered_by[slot.roles] if seated else [loop.POOL]
        if loop.POOL in kinds or (mover >= 0 and kinds[mover] != loop.CALLER):
            raise InputError("The saved games were played with other seats than this batch has.")
    slots = slots.take(range(len(slots)))
    for name in _NUMBERS:
        slots[name] = [getattr(slot, name) for slot in parsed]
    slots["roles"][:, : game.num_players] = [slot.roles for slot in parsed]
    slots["observer"] = np.maximum(states.current_player, 0)  # a finished game has no mover
    slots["waiting"] = NOBODY
    return slots, states.array
