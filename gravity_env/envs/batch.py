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
_CHUNKS_PER_THREAD = 32  # so that the threads of a step finish at nearly the same time
_SCRIPTED_SPEEDUP = 8  # a scripted bot is taken to be so many times quicker than a network


class Step(NamedTuple):
    """What a batch shows after `reset` or `step`: new arrays, with a row for each slot."""

    current_player: Array  # the seat to act; -1 where a finished game is waiting to be reset
    observation: Array  # float32, as that seat sees it
    action_mask: Array  # bool
    rewards: Array  # float32, a column for each seat, for the game that has just ended
    terminated: Array  # bool: the game was decided
    truncated: Array  # bool: the game was stopped at its cap


class Batch:
    """Many games of one kind, stepped together.

    Each game in progress has a *slot*, which is its row in every array. The *caller* is the code
    that calls `step`, and it plays each seat that has no agent.

    Args:
        game: the game to play.
        num_envs: how many slots the batch has.
        seed: slot `i` plays the dice of `seed + i`. A list gives each slot its own seed.
        seats: for each seat, `None` if the caller plays it, or else an agent or a `Pool`. Compiled
            bots and most checkpoints move inside the step; other agents are asked for all their
            slots at once.
        observation: one of the game's, your own as `module:attribute`, or `None` for none.
        autoreset: `same_step` deals a finished slot's next game at once, `next_step` on the step
            after (ignoring that action), and `disabled` leaves that to `reset(mask=...)`.
        illegal_action: `raise` a `ValueError`, play a `random` legal action, or `lose` the game.
        rotate: rotate `seats` by a random number of places for each game.
        seatings: an array of (slots, players) that fixes each slot's seating. Each entry is an
            index into `seats`. By default, the players sit in the order of `seats`.
        watch: a function that is called as `watch(slots, actions)` for every move of an agent.
            It slows bots down.
        keep_final: under `same_step`, keep each game's last observation in `final_observation`.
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
        self._rotate = bool(rotate)
        self._watch = watch
        self.keep_final = bool(keep_final and self._size and autoreset == "same_step")

        seats = [None] * game.num_players if seats is None else seats
        self._seats = Seats(game, seats, watch is not None)
        if None not in self.seats and (observation, autoreset) != (None, "disabled"):
            raise InputError(
                "No seat is left for the caller. Set one to None, or to let agents play whole "
                "games in reset(), pass observation=None and autoreset='disabled'."
            )

        self._everywhere = np.arange(self.num_envs)  # the indices of all slots
        self._states = np.zeros(self.num_envs, ANY_STATE)
        self._legal = np.zeros(self.num_envs, np.int64)  # each state's legal actions, as a bit set
        self._slots = np.zeros(self.num_envs, loop.SLOT)
        self._slots["seating"] = np.arange(MAX_PLAYERS)
        self._slots["waiting"] = NOBODY
        if seatings is not None:
            self._slots["seating"][:, : game.num_players] = self._checked_seatings(seatings)

        # A slot with no seed draws its entropy when it is first dealt, so that copies differ.
        self._unseeded = np.ones(self.num_envs, bool)
        self._seed(seed, np.flatnonzero(has_seed(seed, self.num_envs)))

        self._memories = Memories(self.num_envs, game.num_players)
        self._dealt = False
        self._interrupted = False  # whether an error left the slots in the middle of a step
        self.final_observation: Array | None = None
        """With `keep_final`: where a game has just ended, what the caller's last seat saw."""
        self._final: Array = np.empty((0, self._size), np.float32)  # the same, not yet formatted

    def reset(
        self,
        seed: Seed = None,
        *,
        mask: Any = None,
        position: Any = None,
        states: States | None = None,
    ) -> Step:
        """Deal new games, and return the caller's first decisions.

        Args:
            seed: starts the dice afresh. A slot that gets no seed goes on to its next episode.
            mask: a boolean for each slot, to reset only some. By default, all are reset.
            position: the position from which the games start. Under `rotate`, the first of `seats`
                is its mover.
            states: like `position`, with a state for each slot. Those outside `mask` are ignored.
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
            needs_seed = has_seed(seed, self.num_envs) | self._unseeded
            self._seed(seed, chosen[needs_seed[chosen]])

        self._memories.array[chosen] = 0
        if start is not None:
            self._states[chosen] = start
        command = loop.RESET if start is None else loop.RESET_TO_STATE
        step = self._run(command, chosen, self._no_actions)
        self._dealt = True
        if mask is not None:  # fill the rows of the slots that were not reset
            self._run_loop(loop.OBSERVE, self._everywhere, self._no_actions, step)
        return self._formatted(step)

    def step(self, actions: Any, out: Array | None = None) -> Step:
        """Take one action in every slot, and play on to the caller's next decision.

        Bad actions raise `ValueError` before any slot changes. The observations are written in
        `out`, if it is given, such as a row of your rollout buffer. That saves a copy.
        """
        self._ensure_dealt()
        given = checked_actions(actions, self.num_envs)
        taken = given.astype(np.int64)
        must_be_legal = self._illegal_action == "raise"
        slot = loop.first_refused(self._legal, taken, self.game.num_actions, must_be_legal)
        if slot >= 0:
            where = f" in slot {slot}" if self.num_envs > 1 else ""
            raise illegal_action(given[slot], self.states[slot].legal_actions(), where)

        if out is None:
            return self._formatted(self._run(loop.STEP, self._everywhere, taken))
        return self._step_into(out, taken)

    def observe(self) -> Step:
        """The current decisions again, with no rewards or flags. No game changes."""
        self._ensure_dealt()
        step = self._blank_step()
        self._run_loop(loop.OBSERVE, self._everywhere, self._no_actions, step)
        return self._formatted(step)

    @property
    def states(self) -> States:
        """A copy of every slot's state. `batch.states()` gives the same."""
        self._ensure_dealt()
        return States.unchecked(self.game, self._states.take(self._everywhere))

    @property
    def is_dealt(self) -> bool:
        """Whether games have been dealt yet. If not, reading `states` or stepping deals them."""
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

        # A new agent must not inherit the memory of the one that it replaces.
        swapped = np.isin(self._slots["roles"], new.swapped_roles(self._seats))
        self._memories.array[swapped[:, : self.game.num_players]] = 0
        self._seats = new
        for name in ("_config", "_quick_slots"):  # the cached properties that depend on the seats
            self.__dict__.pop(name, None)

    @property
    def illegal(self) -> Array:
        """Whether each slot's latest action was illegal."""
        return self._slots["illegal"].copy()

    @property
    def redeals(self) -> Array:
        """For each slot, how many games of the latest call ended before the caller could act.

        Such games are not reported, and the slot is dealt again.
        """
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
        """For each slot and seat, the memory of the agent there.

        `save` leaves the memories out. To keep them, assign them after `restore`.
        """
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
        """Continue the games that `save` gave. This batch must have the same game and seats."""
        self._slots, self._states = saving.restore(self.game, saved, self._slots, self._config)
        self._dealt = True
        self._interrupted = False
        self._unseeded[:] = False
        self._memories.array[:] = 0
        return self.observe()

    @property
    def _no_actions(self) -> Array:
        """The `actions` for a command that plays none. Any int64 for each slot will do."""
        return self._everywhere

    def _seed(self, seed: Seed, indices: Array) -> None:
        """Start the dice of some slots afresh: from `seed`, or from entropy where it gives none."""
        loop.seed_slots(self._slots, slot_seeds(seed, self.num_envs), indices)
        self._unseeded[indices] = False

    def _ensure_dealt(self) -> None:
        """Deal the first games if there are none yet. Raises if the last step was interrupted."""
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
            self._ensure_dealt()
        return mask

    def _checked_states(self, states: object, chosen: Array) -> Array:
        """The records of `states` in the `chosen` slots, if a game can start from each."""
        if (
            not isinstance(states, States)
            or states.game != self.game
            or len(states) != self.num_envs
        ):
            wanted = f"{self.num_envs} States of {self.game!r}, one for each slot"
            raise InputError(f"states must be {wanted}, not {brief(states)}.")

        start = states[chosen]
        finished = chosen[start.is_terminal | start.is_truncated]
        if finished.size:
            raise InputError(
                f"The state at index {finished[0]} is finished, so no game can start from it."
            )
        without_mover = chosen[start.array["mover"] == NOBODY]
        if self._rotate and without_mover.size:
            raise InputError(
                f"The state at index {without_mover[0]} has no mover yet, which rotate needs to "
                "place the seats. Call sample_chance on the states first."
            )
        return start.array

    def _checked_seatings(self, seatings: Any) -> Array:
        orders = as_array(seatings)
        players = self.game.num_players
        fits = orders.shape == (self.num_envs, players) and orders.dtype.kind in "iu"
        if not fits or (np.sort(orders) != range(players)).any():
            raise InputError(f"seatings must order 0 to {players - 1} once for each slot.")
        if self._rotate:
            raise InputError("Give either seatings or rotate, not both.")
        return orders

    def _step_into(self, out: Array, actions: Array) -> Step:
        """Take a step whose observations are written into the caller's array `out`."""
        if self._observation is None:
            raise InputError("This batch has no observation to write in `out`.")
        kind = self.game.observation(self._observation)
        shape = (self.num_envs, *kind.shape)
        fits = isinstance(out, np.ndarray) and out.shape == shape and out.dtype == np.float32
        if not (fits and out.flags.carray):
            raise InputError(f"out must be a writable, contiguous float32 array of shape {shape}.")

        # The loop can write into `out` itself only if its floats need no formatting.
        is_direct = not isinstance(kind, FunctionObservation) and kind.size == self._size
        rows = out.reshape(self.num_envs, -1) if is_direct else None
        step = self._run(loop.STEP, self._everywhere, actions, rows)
        if not is_direct:
            out[...] = kind.shown(step.observation)
        return step._replace(observation=out)

    def _blank_step(self, observations: Array | None = None) -> Step:
        """New arrays for the loop to fill. The observations are flat rows."""
        count = self.num_envs
        if observations is None:
            observations = np.empty((count, self._size), np.float32)
        return Step(
            np.empty(count, np.int64),  # current_player
            observations,
            np.empty((count, self.game.num_actions), bool),  # action_mask
            np.zeros((count, self.game.num_players), np.float32),  # rewards
            np.zeros(count, bool),  # terminated
            np.zeros(count, bool),  # truncated
        )

    def _run(self, command: int, indices: Array, actions: Array, out: Array | None = None) -> Step:
        """Run a command in the loop, and then let Python agents move until no slot waits."""
        step = self._blank_step(out)
        if self.keep_final:
            self._final = np.zeros(step.observation.shape, np.float32)

        self._interrupted = True  # it stays so if anything below raises
        if command == loop.STEP and self._seats.has_watchers:
            self._show_callers_actions(actions)
        self._run_loop(command, indices, actions, step)

        while self._seats.asks_python and (waiting := self._waiting_slots()).size:
            answers = self._seats.ask_agents(self._slots, self._states, self._memories)
            if self._watch:
                self._watch(waiting, answers[waiting])
            self._seats.show_watchers(self._slots, self._states, waiting, answers, self._memories)
            self._run_loop(loop.AGENT_STEP, waiting, answers, step)

        if self.keep_final:
            self.final_observation = self._formatted_final(step.terminated | step.truncated)
        self._interrupted = False
        return step

    def _show_callers_actions(self, actions: Array) -> None:
        """Show the agents that watch what the caller's actions will play."""
        taken = np.empty(self.num_envs, np.int64)
        loop.write_actions_taken(self._config, self._slots, self._states, actions, taken)
        playing = np.flatnonzero(taken >= 0)
        self._seats.show_watchers(self._slots, self._states, playing, taken, self._memories)

    def _formatted(self, step: Step) -> Step:
        """`step`, with the flat rows that the loop wrote turned into the user's observations."""
        if self._observation is None:
            return step
        shown = self.game.observation(self._observation).shown(step.observation)
        return step if shown is step.observation else step._replace(observation=shown)

    def _formatted_final(self, ended: Array) -> Array:
        """The final observations as the user sees them, with zeros where no game has `ended`."""
        kind = self.game.observation(str(self._observation))
        if not isinstance(kind, FunctionObservation):
            return kind.shown(self._final)
        final = np.zeros((self.num_envs, *kind.shape), np.float32)
        final[ended] = kind.shown(self._final[ended])  # the other rows hold no state
        return final

    def _waiting_slots(self) -> Array:
        """The indices of the slots in which a Python agent is to act."""
        return np.flatnonzero(self._slots["waiting"] != NOBODY)

    def _run_loop(self, command: int, indices: Array, actions: Array, step: Step) -> None:
        """Call `loop.run` once, so that it fills `step`."""
        arrays = (self.game.rules, self._config, self._slots, self._states, self._legal, *step)
        chunks = 1 if self.threads == 1 else _CHUNKS_PER_THREAD * self.threads
        chunk_size = max(1, len(indices) // chunks)

        def work() -> None:
            crew = crew_of(self.threads)
            slot = loop.run(crew, chunk_size, command, indices, actions, *arrays, self._final)
            if slot >= 0:
                raise InputError(
                    f"In slot {slot}, {MAX_REDEALS:,} games of {self.game!r} in a row ended before "
                    "the caller had a decision. Choose another seat, other opponents or options."
                )

        is_quick = command == loop.OBSERVE or len(indices) <= self._quick_slots
        interruptibly(work, is_quick)

    @cached_property
    def _quick_slots(self) -> int:
        """The most slots in which the loop is sure to finish within a fraction of a second."""
        bots = self._seats.in_loop.values()
        if not bots:
            return MAX_SLOTS
        if None not in self.seats or any(isinstance(bot, Compiled) and bot.slow for bot in bots):
            return 0
        is_scripted = all(isinstance(bot, Bot) for bot in bots)
        return QUICK_MOVES * _SCRIPTED_SPEEDUP if is_scripted else QUICK_MOVES

    @cached_property
    def _config(self) -> Array:
        """The loop's settings, as an array of one `loop.CONFIG`."""
        config = np.zeros(1, loop.CONFIG)
        self._seats.fill_config(config)
        if self._observation is not None:
            config["observe_routine"] = self.game.observation(self._observation).routine.address
        config["autoreset"] = loop.AUTORESET_MODES.index(self._autoreset)
        config["illegal_action"] = loop.ILLEGAL_ACTION_MODES.index(self._illegal_action)
        config["rotate"] = self._rotate
        config["has_levels"] = bool(self.game.levels)
        if self._starts:
            config["starts"] = self._starts.states.array.ctypes.data
            config["start_count"] = len(self._starts.states)
            config["start_share"] = self._starts.share
        return config

    def __getstate__(self) -> dict[str, Any]:
        """Everything but the config, which holds addresses in this process."""
        return {name: value for name, value in self.__dict__.items() if name != "_config"}
