"""The PettingZoo parallel environment, for trainers that take no other."""

from collections.abc import Mapping
from typing import Any

from gymnasium import spaces
from pettingzoo import ParallelEnv

from gravity_env.engine.interface import Array
from gravity_env.envs.aec import GravityAEC
from gravity_env.errors import InputError, brief, one_of, unknown
from gravity_env.games.game import Game
from gravity_env.games.state import State

Observations = dict[str, dict[str, Array]]
Infos = dict[str, dict[str, Any]]


class GravityParallel(ParallelEnv):  # type: ignore[misc]
    """A game in which every agent observes each step, and only the mover's action counts.

    An agent's info holds `to_act`, which says whether its next action will count.

    Args:
        game: a game or its name.
        waiting_mask: the mask of an agent that is not to act: all `zeros`, or only the `first`
            action, for trainers that cannot sample from an empty mask.
        settings: `observation`, `render_mode`, `illegal_action` and the game's rule options, as
            for `GravityAEC`.
    """

    def __init__(self, game: str | Game, waiting_mask: str = "zeros", **settings: Any):
        self._waiting_mask = one_of("waiting_mask", waiting_mask, ("zeros", "first"))
        aec = GravityAEC(game, **settings)
        self._turns = aec
        self.game = aec.game
        self.metadata = aec.metadata
        self.metadata["is_parallelizable"] = True
        self.render_mode = aec.render_mode
        self.possible_agents = aec.possible_agents
        self.observation_spaces = aec.observation_spaces
        self.action_spaces = aec.action_spaces
        self.state_space = aec.state_space
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Deal a new game, or start from `options["position"]`."""
        self._turns.reset(seed, options)
        self.agents = self.possible_agents[:]
        return self._observe_all()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play the mover's action. The others' are ignored, and may be left out."""
        aec = self._turns
        aec.step(self._movers_action(actions))
        mover = aec.agent_selection
        if aec.terminations[mover] or aec.truncations[mover]:
            self.agents = []
        observations, infos = self._observe_all()
        return observations, dict(aec.rewards), dict(aec.terminations), dict(aec.truncations), infos

    def game_state(self) -> State:
        """The game as a `State`, which is what agents act on."""
        return self._turns.game_state()

    def position(self) -> dict[str, Any]:
        """The position in plain form."""
        return self._turns.position()

    def state(self) -> Array:
        """The whole game as one array: the `board` observation of `player_0`."""
        return self._turns.state()

    def render(self) -> Any:
        return self._turns.render()

    def close(self) -> None:
        self._turns.close()

    def _movers_action(self, actions: Mapping[str, Any]) -> Any:
        if not self.agents:
            raise RuntimeError("No game is in progress: call reset() before step().")
        if not isinstance(actions, Mapping):
            raise InputError(f"The actions must be a dict by agent, not {brief(actions)}.")
        for agent in actions:
            if agent not in self.agents:
                raise unknown("agent", agent, self.agents)
        mover = self._turns.agent_selection
        if mover not in actions:
            raise InputError(f"{mover} is to act, but the actions {brief(actions)} lack its own.")
        return actions[mover]

    def _observe_all(self) -> tuple[Observations, Infos]:
        observations = {agent: self._turns.observe(agent) for agent in self.possible_agents}
        infos = {}
        for agent, observation in observations.items():
            to_act = bool(observation["action_mask"].any())
            infos[agent] = {"to_act": to_act}
            if not to_act and self._waiting_mask == "first":
                observation["action_mask"][0] = 1
        return observations, infos
