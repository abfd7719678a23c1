"""The parts of speed.py that measure the environments, the batch and the arena."""

import time
from collections.abc import Iterator

import numpy as np
from pettingzoo import AECEnv

import gravity_env
from benchmarks import peers
from benchmarks.measure import Row, Sampler, aec_sampler, batch_sampler, random_legal, side_by_side
from gravity_env import Game
from gravity_env.envs.aec import GravityAEC

GAMES = [gravity_env.load_game(name) for name in ("gaining_gravity", "gravity_delta")]
SLOTS = 4096


def our_batch(game: Game, observation: str, slots: int = SLOTS, threads: int = 1) -> Sampler:
    """Decisions a second in a batch, under random legal play."""
    batch = game.batch(slots, 0, observation=observation, threads=threads)
    rng = np.random.default_rng(0)
    step = batch.reset()

    def timed_step() -> float:
        nonlocal step
        actions = random_legal(step.action_mask, rng)
        start = time.perf_counter()
        step = batch.step(actions)
        return time.perf_counter() - start

    return batch_sampler(timed_step, slots)


def rendering(env: AECEnv) -> Sampler:
    """Frames a second in random play. Only `render()` is timed."""
    env.reset(seed=0)

    def timed_step() -> float:
        observation, _, terminated, truncated, _ = env.last()
        if terminated or truncated:
            env.reset()
        else:
            env.step(env.action_space(env.agent_selection).sample(observation["action_mask"]))
        start = time.perf_counter()
        env.render()
        return time.perf_counter() - start

    return batch_sampler(timed_step, 1)


def aec() -> Iterator[Row]:
    ours = {game.title: aec_sampler(GravityAEC(game)) for game in GAMES}
    rates = side_by_side(ours | {"peer": aec_sampler(peers.connect_four())}, 0.3, 9)
    for title in ours:
        yield Row(title, rates[title], "PettingZoo's Connect Four", rates["peer"])


def frames() -> Iterator[Row]:
    ours = {game.title: rendering(GravityAEC(game, render_mode="rgb_array")) for game in GAMES}
    peer = rendering(peers.connect_four(render_mode="rgb_array"))
    rates = side_by_side(ours | {"peer": peer}, 0.5, 5)
    for title in ours:
        yield Row(title, rates[title], "PettingZoo's Connect Four", rates["peer"])


def batch() -> Iterator[Row]:
    ours = {
        f"{game.title} with `{observation}`": our_batch(game, observation)
        for observation in ("board", "features")
        for game in GAMES
    }
    theirs = {
        "Pgx's Connect Four": peers.pgx_connect_four(SLOTS),
        "EnvPool's Backgammon": peers.envpool_backgammon(SLOTS),
    }
    rates = side_by_side(ours | theirs, 0.3, 9)
    for peer in theirs:
        for title in ours:
            yield Row(title, rates[title], peer, rates[peer])


def jax_scan() -> Iterator[Row]:
    import pgx

    import gravity_env.pgx

    envs = {game.title: gravity_env.pgx.make(game) for game in GAMES}
    envs["peer"] = pgx.make("connect_four")
    for resets, how in ((True, "with"), (False, "without")):
        samplers = {name: peers.pgx_scan(env, SLOTS, resets) for name, env in envs.items()}
        rates = side_by_side(samplers, 0.3, 9)
        for game in GAMES:
            what = f"{game.title}, {how} `auto_reset`"
            yield Row(what, rates[game.title], "Pgx's Connect Four", rates["peer"])


def levels() -> Iterator[Row]:
    counts = (200, 10_000)
    for game in GAMES:
        for observation in ("board", "features", "planes"):
            samplers = {
                count: our_batch(gravity_env.load_game(game.name, num_levels=count), observation)
                for count in (0, *counts)
            }
            rates = side_by_side(samplers, 0.1, 9)
            for count in counts:
                what = f"{game.title} with `{observation}`, {count:,} levels"
                yield Row(what, rates[count], "The default board", rates[0])


def threads() -> Iterator[Row]:
    for game in GAMES:
        for observation, slots in (("board", SLOTS), ("features", SLOTS), ("board", 65_536)):
            samplers = {count: our_batch(game, observation, slots, count) for count in (1, 2)}
            rates = side_by_side(samplers, 0.15, 9)
            what = f"{game.title} with `{observation}`, {slots:,} slots"
            yield Row(what, rates[2], "One thread", rates[1])


def arena() -> Iterator[Row]:
    game = gravity_env.load_game("gaining_gravity", sets_to_win=1)
    gravity_env.evaluate("greedy", game, "greedy", games=2)  # loads the compiled code
    start = time.perf_counter()
    gravity_env.evaluate("greedy", game, "greedy", games=100_000, threads=1)
    seconds = time.perf_counter() - start
    yield Row("100,000 sets of `greedy` against `greedy`", seconds, unit="{:.1f} s")
