"""The part of speed.py that measures training on two cores."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

from measure import Sampler, row, side_by_side
from train_speed import SELF_PLAY, our_training

CORES = sorted(os.sched_getaffinity(0))[:2]
RUNS = {
    "`quickstart`": ("quickstart",),
    "from planes": ("gaining_gravity_planes", "total_timesteps=400000"),
    "four players in self-play": ("gravity_delta_4", "total_timesteps=600000", *SELF_PLAY),
    "`td`": ("gravity_delta_3", "algorithm=td", "total_timesteps=200000"),
}


def _train(settings: tuple[str, ...]) -> float:
    return our_training(*settings)(0)


def two_separate_runs(workers: ProcessPoolExecutor, settings: tuple[str, ...]) -> Sampler:
    """What two processes with one thread each make together: the most that two cores can give."""
    return lambda _: sum(workers.map(_train, [settings, settings]))


def beside_a_busy_core(sampler: Sampler) -> Sampler:
    """The same work, while another process keeps one of the two cores busy."""

    def sample(seconds: float) -> float:
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            try:
                return sampler(seconds)
            finally:
                rival.kill()

    return sample


def training_threads() -> None:
    os.sched_setaffinity(0, CORES)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as workers:
        for title, settings in RUNS.items():
            threaded = our_training(*settings, "threads=2")
            samplers = {
                "two threads": threaded,
                "one thread": our_training(*settings),
                "two separate runs": two_separate_runs(workers, settings),
                "busy": beside_a_busy_core(threaded),
            }
            rates = side_by_side(samplers, 0, 3)
            for peer in ("one thread", "two separate runs"):
                row(f"Two threads, {title}", rates["two threads"], peer, rates[peer])
            what = f"Two threads beside a busy core, {title}"
            row(what, rates["busy"], "one thread", rates["one thread"])
