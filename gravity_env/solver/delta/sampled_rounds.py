"""Single rounds of three-player Gravity Delta, between a *hero* and an agent in the other seats.

A *position* is a track between rounds together with the hero's *place* in the coming round's order.
For an agent that plays differently from seat to seat, it also says which seat starts. Positions are
passed as flat indices into `Rounds.shape`, and states as arrays of this game's STATE records.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy
from numba import int64

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import ANY_STATE, DECISION, NOBODY, WON, Array
from gravity_env.engine.intrinsics import count_bits, lowest_bit
from gravity_env.engine.randomness import derive
from gravity_env.games.game import Game
from gravity_env.games.gravity_delta.records import ACTIONS, GREEN_DICE, STATE, YELLOW_DICE
from gravity_env.games.gravity_delta.rules import begin_round, play, seat_after
from gravity_env.games.gravity_delta.track import seen_from
from gravity_env.games.gravity_delta.value import WEIGHTS, win_chances
from gravity_env.games.state import States, as_mask
from gravity_env.solver.delta.tracks import START, all_tracks, index_rows, row_of

PLAYERS = 3
DICE = np.array(GREEN_DICE[:PLAYERS] + YELLOW_DICE[:PLAYERS])

_NO_ACTION = -1
_LOSS_AND_WIN = (0, 1)  # the hero's chances in the last two columns of `Turns.outcomes`

Policy = Callable[[States, Array], Array]
"""From decisions and a random key for each, to the probability of each action."""


class Turns(NamedTuple):
    """The ways in which the hero can play its turn in some rounds, and where each leads."""

    starts: Array  # for each round, the index of its first turn; its other turns follow
    actions: Array  # for each turn, the hero's first action in it
    # Sparse probabilities, with a row for each turn. The columns are the next round's positions,
    # and then a loss and a win.
    outcomes: Any

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rounds of all the parts, in order."""
        offsets = np.cumsum([0] + [len(part.actions) for part in parts[:-1]])
        starts = [part.starts + offset for part, offset in zip(parts, offsets, strict=True)]
        return cls(
            np.concatenate(starts),
            np.concatenate([part.actions for part in parts]),
            scipy.sparse.vstack([part.outcomes for part in parts], format="csr"),
        )

    def best(self, values: Array) -> tuple[Array, Array]:
        """Each round's best turn and the hero's chance after it, by the positions' `values`."""
        chances = self.outcomes @ np.concatenate([values, _LOSS_AND_WIN], dtype=np.float32)
        chosen = np.empty(len(self.starts), np.int64)
        _write_best_turns(chances, self.starts, chosen)
        return chosen, chances[chosen]


