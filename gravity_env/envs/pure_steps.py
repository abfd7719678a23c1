"""`PureSteps`: many games stepped as a function of their arrays alone, which is what JAX needs.

A `Batch` holds its own games and dice. Here the caller holds them: a state is a row of 32-bit
words, and every step is given a key for the throws that follow it.
"""

from typing import NamedTuple

import numpy as np

from gravity_env.engine.compiler import Record, entry, inlined, vectorised
from gravity_env.engine.interface import (
    ANY_STATE,
    CHANCE,
    FORFEITED,
    STATE_BYTES,
    TRUNCATED,
    WON,
    Array,
    apply,
    draw,
    is_legal,
    reward,
    write_mask,
)
from gravity_env.engine.intrinsics import call, record_at
from gravity_env.engine.randomness import derive
from gravity_env.games.game import Game
from gravity_env.games.observations import FunctionObservation
from gravity_env.games.requirements import check_has_decisions
from gravity_env.games.state import States

_WORD_BYTES = 4
STATE_WORDS = STATE_BYTES // _WORD_BYTES

# The commands for a state. THROW throws any dice that are due, ACT plays an action before that, and
# STAY changes nothing.
THROW, ACT, STAY = range(3)


class Stepped(NamedTuple):
    """Some games at a decision or at their end, with a row for each."""

    words: Array  # uint32: the engine's record
    mover: Array  # int32
    observation: Array  # float32, as the mover sees it
    action_mask: Array  # bool; empty once the game is over
    rewards: Array  # float32, a column for each seat, if this step ended the game
    is_over: Array  # bool: the game was won, forfeited or stopped at its cap
    is_truncated: Array  # bool: it was stopped at its cap


class PureSteps:
    """A game's steps as pure functions, with one of its observations.

    `deal`, `step` and `show` write their results into `out`, and change nothing else.
    """

    def __init__(self, game: Game, observation: str):
        self.game = game
        self.observation = game.observation(observation)
        check_has_decisions(game)
        self.num_words = (game.state_dtype.itemsize + _WORD_BYTES - 1) // _WORD_BYTES
        self._initial = self.words_of(game.initial_states(1))

    def blank(self, count: int) -> Stepped:
        """Uninitialised arrays for `count` games, to pass as `out`."""
        return Stepped(
            words=np.empty((count, self.num_words), np.uint32),
            mover=np.empty(count, np.int32),
            observation=np.empty((count, *self.observation.shape), np.float32),
            action_mask=np.empty((count, self.game.num_actions), bool),
            rewards=np.empty((count, self.game.num_players), np.float32),
            is_over=np.empty(count, bool),
            is_truncated=np.empty(count, bool),
        )

    def deal(self, out: Stepped, keys: Array) -> None:
        """Write a new game for each row of `keys`, at its first decision."""
        self._run(out, self._initial, THROW, 0, keys)

        # The dice alone can end a game. It is then dealt again, with another key.
        attempt = 0
        while (ended := np.flatnonzero(out.is_over)).size:
            attempt += 1
            other_keys = np.column_stack([keys[ended], np.full(len(ended), attempt, np.uint32)])
            redealt = self.blank(len(ended))
            self._run(redealt, self._initial, THROW, 0, other_keys)
            for all_rows, new_rows in zip(out, redealt, strict=True):
                all_rows[ended] = new_rows

    def step(self, out: Stepped, words: Array, actions: Array, keys: Array, stays: Array) -> None:
        """Write each game after its action and the throws that follow.

        A game is left as it is where `stays` is true. An illegal action ends the game: its player
        gets -1, and each other player gets 1 / (players - 1).
        """
        self._run(out, words, np.where(stays, STAY, ACT), actions, keys)

    def show(self, out: Stepped, words: Array) -> None:
        """Write the games as they are, with no rewards."""
        self._run(out, words, STAY, 0, np.zeros((len(words), 1), np.uint32))

    def words_of(self, states: States) -> Array:
        """Our states as rows of words."""
        padded = np.ascontiguousarray(states.array).view(np.uint32).reshape(-1, STATE_WORDS)
        return padded[:, : self.num_words].copy()

    def _run(
        self, out: Stepped, words: Array, commands: Array | int, actions: Array | int, keys: Array
    ) -> None:
        """Run a command on each game. One number for `commands` or `actions` serves all games."""
        count = len(keys)
        is_compiled = not isinstance(self.observation, FunctionObservation)
        shape = (count, self.observation.floats_written)
        written = out.observation.reshape(shape) if is_compiled else np.empty(shape, np.float32)

        # JAX's arrays are read-only, and Numba would compile a second version for writable ones.
        read_only = np.ascontiguousarray(words).view()
        read_only.flags.writeable = False

        _run_each(
            self.game.rules,
            self.observation.routine.address,
            np.zeros(STATE_WORDS, np.uint32),
            read_only,
            np.full(count, commands, np.int64),
            np.full(count, actions, np.int64),
            np.array(keys, np.uint32, order="C"),
            *out._replace(observation=written),
        )
        if not is_compiled:
            out.observation[...] = self.observation.shown(written)


