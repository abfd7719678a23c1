"""Speed and memory beside the peers, for docs/speed.md. Run it on an idle Linux machine.

python benchmarks/speed.py [aec] [batch] [training] [learning] [threads] [frames] [arena]
                           [opponents] [memory] [start] [command]
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import peers
from measure import (
    Sampler,
    aec_sampler,
    batch_sampler,
    random_legal,
    side_by_side,
)
from release import memory, opponents, start

import gravity_env
import gravity_training
from gravity_env.envs.aec import GravityAEC
from gravity_training.checkpoint import Checkpoint
from gravity_training.run_folder import RunFolder

CORES = sorted(os.sched_getaffinity(0))
GAMES = [gravity_env.load_game(name) for name in ("gaining_gravity", "gravity_delta")]
SLOTS = 4096


def row(what: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {what} | {ours:,.0f} | {peer} | {theirs:,.0f} | {ours / theirs:.2f}x |", flush=True)


def our_batch(game, observation: str, slots: int = SLOTS, threads: int = 1) -> Sampler:
    batch, rng = (
        game.batch(slots, 0, observation=observation, threads=threads),
        np.random.default_rng(0),
    )
    step = batch.reset()

    def timed_step() -> float:
        nonlocal step
        actions = random_legal(step.action_mask, rng)
        start = time.perf_counter()
        step = batch.step(actions)
        return time.perf_counter() - start

    return batch_sampler(timed_step, slots)


def writing_alone(game, observation: str) -> Sampler:
    """A step that only makes and fills its output arrays: the most that any engine could do."""
    step = game.batch(SLOTS, 0, observation=observation).reset()

    def timed_step() -> float:
        nonlocal step
        start = time.perf_counter()
        step = [np.full_like(array, 0) for array in step]
        return time.perf_counter() - start

    return batch_sampler(timed_step, SLOTS)


def our_training(*overrides: str) -> Sampler:
    """A whole run, with its logs, its checkpoints and the games that choose `best`."""

    def sample(_: float) -> float:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            run = gravity_training.train(gravity_training.load_config(*overrides), folder)
            return run.timesteps / (time.perf_counter() - start)

    return sample


def aec() -> None:
    ours = {game.title: aec_sampler(GravityAEC(game)) for game in GAMES}
    rates = side_by_side(ours | {"peer": aec_sampler(peers.connect_four())}, 0.3, 9)
    for name in ours:
        row(f"AEC loop, {name}", rates[name], "PettingZoo Connect Four", rates["peer"])


def batch() -> None:
    ours = {(g.title, kind): our_batch(g, kind) for kind in ("board", "features") for g in GAMES}
    theirs = {
        "Pgx Connect Four": peers.pgx_connect_four(SLOTS),
        "EnvPool Backgammon": peers.envpool_backgammon(SLOTS),
    }
    floors = {
        (g.title, kind, "alone"): writing_alone(g, kind)
        for kind in ("board", "features")
        for g in GAMES
    }
    rates = side_by_side(ours | theirs | floors, 0.3, 9)
    for title, kind in ours:
        for peer in theirs:
            row(f"Batch with `{kind}`, {title}", rates[title, kind], peer, rates[peer])
        alone = rates[title, kind, "alone"]
        row(f"Batch with `{kind}`, {title}", rates[title, kind], "writing its arrays alone", alone)


def training() -> None:
    # Shortened, and so that the league is full for most of the run.
    self_play = ["total_timesteps=300000", "league.snapshot_every=20000", "evaluation.games=1000"]
    short = ["total_timesteps=300000", "evaluation.every=100000"]
    ours = {
        "Training `quickstart`": our_training("quickstart"),
        "Training `gravity_delta_4`": our_training("gravity_delta_4", short),
        "Training in self-play": our_training("gaining_gravity_maskable_ppo", self_play),
    }
    rates = side_by_side(ours | {"peer": peers.tutorial_training()}, 0, 2)
    for name in ours:
        row(name, rates[name], "PettingZoo's tutorial", rates["peer"])


def learning() -> None:
    """`quickstart`'s first snapshot at 62%, judged on fresh throws; compiling is left out."""
    for seed in (101, 102, 103):
        with tempfile.TemporaryDirectory() as folder:
            settings = [f"seed={seed}", "evaluation={every: 50000, games: 2}"]
            gravity_training.train(gravity_training.load_config("quickstart", settings), folder)
            for path in RunFolder(folder).all_agents():
                rate = (
                    gravity_env.evaluate(path, against="greedy", games=10_000).results[0].win_rate
                )
                if rate >= 0.62:
                    seconds = Checkpoint.describe(path).training["seconds"]
                    print(f"quickstart, seed {seed}: {rate:.1%} after {seconds} s", flush=True)
                    break


def frames() -> None:
    """Only `render()` is timed, in random play."""

    def sampler(env) -> Sampler:
        env.reset(seed=0)

        def timed_step() -> float:
            seen, _, terminated, truncated, _ = env.last()
            action = env.action_space(env.agent_selection).sample(seen["action_mask"])
            env.reset() if terminated or truncated else env.step(action)
            start = time.perf_counter()
            env.render()
            return time.perf_counter() - start

        return batch_sampler(timed_step, 1)

    ours = {game.title: sampler(GravityAEC(game, render_mode="rgb_array")) for game in GAMES}
    rates = side_by_side(
        ours | {"peer": sampler(peers.connect_four(render_mode="rgb_array"))}, 0.5, 5
    )
    for name in ours:
        what = f"Frames, {name} ({1000 / rates[name]:.1f} ms)"
        row(what, rates[name], "PettingZoo Connect Four", rates["peer"])


def threads() -> None:
    os.sched_setaffinity(0, CORES)
    for game in GAMES:
        for kind, slots in (("board", SLOTS), ("features", SLOTS), ("board", 65_536)):
            rates = side_by_side({n: our_batch(game, kind, slots, n) for n in (1, 2)}, 0.15, 9)
            row(
                f"Two threads, {slots:,} with `{kind}`, {game.title}",
                rates[2],
                "one thread",
                rates[1],
            )


def arena() -> None:
    game = gravity_env.load_game("gaining_gravity", sets_to_win=1)
    gravity_env.evaluate("greedy", game, "greedy", games=2)
    start = time.perf_counter()
    gravity_env.evaluate("greedy", game, "greedy", games=100_000, threads=1)
    print(f"100,000 sets of greedy against greedy: {time.perf_counter() - start:.1f} s")


def command() -> None:
    began = time.perf_counter()
    for _ in range(5):
        subprocess.check_output([sys.executable, "-m", "gravity_cli", "--help"])
    print(f"gravity --help: {(time.perf_counter() - began) / 5:.2f} s")


if __name__ == "__main__":
    every = (
        aec,
        batch,
        training,
        learning,
        threads,
        frames,
        arena,
        opponents,
        memory,
        start,
        command,
    )
    parts = {part.__name__: part for part in every}
    if strange := set(sys.argv[1:]) - set(parts):
        sys.exit(f"Unknown part {strange.pop()!r}. Choose from: {', '.join(parts)}.")
    print("| What | Ours, per second | Peer | Per second | Ratio |\n|---|--:|---|--:|--:|")
    for name in sys.argv[1:] or parts:
        os.sched_setaffinity(0, CORES[:1])  # the peers' threads are started later, and inherit it
        parts[name]()
