"""The PettingZoo AEC environment."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from gravity_env.agents.bot import Bot
from gravity_env.engine.interface import ANY_STATE, FORFEITED, Array
from gravity_env.envs import loop
from gravity_env.envs.rendering import Renderer, rendering
from gravity_env.envs.seeding import slot_seeds
from gravity_env.envs.spaces import observation_box, reset_option
from gravity_env.errors import one_of, unknown
from gravity_env.games import as_game
from gravity_env.games.game import Game
from gravity_env.games.requirements import check_has_decisions
from gravity_env.games.state import State, States, as_action, illegal_action, state_to_play


class GravityAEC(AECEnv):  # type: ignore[misc]
    """A game for agents `player_0`, `player_1`, ... who act in turn.

    An observation is a dict of `observation` and `action_mask`. The environment checks the order of
    calls and the actions itself, so it needs no wrappers. By default, an illegal action raises
    `ValueError` and changes nothing.

    Args:
        game: a game or its name.
        observation: `board`, `features`, `planes`, `afterstate`, or your own as `module:attribute`.
        render_mode: `ansi`, `rgb_array`, `human`, or `None`.
        illegal_action: `raise`, play a `random` legal action in its place, or `lose` the game.
        options: the game's rule options.
    """

    def __init__(
        self,
        game: str | Game,
        observation: str = "board",
        render_mode: str | None = None,
        illegal_action: str = "raise",
        **options: Any,
    ):
        super().__init__()
        self.game = game = as_game(game, options)
        self.metadata = rendering(game, render_mode) | {"name": game.id, "is_parallelizable": False}
        self.render_mode = render_mode
        self._renderer = Renderer(render_mode)

        self.possible_agents = [f"player_{seat}" for seat in range(game.num_players)]
        self.action_spaces = {
            agent: spaces.Discrete(game.num_actions) for agent in self.possible_agents
        }
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=observation_box(game, observation),
                action_mask=spaces.Box(0, 1, (game.num_actions,), np.int8),
            )
            for agent in self.possible_agents
        }
        self.state_space = observation_box(game, "board")

        self.agents: list[str] = []
        self.agent_selection = self.possible_agents[0]
        self._observation = observation
        self._illegal_action = one_of("illegal_action", illegal_action, loop.ILLEGAL_ACTION_MODES)
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._slots = np.zeros(1, loop.SLOT)
        self._states = np.zeros(1, ANY_STATE)
        self._calls = 0  # how often `reset` and `step` have been called
        self._over = False

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a new game, or start from `options["position"]`."""
        position = reset_option(options, "position")
        if position is None:
            start = self.game.initial_state()
        else:
            start = state_to_play(self.game, position)

        if not self._calls:
            check_has_decisions(self.game)
        if seed is not None or not self._calls:  # entropy is drawn this late so that copies differ
            loop.seed_slots(self._slots, slot_seeds(seed, 1))

        # Under a very low cap, forced passes can end a game before any decision. Then deal again.
        mover = loop.OVER
        while mover == loop.OVER:
            self._states = start.to_array()
            mover = loop.begin_one(self.game.rules, self._slots, self._states)

        self.agents = self.possible_agents[:]
        self.agent_selection = self.possible_agents[mover]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._calls += 1
        self._over = False
        if self._renderer.draws:
            self._renderer.note(self._copy_of_states(), True, self.metadata)

    def step(self, action: Any) -> None:
        """Play the selected agent's action; once the game is over, `None` for each agent."""
        if not self.agents:
            raise RuntimeError("No game is in progress: call reset() before step().")
        if self._over:
            self._was_dead_step(action)
        else:
            mover = loop.step_one(self.game.rules, self._slots, self._states, as_action(action))
            if mover == loop.REFUSED:
                mover = self._take_illegal(action)
            if mover == loop.OVER:
                self._finish()
            else:
                self.agent_selection = self.possible_agents[mover]
            if self._renderer.draws:
                self._renderer.note(self._copy_of_states(), False, self.metadata)
        self._calls += 1

    def observe(self, agent: str) -> dict[str, Array]:
        """What `agent` sees from its own seat. Its mask is all zeros unless it is to act."""
        self._check_reset()
        if agent not in self._seats:
            raise unknown("agent", agent, self._seats)

        game = self.game
        seat = self._seats[agent]
        kind = game.observations.get(self._observation) or game.observation(self._observation)
        observation = np.empty(kind.floats_written, np.float32)
        mask = np.empty(game.num_actions, np.int8)
        loop.observe_one(kind.routine.address, game.rules, self._states, seat, observation, mask)
        observation = kind.shown(observation[None])[0]
        return {"observation": observation, "action_mask": mask}

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        """Yield the agent to act, until the game is over and every agent has left."""
        self._check_reset()
        while self.agents and max_iter > 0:
            calls_before = self._calls
            max_iter -= 1
            yield self.agent_selection
            if calls_before == self._calls:
                raise RuntimeError("Call step() or reset() in each pass of an agent_iter() loop.")

    def game_state(self) -> State:
        """The game as a `State`, which is what agents act on."""
        return self._copy_of_states()[0]

    def position(self) -> dict[str, Any]:
        """The position in plain form."""
        return self.game_state().to_dict()

    def state(self) -> Array:
        """The whole game as one array: the `board` observation of `player_0`."""
        return self.game_state().observe(0)

    def render(self) -> Any:
        frames = self._renderer.render(self._copy_of_states(), self.metadata)
        return frames and frames[0]

    def close(self) -> None:
        self._renderer.close()

    def _copy_of_states(self) -> States:
        self._check_reset()
        return States.unchecked(self.game, self._states.take([0]))

    def _check_reset(self) -> None:
        if not self._calls:
            raise RuntimeError("No game has been dealt yet: call reset() first.")

    def _take_illegal(self, action: Any) -> int:
        """Handle an illegal action as a `Batch` does. Returns the next mover, or `loop.OVER`."""
        if self._illegal_action == "raise" or not 0 <= as_action(action) < self.game.num_actions:
            legal = self.game_state().legal_actions()
            raise illegal_action(action, legal, f" for {self.agent_selection}")
        if self._illegal_action == "lose":
            self._states["phase"] = FORFEITED
            self._states["legal"] = 0
            return loop.OVER

        keys = np.empty(1, np.int64)
        loop.write_choice_keys(self._slots, keys)
        drawn = Bot(self.game, "random").choose(self._copy_of_states(), keys)[0]
        return loop.step_one(self.game.rules, self._slots, self._states, int(drawn))

    def _finish(self) -> None:
        """Give out the rewards and the flags of a game that has just ended."""
        state = self.game_state()
        self._over = True
        self.rewards = dict(zip(self.agents, state.returns, strict=True))
        self.terminations = dict.fromkeys(self.agents, state.is_terminal)
        self.truncations = dict.fromkeys(self.agents, state.is_truncated)
        self._accumulate_rewards()
        self.agent_selection = self.agents[0]
