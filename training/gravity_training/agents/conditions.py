"""`Conditions`: what a policy network's agent must know of its training."""

from dataclasses import dataclass, field
from typing import Self

from gravity_training.checkpoint import Checkpoint
from gravity_training.preprocessing import Preprocessing
from gravity_training.value_units import ValueUnits


@dataclass(frozen=True)
class Conditions:
    """How a network was shown the game, and how it was rewarded.

    Attributes:
        observation: the name of the observation that it learnt from.
        preprocessing: what wrappers did to that observation.
        value_units: what shaping and wrappers did to the rewards.
        never_saw_a_score: whether its games were known to be no matches of several sets.
    """

    observation: str
    preprocessing: Preprocessing
    value_units: ValueUnits = field(default_factory=ValueUnits)
    never_saw_a_score: bool = False

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        return cls(
            checkpoint.observation,
            checkpoint.preprocessing,
            checkpoint.value_units,
            never_saw_a_score=not checkpoint.game.keeps_score,
        )
