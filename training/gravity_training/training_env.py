"""The environment as a learner of ours sees it."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn, VecEnvWrapper

from gravity_env import Game
from gravity_env.engine.interface import OBSERVATION_BOUND, Array
from gravity_env.envs.seeding import derive_seed
from gravity_training.config import Config
from gravity_training.league import League
from gravity_training.vec_env import GravityVecEnv


class TrainingEnv(VecEnvWrapper):
    """Adds reward shaping and, where SB3 passes no masks, the mask after the observation.

    It reports finished games to the league. Its games are dealt once: `reset` only shows them, so
    that SB3 can neither reseed them nor drop the ones that a resumed run goes on with.
    """

    def __init__(self, config: Config, game: Game, league: League):
        settings = {"observation": config.observation, "threads": config.threads}
        inner = GravityVecEnv(game, config.num_envs, opponents=league.pool(0, 0, None), **settings)
        self.vector, self._league = inner.env, league
        self._appends_mask = config.algorithm in ("a2c", "dqn")
        shape = game.observation(config.observation)
        size = shape.size + self._appends_mask * game.num_actions
        super().__init__(inner, spaces.Box(-OBSERVATION_BOUND, OBSERVATION_BOUND, (size,)))
        self._seed, self._shown = derive_seed(config.seed, "training"), np.empty(0)
        self._shaping, self._progress = config.reward_shaping, shape.progress
        self._gamma = getattr(config.hyperparameters, "gamma", 1.0)
        self.games = self.wins = 0

    def deal(self, saved: Any = None) -> None:
        """Deal the run's first games, or go on with saved ones."""
        self._shown = (self.vector.restore(saved) if saved else self.vector.reset(seed=self._seed))[
            0
        ]

    def reset(self) -> Array:
        return self._with_mask(self._shown)

    def step_wait(self) -> VecEnvStepReturn:
        members, before = self.vector.batch.pool_members, self._shown
        observation: Any
        observation, rewards, done, infos = self.venv.step_wait()
        self._shown, won = observation, rewards[done] > 0
        self._league.record(members[done], won)
        self.games, self.wins = self.games + len(won), self.wins + int(won.sum())
        if self._shaping:  # by a potential that is 0 at the end, so the best policy stays the best
            ahead = self._gamma * observation[:, self._progress] * ~done
            rewards += self._shaping * (ahead - before[:, self._progress])
        for slot in np.flatnonzero(done).tolist():
            # The cap is a rule that pays 0, not a time limit to see past: no value is bootstrapped.
            del infos[slot]["terminal_observation"]
            infos[slot]["TimeLimit.truncated"] = False
        return self._with_mask(observation), rewards, done, infos

    def _with_mask(self, observation: Array) -> Array:
        if not self._appends_mask:
            return observation
        return np.hstack([observation, self.vector.action_masks()])
