"""The parts of speed.py that measure what self-play from raw planes needs, beside Pgx and mctx."""

import time
from collections.abc import Iterator

import numpy as np

import gravity_env
from benchmarks import peers
from benchmarks.env_speed import GAMES, SLOTS, our_batch
from benchmarks.measure import Row, Sampler, batch_sampler, random_legal, side_by_side

TREES = 1024  # that are searched at once
WIDTH = 64  # of the network's hidden layers


def state_steps(game) -> Sampler:
    """Decisions per second of `States.apply` and `sample_chance`.

    Finished games are replaced between steps, so that every state that is counted makes a move.
    """
    rng = np.random.default_rng(0)
    states = game.initial_states(0)

    def timed_step() -> float:
        nonlocal states
        unfinished = states[states.current_player >= 0]
        new_games = game.initial_states(SLOTS - len(unfinished)).sample_chance(rng)
        states = gravity_env.States.concatenate([unfinished, new_games])
        actions = random_legal(states.action_mask, rng)

        start = time.perf_counter()
        after = states.apply(actions).sample_chance(rng)
        seconds = time.perf_counter() - start
        states = after
        return seconds

    return batch_sampler(timed_step, SLOTS)


def small_network(array_module, inputs: int, outputs: int):
    """A random MLP with two hidden layers. `array_module` is `numpy` or `jax.numpy`."""
    rng = np.random.default_rng(0)

    def random_weights(fan_in: int, fan_out: int):
        return array_module.asarray(rng.normal(0, fan_in**-0.5, (fan_in, fan_out)), np.float32)

    first = random_weights(inputs, WIDTH)
    second = random_weights(WIDTH, WIDTH)
    last = random_weights(WIDTH, outputs)

    def network(observations):
        hidden = array_module.maximum(observations.reshape(len(observations), -1) @ first, 0)
        return array_module.maximum(hidden @ second, 0) @ last

    return network


def our_simulations(game, observation: str, simulations: int) -> Sampler:
    """Simulations per second of `gravity_env.search`, with a network in NumPy."""
    players = game.num_players
    rng = np.random.default_rng(0)
    network = small_network(np, game.observation(observation).size, players + game.num_actions)

    batch = game.batch(TREES, 0)
    for _ in range(8):  # so that the roots differ
        batch.step(random_legal(batch.observe().action_mask, rng))
    roots = batch.states

    def evaluate(states):
        # A row has a value for each player, from the mover on, and then the logits.
        outputs = network(states.observe(observation))
        column_of_player = (np.arange(players) - states.mover[:, None]) % players
        logits = outputs[:, players:]
        values = np.tanh(np.take_along_axis(outputs, column_of_player, axis=1))
        return logits, values

    def timed_search() -> float:
        start = time.perf_counter()
        gravity_env.search(roots, evaluate, simulations, rng)
        return time.perf_counter() - start

    return batch_sampler(timed_search, TREES * simulations)


def mctx_simulations(simulations: int) -> Sampler:
    """Simulations per second of mctx's Gumbel MuZero on Pgx's Connect Four.

    The search uses the true rules, and is compiled as a whole with its network.
    """
    import jax
    import jax.numpy as jnp
    import mctx
    import pgx

    env = pgx.make("connect_four")
    rng = np.random.default_rng(0)
    network = small_network(jnp, int(np.prod(env.observation_shape)), 1 + env.num_actions)

    roots = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.PRNGKey(0), TREES))
    step = jax.jit(jax.vmap(env.step))
    for _ in range(6):  # too few for a game to end
        roots = step(roots, random_legal(np.asarray(roots.legal_action_mask), rng))

    def evaluate(state):
        # A row has the mover's value, and then the logits.
        outputs = network(state.observation.astype(jnp.float32))
        logits = jnp.where(state.legal_action_mask, outputs[:, 1:], -1e9)
        value = jnp.tanh(outputs[:, 0])
        return logits, value

    def expand(_params, _key, action, state):
        after = step(state, action)
        logits, value = evaluate(after)
        reward = after.rewards[jnp.arange(TREES), state.current_player]
        goes_on = ~after.terminated  # as a factor, it makes a finished game's future worth 0
        output = mctx.RecurrentFnOutput(
            prior_logits=logits,
            reward=reward,
            discount=-1.0 * goes_on,  # the next value is the opponent's
            value=value * goes_on,
        )
        return output, after

    @jax.jit
    def search(key, state):
        logits, value = evaluate(state)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
        result = mctx.gumbel_muzero_policy(
            None, key, root, expand, simulations, invalid_actions=~state.legal_action_mask
        )
        return result.action, result.action_weights

    def timed_search() -> float:
        start = time.perf_counter()
        jax.block_until_ready(search(jax.random.PRNGKey(0), roots))
        return time.perf_counter() - start

    return batch_sampler(timed_search, TREES * simulations)


def compare(ours: dict[str, Sampler], peer: str, theirs: Sampler) -> Iterator[Row]:
    """A row for each of our samplers, beside that of the peer."""
    rates = side_by_side(ours | {peer: theirs}, seconds=0.3, rounds=7)
    for what in ours:
        yield Row(what, rates[what], peer, rates[peer])


def raw_steps() -> Iterator[Row]:
    """Decisions per second of a batch that gives `planes`, and of bare `States`, beside Pgx."""
    batches = {f"{game.title}, a batch with `planes`": our_batch(game, "planes") for game in GAMES}
    states = {f"{game.title}, `apply` and `sample_chance`": state_steps(game) for game in GAMES}
    yield from compare(batches | states, "Pgx's Connect Four", peers.pgx_connect_four(SLOTS))


def search() -> Iterator[Row]:
    """Simulations per second of our Gumbel search, beside mctx."""
    for simulations in (16, 64):
        ours = {}
        for observation in ("board", "planes"):
            for game in GAMES:
                what = f"{game.title} with `{observation}`, {simulations} a search"
                ours[what] = our_simulations(game, observation, simulations)
        yield from compare(ours, "mctx on Connect Four", mctx_simulations(simulations))
