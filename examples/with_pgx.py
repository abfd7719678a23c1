"""Masked PPO in self-play, in JAX. The whole run is one `jit`, and `vmap` trains several seeds.

pip install ".[pgx]" optax
python examples/with_pgx.py

The network runs wherever JAX puts it. The games always run on the CPU.
"""

import argparse
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pgx.experimental import auto_reset

import gravity_env
import gravity_env.pgx

GAMES = 256  # for each seed
STEPS = 32  # in each game, for one update
UPDATES = 40
MINIBATCHES = 8
HIDDEN = 32
LEARNING_RATE = 1e-2
GAMMA = 0.95  # for each decision, of any player
LAMBDA = 0.7
CLIP_RANGE = 0.2
ENTROPY_COEF = 0.01

env = gravity_env.pgx.make("gravity_delta", players=3, observation="features")
layout = env.gravity.observation("features")  # the board, and then a row for each action
optimiser = optax.adam(optax.linear_schedule(LEARNING_RATE, 0, UPDATES * MINIBATCHES))


class Sample(NamedTuple):
    """One decision in each of several games."""

    observation: jax.Array
    mask: jax.Array
    action: jax.Array
    log_prob: jax.Array
    mover: jax.Array
    values: jax.Array  # for every seat


def new_parameters(key):
    """Return the initial (weights, bias) of each linear layer, by name."""
    sizes = {
        "board": (layout.board_size, HIDDEN),
        "row": (len(layout.row), HIDDEN),
        "score": (HIDDEN, 1),
        "critic_in": (layout.board_size, 2 * HIDDEN),
        "critic_out": (2 * HIDDEN, env.num_players),
    }
    initialiser = jax.nn.initializers.lecun_normal()
    keys = jax.random.split(key, len(sizes))
    return {
        name: (initialiser(own_key, size), jnp.zeros(size[1]))
        for own_key, (name, size) in zip(keys, sizes.items(), strict=True)
    }


def linear(layer, inputs):
    weights, bias = layer
    return inputs @ weights + bias


def log_policy(parameters, observation, mask):
    """Score each action from its own row and from the board. Illegal actions get no weight."""
    board = observation[:, None, : layout.board_size]
    rows = observation[:, layout.board_size :].reshape(len(observation), env.num_actions, -1)
    hidden = jax.nn.relu(linear(parameters["board"], board) + linear(parameters["row"], rows))
    logits = linear(parameters["score"], hidden)[..., 0]
    return jax.nn.log_softmax(jnp.where(mask, logits, -1e9))


def seat_values(parameters, observation, mover):
    """Return each seat's value. The critic's own outputs start with the mover's."""
    hidden = jax.nn.relu(linear(parameters["critic_in"], observation[:, : layout.board_size]))
    output_of_seat = (jnp.arange(env.num_players) - mover[:, None]) % env.num_players
    return jnp.take_along_axis(linear(parameters["critic_out"], hidden), output_of_seat, axis=1)


def play(parameters, state, key):
    """Play `STEPS` steps in every game, with one network in all seats.

    Returns the games' new state, and the samples with their lambda-returns.
    """
    step = jax.vmap(auto_reset(env.step, env.init))

    def act(state, key):
        action_key, dice_key = jax.random.split(key)
        observation, mask, mover = state.observation, state.legal_action_mask, state.current_player
        log_probs = log_policy(parameters, observation, mask)
        action = jax.random.categorical(action_key, log_probs)
        log_prob = log_probs[jnp.arange(GAMES), action]
        values = seat_values(parameters, observation, mover)
        state = step(state, action, jax.random.split(dice_key, GAMES))
        sample = Sample(observation, mask, action, log_prob, mover, values)
        return state, (sample, state.rewards, state.terminated)

    state, (samples, rewards, ended) = jax.lax.scan(act, state, jax.random.split(key, STEPS))

    # The lambda-return of every seat: G[t] = r[t] + gamma ((1 - lambda) V[t+1] + lambda G[t+1]).
    def step_back(bootstrap, step):
        values, rewards, ended = step
        returns = rewards + GAMMA * jnp.where(ended[:, None], 0, bootstrap)
        return (1 - LAMBDA) * values + LAMBDA * returns, returns

    last_values = seat_values(parameters, state.observation, state.current_player)
    _, returns = jax.lax.scan(
        step_back, last_values, (samples.values, rewards, ended), reverse=True
    )

    def flatten(array):
        return array.reshape(STEPS * GAMES, *array.shape[2:])

    return state, jax.tree.map(flatten, (samples, returns))


