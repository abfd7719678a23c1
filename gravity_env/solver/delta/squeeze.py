"""Guesses that close the bounds faster than value iteration does, with the same guarantee.

Values that a backup raises everywhere lie under the truth, and values that it lowers everywhere lie
over it, however they were found. So each backup may start from a guess, which counts as a bound
only if the backup proves it. Every pair of bounds here is an array of the shape (2, tracks), with
the lower one first.
"""

from collections import deque

import numpy as np

from gravity_env.engine.interface import Array

ROUNDING = 3e-7  # the error of a backup in float32
PATIENCE = 3  # guesses in a row that prove nothing, before going back to the table's bounds
_MARGIN = 0.25  # by which `_blend` lowers its lower guess, for each unit of uncertainty
_HISTORY = 12  # the backups that Anderson's method combines
_OFFSET_SHARE = 0.4  # of the tolerance, on each side of the centre, so that the gap ends within it


def proven(before: Array, after: Array) -> tuple[bool, bool]:
    """Whether a backup shows the first row to be a lower bound, and the second an upper."""
    rise = after[0] - before[0]
    fall = before[1] - after[1]
    return rise.min() >= -ROUNDING, fall.min() >= -ROUNDING


class Blends:
    """Guesses for short games, which blend the two rows of the last backup.

    Iterated from 0 and from 1, the rows soon approach the truth in a nearly fixed ratio, so a blend
    of them is a far better start for the next backup than either.
    """

    def __init__(self, known: Array):
        self.guess = known
        self._misses = 0

    def learn(self, after: Array, known: Array, was_proven: bool) -> None:
        """Guess again, given the backup of the last guess and the bounds that are now known."""
        self._misses = 0 if was_proven else self._misses + 1
        if self._misses < PATIENCE:
            self.guess = _blend(self.guess, after).clip(*known)
        else:
            self.guess = known


class Extrapolation:
    """Guesses for long games, which start from a good estimate.

    Blends fail there, since a hero who expects 0 hurries to the end, and one who expects 1 puts it
    off. These guesses are

        centre - step * backups_left,  centre + step * backups_left

    Anderson's method moves the centre to the fixed point. `backups_left` estimates how many backups
    a game lasts from each track, so that each backup draws the rows in by about `step` everywhere.
    """

    def __init__(self, estimate: Array, known: Array, tolerance: float):
        self._centre = estimate.clip(*known).astype(float)
        self._backups_left = np.ones(len(estimate))
        self._final_offset = _OFFSET_SHARE * tolerance
        self._step = self._final_offset
        self._history: deque[tuple[Array, Array]] = deque(maxlen=_HISTORY)

    @property
    def guess(self) -> Array:
        offsets = self._step * np.outer([-1, 1], self._backups_left)
        return np.asarray(self._centre + offsets, np.float32)

    def learn(self, after: Array, known: Array, was_proven: bool) -> None:
        """Guess again, given the backup of the last guess. The arguments are as for `Blends`."""
        after = after.astype(float)
        image = after.mean(axis=0)  # stands for the backup of the centre
        self._history.append((image, image - self._centre))

        # Anderson's method: combine the recent images so that their residuals are least.
        # Both arrays have the shape (tracks, backups).
        images, residuals = (np.array(column).T for column in zip(*self._history, strict=True))
        weights = np.linalg.lstsq(np.diff(residuals), residuals[:, -1], rcond=1e-6)[0]
        self._centre = images[:, -1] - np.diff(images) @ weights

        # What a backup leaves of the offsets is the number of backups left after this one.
        left_after = (after[1] - after[0]) / (2 * self._step)
        self._backups_left = 1 + left_after.clip(0, self._backups_left.max())
        # The rows are proven only if a backup draws them in by more than it moves the centre.
        self._step = max(abs(residuals[:, -1]).max(), self._final_offset / self._backups_left.max())


def _blend(before: Array, after: Array) -> Array:
    """The highest blend of a backup's two rows that should still rise, and the lowest to fall.

    A blend is lower + share * (upper - lower). If a backup is linear, it changes that blend by
    rise - share * (rise + fall), which is 0 at the share rise / (rise + fall).
    """
    rise = after[0] - before[0]
    fall = before[1] - after[1]
    narrowing = np.maximum(rise + fall, ROUNDING * 1e-3)  # never 0, since it is a divisor
    gaps = after[1] - after[0]
    low = ((rise + ROUNDING / 2) / narrowing).min()
    high = ((rise - ROUNDING / 2) / narrowing).max()
    low, high = np.sort(np.clip([low, high], -1, 1))

    # The hero takes a maximum, so a blend's backup is at most the blend of the backups. That is
    # safe for the upper bound. The lower needs a margin, and more the further apart the two are.
    low -= _MARGIN * (high - low + max(0, gaps.max()) ** 0.5)
    has_risen = rise.min() >= -ROUNDING  # then the backup itself will rise too
    shares = np.array([[max(0, low) if has_risen else low], [high]])
    return np.asarray(after[0] + shares * gaps, np.float32)
