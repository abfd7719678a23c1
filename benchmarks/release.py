"""The parts of speed.py that measure whole processes, beside the same ones of release 0.1.0."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from measure import peak_megabytes

RELEASE, ROOT = "cf71e98", Path(__file__).parent.parent
GAMES = {"Gaining Gravity": "gaining_gravity", "Gravity Delta": "gravity_delta"}
ROUNDS = 3
PACKAGES = {
    "gravity_env": "gravity_env",
    "gravity_training": "training/gravity_training",
    "gravity_configs": "configs",
    "gravity_checkpoints": "checkpoints",
}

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
AGAINST_GREEDY = """
import time, numpy, gravity_env
game, rng, spent = gravity_env.load_game({game!r}), numpy.random.default_rng(0), 0
seats = [None, *["greedy"] * (game.num_players - 1)]
batch = game.batch(512, 0, seats=seats, observation="features", rotate=True)
step = batch.step(batch.reset().action_mask.argmax(1))
for _ in range(1000):
    actions = (step.action_mask + rng.random(step.action_mask.shape)).argmax(1)
    start = time.perf_counter()
    step = batch.step(actions)
    spent += time.perf_counter() - start
print(512 * 1000 / spent)
"""


@cache
def _released() -> tempfile.TemporaryDirectory:
    """The release's packages from this clone's history. They run on today's dependencies."""
    folder = tempfile.TemporaryDirectory()
    archive = subprocess.check_output(["git", "archive", RELEASE, *PACKAGES.values()], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder.name], input=archive, check=True)
    for package, source in PACKAGES.items():
        Path(folder.name, source).rename(Path(folder.name, package))
    return folder


def sides() -> list[Path]:
    """The folders that hold our package and the release's."""
    return [ROOT, Path(_released().name)]


def run(code: str, folder: Path, **variables: str) -> tuple[float, str]:
    """The seconds and the output of a new process, which imports from `folder` first."""
    environment = os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=environment)
    return time.perf_counter() - began, output.decode()


def row(what: str, peer: str, pairs: list[list[float]], unit: str) -> None:
    """The medians of figures that were taken in turns, and the median of their ratios."""
    ours, theirs = (unit.format(statistics.median(side)) for side in zip(*pairs, strict=True))
    ratio = statistics.median(one / other for one, other in pairs)
    print(f"| {what} | {ours} | {peer} | {theirs} | {ratio:.2f}x |", flush=True)


def opponents() -> None:
    """The learner's steps as training takes them: 512 slots, `features`, against `greedy`."""
    for title, game in GAMES.items():
        code = AGAINST_GREEDY.format(game=game)
        rates = [[float(run(code, side)[1]) for side in sides()] for _ in range(2 * ROUNDS - 1)]
        row(f"Steps against `greedy`, {title}", "Release 0.1.0", rates, "{:,.0f}")


def memory() -> None:
    """By how much the peak grows from 16,384 slots to ten times as many."""

    def growth(side: Path, **settings: str) -> int:
        codes = (SLOTS.format(slots=slots, **settings) for slots in (1, 16_384, 163_840))
        _compiling, usual, larger = (peak_megabytes(run(code, side)[1]) for code in codes)
        return larger - usual

    for title, game in GAMES.items():
        for observation in ("board", "features"):
            grown = [growth(side, game=game, observation=observation) for side in sides()]
            what = f"Memory for ten times the slots, `{observation}`, {title}"
            row(what, "Release 0.1.0", [grown], "+{} MB")


def start() -> None:
    """From starting Python to the first Gymnasium step, with `features` and `greedy`."""

    def compiling(code: str, side: Path) -> float:
        with tempfile.TemporaryDirectory() as empty:
            return run(code, side, NUMBA_CACHE_DIR=empty)[0]

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "floor.py").write_text(FLOOR)
        for title in GAMES:
            code = FIRST_STEP.format(id=title.replace(" ", ""))
            for side in sides():  # for Python's own bytecode, and the cache
                run(code, side)
            seconds = [[compiling(code, side) for side in sides()] for _ in range(ROUNDS)]
            row(f"First step, compiling, {title}", "Release 0.1.0", seconds, "{:.1f} s")
            both = (code, ROOT), ("import floor", Path(folder))
            seconds = [[run(*side)[0] for side in both] for _ in range(2 * ROUNDS)][1:]
            row(f"First step, cached, {title}", "One cached function", seconds, "{:.2f} s")
