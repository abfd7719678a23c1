"""Timing that is the same for this package and for its peers."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping

import numpy as np

Sampler = Callable[[float], float]
"""Runs for about the given seconds, and returns a rate per second."""


def side_by_side(samplers: Mapping[str, Sampler], seconds: float, rounds: int) -> dict[str, float]:
    """The median rate of each. They take turns, so that a slow spell of the machine hits all."""
    for sampler in samplers.values():
        sampler(seconds)
    rates = [{name: sample(seconds) for name, sample in samplers.items()} for _ in range(rounds)]
    return {name: statistics.median(rate[name] for rate in rates) for name in samplers}


def row(what: str, ours: float, peer: str = "", theirs: float = 0, unit: str = "{:,.0f}") -> None:
    """Print a row of the table, with the peer's figure and the ratio if there is a peer."""
    beside = f"{peer} | {unit.format(theirs)} | {ours / theirs:.2f}x" if peer else "| |"
    print(f"| {what} | {unit.format(ours)} | {beside} |", flush=True)


def random_legal(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A uniform legal action for each row of a mask."""
    counts = np.cumsum(mask, axis=1, dtype=np.int16)
    return (counts > (rng.random(len(mask)) * counts[:, -1]).astype(np.int16)[:, None]).argmax(1)


def batch_sampler(timed_step: Callable[[], float], slots: int) -> Sampler:
    """Decisions per second of a step that times itself, leaving out the choice of actions."""

    def sample(seconds: float) -> float:
        spent, steps, end = 0.0, 0, time.perf_counter() + seconds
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
    code += "\nprint(open('/proc/self/status').read())" * memory
    command = [sys.executable, "-c", f"from gravity_env import *\n{code}"]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def peak_megabytes(output: str) -> int:
    return int(output.split("VmHWM:")[1].split()[0]) // 1024
