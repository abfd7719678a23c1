"""How fast the shipped configs train in this checkout, beside another checkout or a git revision.

    python benchmarks/compare_training.py ../other-checkout
    python benchmarks/compare_training.py main quickstart gravity_delta_4 --seconds 10

Both sides train for the same number of steps, in turns, on one core. All the configs take about
eight minutes on an idle Linux machine. A checkout runs in its own .venv, and a revision runs on the
dependencies of this one.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import gravity_env
import gravity_training

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {
    "gravity_env": "gravity_env",
    "gravity_training": "training/gravity_training",
    "gravity_configs": "configs",
    "gravity_checkpoints": "checkpoints",
}
QUICK_PLAY = {"td": ":depth=1", "alphazero": ":simulations=0"}  # so that more games fit the time

# Trains once for each line of its input. It uses public names only, so it runs in any release.
WORKER = """
import json, sys, time
import gravity_training

answers, sys.stdout = sys.stdout, sys.stderr
print(json.dumps(gravity_training.__file__), file=answers, flush=True)
for line in sys.stdin:
    name, settings, folder = json.loads(line)
    config = gravity_training.load_config(name, settings)
    began = time.perf_counter()
    status = gravity_training.train(config, folder)
    seconds = time.perf_counter() - began
    print(json.dumps([status.timesteps, seconds, status.seconds]), file=answers, flush=True)
"""


class Timing(NamedTuple):
    steps: int
    call_seconds: float  # of the whole `train` call, with its setup, logs and files
    update_seconds: float  # of playing and learning alone


class Side:
    """A process that stays alive between its turns, so that it imports and compiles only once."""

    def __init__(self, python: Path, folder: Path):
        self._folder = folder
        self._process = subprocess.Popen(
            [python, "-c", WORKER],
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def check_source(self) -> None:
        source = Path(self._answer()).resolve()
        if not source.is_relative_to(self._folder):
            sys.exit(f"The side in {self._folder} imports {source}, which is not its own code.")

    def train(self, name: str, settings: list[str], out: Path) -> Timing:
        print(json.dumps([name, settings, str(out)]), file=self._process.stdin, flush=True)
        return Timing(*self._answer())

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()

    def _answer(self):
        if not (line := self._process.stdout.readline()):
            sys.exit(f"Training in {self._folder} failed, for the reason above.")
        return json.loads(line)


def other_side(name: str, scratch: Path) -> Side:
    """The checkout with this path, or else the revision with this name."""
    if Path(name).is_dir():
        folder = Path(name).resolve()
        if not (python := folder / ".venv" / "bin" / "python").exists():
            sys.exit(f"{folder} has no .venv. Run `make install` there, or name a revision.")
        return Side(python, folder)
    command = ["git", "archive", "--end-of-options", name, *PACKAGES.values()]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        sys.exit(f"{name} is neither a folder nor a revision: {archive.stderr.decode().strip()}")
    (folder := scratch / "revision").mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    for package, source in PACKAGES.items():
        (folder / source).rename(folder / package)
    return Side(Path(sys.executable), folder)


def shortened(config: gravity_training.Config, steps: int, seed: int) -> list[str]:
    """The settings for a run of so many steps, whose league fills as the whole run's would."""
    settings = [f"total_timesteps={steps}", f"seed={seed}", "threads=1"]
    settings += ["evaluation.games=2", f"evaluation.every={10 * steps}"]
    if every := config.league.snapshot_every:
        settings.append(f"league.snapshot_every={max(1, every * steps // config.total_timesteps)}")
    return settings


def win_rates(agents: list[list[str]], seconds: float) -> tuple[list[float], int]:
    """Each side's mean win rate against `greedy` over its runs, and the games behind each mean."""
    wins = [0, 0]
    played = 0
    games = 12  # a multiple of every number of seats
    deadline = time.perf_counter() + seconds
    while not played or time.perf_counter() < deadline:
        for side, runs in enumerate(agents):
            for turn, agent in enumerate(runs):
                how = {"games": games, "seed": played + turn, "threads": 1}
                result = gravity_env.evaluate(agent, against="greedy", **how).results[0]
                wins[side] += result.win_rate * games
        played += games * len(agents[0])
        games = 12 * math.ceil(games / 8)
    return [count / played for count in wins], played


def compare(name: str, sides: list[Side], scratch: Path, seconds: float, turns: int) -> float:
    """Print a config's row, and return the ratio of its speeds over whole calls."""
    config = gravity_training.load_config(name)
    folders = (scratch / f"{name}-{number}" for number in range(10**6))
    for side in sides:
        side.train(name, shortened(config, 1000, 0), next(folders))  # it compiles
    probe = sides[1].train(name, shortened(config, 4000, 0), next(folders))
    steps = max(probe.steps, round(seconds * probe.steps / probe.update_seconds))

    timings: list[list[Timing]] = [[], []]
    agents: list[list[str]] = [[], []]
    for turn in range(turns):
        for side in (0, 1) if turn % 2 == 0 else (1, 0):
            out = next(folders)
            timings[side].append(sides[side].train(name, shortened(config, steps, turn), out))
            agents[side].append(f"{out}/final.safetensors{QUICK_PLAY.get(config.algorithm, '')}")

    calls = [[one.steps / one.call_seconds for one in side] for side in timings]
    updates = [[one.steps / one.update_seconds for one in side] for side in timings]
    ratios = sorted(here / there for here, there in zip(*calls, strict=True))
    update_ratio = statistics.median(here / there for here, there in zip(*updates, strict=True))
    (won_here, won_there), games = win_rates(agents, seconds)
    cells = [f"`{name}`", f"{steps:,}", *(f"{statistics.median(side):,.0f}" for side in calls)]
    cells += [f"{statistics.median(ratios):.2f}x", f"{ratios[0]:.2f} to {ratios[-1]:.2f}"]
    cells += [f"{update_ratio:.2f}x", f"{won_here:.1%}", f"{won_there:.1%}", f"{games:,}"]
    print(f"| {' | '.join(cells)} |", flush=True)
    return statistics.median(ratios)


def main() -> None:
    shipped = sorted(path.stem for path in (ROOT / "configs").glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("other", help="a checkout that has a .venv, or a git revision")
    parser.add_argument("configs", nargs="*", help="shipped configs; by default, all")
    parser.add_argument("--seconds", type=float, default=2, help="of training in a turn")
    parser.add_argument("--turns", type=int, default=3, help="for each side, with a seed each")
    given = parser.parse_intermixed_args()
    if strange := sorted(set(given.configs) - set(shipped)):
        parser.error(f"{strange[0]} is no shipped config. Choose from: {', '.join(shipped)}.")
    if given.turns < 1 or not 0 < given.seconds < math.inf:
        parser.error("--turns and --seconds must be above 0.")

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # the sides inherit it
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        stack.callback((there := other_side(given.other, scratch)).close)
        stack.callback((here := Side(Path(sys.executable), ROOT)).close)
        here.check_source()
        there.check_source()
        print(
            "| Config | Steps | Steps a second here | There | Ratio | Over the turns "
            "| In updates alone | Wins here | There | Games |\n|---" + "|--:" * 9 + "|"
        )
        ratios = {
            name: compare(name, [here, there], scratch, given.seconds, given.turns)
            for name in given.configs or shipped
        }
    slower = [name for name, ratio in ratios.items() if ratio < 1]
    print(f"\nSlower here: {', '.join(slower) or 'none'}.")


if __name__ == "__main__":
    main()
