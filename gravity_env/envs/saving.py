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

_Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]
_Count = Annotated[int, Field(ge=0, lt=2**31)]


class _Slot(Schema):
    """A saved slot: the lasting fields of `loop.SLOT`, and the position in plain form."""

    seed: _Int64
    episodes: _Int64
    dice_key: _Int64
    choice_key: _Int64
    decisions: _Count
    draws: _Count
    roles: list[int]
    position: dict[str, Any]


_SCALAR_FIELDS = [name for name in _Slot.model_fields if name not in ("roles", "position")]


def save(game: Game, slots: Array, states: States) -> list[dict[str, Any]]:
    """Each slot and its state as a dict with the keys of `_Slot`."""
    scalars = slots[_SCALAR_FIELDS].tolist()
    roles = slots["roles"][:, : game.num_players].tolist()
    # The same memory as `states`, seen with the fields of this game's own record.
    records = np.ndarray(len(states), game.state_dtype, states.array, strides=states.array.strides)

    saved = []
    for slot_scalars, slot_roles, record in zip(scalars, roles, records, strict=True):
        slot = dict(zip(_SCALAR_FIELDS, slot_scalars, strict=True))
        slot["roles"] = slot_roles
        slot["position"] = game.write_position(record)
        saved.append(slot)
    return saved


def restore(game: Game, saved: Any, slots: Array, config: Array) -> tuple[Array, Array]:
    """New arrays of slots and of states from what `save` gave.

    `slots` and `config` are those of the batch that is to take the games. They are not changed.
    """
    if not isinstance(saved, list) or len(saved) != len(slots):
        raise InputError(f"The saved games do not fit a batch of {len(slots)} slots.")
    parsed = [_Slot.parse(slot, "A saved game") for slot in saved]
    states = States.of(game, (game.state_from_dict(slot.position) for slot in parsed))

    for slot, mover in zip(parsed, states.current_player, strict=True):
        if not _fits_seats(game, config, slot.roles, mover):
            raise InputError("The saved games were played with other seats than this batch has.")

    slots = slots.take(range(len(slots)))  # a copy
    for name in _SCALAR_FIELDS:
        slots[name] = [getattr(slot, name) for slot in parsed]
    slots["roles"][:, : game.num_players] = [slot.roles for slot in parsed]
    slots["observer"] = np.maximum(states.current_player, 0)  # a finished game has no mover
    slots["waiting"] = NOBODY
    return slots, states.array


def _fits_seats(game: Game, config: Array, roles: list[int], mover: int) -> bool:
    """Whether a batch with this config has a player for each role, and its caller is to move."""
    if len(roles) != game.num_players:
        return False

    played_by = config["played_by"][0]
    for role in roles:
        is_seat = 0 <= role < game.num_players
        is_agent = 0 <= role < len(played_by) and played_by[role] != loop.CALLER
        # A game's roles never include the pool itself, only the agents drawn from it.
        if not (is_seat or is_agent) or played_by[role] == loop.POOL:
            return False
    return mover < 0 or played_by[roles[mover]] == loop.CALLER
