"""Single rounds of three-player Gravity Delta, between a *hero* and an agent in the other seats.

A *position* is a track between rounds together with the hero's place in the coming round. For an
agent that plays differently from seat to seat, it also says which seat starts.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy
from numba import int64

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import ANY_STATE, DECISION, WON, Array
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

Policy = Callable[[States, Array], Array]
"""From decisions and a random key for each, to the chance of each action."""


class Turns(NamedTuple):
    """The ways in which the hero can play its turn in some rounds, and where each leads."""

    starts: Array  # for each round, the first of its turns; they lie next to each other
    actions: Array  # for each turn, the hero's first action in it
    outcomes: Any  # sparse: a row for each turn; a column for each position, then a loss and a win

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        offsets = np.cumsum([0] + [len(part.actions) for part in parts[:-1]])
        starts = [part.starts + offset for part, offset in zip(parts, offsets, strict=True)]
        return cls(
            np.concatenate(starts),
            np.concatenate([part.actions for part in parts]),
            scipy.sparse.vstack([part.outcomes for part in parts], format="csr"),
        )

    def best(self, values: Array) -> tuple[Array, Array]:
        """Each round's best turn and the hero's chance after it, by the positions' `values`."""
        chances = self.outcomes @ np.concatenate([values, [0, 1]], dtype=np.float32)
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
        """The chance that a game begins in each position."""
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
        """The same for each position."""
        return np.broadcast_to(self.estimates_by_place, self.shape).ravel()

    def thrown(self, positions: Array, uniforms: Array, starters: Array) -> tuple[Array, Array]:
        """The first decision of a round from each position, and the hero's seat in it.

        `uniforms` has a number from 0 up to 1 for each die. `starters` counts only where the
        positions do not say which seat starts.
        """
        seats, places, rows = np.unravel_index(positions, self.shape)
        starters = seats if self.shape[0] > 1 else starters
        states = np.zeros(len(positions), STATE)
        states["mover"] = states["starter"] = starters
        states["track"] = seen_from(self.tracks[rows], PLAYERS, -starters % PLAYERS)  # type: ignore[arg-type]
        faces = 1 + (uniforms * DICE).astype(np.int8)
        states["green"][:, :PLAYERS] = faces[:, :PLAYERS]
        states["yellow"][:, :PLAYERS] = faces[:, PLAYERS:]
        states["winner"] = -1
        _begin_rounds(states)
        return states, (starters + places) % PLAYERS

    def play_up_to(self, heroes: Array, states: Array, keys: Array, choose: Policy) -> Array:
        """The states once those who move before the hero have played the actions of `choose`."""
        states = states.copy()
        while (due := np.flatnonzero(_is_decision(states) & (states["mover"] != heroes))).size:
            keys = _next_keys(keys)
            actions = choose(self.shown(states[due]), keys[due])
            states[due] = self.after(states[due], actions)
        return states

    def turns(self, heroes: Array, states: Array, keys: Array, policy: Policy) -> Turns:
        """Every turn that the hero can play from each state, with the replies of `policy`.

        Each state is a decision of its hero's, or else the end of a round or of the game.
        """
        rounds, actions, states = self._own_turns(heroes, states)
        outcomes = self._outcomes(heroes[rounds], states, keys[rounds], policy)
        return Turns(np.searchsorted(rounds, np.arange(len(heroes))), actions, outcomes)

    def after(self, states: Array, actions: Array) -> Array:
        """Play an action in each state, in place, and then any that are forced. -1 plays none."""
        _play_each(self.game.own_rules, states, np.ascontiguousarray(actions, np.int64))
        return states

    def shown(self, states: Array) -> States:
        """Records of this game's own type, as the states that agents take."""
        array = np.zeros(len(states), ANY_STATE)
        as_bytes = array.view(np.uint8).reshape(len(states), -1)
        as_bytes[:, : STATE.itemsize] = states.view(np.uint8).reshape(len(states), -1)
        return States.unchecked(self.game, array)

    def _own_turns(self, heroes: Array, states: Array) -> tuple[Array, Array, Array]:
        """For each turn: the index of its round, its first action, and the state that it leaves."""
        rounds = np.arange(len(states))
        first_actions = np.full(len(states), -1)
        while (is_due := _is_decision(states) & (states["mover"] == heroes[rounds])).any():
            # A state in which the hero has no more to decide is kept once, by a stand-in action.
            parents, actions = _pairs(as_mask(np.where(is_due, states["legal"], 1), ACTIONS))
            states = self.after(states.take(parents), np.where(is_due[parents], actions, -1))
            rounds = rounds[parents]
            first_actions = np.where(first_actions[parents] < 0, actions, first_actions[parents])
        return rounds, first_actions.astype(np.int8), states

    def _outcomes(self, heroes: Array, states: Array, keys: Array, policy: Policy) -> Any:
        """For each state, the chances of the ways in which its round can end."""
        shape = (len(states), self.size + 2)
        turns = np.arange(len(states), dtype=np.int32)
        chances = np.ones(len(states), np.float32)
        ends = []
        while True:
            is_open = _is_decision(states)
            ended, going_on = np.flatnonzero(~is_open), np.flatnonzero(is_open)
            columns = self._columns(states.take(ended), heroes[turns[ended]])
            ends.append((chances[ended], turns[ended], columns))
            if not going_on.size:
                break
            keys = _next_keys(keys)  # the turns of one round share theirs, so that luck cancels
            replies = policy(self.shown(states.take(going_on)), keys[turns[going_on]])
            asked, actions = _pairs(replies > 0)
            parents = going_on[asked]
            states = self.after(states.take(parents), actions)
            turns = turns[parents]
            chances = chances[parents] * replies[asked, actions].astype(np.float32)
        chances, turns, columns = map(np.concatenate, zip(*ends, strict=True))
        return scipy.sparse.csr_array((chances, (turns, columns)), shape)

    def _columns(self, states: Array, heroes: Array) -> Array:
        out = np.empty(len(states), np.int32)
        _write_columns(self.game.own_rules, self.rows, np.array(self.shape), states, heroes, out)
        return out


def _is_decision(states: Array) -> Array:
    return np.asarray(states["phase"] == DECISION)


def _pairs(mask: Array) -> tuple[Array, Array]:
    """The rows and the columns that are true, several times sooner than by `nonzero`."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def _next_keys(keys: Any) -> Array:
    return np.asarray(derive(keys, 0) & 2**63 - 1)


@entry
def _begin_rounds(states: Array) -> None:
    for index in range(len(states)):
        begin_round(states[index])


@entry
def _play_each(game: Array, states: Array, actions: Array) -> None:
    """Play an action in each state, unless it is -1, and then any action that is forced."""
    for index in range(len(states)):
        state, action = states[index], actions[index]
        while action >= 0:
            play(game[0], state, action)
            is_forced = state.phase == DECISION and count_bits(state.legal) == 1
            action = lowest_bit(state.legal) if is_forced else -1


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
    rules, seats, tracks = game[0], shape[0], shape[2]
    for index in range(len(states)):
        state, hero = states[index], heroes[index]
        starter = int64(state.starter)
        if state.phase == WON:
            out[index] = seats * PLAYERS * tracks + (state.winner == hero)
        else:
            place = seat_after(rules, hero, PLAYERS - starter)
            row = row_of(rules, rows, state.track, starter)
            out[index] = (starter % seats * PLAYERS + place) * tracks + row


@entry
def _write_estimates(game: Array, states: Array, out: Array) -> None:
    for index in range(len(states)):
        chances = win_chances(game[0], states[index], WEIGHTS)
        for place in range(PLAYERS):
            out[place, index] = chances[place]