def states_of(game: Game, words: Array) -> States:
    """Rows of words as our states. Only `PureSteps` of this game may have written them."""
    padded = np.zeros((len(words), STATE_WORDS), np.uint32)
    padded[:, : words.shape[1]] = words
    return States.unchecked(game, padded.view(ANY_STATE)[:, 0])


@inlined
def _throw(rules: Record, state: Record, key_words: Array) -> None:
    """Throw the dice that are due, from one key that is made of all the `key_words`."""
    key = 0
    for index in range(len(key_words)):
        key = derive(key, np.int64(key_words[index]))  # type: ignore[arg-type]
    if rules.throw_routine:
        call(rules.throw_routine, (rules, state, key))
    while state.phase == CHANCE:
        apply(rules, state, draw(rules, state, key))


@inlined
def _reward(rules: Record, state: Record, player: int) -> float:
    """The engine's `reward`, except that a forfeit costs -1, as it does in Pgx."""
    if state.phase != FORFEITED:
        return reward(rules, state, player)
    return -1.0 if player == state.mover else 1 / (rules.players - 1)


@vectorised
def _copy(target: Array, source: Array, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@entry
def _run_each(
    rules_array: Array,
    observe_routine: int,
    scratch: Array,
    words_before: Array,
    commands: Array,
    actions: Array,
    keys: Array,
    words: Array,
    movers: Array,
    observations: Array,
    masks: Array,
    rewards: Array,
    is_over: Array,
    is_truncated: Array,
) -> None:
    """Run each row's command, and fill that row of the outputs: `words` and the arrays after it.

    `words_before` has a row for each game, or one for all. A row is only as long as this game's
    record, so it is played in `scratch`, which has the length that code for all games expects.
    """
    rules = rules_array[0]
    state = record_at(np.int64(scratch.ctypes.data), ANY_STATE)
    for row in range(len(words)):
        row_before = min(row, len(words_before) - 1)
        _copy(scratch, words_before[row_before], words.shape[1])
        is_played = commands[row] != STAY and state.phase < WON
        if is_played and commands[row] == ACT:
            if is_legal(state, actions[row]):
                apply(rules, state, actions[row])
            else:
                state.phase = FORFEITED
                state.legal = 0
        if is_played and state.phase == CHANCE:
            _throw(rules, state, keys[row])

        _copy(words[row], scratch, words.shape[1])
        movers[row] = max(state.mover, 0)
        call(observe_routine, (rules, state, movers[row], observations[row]))
        write_mask(state.legal, masks[row])
        for player in range(rules.players):
            rewards[row, player] = _reward(rules, state, player) if is_played else 0.0
        is_over[row] = state.phase >= WON
        is_truncated[row] = state.phase == TRUNCATED
