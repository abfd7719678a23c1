"""`solve`: improve a table until its bounds meet, and save it at every step."""

import itertools
import math
import numbers
import os
from collections.abc import Callable
from pathlib import Path

from gravity_env.envs.threads import checked_threads
from gravity_env.errors import GravityError, InputError, brief
from gravity_env.games import as_game
from gravity_env.games.game import Game
from gravity_env.solver import store
from gravity_env.solver.problem import with_status
from gravity_env.solver.problems import problem_of
from gravity_env.solver.solution import Solution, checked_opponent
from gravity_env.solver.table import Table
from gravity_env.storage.files import new_file

DEFAULT_TOLERANCE = 1e-4
FINEST_TOLERANCE = 1e-5
COARSEST_TOLERANCE = 1e-2

Progress = Callable[[str, float, float], None]
"""A function that is told what is being done, how much of that is done, and how much there is."""


def solve(
    game: Game | str,
    against: str | None = None,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    out: str | Path | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Solution:
    """Solve for the exact best response to an opponent who fills all the other seats.

    A table that is good enough already is returned at once, and an unfinished one is resumed.

    Args:
        against: `random`, `greedy`, `lookahead` or `equilibrium`, which is worked out first. By
            default `greedy` in Gravity Delta and `equilibrium` in Gaining Gravity.
        tolerance: how far apart the proven bounds may be in any position.
        out: the table's file. By default it goes where agents, `grade` and `evaluate` find it.
        threads: by default, all cores. The result does not depend on it.
    """
    game = as_game(game, {})
    problem = problem_of(game)
    against = checked_opponent(game, against)
    tolerance = checked_tolerance(tolerance)
    threads = checked_threads(threads)

    found = store.find(game, against) if out is None else _found_at(out, game, against)
    start = None
    if found:
        path, start = found
        if start.status.finished and start.gap <= tolerance:
            return Solution(game, start, path)

    problem.check_size()
    path = _default_path(game, against) if out is None else Path(os.path.expanduser(out))
    if start is None:
        start = problem.blank_table(against)

    # The start is saved too, so that a path that cannot be written fails before the work.
    for step in itertools.chain([start], problem.improve(start, tolerance, threads)):
        bounds_meet = step.gap <= tolerance
        table = with_status(step, finished=bounds_meet or start.status.finished)
        table.save(path)
        if bounds_meet:
            return Solution(game, table, path)
        if progress and step is not start:
            label, share_done = _progress_of(table, tolerance)
            progress(label, share_done, 1.0)
    raise GravityError(
        f"The bounds are still {table.gap:.2g} apart after {table.status.sweeps:,} sweeps. "
        f"Solve again to go on from {path}, or ask for a larger tolerance."
    )


def checked_tolerance(tolerance: float) -> float:
    if isinstance(tolerance, numbers.Real) and FINEST_TOLERANCE <= tolerance <= COARSEST_TOLERANCE:
        return float(tolerance)
    raise InputError(
        f"tolerance must be from {FINEST_TOLERANCE} to {COARSEST_TOLERANCE}, "
        f"not {brief(tolerance)}."
    )


def _found_at(out: str | Path, game: Game, against: str) -> tuple[Path, Table] | None:
    """The table that is in the file `out` already. If there is none, the path is checked."""
    path = Path(os.path.expanduser(out))
    if path.exists():
        return path, store.read(path, game, against)
    new_file(path)
    return None


def _default_path(game: Game, against: str) -> Path:
    store.user_folder().mkdir(parents=True, exist_ok=True)
    return store.user_folder() / store.file_name(game, against)


def _progress_of(table: Table, tolerance: float) -> tuple[str, float]:
    """A label, and the share of the solve that is done, counted in digits of precision."""
    status = table.status
    if status.sweeps:
        lower, upper = status.bounds
        label = f"value {lower:.5f} to {upper:.5f}"
        error = table.gap
    else:
        label = f"equilibrium, step {status.inductions}"
        error = status.drift
    return label, math.log(max(error, tolerance)) / math.log(tolerance)