def loss(parameters, samples, returns):
    """Return PPO's loss. The advantage is the mover's, and the critic learns every seat's value."""
    rows = jnp.arange(len(returns))
    advantages = (returns - samples.values)[rows, samples.mover]
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

    log_probs = log_policy(parameters, samples.observation, samples.mask)
    ratio = jnp.exp(log_probs[rows, samples.action] - samples.log_prob)
    clipped = jnp.clip(ratio, 1 - CLIP_RANGE, 1 + CLIP_RANGE)
    pg_loss = -jnp.minimum(ratio * advantages, clipped * advantages).mean()
    entropy = -(jnp.exp(log_probs) * log_probs).sum(axis=1).mean()

    values = seat_values(parameters, samples.observation, samples.mover)
    value_loss = jnp.square(values - returns).mean()
    return pg_loss + value_loss - ENTROPY_COEF * entropy


def train(key):
    """Run one seed's whole training, and return the trained parameters."""

    def gradient_step(learner, minibatch):
        parameters, optimiser_state = learner
        grads = jax.grad(loss)(parameters, *minibatch)
        updates, optimiser_state = optimiser.update(grads, optimiser_state)
        return (optax.apply_updates(parameters, updates), optimiser_state), None

    def update(carry, key):
        learner, state = carry
        parameters, _ = learner
        play_key, order_key = jax.random.split(key)
        state, batch = play(parameters, state, play_key)
        order = jax.random.permutation(order_key, STEPS * GAMES).reshape(MINIBATCHES, -1)
        minibatches = jax.tree.map(lambda array: array[order], batch)
        learner, _ = jax.lax.scan(gradient_step, learner, minibatches)
        return (learner, state), None

    network_key, deal_key, run_key = jax.random.split(key, 3)
    parameters = new_parameters(network_key)
    learner = (parameters, optimiser.init(parameters))
    state = jax.vmap(env.init)(jax.random.split(deal_key, GAMES))
    (learner, _), _ = jax.lax.scan(update, (learner, state), jax.random.split(run_key, UPDATES))
    parameters, _ = learner
    return parameters


class Trained(gravity_env.Agent):
    """Plays the policy's likeliest action, as an agent that `gravity_env.evaluate` accepts."""

    log_policy = staticmethod(jax.jit(log_policy))

    def __init__(self, parameters):
        super().__init__(env.gravity)
        self.parameters = parameters

    def choose(self, states, keys):
        # `jit` compiles for each length that it meets, so fill the batch up to a multiple of 1,024.
        padded_length = math.ceil(len(states) / 1024) * 1024
        padded = states[np.arange(padded_length) % len(states)]
        log_probs = self.log_policy(self.parameters, padded.observe("features"), padded.action_mask)
        return np.asarray(log_probs).argmax(axis=1)[: len(states)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    seeds = parser.parse_args().seeds

    seed_keys = jax.vmap(jax.random.key)(jnp.array(seeds))
    trained = jax.jit(jax.vmap(train))(seed_keys)  # each array has a leading axis for the seeds
    for index, seed in enumerate(seeds):
        agent = Trained(jax.tree.map(lambda x, index=index: x[index], trained))
        result = gravity_env.evaluate(agent, against="greedy", games=6000).results[0]
        low, high = result.interval
        print(
            f"seed {seed}, win rate against greedy: {result.win_rate:.3f} ({low:.3f} to {high:.3f})"
        )
