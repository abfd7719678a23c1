"""The policy of an agent: the chance that it gives each action."""

from typing import Any

import numpy as np

from gravity_env.agents.abilities import GivesProbabilities
from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Bot, Compiled
from gravity_env.agents.outside import Actor
from gravity_env.agents.value_agent import ValueAgent
from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array, best_actions
from gravity_env.engine.randomness import derive
from gravity_env.engine.stopping import is_stopped
from gravity_env.envs.threads import spread
from gravity_env.games.state import States, as_mask

SAMPLES = 16  # how often `AgentPolicy` asks an agent that plays at random
_UNIFORM_RANGE = 2**48  # of a key's low bits, from which our agents take a uniform number


def bot_policy(bot: Compiled, states: States, threads: int, keys: Array | None = None) -> Array:
    """Which actions a bot picks among, as booleans of shape (decisions, actions)."""
    indices = np.arange(len(states))
    best = np.empty(len(states), np.int64)
    if keys is None:
        keys = indices
    arguments = (bot.game.rules, bot.record(), states.array, keys)
    spread(lambda share: _write_best(*arguments, share, best), indices, threads)
    return as_mask(best, bot.game.num_actions)


def tells_its_policy(agent: Agent) -> bool:
    """Whether one question gives the chance of each action, and not just one action."""
    return _probability_source(agent) is not None or type(agent) in (Bot, ValueAgent)


def policy_of(agent: Agent, states: States, keys: Array, asks: int = 1, threads: int = 1) -> Array:
    """For each decision, the probability of each action, or an unbiased estimate of it.

    An agent that does not tell its policy is asked `asks` times, and its answers are counted.
    """
    if source := _probability_source(agent):
        return _checked_probabilities(agent, source, states)

    if isinstance(agent, Compiled) and tells_its_policy(agent):
        best = bot_policy(agent, states, threads, keys)
        return np.asarray(best / best.sum(axis=1, keepdims=True))

    policy = np.zeros((len(states), states.game.num_actions))
    for ask in range(asks):
        actions = agent.answer(states, _spaced_keys(keys, ask, asks))
        policy[np.arange(len(states)), actions] += 1 / asks
    return policy


class AgentPolicy:
    """An agent's policy as a function of states, which also notes whether it is known exactly.

    An agent with a method `probabilities` is taken at its word. Any other is asked twice, with
    different random keys. Once two answers have differed, `exact` is false, and the policy is the
    mean of SAMPLES answers.
    """

    def __init__(self, agent: Agent, threads: int, seed: int):
        self._agent = agent
        self._threads = threads
        self._rng = np.random.default_rng(seed)
        self.exact = True

    def __call__(self, states: States) -> Array:
        first = self._ask(states)
        if _probability_source(self._agent):
            return first

        second = self._ask(states)
        self.exact &= np.array_equal(first, second)
        if self.exact:
            return first

        total = first + second
        for _ in range(2, SAMPLES):
            total = total + self._ask(states)
        return np.asarray(total / SAMPLES)

    def _ask(self, states: States) -> Array:
        keys = self._rng.integers(2**63, size=len(states))
        return policy_of(self._agent, states, keys, threads=self._threads)


def _probability_source(agent: Agent) -> GivesProbabilities | None:
    """The agent, or the user's object behind it, if it has a method `probabilities`."""
    player = agent.actor if isinstance(agent, Actor) else agent
    return player if isinstance(player, GivesProbabilities) else None


def _spaced_keys(keys: Array, ask: int, asks: int) -> Array:
    """Random keys for one of several asks, whose uniform numbers are evenly spaced over the asks.

    So an agent that breaks a tie by its key shows each of the tied actions about equally often.
    """
    low_bits = (keys + ask * (_UNIFORM_RANGE // asks)) % _UNIFORM_RANGE
    random_bits: Any = derive(keys + ask, 0)  # type: ignore[arg-type]
    high_bits = random_bits & (2**63 - _UNIFORM_RANGE)
    return np.asarray(high_bits | low_bits)


def _checked_probabilities(agent: Agent, source: GivesProbabilities, states: States) -> Array:
    """The probabilities that `source` states, checked and scaled to add up to exactly 1."""
    try:
        probabilities = np.asarray(source.probabilities(states), float)
    except Exception as error:
        raise agent.raised(error, states[0]) from error

    legal = states.action_mask
    if probabilities.shape != legal.shape:
        what = f"gave probabilities of shape {probabilities.shape}, not {legal.shape},"
        raise agent.fault(what, states[0])

    totals = (probabilities * legal).sum(axis=1, keepdims=True)
    is_valid = (probabilities >= 0).all(axis=1) & (abs(totals[:, 0] - 1) < 1e-3)
    if not is_valid.all():
        index = int(is_valid.argmin())
        what = f"gave the probabilities {probabilities[index].tolist()}, which are no legal policy,"
        raise agent.fault(what, states[index])
    return np.asarray(probabilities * legal / totals)


@entry
def _write_best(
    rules: Array, bots: Array, states: Array, keys: Array, indices: Array, out: Array
) -> None:
    """Write the bot's best actions as a bit set, for the states at `indices`."""
    for index in indices:
        out[index] = best_actions(rules[0], states[index], bots[0], keys[index])
        if is_stopped():
            return
