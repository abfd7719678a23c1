"""Measure speed and memory beside the peers. Run it on an idle Linux machine with two cores.

    python -m benchmarks.speed [--publish] [PART ...]

Each part prints a table. With --publish, the table also replaces the one in docs/measurements.md.
"""

import argparse
import multiprocessing
import os
import pkgutil
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import Row
from tools.measurements import markdown_table, publish

# Each part is the function of that name in its module, and yields the rows of one table.
PARTS_BY_MODULE = {
    "env_speed": ("aec", "frames", "batch", "jax_scan", "levels", "threads", "arena"),
    "self_play_speed": ("raw_steps", "search"),
    "bot_speed": ("mcts", "moves", "slowest_moves"),
    "train_speed": ("training", "trainers", "algorithms", "learning", "own_loss"),
    "network_speed": ("own_networks", "against_checkpoints", "evaluating", "arithmetic"),
    "train_threads": ("training_threads",),
    "processes": ("memory", "start"),
}
MODULES = {part: module for module, parts in PARTS_BY_MODULE.items() for part in parts}
PARTS_ON_TWO_CORES = ("threads", "training_threads")
CORES = sorted(os.sched_getaffinity(0))


def rows_of(part: str) -> list[Row]:
    return list(pkgutil.resolve_name(f"benchmarks.{MODULES[part]}:{part}")())


def measure(part: str) -> list[Row]:
    """Run a part in a new process, so that NumPy's and JAX's threads start on its cores alone."""
    os.sched_setaffinity(0, CORES[: 2 if part in PARTS_ON_TWO_CORES else 1])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(rows_of, part).result()


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{processor[1] if processor else os.uname().machine}, {len(CORES)} cores"


def report(part: str, rows: list[Row]) -> str:
    header = ("What", "Ours", "Beside", "Its figure", "Ratio")
    table = markdown_table(header, [row.cells() for row in rows])
    return f"{table}\n*`python -m benchmarks.speed {part}` on {machine()}.*\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(MODULES), help=", ".join(MODULES))
    parser.add_argument("--publish", action="store_true")
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part not in MODULES:
            parser.error(f"Unknown part {part!r}. Choose from: {', '.join(MODULES)}.")

    for part in arguments.parts:
        text = report(part, measure(part))
        print(text, flush=True)
        if arguments.publish:
            publish(part, text)


if __name__ == "__main__":
    main()
