"""Timing that is the same for this package and for its peers."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

Sampler = Callable[[float], float]
"""Runs for about the given seconds, and returns a rate per second."""


def side_by_side(samplers: Mapping[str, Sampler], seconds: float, rounds: int) -> dict[str, float]:
    """The median rate of each. They take turns, so that a slow spell of the machine hits all."""
    for sampler in samplers.values():
        sampler(seconds)
    rates = [{name: sample(seconds) for name, sample in samplers.items()} for _ in range(rounds)]
    return {name: statistics.median(rate[name] for rate in rates) for name in samplers}


class Row(NamedTuple):
    """One of our figures, and the peer's figure if there is a peer."""

    what: str
    ours: float
    peer: str = ""
    theirs: float = 0
    unit: str = ""  # a format for both figures. Without one, they are rates.

    def cells(self) -> list[str]:
        show = self.unit.format if self.unit else _rounded_rate
        if not self.peer:
            return [self.what, show(self.ours), "", "", ""]
        ratio = self.ours / self.theirs
        shown_ratio = f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2f}x"
        return [self.what, show(self.ours), self.peer, show(self.theirs), shown_ratio]


def _rounded_rate(rate: float) -> str:
    """Three significant digits, which is more than repeats from one run to the next."""
    return f"{float(f'{rate:.3g}'):,.0f}/s"


def random_legal(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A uniform legal action for each row of a mask."""
    counts = np.cumsum(mask, axis=1, dtype=np.int16)
    picks = (rng.random(len(mask)) * counts[:, -1]).astype(np.int16)
    return (counts > picks[:, None]).argmax(1)


def batch_sampler(timed_step: Callable[[], float], slots: int) -> Sampler:
    """Decisions per second of a step that times itself, leaving out the choice of actions."""

    def sample(seconds: float) -> float:
        spent = 0.0
        steps = 0
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            spent += timed_step()
            steps += 1
        return steps * slots / spent

    return sample


def aec_sampler(env) -> Sampler:
    """Decisions per second of the whole AEC loop: resets, `last`, a random legal action, `step`."""
    rng = np.random.default_rng(0)
    env.reset(seed=0)

    def sample(seconds: float) -> float:
        decisions, start = 0, time.perf_counter()
        while time.perf_counter() < start + seconds:
            env.reset()
            for _ in env.agent_iter():
                observation, _, terminated, truncated, _ = env.last()
                if terminated or truncated:
                    env.step(None)
                else:
                    legal = observation["action_mask"].nonzero()[0]
                    env.step(int(legal[int(rng.random() * len(legal))]))
                    decisions += 1
        return decisions / (time.perf_counter() - start)

    return sample


def in_new_process(code: str, memory: bool = False, **environment: str) -> str:
    """What the code prints. With `memory`, that ends in what `peak_megabytes` reads."""
    if memory:
        code += "\nprint(open('/proc/self/status').read())"
    command = [sys.executable, "-c", f"from gravity_env import *\n{code}"]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def peak_megabytes(output: str) -> int:
    return int(output.split("VmHWM:")[1].split()[0]) // 1024
