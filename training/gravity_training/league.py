"""A learner's opponents: named agents and its own frozen snapshots, drawn by how hard they are."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gravity_env import Agent, Game, Pool, make_agent
from gravity_env.agents.spec import Spec
from gravity_env.engine.interface import Array
from gravity_training.checkpoint import Checkpoint
from gravity_training.config import SELF, Config
from gravity_training.policy_agent import CheckpointAgent
from gravity_training.tensor_files import Tensors, prefixed, under

MEMORY = 4000  # about so many of the latest games count toward a loss rate
LEAST_LOSS_RATE = 0.02  # so that no opponent is ever forgotten


class League:
    """Its members keep their places, the named ones first; a new snapshot replaces the oldest."""

    def __init__(self, config: Config, game: Game, trust: bool = False):
        self._config, self._game, self._names = config, game, config.named_opponents()
        self._named = [make_agent(name, game, trust=trust) for name in self._names]
        plays_itself = any(SELF in stage.opponents for stage in config.stages())
        self._size = config.league.size * plays_itself
        self._snapshots: list[CheckpointAgent] = []
        self._weights: list[Tensors] = []
        self._taken = 0
        self._games, self._losses = np.zeros((2, len(self._named) + self._size))

    def pool(self, timesteps: int, progress: float, weights: Callable[[], Tensors] | None) -> Pool:
        """The opponents for the games that start now. Takes a snapshot if one is due."""
        if weights and self._size and timesteps >= self._taken * self._config.league.snapshot_every:
            self._freeze(self._taken % self._size, weights())
            self._taken += 1
        stage = [stage for stage in self._config.stages() if stage.after <= progress][-1].opponents
        frozen, unused = len(self._snapshots), self._size - len(self._snapshots)
        shares = [stage.get(name, 0.0) for name in self._names]
        shares += [stage.get(SELF, 0.0) / max(frozen, 1)] * frozen + [0.0] * unused
        # Until the first snapshot, and in places not yet filled, a bot keeps the seat.
        members: list[Agent] = [*self._named, *self._snapshots]
        members += [make_agent("random", self._game)] * unused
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

    def save(self) -> tuple[Tensors, dict[str, Any]]:
        tensors = {"games": self._games, "losses": self._losses}
        for place, weights in enumerate(self._weights):
            tensors |= prefixed(str(place), weights)
        return tensors, {"taken": self._taken}

    def restore(self, tensors: Tensors, notes: dict[str, Any]) -> None:
        self._taken = int(notes["taken"])
        for place in range(min(self._taken, self._size)):
            self._freeze(place, under(str(place), tensors))
        self._games[:], self._losses[:] = tensors["games"], tensors["losses"]

    def _freeze(self, place: int, weights: Tensors) -> None:
        config = self._config
        frozen = Checkpoint(
            self._game, config.algorithm, config.observation, config.network, weights
        )
        # Action values are no logits, so a DQN plays its best. Others vary, as they do in training.
        spec = Spec(SELF, SELF, {"sample": str(config.algorithm != "dqn")})
        self._snapshots[place : place + 1] = [CheckpointAgent(frozen, spec, self._game)]
        self._weights[place : place + 1] = [weights]
        self._games[len(self._named) + place] = self._losses[len(self._named) + place] = 0
