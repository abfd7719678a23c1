"""Closing the bounds faster than value iteration does, and no less surely.

Values that a backup raises everywhere lie under the truth, and values that it lowers everywhere lie
over it, however they were found. So each backup may start from a guess: two rows of values, which
count as bounds only if it proves them.
"""

from collections import deque

import numpy as np

from gravity_env.engine.interface import Array

ROUNDING = 3e-7  # of a backup in float32
PATIENCE = 3  # guesses in a row that prove nothing, before going back to the table
_MARGIN = 0.25
_HISTORY = 12


def proven(before: Array, after: Array) -> tuple[bool, bool]:
    """Whether a backup shows the first row to be a lower bound, and the second an upper."""
    rise, fall = after[0] - before[0], before[1] - after[1]
    return rise.min() >= -ROUNDING, fall.min() >= -ROUNDING


class Blends:
    """For short games. Iterated from 0 and from 1, the two rows soon approach the truth in a nearly
    fixed ratio, so a blend of them is a far better start for the next backup than either.
    """

    def __init__(self, known: Array):
        self.guess, self._misses = known, 0

    def learn(self, after: Array, known: Array, was_proven: bool) -> None:
        """Guess again, given the backup of the last guess and the bounds that are now known."""
        self._misses = 0 if was_proven else self._misses + 1
        self.guess = _blend(self.guess, after).clip(*known) if self._misses < PATIENCE else known


class Extrapolation:
    """For long games with a good estimate. There blends fail, since a hero who expects 0 hurries to
    the end, and one who expects 1 puts it off.

    The rows lie on either side of a centre, which Anderson's method moves to the fixed point. They
    stand off by a multiple of the backups left in a game, so each backup draws them in evenly.
    """

    def __init__(self, estimate: Array, known: Array, tolerance: float):
        self._centre, self._left = estimate.clip(*known).astype(float), np.ones(len(estimate))
        self._step = self._least = 0.4 * tolerance
        self._history: deque[tuple[Array, Array]] = deque(maxlen=_HISTORY)

    @property
    def guess(self) -> Array:
        return np.asarray(self._centre + self._step * np.outer([-1, 1], self._left), np.float32)

    def learn(self, after: Array, known: Array, was_proven: bool) -> None:
        after = after.astype(float)
        self._history.append((after.mean(axis=0), after.mean(axis=0) - self._centre))
        images, errors = (np.array(column).T for column in zip(*self._history, strict=True))
        weights = np.linalg.lstsq(np.diff(errors), errors[:, -1], rcond=1e-6)[0]
        self._centre = images[:, -1] - np.diff(images) @ weights
        self._left = 1 + ((after[1] - after[0]) / (2 * self._step)).clip(0, self._left.max())
        self._step = max(abs(errors[:, -1]).max(), self._least / self._left.max())


def _blend(before: Array, after: Array) -> Array:
    """The highest blend of a backup's two rows that should still rise, and the lowest to fall."""
    rise, fall = after[0] - before[0], before[1] - after[1]
    closed, gaps = np.maximum(rise + fall, ROUNDING * 1e-3), after[1] - after[0]
    low, high = ((rise + ROUNDING / 2) / closed).min(), ((rise - ROUNDING / 2) / closed).max()
    low, high = np.sort(np.clip([low, high], -1, 1))
    # The hero takes a maximum, so a blend's backup is at most the blend of the backups. That is
    # safe for the upper bound. The lower needs a margin, and more the further apart the two are.
    low -= _MARGIN * (high - low + max(0, gaps.max()) ** 0.5)
    has_risen = rise.min() >= -ROUNDING  # then the backup itself will rise too
    shares = np.array([[max(0, low) if has_risen else low], [high]])
    return np.asarray(after[0] + shares * gaps, np.float32)
