"""What self-play from raw planes needs, beside Pgx and mctx. Run it on an idle Linux machine.

python benchmarks/self_play.py [planes] [states] [search]
"""

import os
import sys
import time

import numpy as np
import peers
from measure import Sampler, batch_sampler, random_legal, side_by_side

import gravity_env

GAMES = [gravity_env.load_game(name) for name in ("gaining_gravity", "gravity_delta")]
SLOTS, TREES, WIDTH = 4096, 1024, 64


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def batch_steps(game) -> Sampler:
    batch, rng = game.batch(SLOTS, 0, observation="planes"), np.random.default_rng(0)
    step = batch.reset()

    def timed_step() -> float:
        nonlocal step
        step, seconds = timed(batch.step, random_legal(step.action_mask, rng))
        return seconds

    return batch_sampler(timed_step, SLOTS)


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


def compare(ours: dict[str, Sampler], peer: str, theirs: Sampler) -> None:
    rates = side_by_side(ours | {peer: theirs}, 0.3, 7)
    for what in ours:
        cells = (
            f"{rates[what]:,.0f} | {peer} | {rates[peer]:,.0f} | {rates[what] / rates[peer]:.2f}x"
        )
        print(f"| {what} | {cells} |", flush=True)


def planes() -> None:
    ours = {f"Batch with `planes`, {game.title}": batch_steps(game) for game in GAMES}
    compare(ours, "Pgx Connect Four", peers.pgx_connect_four(SLOTS))


def states() -> None:
    ours = {f"`apply` and `sample_chance`, {game.title}": state_steps(game) for game in GAMES}
    compare(ours, "Pgx Connect Four", peers.pgx_connect_four(SLOTS))


def search() -> None:
    for simulations in (16, 64):
        ours = {
            f"`search`, {simulations} simulations, `{seen}`, {game.title}": our_simulations(
                game, seen, simulations
            )
            for seen in ("board", "planes")
            for game in GAMES
        }
        compare(ours, "mctx on Pgx Connect Four", mctx_simulations(simulations))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (planes, states, search)}
    if strange := set(sys.argv[1:]) - set(parts):
        sys.exit(f"Unknown part {strange.pop()!r}. Choose from: {', '.join(parts)}.")
    if len(cores := os.sched_getaffinity(0)) > 1:  # NumPy's threads have started on all of them
        os.sched_setaffinity(0, [min(cores)])
        os.execv(sys.executable, [sys.executable, *sys.argv])
    print("| What | Ours, per second | Peer | Per second | Ratio |\n|---|--:|---|--:|--:|")
    for name in sys.argv[1:] or parts:
        parts[name]()
