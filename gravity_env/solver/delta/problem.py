"""Solving Gravity Delta. A table's rows are seats after the starter, and its columns tracks."""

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
from gravity_env.solver.problem import PROCESS_BYTES, Problem, inducted, narrowed, noted
from gravity_env.solver.table import Table

MOST_SWEEPS = 300  # in one go
MOST_INDUCTIONS = 30  # it need not converge, so a best response measures what it ends with
_TRACK_LENGTHS = range(5, 201)


class DeltaProblem(Problem):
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
            if fit := [size for size in _TRACK_LENGTHS if _bytes_needed(players, size) <= room]:
                offers.append(f"players={players} up to track_length={fit[-1]}")
        return f"What would fit: {', or '.join(offers) or 'no Gravity Delta at all'}."

    def check_opponent(self, against: str) -> None:
        if against == "equilibrium" and self.game.num_players != 3:
            raise InputError("The equilibrium of Gravity Delta is solved for players=3 only.")

    def improve(self, table: Table, tolerance: float, threads: int) -> Iterator[Table]:
        round_ = Round(self.game, self._tracks, self._rows, threads)
        while len(table.equilibrium) and not _has_settled(table, tolerance):
            chances = round_.induct(table.equilibrium)
            table = inducted(table, chances, 1, abs(chances - table.equilibrium).max())
            yield table
        round_.face(table.against, table.equilibrium)
        guesser: squeeze.Blends | squeeze.Extrapolation = squeeze.Blends(_last_seat(table))
        if len(table.equilibrium):
            guesser = squeeze.Extrapolation(table.equilibrium[-1], _last_seat(table), tolerance)
        for _ in range(MOST_SWEEPS):
            guess = guesser.guess
            lower, upper = self._sweep(round_, guess)
            known, after = _last_seat(table), np.stack([lower[-1], upper[-1]])
            # A guess that is no bolder than the table's own bound needs no proof.
            is_known = np.all(guess == known, axis=1)
            is_lower, is_upper = is_known | squeeze.proven(guess, after)
            lower, upper = lower if is_lower else table.lower, upper if is_upper else table.upper
            table = narrowed(table, lower, upper, 1)
            guesser.learn(after, _last_seat(table), is_lower and is_upper)
            ends = (bound[:, START].mean(dtype=float) for bound in (table.lower, table.upper))
            yield noted(table, bounds=tuple(map(float, ends)))

    def _sweep(self, round_: Round, bounds: Array) -> Array:
        """Back up a round for each seat of the hero. Each builds on the last, as seats turn."""
        by_seat = []
        for hero in range(self.game.num_players):
            bounds = round_.respond(hero, bounds)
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
        given = (self.game.own_rules, self._rows, table.equilibrium, self.fields(states))
        search.write_selfish_actions(*given, actions)
        return as_mask(actions, self.game.num_actions)

    def values_at_cap(self, values: Array, states: Array, heroes: Array) -> Array:
        out = np.empty(len(states))
        given = (self.game.own_rules, self._rows, values, self.fields(states), heroes)
        search.write_settled(*given, out)
        return out

    def classify(self, states: Array) -> tuple[Array, Array]:
        fields = self.fields(states)
        may_push = fields["legal"] >> FIRST_PUSH != 0
        return (fields["doubles"] > 0).astype(np.int64) + may_push, fields["round"]

    @property
    def _size(self) -> tuple[int, int]:
        return self.game.num_players, self.game.options.track_length

    @cached_property
    def _tracks(self) -> Array:
        return all_tracks(*self._size)

    @cached_property
    def _rows(self) -> Array:
        return index_rows(self._tracks, *self._size)


def _bytes_needed(players: int, length: int) -> int:
    return PROCESS_BYTES + count_tracks(players, length) * bytes_per_track(players)


def _last_seat(table: Table) -> Array:
    return np.stack([table.lower[-1], table.upper[-1]])


def _has_settled(table: Table, tolerance: float) -> bool:
    """Whether induction is over. It must be once the bounds, which depend on it, have moved."""
    status = table.status
    return status.sweeps > 0 or status.inductions >= MOST_INDUCTIONS or status.drift <= tolerance
