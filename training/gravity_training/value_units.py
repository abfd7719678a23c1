"""What training did to the rewards, so that a network's values can be put in the game's units."""

from typing import Self

import numpy as np
from pydantic import Field

from gravity_env import InputError, States
from gravity_env.engine.interface import Array
from gravity_env.errors import brief
from gravity_env.registry import imported, users_code
from gravity_env.schema import Real, Schema

# This wrapper is among `unknown_wrappers` if its scale was not stored, or if it clipped rewards.
NORMALISER = "VecNormalize"


class ValueUnits(Schema):
    """How a network's value relates to the game's rewards.

    Shaping adds `gamma * potential(next state) - potential(state)` to each reward, which lowers a
    state's value by its potential. Wrappers then multiply the rewards by `reward_scale`. So

        value in the game's units = the network's value / reward_scale + potential(state)

    Attributes:
        potential: a user's function as `module:attribute`; or `None` for the entry of the
            observation that shows the observer's progress.
        potential_weight: what the potential is multiplied by; 0 without shaping.
        unknown_wrappers: the wrappers whose effect on the rewards is not in `reward_scale`.
        may_import: whether `potential` is trusted. It is decided at loading, and never stored.
    """

    reward_scale: Real = Field(default=1.0, gt=0)
    potential: str | None = None
    potential_weight: Real = 0.0
    unknown_wrappers: tuple[str, ...] = ()
    may_import: bool = Field(default=True, exclude=True)

    @classmethod
    def of_shaping(cls, reward_shaping: object) -> Self:
        """The units for a config's `reward_shaping`: a weight, or a potential with its weight."""
        if isinstance(reward_shaping, Schema):
            reward_shaping = reward_shaping.model_dump()
        if not isinstance(reward_shaping, dict):
            reward_shaping = {"weight": reward_shaping or 0.0}
        fields = {
            "potential": reward_shaping.get("potential"),
            "potential_weight": reward_shaping.get("weight", 1.0),
        }
        return cls.parse(fields, "reward_shaping")

    def scaled(self, factor: float) -> Self:
        """The units after a further wrapper that multiplies the rewards by `factor`."""
        return self.model_copy(update={"reward_scale": self.reward_scale * factor})

    def with_unknown(self, *wrappers: str) -> Self:
        """The units after further wrappers that may do anything to the rewards."""
        names = tuple(dict.fromkeys([*self.unknown_wrappers, *wrappers]))
        return self.model_copy(update={"unknown_wrappers": names})

    def with_known(self, *wrappers: str) -> Self:
        """The units once these wrappers' effect has been accounted for."""
        names = tuple(name for name in self.unknown_wrappers if name not in wrappers)
        return self.model_copy(update={"unknown_wrappers": names})

    def why_unknown(self) -> str | None:
        """Why the values cannot be put in the game's units, if they cannot."""
        if self.unknown_wrappers:
            return (
                f"it was trained under {' and '.join(self.unknown_wrappers)}, whose effect on the "
                "rewards cannot be undone from what is stored. If that multiplied every reward by "
                "X, add :reward_scale=X to the agent's name; X is 1 if it left them alone"
            )
        if self.potential and not self.may_import:
            return (
                f"undoing its reward shaping would import {brief(self.potential)}, which runs "
                "code. If you trust its author, pass --trust (in Python, trust=True)"
            )
        return None

    def in_game_units(
        self, values: Array, states: States, players: Array, observation: str
    ) -> Array:
        """Convert a network's `values` to the game's units.

        Each value is that of one of `players` in one of `states`, as seen through `observation`.
        """
        values = values / np.float32(self.reward_scale)
        if self.potential_weight:
            potentials = self._potentials(states, players, observation)
            values = values + np.float32(self.potential_weight) * potentials
        return values

    def _potentials(self, states: States, players: Array, observation: str) -> Array:
        """Each player's potential in its state, before `potential_weight`."""
        if self.potential is None:
            kind = states.game.observation(observation)
            if kind.progress is None:
                raise InputError(f"The observation {observation!r} shows no progress to shape by.")
            seen = states.observe(observation, players)
            return seen.reshape(len(states), kind.size)[:, kind.progress]

        function = imported("potential", self.potential)
        what = f"The potential {self.potential!r}"
        with users_code(f"{what} failed when called as function(states, players)"):
            potentials = np.asarray(function(states, players), np.float32)
        if potentials.shape != (len(states),) or not np.isfinite(potentials).all():
            raise InputError(
                f"{what} must give a finite number for each of {len(states)} states, "
                f"not {brief(potentials)} of shape {potentials.shape}."
            )
        return potentials
