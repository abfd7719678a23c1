"""The games that a learner trains on: against its league, and with its reward shaping."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn, VecEnvWrapper

from gravity_env import Game, InputError
from gravity_env.engine.interface import Array
from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import brief
from gravity_env.registry import imported, users_code
from gravity_training.config.schema import Config
from gravity_training.config.sections import Shaping
from gravity_training.learners.league import League
from gravity_training.sb3.vec_env import GravityVecEnv
from gravity_training.storage.capture import games_of, restore_games


class TrainingEnv(VecEnvWrapper):
    """Its games are dealt once: `reset` only shows them, so that a learner can neither reseed them
    nor drop the ones that a resumed run goes on with. Without `infos` it spares making those.
    """

    def __init__(self, config: Config, game: Game, league: League, infos: bool = True):
        settings = {"observation": config.observation, "threads": config.threads}
        super().__init__(GravityVecEnv(game, config.num_envs, opponents=league.pool(0), **settings))
        self.vector, self.league, self._infos = self.venv.env, league, infos  # type: ignore[attr-defined]
        self._seed = derive_seed(config.seed, "training")
        self._shown: Array | None = None
        self._actions = self._potential = np.zeros(0)
        self._shaping = config.reward_shaping
        self._progress = game.observation(config.observation).progress
        if self._shaping and self._progress is None and not isinstance(self._shaping, Shaping):
            raise InputError(
                f"reward_shaping: the observation {config.observation!r} shows no progress to "
                "shape by. Name your own, as {potential: module:attribute, weight: 1}."
            )
        self.gamma = 1.0  # the learner's discount
        self._games = self._wins = 0

    def seat_league(self, timesteps: int, progress: float) -> None:
        self.league.refresh(timesteps, progress)
        self.vector.opponents = self.league.pool(progress)

    def results(self) -> tuple[int, int]:
        """How many games have ended since the last call, and how many of those the learner won."""
        counts, self._games, self._wins = (self._games, self._wins), 0, 0
        return counts

    def reset(self) -> Array:
        if self._shown is None:
            self._show(self.vector.reset(seed=self._seed)[0])
        assert self._shown is not None
        return self._shown.copy()

    def env_method(self, method_name: str, *arguments: Any, **keywords: Any) -> list[Any]:
        if method_name == "action_masks" and not self._infos:
            return [
                self.vector.action_masks()
            ]  # SB3 would stack the rows again, and then reshape them
        return self.venv.env_method(method_name, *arguments, **keywords)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        members, before = self.vector.batch.pool_members, self._potential
        observation, rewards, done, infos = self._step()
        won = rewards[done] > 0
        self.league.record(members[done], won)
        self._games, self._wins = self._games + len(won), self._wins + int(won.sum())
        self._show(observation)
        if self._shaping:  # by a potential that is 0 at the end, so the best policy stays the best
            rewards += self.gamma * self._potential * ~done - before
        return observation, rewards, done, infos

    def state_dict(self) -> dict[str, Any]:
        dealt = {} if self._shown is None else {"games": games_of(self.vector.batch)}
        return dealt | {"league": self.league.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.league.load_state_dict(saved["league"])
        self.vector.opponents = self.league.pool(0)  # before its members get their memories back
        if "games" in saved:
            self._show(restore_games(self.vector, saved["games"])[0])

    def _step(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        """No value is bootstrapped at the cap, which is a rule that pays 0 and no time limit."""
        if not self._infos:
            observation, rewards, terminated, truncated, _ = self.vector.step(self._actions)
            return observation, rewards, terminated | truncated, [{}] * self.num_envs
        stepped: Any = self.venv.step(self._actions)
        for slot in np.flatnonzero(stepped[2]):
            stepped[3][slot]["TimeLimit.truncated"] = False
        return stepped

    def _show(self, observation: Array) -> None:
        self._shown = observation
        if isinstance(self._shaping, Shaping):
            self._potential = self._shaping.weight * self._own_potential(self._shaping.potential)
        elif self._shaping:
            self._potential = (
                self._shaping * observation.reshape(self.num_envs, -1)[:, self._progress]
            )

    def _own_potential(self, name: str) -> Array:
        states, what = self.vector.batch.states, f"reward_shaping: the potential {name!r}"
        with users_code(f"{what} failed when called as function(states, players)"):
            given = np.asarray(imported("potential", name)(states, states.current_player), "f4")
        if given.shape != (len(states),) or not np.isfinite(given).all():
            raise InputError(
                f"{what} must give a finite number for each of {len(states)} states, "
                f"not {brief(given)} of shape {given.shape}."
            )
        return given
