"""The games that a learner trains on: against its league, and with its reward shaping."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from gravity_env import Game, InputError
from gravity_env.engine.interface import Array
from gravity_env.errors import brief
from gravity_env.registry import imported, users_code
from gravity_training.config.schema import Config
from gravity_training.config.sections import Shaping
from gravity_training.learners.league import League
from gravity_training.learners.positions import starts_of
from gravity_training.sb3.vec_env import GravityVecEnv
from gravity_training.storage.games import games_of, restore_games


class TrainingEnv(GravityVecEnv):
    """The `VecEnv` of `make_vec_env`, whose opponents a league chooses.

    It never sets `TimeLimit.truncated`. The cap on a game's length is a rule that pays 0, so no
    value may be bootstrapped there.

    If it is not `watched` by any code of the user's, it leaves its infos empty, which is faster.

    Attributes:
        gamma: the learner's discount, which shaping needs.
        observations: what it last returned, if it is watched.
    """

    def __init__(self, config: Config, game: Game, league: League, watched: bool = True):
        super().__init__(
            game,
            config.num_envs,
            opponents=league.pool(0),
            observation=config.observation,
            threads=config.threads,
            starts=starts_of(config, game),
        )
        self.league = league
        self.gamma = 1.0
        self.observations: Array | None = None
        self._watched = watched
        self.env.batch.keep_final &= watched
        self._latest: Array = np.zeros(0)
        self._offered: Array | None = None
        self._is_dealt = False
        self._finished = 0
        self._won = 0
        self._shaping = config.reward_shaping
        self._potentials = np.zeros(0)
        self._progress_entry = game.observation(config.observation).progress
        is_own = isinstance(self._shaping, Shaping)
        if self._shaping and not is_own and self._progress_entry is None:
            raise InputError(
                f"reward_shaping: the observation {config.observation!r} shows no progress to "
                "shape by. Name your own, as {potential: module:attribute, weight: 1}."
            )

    def seat_league(self, timesteps: int, progress: float) -> None:
        """Seat the opponents that are due at this point of the run."""
        self.league.refresh(timesteps, progress)
        if self.league.has_choice:
            self.env.opponents = self.league.pool(progress)

    def results(self) -> tuple[int, int]:
        """How many games have ended since the last call, and how many of those the learner won."""
        counts = (self._finished, self._won)
        self._finished = 0
        self._won = 0
        return counts

    def reset(self) -> Array:
        observations = super().reset()
        self._note(observations)
        return observations

    def offer_memory(self, observations: Array) -> None:
        self._offered = None if self._watched else observations

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        batch = self.env.batch
        before = (self._watched, batch.keep_final)
        self._watched = batch.keep_final = False
        try:
            yield
        finally:
            self._watched, batch.keep_final = before
            if self._watched:
                self.observations = self._latest.copy()

    def step_wait(self) -> VecEnvStepReturn:
        members = self.env.batch.pool_members if self.league.has_choice else None
        potentials_before = self._potentials
        observations, rewards, dones, infos = self._step()
        won = rewards[dones] > 0
        if members is not None:
            self.league.record(members[dones], won)
        self._finished += len(won)
        self._won += int(np.count_nonzero(won))
        self._note(observations)
        if self._shaping:
            # The potential is 0 at a game's end, so the best policy stays the best (Ng, 1999).
            rewards += self.gamma * self._potentials * ~dones - potentials_before
        return observations, rewards, dones, infos

    def env_method(self, method_name: str, *arguments: Any, **keywords: Any) -> list[Any]:
        if method_name == "set_opponents":
            raise InputError(
                "A run's opponents come from its config, so that it can be resumed and described. "
                "To change them as it goes, give the config a `curriculum`."
            )
        if method_name == "action_masks" and not self._watched:
            return [self.action_masks()]  # stacking a row for each slot takes far longer
        return super().env_method(method_name, *arguments, **keywords)

    def state_dict(self) -> dict[str, Any]:
        games = {"games": games_of(self.env.batch)} if self._is_dealt else {}
        return games | {"league": self.league.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.league.load_state_dict(saved["league"])
        self.env.opponents = self.league.pool(0)  # before its members get their memories back
        if "games" in saved:
            self._reset_seeds()  # a later `reset` goes on with the saved dice
            self._note(restore_games(self.env, saved["games"])[0])

    def _step(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        if not self._watched:
            out, self._offered = self._offered, None
            return *self.env.step_without_info(self._actions, out), [{}] * self.num_envs
        stepped: Any = super().step_wait()
        observations, rewards, dones, infos = stepped
        for slot in np.flatnonzero(dones):
            infos[slot]["TimeLimit.truncated"] = False
        return observations, rewards, dones, infos

    def _note(self, observations: Array) -> None:
        """Take note of the games' new positions."""
        self._is_dealt = True
        self._latest = observations
        if self._watched:
            self.observations = observations.copy()
        if isinstance(self._shaping, Shaping):
            self._potentials = self._shaping.weight * self._own_potentials(self._shaping.potential)
        elif self._shaping:
            progress = observations.reshape(self.num_envs, -1)[:, self._progress_entry]
            self._potentials = self._shaping * progress

    def _own_potentials(self, name: str) -> Array:
        states = self.env.batch.states
        what = f"reward_shaping: the potential {name!r}"
        with users_code(f"{what} failed when called as function(states, players)"):
            given = np.asarray(imported("potential", name)(states, states.current_player), "f4")
        if given.shape != (len(states),) or not np.isfinite(given).all():
            raise InputError(
                f"{what} must give a finite number for each of {len(states)} states, "
                f"not {brief(given)} of shape {given.shape}."
            )
        return given
