"""Speed and memory beside the peers, for docs/speed.md. Run it on an idle Linux machine.

python benchmarks/speed.py [aec] [batch] [training] [trainers] [algorithms] [learning] [threads]
                           [frames] [arena] [opponents] [memory] [start] [command] [levels]
                           [training_threads] [own_loss] [arithmetic]
                           [own_networks] [against_checkpoints] [evaluating] [jax_scan]
"""

import os
import subprocess
import sys
import time

import numpy as np
import peers
from measure import (
    Sampler,
    aec_sampler,
    batch_sampler,
    random_legal,
    row,
    side_by_side,
)
from network_speed import against_checkpoints, arithmetic, evaluating, own_networks
from processes import memory, opponents, start
from train_speed import algorithms, learning, own_loss, trainers, training
from train_threads import training_threads

import gravity_env
from gravity_env.envs.aec import GravityAEC

CORES = sorted(os.sched_getaffinity(0))
GAMES = [gravity_env.load_game(name) for name in ("gaining_gravity", "gravity_delta")]
SLOTS = 4096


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


def jax_scan() -> None:
    import pgx

    import gravity_env.pgx

    envs = {game.title: gravity_env.pgx.make(game) for game in GAMES}
    envs["peer"] = pgx.make("connect_four")
    for resets, how in ((True, "with"), (False, "without")):
        samplers = {name: peers.pgx_scan(env, SLOTS, resets) for name, env in envs.items()}
        rates = side_by_side(samplers, 0.3, 9)
        for game in GAMES:
            what = f"JAX `scan` {how} `auto_reset`, {game.title}"
            row(what, rates[game.title], "Pgx Connect Four", rates["peer"])


def levels() -> None:
    for game in GAMES:
        for kind in ("board", "features", "planes"):
            counts = (0, 200, 10_000)
            games = {count: gravity_env.load_game(game.name, num_levels=count) for count in counts}
            rates = side_by_side({n: our_batch(games[n], kind) for n in counts}, 0.15, 9)
            for count in counts[1:]:
                what = f"{count:,} levels with `{kind}`, {game.title}"
                row(what, rates[count], "one board", rates[0])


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
        jax_scan,
        levels,
        training,
        training_threads,
        own_loss,
        arithmetic,
        trainers,
        algorithms,
        learning,
        own_networks,
        against_checkpoints,
        evaluating,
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
