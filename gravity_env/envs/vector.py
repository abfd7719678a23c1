"""The Gymnasium vector environment: one learner in each slot of a batch, against its opponents."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv

from gravity_env.agents.agent import Agent
from gravity_env.agents.registry import AgentLike
from gravity_env.engine.interface import Array
from gravity_env.envs import loop
from gravity_env.envs.batch import MAX_SLOTS, Batch, Step
from gravity_env.envs.rendering import RENDERING, Renderer, rendering
from gravity_env.envs.seats import Pool, resolve
from gravity_env.envs.seeding import Seed
from gravity_env.envs.spaces import observation_box, reset_option
from gravity_env.errors import InputError, one_of, whole_number
from gravity_env.games import as_game
from gravity_env.games.game import Game
from gravity_env.games.starts import Starts
from gravity_env.games.state import checked_actions
from gravity_env.schema import canonical


class GravityVectorEnv(VectorEnv[Array, Array, Array]):
    """Many single-agent games in one compiled batch.

    The *learner* is the player whose actions `step` takes. `info` holds, for each slot:

    - `action_mask`: the legal actions, as int8.
    - `seat`: the learner's seat.
    - `illegal_action`: whether the learner's last action was illegal.
    - `redeals`: how many games ended before the learner could act, and were dealt again.

    Args:
        game: a game, or anything that `load_game` takes.
        opponents: an agent, its name or a `Pool`; or a list, for the seats after the learner's.
            Names with weights stand for a pool. By default `greedy`, or the game's `usual_bot`.
        seat: the learner's seat, or `None` to draw one for each game.
        observation: `board`, `features`, `planes`, `afterstate`, or your own as `module:attribute`.
        illegal_action: play a `random` legal action in its place, `lose` the game, or `raise`.
        autoreset_mode: any `AutoresetMode`.
        threads: how many threads share a step. The results do not depend on it.
        render_mode: `ansi`, `rgb_array`, `human` (the first nine slots), or `None`.
        max_episode_steps: truncate an episode at this many steps, as Gymnasium's `TimeLimit` does.
        starts: decisions from which a share of the games begin; see `Starts`.
        options: the game's rule options.
    """

    metadata: dict[str, Any] = RENDERING | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _renderer = Renderer(None)  # Gymnasium 1.1 closes an environment even if `__init__` raised

    def __init__(
        self,
        game: str | Game,
        num_envs: int = 1,
        opponents: AgentLike = None,
        seat: int | None = None,
        observation: str = "board",
        illegal_action: str = "random",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        starts: Starts | None = None,
        **options: Any,
    ):
        self.game = game = as_game(game, options)
        self.observation_name = observation
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_SLOTS)
        self._renderer = Renderer(render_mode)
        self.render_mode = render_mode
        self._seat = 0 if seat is None else whole_number("seat", seat, 0, game.num_players - 1)

        mode = canonical(getattr(autoreset_mode, "value", autoreset_mode))
        self._mode = one_of("autoreset_mode", mode, loop.AUTORESET_MODES)
        self.autoreset_mode = AutoresetMode[self._mode.upper()]  # TorchRL looks for it here
        self.metadata = rendering(game, render_mode) | {"autoreset_mode": self.autoreset_mode}

        self.single_observation_space = observation_box(game, observation)
        self.single_action_space = spaces.Discrete(game.num_actions)
        self.batch = Batch(
            game,
            num_envs,
            seats=self._seating_for(game.usual_bot if opponents is None else opponents),
            observation=observation,
            autoreset=self._mode,
            illegal_action=illegal_action,
            rotate=seat is None,
            keep_final=True,
            threads=threads,
            starts=starts,
        )
        # Gymnasium's `batch_space` would seed the spaces now, and copies would sample alike.
        self.observation_space = observation_box(game, observation, self.num_envs)
        self.action_space = spaces.MultiDiscrete(np.full(self.num_envs, game.num_actions))

        self._step_limit = None
        if max_episode_steps not in (None, -1):  # Gymnasium takes -1 for no limit too
            self._step_limit = whole_number("max_episode_steps", max_episode_steps, 1)
        self._steps = np.zeros(self.num_envs, np.int64)  # in each episode, while there is a limit
        self._is_over = np.zeros(self.num_envs, bool)  # whether the episode awaits its reset
        self._learner = np.zeros(self.num_envs, np.int64)  # the learner's seat in each slot
        self._masks: Array | None = None  # `None` until the first reset

    @property
    def opponents(self) -> list[Agent | Pool]:
        """The agents after the learner, in turn order. Assign to swap them at once."""
        seats = self.batch.seats[self._seat :] + self.batch.seats[: self._seat]
        return [agent for agent in seats if agent is not None]

    @opponents.setter
    def opponents(self, opponents: AgentLike) -> None:
        self.set_opponents(opponents)

    def set_opponents(self, opponents: AgentLike) -> None:
        """Swap the opponents of all slots, in the games in progress too."""
        self.batch.seats = self._seating_for(opponents)

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Call `set_opponents`, `action_masks` or `render` by name, as Gymnasium's `call` does.

        Returns a tuple with the result for each slot.
        """
        method = getattr(self, one_of("method", name, ("set_opponents", "action_masks", "render")))
        results = method(*arguments, **keywords)
        return (None,) * self.num_envs if results is None else tuple(results)

    def reset(
        self, *, seed: Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Deal new games. `options` may hold a `reset_mask`, and a `position` to start from."""
        mask = reset_option(options, "reset_mask")
        position = reset_option(options, "position")
        step = self.batch.reset(seed, mask=mask, position=position)
        if isinstance(seed, int):
            super().reset(seed=seed)
        self._begin(np.ones(self.num_envs, bool) if mask is None else np.asarray(mask))
        return step.observation, self._info(step)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Play the learner's action in each slot, and then the opponents' replies."""
        self._checked_masks()
        was_over = self._is_over
        if self._mode == "disabled" and was_over.any():
            raise ResetNeeded(f"The game in slot {was_over.argmax()} is over: call reset() first.")

        step = self.batch.step(actions) if self._step_limit is None else self._limited_step(actions)
        terminated, truncated = step.terminated, step.truncated
        game_ended = terminated | truncated
        done = game_ended  # an episode also ends at the step limit, while its game goes on
        if self._step_limit is not None:
            self._steps = np.where(was_over, 0, self._steps + 1)
            truncated = truncated | (self._steps >= self._step_limit)
            done = terminated | truncated

        rewards = step.rewards[np.arange(self.num_envs), self._learner]
        if self._mode == "same_step" and done.any():
            observation, info = self._next_episodes(step, done, cut=done & ~game_ended)
        else:
            observation = step.observation
            info = self._info(step)
            self._is_over = done
        self._note_for_rendering(done if self._mode == "same_step" else was_over)
        return observation, rewards, terminated, truncated, info

    def step_without_info(self, actions: Array, out: Array | None) -> tuple[Array, Array, Array]:
        """A quicker `step` under `SAME_STEP`, with no step limit and no rendering.

        Returns the observations, the rewards and which episodes ended. `out` is as in `Batch.step`.
        """
        self._checked_masks()
        step = self.batch.step(actions, out)
        rewards = step.rewards[np.arange(self.num_envs), self._learner]
        self._masks = step.action_mask
        self._learner = step.current_player
        return step.observation, rewards, step.terminated | step.truncated

    def restore(self, saved: Any) -> tuple[Array, dict[str, Any]]:
        """Like `reset`, but go on with the games that `batch.save()` gave.

        `max_episode_steps` counts from here.
        """
        step = self.batch.restore(saved)
        self._begin(np.ones(self.num_envs, bool))
        return step.observation, self._info(step)

    def action_masks(self) -> Array:
        """The legal actions in each slot, as booleans."""
        return self._checked_masks().copy()

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each slot, by `render_mode`."""
        self._checked_masks()
        return self._renderer.render(self.batch.states, self.metadata)

    def close_extras(self, **_: Any) -> None:
        self._renderer.close()

    def _checked_masks(self) -> Array:
        """The current masks, not copied. Raises before the first reset."""
        if self._masks is None:
            raise ResetNeeded("No game has been dealt yet: call reset() first.")
        return self._masks

    def _begin(self, new: Array) -> None:
        """Take note of the slots in which an episode has begun."""
        self._steps[new] = 0
        self._is_over = self._is_over & ~new
        self._note_for_rendering(new)

    def _limited_step(self, actions: Array) -> Step:
        """A step of the batch, which also resets the slots that reached the step limit last time.

        The batch knows nothing of that limit, and is still playing those games. They are given any
        legal action, and are then dealt again.
        """
        masks = self._checked_masks()
        cut = self._is_over & masks.any(axis=1)
        if not cut.any():
            return self.batch.step(actions)

        given = checked_actions(actions, self.num_envs).astype(np.int64)
        played = self.batch.step(np.where(cut, masks.argmax(axis=1), given))
        return self.batch.reset(mask=cut)._replace(
            rewards=np.where(cut[:, None], 0, played.rewards),
            terminated=played.terminated & ~cut,
            truncated=played.truncated & ~cut,
        )

    def _next_episodes(self, step: Step, done: Array, cut: Array) -> tuple[Array, dict[str, Any]]:
        """The observation and the info of a `SAME_STEP` step on which the episodes at `done` ended.

        The batch has dealt again where a game ended, but not where the step limit `cut` one short.
        """
        final_observation = self.batch.final_observation
        assert final_observation is not None
        final_info: dict[str, Array] = {
            "action_mask": np.zeros(step.action_mask.shape, np.int8),
            "seat": self._learner * done,
            "illegal_action": self.batch.illegal & done,
            "redeals": np.zeros(self.num_envs, np.int64),
        }
        if cut.any():
            final_observation[cut] = step.observation[cut]
            final_info["action_mask"][cut] = step.action_mask[cut]
            step = self.batch.reset(mask=cut)
        self._steps[done] = 0

        final = {
            "final_obs": final_observation,
            "final_info": _with_presence_masks(final_info, done),
        }
        info = self._info(step) | _with_presence_masks(final, done)
        info["illegal_action"] &= ~done
        return step.observation, info

    def _note_for_rendering(self, new: Array) -> None:
        if self._renderer.draws:
            self._renderer.note(self.batch.states, new, self.metadata)

    def _seating_for(self, opponents: AgentLike) -> list[Agent | Pool | None]:
        """The batch's seats: `None` in the learner's, and then the opponents in turn order."""
        count = self.game.num_players - 1
        if not isinstance(opponents, list | tuple):
            opponents = [opponents]
        if not opponents:
            raise InputError("No opponent is named. Pass one, as in opponents='random'.")
        if len(opponents) not in (1, count):
            raise InputError(f"Give one opponent for all seats or {count}, not {len(opponents)}.")

        agents = [resolve(opponent, self.game) for opponent in opponents]
        if len(agents) == 1:
            agents *= count
        seats = [None, *agents]
        return seats[-self._seat :] + seats[: -self._seat]  # rotated, so that `None` is at `_seat`

    def _info(self, step: Step) -> dict[str, Any]:
        """The info for `step`. This also stores the step's masks and the learner's seats."""
        self._masks = step.action_mask
        self._learner = np.where(step.current_player < 0, self._learner, step.current_player)
        info = {
            "action_mask": step.action_mask.astype(np.int8),
            "seat": self._learner.copy(),
            "illegal_action": self.batch.illegal,
            "redeals": self.batch.redeals,
        }
        return _with_presence_masks(info, np.ones(self.num_envs, bool))


def _with_presence_masks(info: dict[str, Any], present: Array) -> dict[str, Any]:
    """Add the `_key` arrays by which Gymnasium says which slots have a value."""
    return info | {f"_{key}": present.copy() for key in info}
