"""The parts of speed.py that measure what self-play from raw planes needs, beside Pgx and mctx."""

import time
from collections.abc import Iterator

import numpy as np

import gravity_env
from benchmarks import peers
from benchmarks.env_speed import GAMES, SLOTS, our_batch
from benchmarks.measure import Row, Sampler, batch_sampler, random_legal, side_by_side

TREES = 1024
WIDTH = 64


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def state_steps(game) -> Sampler:
    """Finished games are replaced between steps, so that every state that is counted moves."""
    rng, states = np.random.default_rng(0), game.initial_states(0)

    def timed_step() -> float:
        nonlocal states
        states = states[states.current_player >= 0]
        dealt = game.initial_states(SLOTS - len(states)).sample_chance(rng)
        states = gravity_env.States.concatenate([states, dealt])
        actions = random_legal(states.action_mask, rng)
        states, seconds = timed(lambda: states.apply(actions).sample_chance(rng))
        return seconds

    return batch_sampler(timed_step, SLOTS)


def small_network(arrays, inputs: int, outputs: int):
    """Two hidden layers of WIDTH, in NumPy or in JAX."""
    rng, sizes = np.random.default_rng(0), [(inputs, WIDTH), (WIDTH, WIDTH), (WIDTH, outputs)]
    first, second, last = (
        arrays.asarray(rng.normal(0, size[0] ** -0.5, size), np.float32) for size in sizes
    )

    def network(seen):
        hidden = arrays.maximum(seen.reshape(len(seen), -1) @ first, 0)
        return arrays.maximum(hidden @ second, 0) @ last

    return network


def our_simulations(game, observation: str, simulations: int) -> Sampler:
    players, rng = game.num_players, np.random.default_rng(0)
    network = small_network(np, game.observation(observation).size, players + game.num_actions)
    batch = game.batch(TREES, 0)
    for _ in range(8):
        batch.step(random_legal(batch.observe().action_mask, rng))
    roots = batch.states

    def evaluate(states):
        out = network(states.observe(observation))
        seats = (np.arange(players) - states.mover[:, None]) % players
        return out[:, players:], np.tanh(np.take_along_axis(out, seats, axis=1))

    def timed_search() -> float:
        return timed(gravity_env.search, roots, evaluate, simulations, rng)[1]

    return batch_sampler(timed_search, TREES * simulations)


def mctx_simulations(simulations: int) -> Sampler:
    """Gumbel MuZero on the true rules, compiled whole with its network."""
    import jax
    import jax.numpy as jnp
    import mctx
    import pgx

    env, rng = pgx.make("connect_four"), np.random.default_rng(0)
    network = small_network(jnp, int(np.prod(env.observation_shape)), 1 + env.num_actions)
    roots = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.PRNGKey(0), TREES))
    step = jax.jit(jax.vmap(env.step))
    for _ in range(6):  # too few for a game to end
        roots = step(roots, random_legal(np.asarray(roots.legal_action_mask), rng))

    def evaluate(state):
        out = network(state.observation.astype(jnp.float32))
        return jnp.where(state.legal_action_mask, out[:, 1:], -1e9), jnp.tanh(out[:, 0])

    def expand(_, key, action, state):
        after = step(state, action)
        logits, value = evaluate(after)
        reward, going_on = after.rewards[jnp.arange(TREES), state.current_player], ~after.terminated
        output = {"reward": reward, "discount": -1.0 * going_on, "value": value * going_on}
        return mctx.RecurrentFnOutput(prior_logits=logits, **output), after

    @jax.jit
    def search(key, state):
        logits, value = evaluate(state)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
        found = mctx.gumbel_muzero_policy(
            None, key, root, expand, simulations, invalid_actions=~state.legal_action_mask
        )
        return found.action, found.action_weights

    def timed_search() -> float:
        return timed(lambda: jax.block_until_ready(search(jax.random.PRNGKey(0), roots)))[1]

    return batch_sampler(timed_search, TREES * simulations)


def compare(ours: dict[str, Sampler], peer: str, theirs: Sampler) -> Iterator[Row]:
    rates = side_by_side(ours | {peer: theirs}, 0.3, 7)
    for what in ours:
        yield Row(what, rates[what], peer, rates[peer])


def raw_steps() -> Iterator[Row]:
    batches = {f"{game.title}, a batch with `planes`": our_batch(game, "planes") for game in GAMES}
    states = {f"{game.title}, `apply` and `sample_chance`": state_steps(game) for game in GAMES}
    yield from compare(batches | states, "Pgx's Connect Four", peers.pgx_connect_four(SLOTS))


def search() -> Iterator[Row]:
    for simulations in (16, 64):
        ours = {}
        for observation in ("board", "planes"):
            for game in GAMES:
                what = f"{game.title} with `{observation}`, {simulations} a search"
                ours[what] = our_simulations(game, observation, simulations)
        yield from compare(ours, "mctx on Connect Four", mctx_simulations(simulations))
