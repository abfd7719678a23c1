"""`DeltaProblem`: the exact solver of Gravity Delta.

A table's values have the shape (players, tracks): they are indexed by the hero's seat after the
starter, and by the track's row (see tracks.py).
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gravity_env.agents.bot import Bot
from gravity_env.engine.interface import BOT, Array
from gravity_env.errors import InputError
from gravity_env.games.gravity_delta.records import FIRST_PUSH
from gravity_env.games.state import as_mask
from gravity_env.solver.delta import search, squeeze
from gravity_env.solver.delta.round import Round, bytes_per_track
from gravity_env.solver.delta.tracks import START, all_tracks, count_tracks, index_rows
from gravity_env.solver.problem import (
    PROCESS_BYTES,
    Problem,
    after_induction,
    with_status,
    with_tighter_bounds,
)
from gravity_env.solver.table import Table

MAX_SWEEPS = 300  # in one call of `improve`
MAX_INDUCTIONS = 30  # induction need not converge, so a best response measures its result
_TRACK_LENGTHS = range(5, 201)  # all that `Options` allows


class DeltaProblem(Problem):
    """Value iteration on a lower and an upper bound, with every throw of every round."""

    cap = "max_rounds"
    usual_opponent = "greedy"
    kinds = ("draft", "shove", "push", "last rounds")
    late = 2

    @property
    def positions(self) -> int:
        return count_tracks(*self._size)

    @property
    def shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        shape = (self.game.num_players, self.positions)
        return shape, shape

    @property
    def bytes_needed(self) -> int:
        return _bytes_needed(*self._size)

    def what_fits(self, room: int) -> str:
        offers = []
        for players in (3, 4):
            fitting = [size for size in _TRACK_LENGTHS if _bytes_needed(players, size) <= room]
            if fitting:
                offers.append(f"players={players} up to track_length={fitting[-1]}")
        return f"What would fit: {', or '.join(offers) or 'no Gravity Delta at all'}."

    def check_opponent(self, against: str) -> None:
        if against == "equilibrium" and self.game.num_players != 3:
            raise InputError("The equilibrium of Gravity Delta is solved for players=3 only.")

    def improve(self, table: Table, tolerance: float, threads: int) -> Iterator[Table]:
        exact_round = Round(self.game, self._tracks, self._rows, threads)

        # If the opponent is the equilibrium, backward induction has to find its play first.
        while len(table.equilibrium) and not _is_induction_over(table, tolerance):
            chances = exact_round.back_up_equilibrium(table.equilibrium)
            drift = abs(chances - table.equilibrium).max()
            table = after_induction(table, chances, 1, drift)
            yield table

        exact_round.set_opponent(table.against, table.equilibrium)
        known = _last_seat_bounds(table)
        guesser: squeeze.Blends | squeeze.Extrapolation
        if len(table.equilibrium):
            guesser = squeeze.Extrapolation(table.equilibrium[-1], known, tolerance)
        else:
            guesser = squeeze.Blends(known)

        # A sweep leads from the last seat's bounds through every seat and back to the last one's.
        for _ in range(MAX_SWEEPS):
            guess = guesser.guess
            lower, upper = self._sweep(exact_round, guess)
            known = _last_seat_bounds(table)
            after = np.stack([lower[-1], upper[-1]])

            # A guess that is the table's own bound needs no proof.
            is_known = np.all(guess == known, axis=1)
            is_lower, is_upper = is_known | squeeze.proven(guess, after)
            if not is_lower:
                lower = table.lower
            if not is_upper:
                upper = table.upper
            table = with_tighter_bounds(table, lower, upper, 1)
            guesser.learn(after, _last_seat_bounds(table), is_lower and is_upper)

            lower_at_start = float(table.lower[:, START].mean(dtype=float))
            upper_at_start = float(table.upper[:, START].mean(dtype=float))
            yield with_status(table, bounds=(lower_at_start, upper_at_start))

    def _sweep(self, exact_round: Round, bounds: Array) -> Array:
        """Back up a round for each seat of the hero, from `bounds` for the last seat.

        The starter moves on, so a hero in seat n is in seat n - 1 in the next round, and each
        backup builds on the one before. The result has the shape (2, players, tracks).
        """
        by_seat = []
        for hero in range(self.game.num_players):
            bounds = exact_round.back_up_bounds(hero, bounds)
            by_seat.append(bounds)
        return np.stack(by_seat, axis=1)

    def playing_values(self, table: Table) -> Array:
        return np.asarray((table.lower + table.upper) / 2)

    def write_action_values(self, table: Table, values: Array, states: Array, out: Array) -> None:
        has_bot = table.against != "equilibrium"
        bot = Bot(self.game, table.against).record() if has_bot else np.zeros(0, BOT)
        tables = search.Tables(self._rows, values, table.equilibrium, bot)
        search.write_action_values(self.game.own_rules, tables, self.fields(states), out)

    def equilibrium_policy(self, table: Table, states: Array) -> Array:
        actions = np.empty(len(states), np.int64)
        search.write_maxn_actions(
            self.game.own_rules, self._rows, table.equilibrium, self.fields(states), actions
        )
        return as_mask(actions, self.game.num_actions)

    def values_at_cap(self, values: Array, states: Array, heroes: Array) -> Array:
        out = np.empty(len(states))
        search.write_table_chances(
            self.game.own_rules, self._rows, values, self.fields(states), heroes, out
        )
        return out

    def classify(self, states: Array) -> tuple[Array, Array]:
        fields = self.fields(states)
        kinds = np.full(len(fields), DeltaProblem.kinds.index("draft"), np.int64)
        kinds[fields["doubles"] > 0] = DeltaProblem.kinds.index("shove")
        kinds[(fields["legal"] >> FIRST_PUSH) != 0] = DeltaProblem.kinds.index("push")
        return kinds, fields["round"]

    @property
    def _size(self) -> tuple[int, int]:
        """The number of players and the track's length."""
        return self.game.num_players, self.game.options.track_length

    @cached_property
    def _tracks(self) -> Array:
        return all_tracks(*self._size)

    @cached_property
    def _rows(self) -> Array:
        return index_rows(self._tracks, *self._size)


def _bytes_needed(players: int, length: int) -> int:
    return PROCESS_BYTES + count_tracks(players, length) * bytes_per_track(players)


def _last_seat_bounds(table: Table) -> Array:
    """The lower and the upper bound for a hero in the last seat, as (2, tracks)."""
    return np.stack([table.lower[-1], table.upper[-1]])


def _is_induction_over(table: Table, tolerance: float) -> bool:
    """Whether the equilibrium is final. It is once a sweep has run, since the bounds rest on it."""
    status = table.status
    return status.sweeps > 0 or status.inductions >= MAX_INDUCTIONS or status.drift <= tolerance
