"""The parts of speed.py that measure whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Row, peak_megabytes

ROOT = Path(__file__).parent.parent
GAMES = {"Gaining Gravity": "gaining_gravity", "Gravity Delta": "gravity_delta"}
ROUNDS = 3
USUAL_SLOTS = 16_384

FIRST_STEP = """
import gymnasium, gravity_env
env = gymnasium.make("gravity_env/{id}-v0", observation="features")
env.step(env.reset()[1]["action_mask"].argmax())
"""
# The least that any package on these libraries needs to start.
ONE_CACHED_FUNCTION = """
import gymnasium, numba, pettingzoo
@numba.njit(cache=True)
def double(number):
    return 2 * number
double(1)
"""
STEP_A_BATCH = """
import gravity_env
batch = gravity_env.load_game({game!r}).batch({slots}, 0, observation={observation!r})
step = batch.reset()
for _ in range(20):
    step = batch.step(step.action_mask.argmax(1))
print(open("/proc/self/status").read())
"""


class Finished(NamedTuple):
    """How long a process took, and what it printed."""

    seconds: float
    output: str


def run(code: str, folder: Path = ROOT, **variables: str) -> Finished:
    """Run Python code in a new process, with these further environment variables.

    The process imports from `folder` first, and may cache its bytecode, as a user's does.
    """
    environment = os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=environment)
    return Finished(time.perf_counter() - began, output.decode())


def peak_of_batch(game: str, observation: str, slots: int) -> int:
    """The peak memory, in megabytes, of a process that steps a batch."""
    code = STEP_A_BATCH.format(game=game, observation=observation, slots=slots)
    return peak_megabytes(run(code).output)


def memory() -> Iterator[Row]:
    """By how much the peak memory grows from 16,384 slots to ten times as many."""
    for title, game in GAMES.items():
        for observation in ("board", "features"):
            peak_of_batch(game, observation, slots=1)  # so that the next two compile nothing
            usual = peak_of_batch(game, observation, USUAL_SLOTS)
            larger = peak_of_batch(game, observation, 10 * USUAL_SLOTS)
            yield Row(f"{title} with `{observation}`", larger - usual, unit="+{} MB")


def seconds_with_empty_cache(code: str) -> float:
    with tempfile.TemporaryDirectory() as empty:
        return run(code, NUMBA_CACHE_DIR=empty).seconds


def start() -> Iterator[Row]:
    """The time from starting Python to the first Gymnasium step, with `features` and `greedy`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "floor.py").write_text(ONE_CACHED_FUNCTION)  # Numba caches only from a file
        for title in GAMES:
            code = FIRST_STEP.format(id=title.replace(" ", ""))
            run(code)  # it fills the caches of Python's bytecode and of the compiled code
            compiling = statistics.median(seconds_with_empty_cache(code) for _ in range(ROUNDS))
            yield Row(f"{title}, compiling", compiling, unit="{:.1f} s")

            our_times = []
            floor_times = []
            for _ in range(2 * ROUNDS):
                our_times.append(run(code).seconds)
                floor_times.append(run("import floor", Path(folder)).seconds)
            ours = statistics.median(our_times[1:])  # the first round is a warm-up
            floor = statistics.median(floor_times[1:])
            yield Row(f"{title}, cached", ours, "One cached function", floor, unit="{:.2f} s")
