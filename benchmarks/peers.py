"""The peers, each set up as its own documentation shows."""

import time

import numpy as np
from measure import Sampler, batch_sampler, random_legal


def connect_four():
    import pettingzoo

    return pettingzoo.make("aec", "classic/connect_four-v3")


def pgx_connect_four(slots: int) -> Sampler:
    """Pgx's compiled, vectorised step with its own autoreset. It returns observation and mask."""
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env, rng = pgx.make("connect_four"), np.random.default_rng(0)
    keys = jax.random.split(jax.random.PRNGKey(0), slots)
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    state = jax.jit(jax.vmap(env.init))(keys)

    def timed_step() -> float:
        nonlocal state
        actions = random_legal(np.asarray(state.legal_action_mask), rng).astype(np.int32)
        actions = jax.block_until_ready(jax.device_put(actions))
        start = time.perf_counter()
        state = jax.block_until_ready(step(state, actions, keys))
        return time.perf_counter() - start

    return batch_sampler(timed_step, slots)


def envpool_backgammon(slots: int) -> Sampler:
    import envpool

    env = envpool.make_gymnasium("Backgammon-v1", num_envs=slots, num_threads=1, seed=0)
    _, info = env.reset()
    rng = np.random.default_rng(0)

    def timed_step() -> float:
        nonlocal info
        actions = random_legal(info["legal_action_mask"], rng).astype(np.int32)
        start = time.perf_counter()
        *_, info = env.step(actions, info["env_id"])
        return time.perf_counter() - start

    return batch_sampler(timed_step, slots)
