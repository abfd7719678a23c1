"""The part of speed.py that measures training on two cores."""

import multiprocessing
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from benchmarks.measure import Row, Sampler, side_by_side
from benchmarks.train_speed import SELF_PLAY, our_training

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


def training_threads() -> Iterator[Row]:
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
                yield Row(
                    f"Two threads, {title}", rates["two threads"], peer.capitalize(), rates[peer]
                )
            what = f"Two threads beside a busy core, {title}"
            yield Row(what, rates["busy"], "One thread", rates["one thread"])
