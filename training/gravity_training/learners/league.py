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
RECENT_GAMES = 4000  # about so many of the latest games count toward a loss rate
LEAST_LOSS_RATE = 0.02  # so that no opponent is ever forgotten


class League:
    """The opponents of one learner, and how often the learner has lately lost to each.

    Each *member* keeps its place: first the named opponents, and then `league.size` places for
    snapshots of the learner, where a new snapshot replaces the oldest.

    Args:
        current: gives the learner's checkpoint as it is now.
        rival: makes an opponent of a checkpoint.
    """

    def __init__(
        self,
        config: Config,
        game: Game,
        current: Callable[[], Checkpoint | None],
        rival: Callable[[Checkpoint], Agent],
        trust: bool = False,
    ):
        self._config = config
        self._names = config.named_opponents()
        self._current = current
        self._rival = rival
        self._stand_in = make_agent("random", game)
        self._named = [
            resolve(name, trust or config.references()).load(game) for name in self._names
        ]

        plays_itself = any(SELF in stage.opponents for stage in config.stages())
        self._size = config.league.size if plays_itself else 0  # the places for snapshots
        self.has_choice = plays_itself or len(self._named) > 1  # or else its pool never changes
        self._snapshots: list[Agent] = []
        self._tensors: list[Tensors] = []  # of each snapshot, for the run's state
        self._taken = 0  # how many snapshots have been taken in all
        self._period = -1  # in which the latest snapshot was taken
        self._games, self._losses = np.zeros((2, len(self._named) + self._size))  # by member

    def refresh(self, timesteps: int, progress: float) -> None:
        """Take a snapshot, if the run has entered a new period since the last one."""
        every = self._config.league.snapshot_every
        period = timesteps // every if every else int(progress * SNAPSHOTS_IN_A_RUN)
        if self._size and period != self._period:
            self._freeze(self._taken % self._size, self._checkpoint())
            self._taken += 1
            self._period = period

    def pool(self, progress: float) -> Pool:
        """The opponents for the games that start now.

        A member's chance is in proportion to its weight * (the loss rate against it) ** focus. The
        snapshots share the weight of `self` equally.
        """
        stages_begun = [stage for stage in self._config.stages() if stage.after <= progress]
        stage_weights = stages_begun[-1].opponents
        filled = len(self._snapshots)
        unfilled = self._size - filled

        weights = [stage_weights.get(name, 0.0) for name in self._names]
        weights += [stage_weights.get(SELF, 0.0) / max(filled, 1)] * filled
        weights += [0.0] * unfilled
        # Until the first snapshot, and in places not yet filled, a bot keeps the seat.
        members = [*self._named, *self._snapshots, *[self._stand_in] * unfilled]
        chances = np.array(weights) * self.loss_rates() ** self._config.league.focus
        return Pool(members, chances.tolist() if chances.any() else None)

    def loss_rates(self) -> Array:
        """The learner's loss rate against each member, with a prior of one win and one loss."""
        return np.maximum((self._losses + 1) / (self._games + 2), LEAST_LOSS_RATE)

    def record(self, members: Array, won: Array) -> None:
        """Count some finished games. Earlier games count less as new ones come.

        Args:
            members: (games, seats): the member in each seat, or -1 where none sits.
            won: (games,): whether the learner won.
        """
        is_member = members >= 0
        size = len(self._games)
        games = np.bincount(members[is_member], minlength=size)
        losses = np.bincount(members[is_member & ~won[:, None]], minlength=size)

        decay = np.exp(-games / RECENT_GAMES)
        self._games = self._games * decay + games
        self._losses = self._losses * decay + losses

    def state_dict(self) -> dict[str, Any]:
        return {
            "taken": self._taken,
            "games": self._games,
            "losses": self._losses,
            "period": self._period,
            "snapshots": self._tensors,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._taken = int(saved["taken"])
        self._period = int(saved.get("period", self._taken - 1))
        for place in range(min(self._taken, self._size)):
            self._freeze(place, self._checkpoint().with_tensors(saved["snapshots"][place]))
        self._games[:] = saved["games"]
        self._losses[:] = saved["losses"]

    def _checkpoint(self) -> Checkpoint:
        checkpoint = self._current()
        if checkpoint is None:
            raise InputError(
                f"The opponent `self` needs checkpoints, and {self._config.algorithm} has none."
            )
        return checkpoint

    def _freeze(self, place: int, checkpoint: Checkpoint) -> None:
        """Put a snapshot in a place, and forget the results against the one that it replaces."""
        # Assigning to a slice appends, if the place is not filled yet.
        self._snapshots[place : place + 1] = [self._rival(checkpoint)]
        self._tensors[place : place + 1] = [checkpoint.tensors()]

        member = len(self._named) + place
        self._games[member] = 0
        self._losses[member] = 0
