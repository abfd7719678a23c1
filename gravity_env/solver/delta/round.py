"""`Round`: from the values after a round to those before it, one mover at a time, last first."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.envs.threads import spread
from gravity_env.games.game import Game
from gravity_env.games.gravity_delta.records import GREEN_DICE, YELLOW_DICE
from gravity_env.games.gravity_delta.track import level
from gravity_env.solver.delta import backup, keys
from gravity_env.solver.delta.cells import CELL_BYTES, LANES, new_cells
from gravity_env.solver.delta.hands import hands, padded
from gravity_env.solver.table import OPPONENTS

_BATCH = 2048  # rows for one thread at a time, so that an interrupt is heard soon


def hands_left(players: int, left: int) -> tuple[Array, Array]:
    """The yellow hands and the green hands of `left` dice."""
    return hands(YELLOW_DICE[:players], left), padded(hands(GREEN_DICE[:players], left))


def bytes_per_track(players: int) -> int:
    stages = (hands_left(players, left) for left in range(players))
    return CELL_BYTES * sum(len(yellows) * len(greens) for yellows, greens in stages)


class Round:
    """The stages of a round that seat 0 starts. They are nearly all of a solve's memory."""

    def __init__(self, game: Game, tracks: Array, rows: Array, threads: int):
        self._game, self._tracks, self._rows, self._threads = game, tracks, rows, threads
        self._players = players = game.num_players
        self._hands = [hands_left(players, players - taken) for taken in range(players + 1)]
        self._stages = [
            new_cells(len(tracks) + players, len(yellows), len(greens))
            for yellows, greens in self._hands[1:]
        ]
        self._style = backup.HEEDLESS
        self._everywhere = np.arange(len(tracks))
        self._next_rows = self._seen_by_next_starter()

    def face(self, opponent: str, equilibrium: Array) -> None:
        """Make every mover but the hero play as `opponent` does."""
        kind = OPPONENTS.index(opponent)
        self._style = backup.HEEDLESS if kind in (keys.RANDOM, keys.GREEDY) else backup.OPPONENT
        for mover, stage in enumerate(self._stages):
            given = (self._game.own_rules, self._rows, equilibrium, kind, keys.turn_of(mover))
            write = partial(keys.write_keys, *given, *self._hands[mover + 1], self._tracks)
            self._share(partial(write, stage=stage), np.arange(len(stage)))

    def respond(self, hero: int, bounds: Array) -> Array:
        """The hero's lower and upper bounds, from those of the next round."""
        self._stages[-1][: -self._players, 0, 0, :2] = bounds.T[self._next_rows]
        for stage in self._stages:
            stage[-self._players :, ..., :2] = 0
            stage[hero - self._players, ..., :2] = 1
        styles = [backup.HERO if seat == hero else self._style for seat in range(self._players)]
        return self._back_up(styles)[:, :2].T

    def induct(self, chances: Array) -> Array:
        """Each of three seats' chances if all play for themselves, from those of the next round."""
        self._stages[-1][:-3, 0, 0, :3] = np.roll(chances, 1, axis=0).T[self._next_rows]
        for mover, stage in enumerate(self._stages):
            stage[-3:, ..., :3] = np.roll(np.eye(3), mover + 1, axis=0)[:, None, None]
        return self._back_up([backup.SELFISH] * 3)[:, :3].T

    def _back_up(self, styles: list[int]) -> Array:
        means = np.zeros((len(self._tracks), LANES))
        for mover in reversed(range(1, self._players)):
            work = partial(self._turn, mover, styles[mover], self._stages[mover - 1])
            self._share(work, self._everywhere)
        self._share(partial(self._turn, 0, styles[0], means), self._everywhere)
        return means

    def _turn(self, mover: int, style: int, out: Array, due: Array) -> None:
        turn = backup.new_turn(mover, self._rows, self._stages[mover], *self._hands[mover])
        run = backup.back_up if mover else backup.average
        run(self._game.own_rules, turn, style, self._tracks, due, out)

    def _share(self, work: Callable[[Array], None], due: Array) -> None:
        step = _BATCH * self._threads
        for start in range(0, len(due), step):
            spread(work, due[start : start + step], self._threads)

    def _seen_by_next_starter(self) -> Array:
        """For each row, that of the same track when seat 1 starts."""
        starter = level(self._tracks, 0)  # type: ignore[arg-type]
        turned = self._tracks >> 16 | starter << 16 * (self._players - 1)
        return np.searchsorted(self._tracks, turned)
