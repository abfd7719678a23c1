"""Closing the bounds faster than value iteration does, and no less surely.

Values that a backup raises everywhere lie under the truth, and values that it lowers everywhere lie
over it, however they were found. Iterated from 0 and from 1, the two soon approach the truth in a
nearly fixed ratio, so a blend of them is a far better start for the next backup than either.
"""

import numpy as np

from gravity_env.engine.interface import Array

ROUNDING = 3e-7  # of a backup in float32
_MARGIN = 0.25


def proven(before: Array, after: Array) -> tuple[bool, bool]:
    """Whether a backup shows the first row to be a lower bound, and the second an upper."""
    rise, fall = after[0] - before[0], before[1] - after[1]
    return rise.min() >= -ROUNDING, fall.min() >= -ROUNDING


def next_guess(before: Array, after: Array) -> Array:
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
