"""`Batch`: many games stepped at once, with any mix of bots, agents and seats for the caller."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Bot, Compiled
from gravity_env.agents.memories import Memories
from gravity_env.agents.registry import AgentLike
from gravity_env.engine.crew import crew_of
from gravity_env.engine.interface import ANY_STATE, MAX_PLAYERS, NOBODY, Array
from gravity_env.engine.stopping import QUICK_MOVES, interruptibly
from gravity_env.envs import loop, saving
from gravity_env.envs.seats import Pool, Seats
from gravity_env.envs.seeding import Seed, has_seed, slot_seeds
from gravity_env.envs.threads import MAX_THREADS
from gravity_env.errors import InputError, brief, one_of, whole_number
from gravity_env.games.game import Game
from gravity_env.games.observations import FunctionObservation
from gravity_env.games.requirements import MAX_REDEALS, check_has_decisions
from gravity_env.games.starts import Starts, checked_starts
from gravity_env.games.state import States, as_array, checked_actions, illegal_action, state_to_play

MAX_SLOTS = 2**20
_SHARES_PER_THREAD = 32  # so that the threads of a step finish at nearly the same time


class Step(NamedTuple):
    """What a batch shows after `reset` or `step`: new arrays, with a row for each slot."""

    current_player: Array  # the seat to act; -1 where a finished game is waiting to be reset
    observation: Array  # float32, as that seat sees it
    action_mask: Array  # bool
    rewards: Array  # float32, a column for each seat, for the game that has just ended
    terminated: Array  # bool: the game was decided
    truncated: Array  # bool: the game was stopped at its cap


class Batch:
    """Many games of one kind. Slot `i` plays the dice of `seed + i`.

    Args:
        seats: for each seat, `None` if the caller plays it, or else an agent or a `Pool`. Compiled
            bots and most checkpoints move inside the step; other agents are asked for all their
            slots at once.
        observation: one of the game's, your own as `module:attribute`, or `None` for none.
        autoreset: `same_step` deals a finished slot's next game at once, `next_step` on the step
            after (ignoring that action), and `disabled` leaves that to `reset(mask=...)`.
        illegal_action: `raise` a `ValueError`, play a `random` legal action, or `lose` the game.
        rotate: turn `seats` by a random number of places for each game.
        seatings: for each slot, which of `seats` sits in each seat, if not in the order given.
        watch: called with slots and actions for every move of an agent. It slows bots down.
        keep_final: under `same_step`, fill `final_observation`.
        threads: how many threads share a step. The results do not depend on it.
        starts: decisions from which a share of the games begin. Under `rotate`, the first of
            `seats` is the mover there.
    """

    def __init__(
        self,
        game: Game,
        num_envs: int,
        seed: Seed = None,
        *,
        seats: Sequence[AgentLike | None] | None = None,
        observation: str | None = "board",
        autoreset: str = "same_step",
        illegal_action: str = "raise",
        rotate: bool = False,
        seatings: Any = None,
        watch: Callable[[Array, Array], None] | None = None,
        keep_final: bool = False,
        threads: int = 1,
        starts: Starts | None = None,
    ):
        self.game = game
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_SLOTS)
        self.threads = whole_number("threads", threads, 1, MAX_THREADS)
        self._starts = None if starts is None else checked_starts(starts, game)
        self._observation = observation
        self._size = 0 if observation is None else game.observation(observation).floats_written
        self._autoreset = one_of("autoreset", autoreset, loop.AUTORESET_MODES)
        self._illegal_action = one_of("illegal_action", illegal_action, loop.ILLEGAL_ACTION_MODES)
        self._rotate, self._watch = bool(rotate), watch
        self.keep_final = bool(keep_final and self._size and autoreset == "same_step")
        seats = [None] * game.num_players if seats is None else seats
        self._seats = Seats(game, seats, watch is not None)
        if None not in self.seats and (observation, autoreset) != (None, "disabled"):
            raise InputError(
                "No seat is left for the caller. Set one to None, or to let agents play whole "
                "games in reset(), pass observation=None and autoreset='disabled'."
            )
        self._everywhere = np.arange(self.num_envs)
        self._states = np.zeros(self.num_envs, ANY_STATE)
        self._legal = np.zeros(self.num_envs, np.int64)
        self._slots = np.zeros(self.num_envs, loop.SLOT)
        self._slots["seating"], self._slots["waiting"] = np.arange(MAX_PLAYERS), NOBODY
        if seatings is not None:
            self._slots["seating"][:, : game.num_players] = self._checked_seatings(seatings)
        # A slot with no seed draws its entropy when it is first dealt, so that copies differ.
        self._unseeded = np.ones(self.num_envs, bool)
        self._seed(seed, np.flatnonzero(has_seed(seed, self.num_envs)))
        self._memories = Memories(self.num_envs, game.num_players)
        self._dealt = self._interrupted = False
        self.final_observation: Array | None = None
        """With `keep_final`: where a game has just ended, what the caller's last seat saw."""
        self._final: Array = np.empty((0, self._size), np.float32)  # as the routine wrote it

    def reset(
        self,
        seed: Seed = None,
        *,
        mask: Any = None,
        position: Any = None,
        states: States | None = None,
    ) -> Step:
        """Deal new games: in every slot, or in those where `mask` is true.

        A `seed` starts the dice afresh; a slot without one goes on to its next episode. With a
        `position` the games start there, and under `rotate` the first of `seats` is its mover.
        `states` does the same with a state for each slot; those outside `mask` are ignored.
        """
        chosen = self._everywhere if mask is None else np.flatnonzero(self._checked_mask(mask))
        start = None if position is None else state_to_play(self.game, position).to_array()
        if states is not None:
            if position is not None:
                raise InputError("Give either a position or states, not both.")
            start = self._checked_states(states, chosen)
        if not self._dealt:
            check_has_decisions(self.game)
        if seed is not None or not self._dealt:
            is_due = has_seed(seed, self.num_envs) | self._unseeded
            self._seed(seed, chosen[is_due[chosen]])
        self._memories.array[chosen] = 0
        if start is not None:
            self._states[chosen] = start
        step = self._run(loop.DEAL if start is None else loop.BEGIN, chosen, self._everywhere)
        self._dealt = True
        if mask is not None:
            self._order(loop.LOOK, self._everywhere, self._everywhere, step)
        return self._shown(step)

    def step(self, actions: Any, out: Array | None = None) -> Step:
        """Take one action in every slot, and play on to the caller's next decision.

        Bad actions raise `ValueError` before any slot changes. The observations are written in
        `out`, if it is given, such as a row of your rollout buffer. That saves a copy.
        """
        self._ready()
        given = checked_actions(actions, self.num_envs)
        taken = given.astype(np.int64)
        strict = self._illegal_action == "raise"
        slot = loop.first_refused(self._legal, taken, self.game.num_actions, strict)
        if slot >= 0:
            where = f" in slot {slot}" if self.num_envs > 1 else ""
            raise illegal_action(given[slot], self.states[slot].legal_actions(), where)
        if out is None:
            return self._shown(self._run(loop.STEP, self._everywhere, taken))
        return self._step_into(out, taken)

    def observe(self) -> Step:
        """The current decisions again, with no rewards or flags. It changes nothing."""
        self._ready()
        step = self._blank_step()
        self._order(loop.LOOK, self._everywhere, self._everywhere, step)
        return self._shown(step)

    @property
    def states(self) -> States:
        """A copy of every slot's state. `batch.states()` gives the same."""
        self._ready()
        return States.unchecked(self.game, self._states.take(self._everywhere))

    @property
    def is_dealt(self) -> bool:
        """Whether it has games yet. Asking for its `states` or for a step would deal them."""
        return self._dealt

    @property
    def seats(self) -> tuple[Agent | Pool | None, ...]:
        """Who plays. Assign to swap agents or a pool's weights, in the games in progress too."""
        return self._seats.players

    @seats.setter
    def seats(self, seats: Sequence[AgentLike | None]) -> None:
        new = Seats(self.game, seats, self._watch is not None)
        if new.shape() != self._seats.shape():
            raise InputError(
                "Agents can be swapped, but the caller's seats, and a pool's seats and size, stay."
            )
        swapped = np.isin(self._slots["roles"], new.new_agents(self._seats))
        self._memories.array[swapped[:, : self.game.num_players]] = 0
        self._seats = new
        for name in ("_config", "_quick_slots"):
            self.__dict__.pop(name, None)

    @property
    def illegal(self) -> Array:
        """Whether each slot's latest action was illegal."""
        return self._slots["illegal"].copy()

    @property
    def redeals(self) -> Array:
        """How many games the latest call dealt again, as they ended before the caller could act."""
        return self._slots["redeals"].astype(np.int64)

    @property
    def lengths(self) -> Array:
        """How long each slot's game has lasted, in `game.length_unit`."""
        return self.game.length(self._slots["draws"].astype(np.int64))

    @property
    def dice_keys(self) -> Array:
        """For each slot, the key from which `State.outcome_for` gives its game's throws."""
        return self._slots["dice_key"].copy()

    @property
    def pool_members(self) -> Array:
        """For each slot and seat, the index of the pool's agent that sits there, or -1."""
        roles = self._slots["roles"][:, : self.game.num_players].astype(np.int64)
        return np.maximum(roles - MAX_PLAYERS, -1)

    @property
    def memories(self) -> Array:
        """For each slot and seat, what the agent there remembers. Assign it after `restore`."""
        self._memories.follow(self._slots["episodes"])
        return self._memories.array.copy()

    @memories.setter
    def memories(self, array: Array) -> None:
        if np.ndim(array) != 3 or np.shape(array)[:2] != self._memories.array.shape[:2]:
            raise InputError("Those memories are from a batch with other slots or seats.")
        self._memories.follow(self._slots["episodes"])
        self._memories.array = np.array(array, np.float32)

    def save(self) -> list[dict[str, Any]]:
        """The games in progress and the place in each slot's dice, as data fit for JSON."""
        return saving.save(self.game, self._slots, self.states)

    def restore(self, saved: Any) -> Step:
        """Go on from what `save` gave, in a batch with the same game and seats."""
        self._slots, self._states = saving.restore(self.game, saved, self._slots, self._config)
        self._dealt = True
        self._interrupted = False
        self._unseeded[:] = False
        self._memories.array[:] = 0
        return self.observe()

    def _seed(self, seed: Seed, indices: Array) -> None:
        """Start the dice of some slots afresh: from `seed`, or from entropy where it gives none."""
        loop.seed_slots(self._slots, slot_seeds(seed, self.num_envs), indices)
        self._unseeded[indices] = False

    def _ready(self) -> None:
        if self._interrupted:
            raise RuntimeError("The last step was cut short by an error. Call reset() to go on.")
        if not self._dealt:
            self.reset()

    def _checked_mask(self, mask: Any) -> Array:
        mask = as_array(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(
                f"A reset mask must be booleans of shape ({self.num_envs},), "
                f"not {mask.dtype} of shape {mask.shape}."
            )
        if not mask.all():
            self._ready()
        return mask

    def _checked_states(self, states: object, chosen: Array) -> Array:
        if not isinstance(states, States) or (states.game, len(states)) != (
            self.game,
            self.num_envs,
        ):
            wanted = f"{self.num_envs} States of {self.game!r}, one for each slot"
            raise InputError(f"states must be {wanted}, not {brief(states)}.")
        start = states[chosen]
        for slot in chosen[start.is_terminal | start.is_truncated]:
            raise InputError(
                f"The state at index {slot} is finished, so no game can start from it."
            )
        for slot in chosen[(start.array["mover"] == NOBODY) & self._rotate]:
            raise InputError(
                f"The state at index {slot} has no mover yet, which rotate needs to place the "
                "seats. Call sample_chance on the states first."
            )
        return start.array

    def _checked_seatings(self, seatings: Any) -> Array:
        orders, players = as_array(seatings), self.game.num_players
        fits = orders.shape == (self.num_envs, players) and orders.dtype.kind in "iu"
        if not fits or (np.sort(orders) != range(players)).any():
            raise InputError(f"seatings must order 0 to {players - 1} once for each slot.")
        if self._rotate:
            raise InputError("Give either seatings or rotate, not both.")
        return orders

    def _step_into(self, out: Array, actions: Array) -> Step:
        if self._observation is None:
            raise InputError("This batch has no observation to write in `out`.")
        kind = self.game.observation(self._observation)
        shape = (self.num_envs, *kind.shape)
        fits = isinstance(out, np.ndarray) and out.shape == shape and out.dtype == np.float32
        if not (fits and out.flags.carray):
            raise InputError(f"out must be a writable, contiguous float32 array of shape {shape}.")
        is_direct = not isinstance(kind, FunctionObservation) and kind.size == self._size
        rows = out.reshape(self.num_envs, -1) if is_direct else None
        step = self._run(loop.STEP, self._everywhere, actions, rows)
        if not is_direct:
            out[...] = kind.shown(step.observation)
        return Step(step.current_player, out, *step[2:])

    def _blank_step(self, observations: Array | None = None) -> Step:
        count = self.num_envs
        return Step(
            np.empty(count, np.int64),
            np.empty((count, self._size), np.float32) if observations is None else observations,
            np.empty((count, self.game.num_actions), bool),
            np.zeros((count, self.game.num_players), np.float32),
            np.zeros(count, bool),
            np.zeros(count, bool),
        )

    def _run(self, order: int, indices: Array, actions: Array, out: Array | None = None) -> Step:
        """Give the loop an order, and then answer for Python agents until none is waited for."""
        step = self._blank_step(out)
        if self.keep_final:
            self._final = np.zeros(step.observation.shape, np.float32)
        self._interrupted = True
        if order == loop.STEP and self._seats.has_watchers:
            self._show_callers_actions(actions)
        self._order(order, indices, actions, step)
        while self._seats.asks_python and (waiting := self._waiting()).size:
            answers = self._seats.answers(self._slots, self._states, self._memories)
            if self._watch:
                self._watch(waiting, answers[waiting])
            self._seats.show(self._slots, self._states, waiting, answers, self._memories)
            self._order(loop.ANSWER, waiting, answers, step)
        if self.keep_final:
            self.final_observation = self._final_shown(step.terminated | step.truncated)
        self._interrupted = False
        return step

    def _show_callers_actions(self, actions: Array) -> None:
        taken = np.empty(self.num_envs, np.int64)
        loop.write_actions_taken(self._config, self._slots, self._states, actions, taken)
        playing = np.flatnonzero(taken >= 0)
        self._seats.show(self._slots, self._states, playing, taken, self._memories)

    def _shown(self, step: Step) -> Step:
        if self._observation is None:
            return step
        shown = self.game.observation(self._observation).shown(step.observation)
        return step if shown is step.observation else step._replace(observation=shown)

    def _final_shown(self, ended: Array) -> Array:
        kind = self.game.observation(str(self._observation))
        if not isinstance(kind, FunctionObservation):
            return kind.shown(self._final)
        final = np.zeros((self.num_envs, *kind.shape), np.float32)
        final[ended] = kind.shown(self._final[ended])  # the other rows hold no state
        return final

    def _waiting(self) -> Array:
        return np.flatnonzero(self._slots["waiting"] != NOBODY)

    def _order(self, order: int, indices: Array, actions: Array, step: Step) -> None:
        arrays = (self.game.rules, self._config, self._slots, self._states, self._legal, *step)

        shares = 1 if self.threads == 1 else _SHARES_PER_THREAD * self.threads
        share = max(1, len(indices) // shares)

        def work() -> None:
            crew = crew_of(self.threads)
            slot = loop.run(crew, share, order, indices, actions, *arrays, self._final)
            if slot >= 0:
                raise InputError(
                    f"In slot {slot}, {MAX_REDEALS:,} games of {self.game!r} in a row ended before "
                    "the caller had a decision. Choose another seat, other opponents or options."
                )

        is_quick = order == loop.LOOK or len(indices) <= self._quick_slots
        interruptibly(work, is_quick)

    @cached_property
    def _quick_slots(self) -> int:
        """In how many slots the loop can play on, and be done in a fraction of a second."""
        bots = self._seats.in_loop.values()
        if not bots:
            return MAX_SLOTS
        if None not in self.seats or any(isinstance(bot, Compiled) and bot.slow for bot in bots):
            return 0
        is_scripted = all(isinstance(bot, Bot) for bot in bots)  # a network may take far longer
        return QUICK_MOVES * (8 if is_scripted else 1)

    @cached_property
    def _config(self) -> Array:
        config = np.zeros(1, loop.CONFIG)
        self._seats.fill(config)
        if self._observation is not None:
            config["observe_routine"] = self.game.observation(self._observation).routine.address
        config["autoreset"] = loop.AUTORESET_MODES.index(self._autoreset)
        config["illegal_action"] = loop.ILLEGAL_ACTION_MODES.index(self._illegal_action)
        config["rotate"], config["has_levels"] = self._rotate, bool(self.game.levels)
        if self._starts:
            config["starts"] = self._starts.states.array.ctypes.data
            config["start_count"] = len(self._starts.states)
            config["start_share"] = self._starts.share
        return config

    def __getstate__(self) -> dict[str, Any]:
        """Everything but the config, which holds addresses in this process."""
        return {name: value for name, value in self.__dict__.items() if name != "_config"}
