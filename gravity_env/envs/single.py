"""The Gymnasium single-agent environment: a vector environment of one."""

from typing import Any

import gymnasium
import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.registry import AgentLike
from gravity_env.engine.interface import Array
from gravity_env.envs.rendering import RENDERING, rendering
from gravity_env.envs.seats import Pool
from gravity_env.envs.spaces import reset_option
from gravity_env.envs.vector import GravityVectorEnv
from gravity_env.games.game import Game
from gravity_env.games.state import State, as_action, illegal_action


class GravityEnv(gymnasium.Env[Array, Any]):
    """One learner, whose opponents move inside `step`. `GravityVectorEnv` lists the settings."""

    metadata = RENDERING

    def __init__(self, game: str | Game, **settings: Any):
        self._vector = GravityVectorEnv(game, 1, autoreset_mode="disabled", **settings)
        self.game = self._vector.game
        self.render_mode = self._vector.render_mode
        self.metadata = self._vector.metadata = rendering(self.game)  # one `render_fps` for both
        self.observation_name = self._vector.observation_name
        self.observation_space = self._vector.single_observation_space
        self.action_space = self._vector.single_action_space

    @property
    def opponents(self) -> list[Agent | Pool]:
        """The agents after the learner, in turn order. Assign to swap them at once."""
        return self._vector.opponents

    @opponents.setter
    def opponents(self, opponents: AgentLike) -> None:
        self.set_opponents(opponents)

    def set_opponents(self, opponents: AgentLike) -> None:
        """Swap the opponents, in the game in progress too.

        Unlike an assignment to `opponents`, this method can be reached through wrappers.
        """
        self._vector.set_opponents(opponents)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Deal a new game, or start from `options["position"]`."""
        position = reset_option(options, "position")
        observation, info = self._vector.reset(seed=seed, options={"position": position})
        super().reset(seed=None if seed is None else int(seed))
        return observation[0], _single_info(info)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Play an action and the opponents' replies. The reward is 0 until the game is decided."""
        number = as_action(action)
        if number < 0:
            raise illegal_action(action, np.flatnonzero(self.action_masks()).tolist())
        observation, reward, terminated, truncated, info = self._vector.step(np.array([number]))
        return (
            observation[0],
            reward.item(),
            terminated.item(),
            truncated.item(),
            _single_info(info),
        )

    def action_masks(self) -> Array:
        """The legal actions, as booleans."""
        return np.asarray(self._vector.action_masks()[0])

    def game_state(self) -> State:
        """The game as a `State`, which is what agents act on."""
        self.action_masks()  # raises before the first reset
        return self._vector.batch.states[0]

    def position(self) -> dict[str, Any]:
        """The position in plain form."""
        return self.game_state().to_dict()

    def render(self) -> Any:
        """Text or pixels, by `render_mode`."""
        frames = self._vector.render()
        return frames and frames[0]

    def close(self) -> None:
        self._vector.close()


def _single_info(info: dict[str, Array]) -> dict[str, Any]:
    """The info of a vector environment of one, without its batch axis and its `_key` masks."""
    return {
        key: values[0] if values.ndim > 1 else values.item()
        for key, values in info.items()
        if not key.startswith("_")
    }
