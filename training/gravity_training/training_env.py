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
        self._seed = derive_seed(config.seed, "training")
        self._shown = self._actions = np.empty(0)
        self._shaping, self._progress = config.reward_shaping, shape.progress
        self._gamma = getattr(config.hyperparameters, "gamma", 1.0)
        self.games = self.wins = 0

    def deal(self, saved: Any = None) -> None:
        """Deal the run's first games, or go on with saved ones."""
        self._shown, _ = self.vector.restore(saved) if saved else self.vector.reset(seed=self._seed)

    def reset(self) -> Array:
        return self._with_mask(self._shown)

    def env_method(self, method_name: str, *arguments: Any, **keywords: Any) -> list[Any]:
        if method_name == "action_masks":  # SB3 would stack the rows again, and then reshape them
            return [self.vector.action_masks()]
        return self.venv.env_method(method_name, *arguments, **keywords)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        members, before = self.vector.batch.pool_members, self._shown
        observation, rewards, terminated, truncated, _ = self.vector.step(self._actions)
        done = terminated | truncated
        self._shown, won = observation, rewards[done] > 0
        self._league.record(members[done], won)
        self.games, self.wins = self.games + len(won), self.wins + int(won.sum())
        if self._shaping:  # by a potential that is 0 at the end, so the best policy stays the best
            ahead = self._gamma * observation[:, self._progress] * ~done
            rewards += self._shaping * (ahead - before[:, self._progress])
        # With no info, no value is bootstrapped: the cap is a rule that pays 0, not a time limit.
        return self._with_mask(observation), rewards, done, [{}] * self.num_envs

    def _with_mask(self, observation: Array) -> Array:
        if not self._appends_mask:
            return observation
        return np.hstack([observation, self.vector.action_masks()])
