"""A learner's opponents: named agents and its own frozen snapshots, drawn by how hard they are."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gravity_env import Agent, Game, InputError, Pool, make_agent
from gravity_env.agents.registry import resolve
from gravity_env.engine.interface import Array
from gravity_env.storage.tensor_files import Tensors
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.schema import SELF, Config

SNAPSHOTS_IN_A_RUN = 20  # unless the config gives `snapshot_every`
MEMORY = 4000  # about so many of the latest games count toward a loss rate
LEAST_LOSS_RATE = 0.02  # so that no opponent is ever forgotten


class League:
    """Its members keep their places, the named ones first; a new snapshot replaces the oldest.

    `current` gives the learner as it is, and `rival` makes an opponent of that.
    """

    def __init__(
        self,
        config: Config,
        game: Game,
        current: Callable[[], Checkpoint | None],
        rival: Callable[[Checkpoint], Agent],
        trust: bool = False,
    ):
        self._config, self._names = config, config.named_opponents()
        self._current, self._rival, self._stand_in = current, rival, make_agent("random", game)
        self._named = [
            resolve(name, trust or config.references()).load(game) for name in self._names
        ]
        plays_itself = any(SELF in stage.opponents for stage in config.stages())
        self._size = config.league.size * plays_itself
        self.has_choice = plays_itself or len(self._named) > 1  # or else its pool never changes
        self._snapshots: list[Agent] = []
        self._tensors: list[Tensors] = []
        self._taken = 0
        self._period = -1  # in which the latest snapshot was taken
        self._games, self._losses = np.zeros((2, len(self._named) + self._size))

    def refresh(self, timesteps: int, progress: float) -> None:
        """Take a snapshot, if the run has entered a new period since the last one."""
        every = self._config.league.snapshot_every
        period = timesteps // every if every else int(progress * SNAPSHOTS_IN_A_RUN)
        if self._size and period != self._period:
            self._freeze(self._taken % self._size, self._checkpoint())
            self._taken += 1
            self._period = period

    def pool(self, progress: float) -> Pool:
        """The opponents for the games that start now."""
        stage = [stage for stage in self._config.stages() if stage.after <= progress][-1].opponents
        frozen, unused = len(self._snapshots), self._size - len(self._snapshots)
        shares = [stage.get(name, 0.0) for name in self._names]
        shares += [stage.get(SELF, 0.0) / max(frozen, 1)] * frozen + [0.0] * unused
        # Until the first snapshot, and in places not yet filled, a bot keeps the seat.
        members = [*self._named, *self._snapshots, *[self._stand_in] * unused]
        chances = np.array(shares) * self.loss_rates() ** self._config.league.focus
        return Pool(members, chances.tolist() if chances.any() else None)

    def loss_rates(self) -> Array:
        return np.maximum((self._losses + 1) / (self._games + 2), LEAST_LOSS_RATE)

    def record(self, members: Array, won: Array) -> None:
        """Count games, given the member in each seat (or -1) and whether the learner won."""
        seated, size = members >= 0, len(self._games)
        games = np.bincount(members[seated], minlength=size)
        fading = np.exp(-games / MEMORY)
        self._games = self._games * fading + games
        self._losses = self._losses * fading + np.bincount(
            members[seated & ~won[:, None]], None, size
        )

    def state_dict(self) -> dict[str, Any]:
        counts = {"taken": self._taken, "games": self._games, "losses": self._losses}
        return counts | {"period": self._period, "snapshots": self._tensors}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._taken = int(saved["taken"])
        self._period = int(saved.get("period", self._taken - 1))
        for place in range(min(self._taken, self._size)):
            self._freeze(place, self._checkpoint().with_tensors(saved["snapshots"][place]))
        self._games[:], self._losses[:] = saved["games"], saved["losses"]

    def _checkpoint(self) -> Checkpoint:
        if (checkpoint := self._current()) is None:
            raise InputError(
                f"The opponent `self` needs checkpoints, and {self._config.algorithm} has none."
            )
        return checkpoint

    def _freeze(self, place: int, checkpoint: Checkpoint) -> None:
        self._snapshots[place : place + 1] = [self._rival(checkpoint)]
        self._tensors[place : place + 1] = [checkpoint.tensors()]
        self._games[len(self._named) + place] = self._losses[len(self._named) + place] = 0
