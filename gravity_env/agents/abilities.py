"""What some agents can do besides choosing actions. Code tests for an ability with `isinstance`.

Our agents declare an ability by listing it among their bases. For a user's agent it is enough to
have the method.
"""

from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

from gravity_env.engine.interface import Array
from gravity_env.games.state import State


@runtime_checkable
class Acts(Protocol):
    """Anything that chooses an action for one decision at a time."""

    def act(self, state: State) -> Any: ...


@runtime_checkable
class GivesProbabilities(Protocol):
    """An agent that states its policy, so that its exploitability is exact."""

    def probabilities(self, states: Iterable[State]) -> Array:
        """For each decision, the chance that the agent plays each action."""


@runtime_checkable
class GivesActionValues(Protocol):
    """An agent that can judge other agents' decisions."""

    def action_values(self, states: Iterable[State]) -> Array:
        """For each decision, the mover's chance to win after each action; NaN for illegal ones."""


@runtime_checkable
class HoldsBeliefs(Protocol):
    """An agent that can say what it has concluded about the other players."""

    def beliefs(self, memory: Array, seat: int) -> dict[int, dict[str, float]]:
        """For each rival's seat, the probability of each kind of player.

        `memory` has one row: the agent's memory in the seat `seat`.
        """
