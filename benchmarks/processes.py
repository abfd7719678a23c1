"""The parts of speed.py that measure whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, peak_megabytes

ROOT = Path(__file__).parent.parent
GAMES = {"Gaining Gravity": "gaining_gravity", "Gravity Delta": "gravity_delta"}
ROUNDS = 3

FIRST_STEP = """
import gymnasium, gravity_env
env = gymnasium.make("gravity_env/{id}-v0", observation="features")
env.step(env.reset()[1]["action_mask"].argmax())
"""
FLOOR = """
import gymnasium, numba, pettingzoo
@numba.njit(cache=True)
def double(number):
    return 2 * number
double(1)
"""
SLOTS = """
import gravity_env
batch = gravity_env.load_game({game!r}).batch({slots}, 0, observation={observation!r})
step = batch.reset()
for _ in range(20):
    step = batch.step(step.action_mask.argmax(1))
print(open("/proc/self/status").read())
"""


def run(code: str, folder: Path = ROOT, **variables: str) -> tuple[float, str]:
    """The seconds and the output of a new process, which imports from `folder` first."""
    environment = os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=environment)
    return time.perf_counter() - began, output.decode()


def memory() -> Iterator[Row]:
    """By how much the peak grows from 16,384 slots to ten times as many."""
    for title, game in GAMES.items():
        for observation in ("board", "features"):
            settings = {"game": game, "observation": observation}
            codes = (SLOTS.format(slots=slots, **settings) for slots in (1, 16_384, 163_840))
            _compiling, usual, larger = (peak_megabytes(run(code)[1]) for code in codes)
            what = f"{title} with `{observation}`"
            yield Row(what, larger - usual, unit="+{} MB")


def start() -> Iterator[Row]:
    """From starting Python to the first Gymnasium step, with `features` and `greedy`."""

    def compiling(code: str) -> float:
        with tempfile.TemporaryDirectory() as empty:
            return run(code, NUMBA_CACHE_DIR=empty)[0]

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "floor.py").write_text(FLOOR)
        for title in GAMES:
            code = FIRST_STEP.format(id=title.replace(" ", ""))
            run(code)  # for Python's own bytecode, and the cache
            seconds = statistics.median(compiling(code) for _ in range(ROUNDS))
            yield Row(f"{title}, compiling", seconds, unit="{:.1f} s")
            both = (code, ROOT), ("import floor", Path(folder))
            turns = [[run(*side)[0] for side in both] for _ in range(2 * ROUNDS)][1:]
            ours, floor = map(statistics.median, zip(*turns, strict=True))
            yield Row(f"{title}, cached", ours, "One cached function", floor, "{:.2f} s")