class Rounds:
    """The positions of one game, numbered by the starter's seat, the hero's place and the track."""

    def __init__(self, game: Game, by_seat: bool):
        self.game = game
        self.tracks = all_tracks(PLAYERS, game.options.track_length)
        self.rows = index_rows(self.tracks, PLAYERS, game.options.track_length)
        self.shape = (PLAYERS if by_seat else 1, PLAYERS, len(self.tracks))
        self.size = int(np.prod(self.shape))

    @cached_property
    def start(self) -> Array:
        """The probability that a game begins in each position."""
        start = np.zeros(self.shape)
        start[..., START] = 1 / start[..., START].size
        return start.ravel()

    @cached_property
    def estimates_by_place(self) -> Array:
        """For each place and track, the chance to win as the bot `expert` judges it."""
        states = np.zeros(len(self.tracks), STATE)
        states["track"] = self.tracks
        chances = np.empty(self.shape[1:], np.float32)
        _write_estimates(self.game.own_rules, states, chances)
        return chances

    def estimates(self) -> Array:
        """`estimates_by_place` for each position."""
        return np.broadcast_to(self.estimates_by_place, self.shape).ravel()

    def thrown(self, positions: Array, uniforms: Array, starters: Array) -> tuple[Array, Array]:
        """The first decision of a round from each position, and the hero's seat in it.

        `uniforms` has a row for each position, with a number in [0, 1) for each die. `starters` is
        used only if the positions do not say which seat starts.
        """
        seats, places, rows = np.unravel_index(positions, self.shape)
        starters = seats if self.shape[0] > 1 else starters

        states = np.zeros(len(positions), STATE)
        states["mover"] = states["starter"] = starters
        first_seats = -starters % PLAYERS  # seat 0, counted from the starter as the rows count
        states["track"] = seen_from(self.tracks[rows], PLAYERS, first_seats)  # type: ignore[arg-type]
        faces = 1 + (uniforms * DICE).astype(np.int8)
        states["green"][:, :PLAYERS] = faces[:, :PLAYERS]
        states["yellow"][:, :PLAYERS] = faces[:, PLAYERS:]
        states["winner"] = NOBODY
        _begin_rounds(states)
        return states, (starters + places) % PLAYERS

    def play_up_to(self, heroes: Array, states: Array, keys: Array, choose: Policy) -> Array:
        """The states once those who move before the hero have played the actions of `choose`."""
        states = states.copy()
        while True:
            due = np.flatnonzero(_is_decision(states) & (states["mover"] != heroes))
            if not due.size:
                return states
            keys = _next_keys(keys)
            actions = choose(self.as_states(states[due]), keys[due])
            states[due] = self.after(states[due], actions)

    def turns(self, heroes: Array, states: Array, keys: Array, policy: Policy) -> Turns:
        """Every turn that the hero can play from each state, with the replies of `policy`.

        Each state is its hero's decision, or else the end of a round or of the game.
        """
        rounds, actions, states = self._own_turns(heroes, states)
        outcomes = self._outcomes(heroes[rounds], states, keys[rounds], policy)
        starts = np.searchsorted(rounds, np.arange(len(heroes)))
        return Turns(starts, actions, outcomes)

    def after(self, states: Array, actions: Array) -> Array:
        """Play an action in each state, in place, and then any that are forced.

        A state whose action is -1 stays as it is.
        """
        _play_each(self.game.own_rules, states, np.ascontiguousarray(actions, np.int64))
        return states

    def as_states(self, states: Array) -> States:
        """STATE records as the `States` that agents take."""
        array = np.zeros(len(states), ANY_STATE)
        as_bytes = array.view(np.uint8).reshape(len(states), -1)
        as_bytes[:, : STATE.itemsize] = states.view(np.uint8).reshape(len(states), -1)
        return States.unchecked(self.game, array)

    def _own_turns(self, heroes: Array, states: Array) -> tuple[Array, Array, Array]:
        """For each turn: the index of its round, its first action, and the state that it leaves."""
        rounds = np.arange(len(states))
        first_actions = np.full(len(states), _NO_ACTION)
        while True:
            is_due = _is_decision(states) & (states["mover"] == heroes[rounds])
            if not is_due.any():
                return rounds, first_actions.astype(np.int8), states

            # Each state branches once for each legal action. One in which the hero has nothing more
            # to decide is kept once: it branches on action 0 alone, which is not played.
            branches = as_mask(np.where(is_due, states["legal"], 1), ACTIONS)
            parents, actions = _true_indices(branches)
            played = np.where(is_due[parents], actions, _NO_ACTION)
            states = self.after(states.take(parents), played)
            rounds = rounds[parents]
            first_actions = np.where(first_actions[parents] < 0, actions, first_actions[parents])

    def _outcomes(self, heroes: Array, states: Array, keys: Array, policy: Policy) -> Any:
        """`Turns.outcomes` for the states that the hero's turns leave."""
        shape = (len(states), self.size + len(_LOSS_AND_WIN))
        # Each state branches on the replies. It keeps the turn that it follows and its probability.
        turns = np.arange(len(states), dtype=np.int32)
        probabilities = np.ones(len(states), np.float32)
        ends = []
        while True:
            is_open = _is_decision(states)
            ended = np.flatnonzero(~is_open)
            going_on = np.flatnonzero(is_open)
            columns = self._columns(states.take(ended), heroes[turns[ended]])
            ends.append((probabilities[ended], turns[ended], columns))
            if not going_on.size:
                break

            keys = _next_keys(keys)  # the turns of one round share theirs, so that luck cancels
            replies = policy(self.as_states(states.take(going_on)), keys[turns[going_on]])
            asked, actions = _true_indices(replies > 0)
            parents = going_on[asked]
            states = self.after(states.take(parents), actions)
            turns = turns[parents]
            probabilities = probabilities[parents] * replies[asked, actions].astype(np.float32)

        probabilities, turns, columns = map(np.concatenate, zip(*ends, strict=True))
        return scipy.sparse.csr_array((probabilities, (turns, columns)), shape)

    def _columns(self, states: Array, heroes: Array) -> Array:
        """The column of `Turns.outcomes` for each state whose round or game is over."""
        out = np.empty(len(states), np.int32)
        _write_columns(self.game.own_rules, self.rows, np.array(self.shape), states, heroes, out)
        return out


def _is_decision(states: Array) -> Array:
    return np.asarray(states["phase"] == DECISION)


def _true_indices(mask: Array) -> tuple[Array, Array]:
    """The rows and the columns that are true. It is several times faster than `nonzero`."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def _next_keys(keys: Any) -> Array:
    """Fresh random keys, which are not negative."""
    return np.asarray(derive(keys, 0) & 2**63 - 1)


@entry
def _begin_rounds(states: Array) -> None:
    for index in range(len(states)):
        begin_round(states[index])


@entry
def _play_each(game: Array, states: Array, actions: Array) -> None:
    """Play an action in each state, unless it is _NO_ACTION, and then any that is forced."""
    for index in range(len(states)):
        state = states[index]
        action = actions[index]
        while action >= 0:
            play(game[0], state, action)
            is_forced = state.phase == DECISION and count_bits(state.legal) == 1
            action = lowest_bit(state.legal) if is_forced else _NO_ACTION


@entry
def _write_best_turns(chances: Array, starts: Array, out: Array) -> None:
    for index in range(len(starts)):
        end = starts[index + 1] if index + 1 < len(starts) else len(chances)
        best = starts[index]
        for turn in range(best + 1, end):
            if chances[turn] > chances[best]:
                best = turn
        out[index] = best


@entry
def _write_columns(
    game: Array, rows: Array, shape: Array, states: Array, heroes: Array, out: Array
) -> None:
    rules = game[0]
    starters, tracks = shape[0], shape[2]  # `starters` is 1 if the positions ignore the seat
    for index in range(len(states)):
        state = states[index]
        hero = heroes[index]
        starter = int64(state.starter)
        if state.phase == WON:
            loss_column = starters * PLAYERS * tracks
            out[index] = loss_column + (state.winner == hero)  # or the win's, without a branch
        else:
            place = seat_after(rules, hero, PLAYERS - starter)
            row = row_of(rules, rows, state.track, starter)
            out[index] = (starter % starters * PLAYERS + place) * tracks + row


@entry
def _write_estimates(game: Array, states: Array, out: Array) -> None:
    for index in range(len(states)):
        chances = win_chances(game[0], states[index], WEIGHTS)
        for place in range(PLAYERS):
            out[place, index] = chances[place]
