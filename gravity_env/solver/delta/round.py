"""`Round`: from the values after a round to those before it, one mover at a time, last first."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.envs.threads import spread
from gravity_env.games.game import Game
from gravity_env.games.gravity_delta.records import GREEN_DICE, YELLOW_DICE
from gravity_env.games.gravity_delta.track import LOCATION_BITS, location
from gravity_env.solver.delta import backup, keys
from gravity_env.solver.delta.cells import CELL_BYTES, LANES, new_cells
from gravity_env.solver.delta.hands import hands, padded
from gravity_env.solver.table import OPPONENTS

_BATCH = 2048  # rows for one thread at a time, so that an interrupt is heard soon


def hands_left(players: int, left: int) -> tuple[Array, Array]:
    """The yellow hands and the green hands of `left` dice."""
    yellows = hands(YELLOW_DICE[:players], left)
    greens = padded(hands(GREEN_DICE[:players], left))
    return yellows, greens


def bytes_per_track(players: int) -> int:
    """The memory that the stages of a `Round` take for each track."""
    stages = (hands_left(players, left) for left in range(players))
    return CELL_BYTES * sum(len(yellows) * len(greens) for yellows, greens in stages)


class Round:
    """The stages of a round that seat 0 starts. They are nearly all of a solve's memory.

    Stage n is what mover n leaves behind; see backup.py. In the last one no dice are left, so it
    has one hand of each colour, and holds the values of the next round.
    """

    def __init__(self, game: Game, tracks: Array, rows: Array, threads: int):
        self._game = game
        self._tracks = tracks
        self._rows = rows
        self._threads = threads
        self._players = players = game.num_players
        self._hands = [hands_left(players, players - taken) for taken in range(players + 1)]
        self._stages = [
            new_cells(len(tracks) + players, len(yellows), len(greens))
            for yellows, greens in self._hands[1:]
        ]
        self._opponent_style = backup.DICE_BLIND
        self._all_rows = np.arange(len(tracks))
        self._next_rows = self._seen_by_next_starter()

    def set_opponent(self, opponent: str, equilibrium: Array) -> None:
        """Make every mover but the hero play as `opponent` does."""
        kind = OPPONENTS.index(opponent)
        is_dice_blind = kind in (keys.RANDOM, keys.GREEDY)
        self._opponent_style = backup.DICE_BLIND if is_dice_blind else backup.OPPONENT
        for mover, stage in enumerate(self._stages):
            yellows, greens = self._hands[mover + 1]
            write = partial(
                keys.write_keys,
                self._game.own_rules,
                self._rows,
                equilibrium,
                kind,
                keys.state_ending_turn(mover),
                yellows,
                greens,
                self._tracks,
                stage=stage,
            )
            self._in_threads(write, np.arange(len(stage)))

    def back_up_bounds(self, hero: int, bounds: Array) -> Array:
        """The hero's lower and upper bounds, from those of the next round. Both are (2, tracks)."""
        players = self._players
        self._stages[-1][:-players, 0, 0, :2] = bounds.T[self._next_rows]
        for stage in self._stages:
            wins = stage[-players:]  # a row for each winner
            wins[..., :2] = 0
            wins[hero, ..., :2] = 1

        styles = [backup.HERO if seat == hero else self._opponent_style for seat in range(players)]
        return self._back_up(styles)[:, :2].T

    def back_up_equilibrium(self, chances: Array) -> Array:
        """Each of three seats' chances if all play for themselves, from those of the next round.

        Both are (3, tracks).
        """
        # The next round counts seats from its own starter, so its seat 0 is seat 1 here.
        self._stages[-1][:-3, 0, 0, :3] = np.roll(chances, 1, axis=0).T[self._next_rows]
        for mover, stage in enumerate(self._stages):
            # A winner has 1 in its own lane, and a stage's lanes start at the seat after the mover.
            stage[-3:, ..., :3] = np.roll(np.eye(3), mover + 1, axis=0)[:, None, None]
        return self._back_up([backup.MAXN] * 3)[:, :3].T

    def _back_up(self, styles: list[int]) -> Array:
        """Each track's mean cell over all throws, as (tracks, LANES), given each seat's style."""
        means = np.zeros((len(self._tracks), LANES))
        for mover in reversed(range(1, self._players)):
            work = partial(self._back_up_turn, mover, styles[mover], self._stages[mover - 1])
            self._in_threads(work, self._all_rows)
        self._in_threads(partial(self._back_up_turn, 0, styles[0], means), self._all_rows)
        return means

    def _back_up_turn(self, mover: int, style: int, out: Array, batch: Array) -> None:
        turn = backup.new_turn(mover, self._rows, self._stages[mover], *self._hands[mover])
        run = backup.average if mover == 0 else backup.back_up
        run(self._game.own_rules, turn, style, self._tracks, batch, out)

    def _in_threads(self, work: Callable[[Array], None], rows: Array) -> None:
        """Call `work` on batches of `rows`, which the threads share."""
        step = _BATCH * self._threads
        for start in range(0, len(rows), step):
            spread(work, rows[start : start + step], self._threads)

    def _seen_by_next_starter(self) -> Array:
        """For each row, the row of the same track with the seats counted from seat 1."""
        starter = location(self._tracks, 0)  # type: ignore[arg-type]
        others = self._tracks >> LOCATION_BITS
        rotated = others | (starter << (LOCATION_BITS * (self._players - 1)))
        return np.searchsorted(self._tracks, rotated)
