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

SAMPLES = 16
_FRACTION = 2**48  # a key's low bits, from which our agents take a uniform number


def bot_policy(bot: Compiled, states: States, threads: int, keys: Array | None = None) -> Array:
    """Booleans: the actions that a bot picks among."""
    indices = np.arange(len(states))
    best = np.empty(len(states), np.int64)
    given = (bot.game.rules, bot.record(), states.array, indices if keys is None else keys)
    spread(lambda share: _write_best(*given, share, best), indices, threads)
    return as_mask(best, bot.game.num_actions)


def tells_its_policy(agent: Agent) -> bool:
    """Whether one question gives the chance of each action, and not just one action."""
    return _stating(agent) is not None or type(agent) in (Bot, ValueAgent)


def policy_of(agent: Agent, states: States, keys: Array, asks: int = 1, threads: int = 1) -> Array:
    """For each decision, the chance of each action; or an estimate of that with no bias.

    An agent that does not tell its policy is asked `asks` times, and its answers are counted.
    """
    if stating := _stating(agent):
        return _checked(agent, stating, states)
    if isinstance(agent, Compiled) and tells_its_policy(agent):
        best = bot_policy(agent, states, threads, keys)
        return np.asarray(best / best.sum(axis=1, keepdims=True))
    policy = np.zeros((len(states), states.game.num_actions))
    for ask in range(asks):
        actions = agent.answer(states, _spaced_keys(keys, ask, asks))
        policy[np.arange(len(states)), actions] += 1 / asks
    return policy


class PolicyOf:
    """An agent's own `probabilities`, or else what it answers when asked.

    It is asked twice, with different random keys. If the answers differ, the policy is the mean of
    SAMPLES answers, and is no longer `exact`.
    """

    def __init__(self, agent: Agent, threads: int, seed: int):
        self._agent = agent
        self._threads = threads
        self._rng = np.random.default_rng(seed)
        self.exact = True

    def __call__(self, states: States) -> Array:
        first = self._ask(states)
        if _stating(self._agent):
            return first
        second = self._ask(states)
        self.exact &= np.array_equal(first, second)
        if self.exact:
            return first
        return np.asarray(
            sum((self._ask(states) for _ in range(2, SAMPLES)), first + second) / SAMPLES
        )

    def _ask(self, states: States) -> Array:
        keys = self._rng.integers(2**63, size=len(states))
        return policy_of(self._agent, states, keys, threads=self._threads)


def _stating(agent: Agent) -> GivesProbabilities | None:
    """The agent, or the user's object behind it, if it has a method `probabilities`."""
    player = agent.actor if isinstance(agent, Actor) else agent
    return player if isinstance(player, GivesProbabilities) else None


def _spaced_keys(keys: Array, ask: int, asks: int) -> Array:
    """Random keys for one of several asks, whose uniform numbers are evenly spaced over the asks.

    So an agent that breaks a tie by its key shows each of the tied actions about equally often.
    """
    fractions = (keys + ask * (_FRACTION // asks)) % _FRACTION
    high_bits: Any = derive(keys + ask, 0)  # type: ignore[arg-type]
    return np.asarray(high_bits & (2**63 - _FRACTION) | fractions)


def _checked(agent: Agent, stating: GivesProbabilities, states: States) -> Array:
    try:
        chances = np.asarray(stating.probabilities(states), float)
    except Exception as error:
        raise agent.raised(error, states[0]) from error
    legal = states.action_mask
    if chances.shape != legal.shape:
        what = f"gave probabilities of shape {chances.shape}, not {legal.shape},"
        raise agent.fault(what, states[0])
    totals = (chances * legal).sum(axis=1, keepdims=True)
    sound = (chances >= 0).all(axis=1) & (abs(totals[:, 0] - 1) < 1e-3)
    if not sound.all():
        at = int(sound.argmin())
        what = f"gave the probabilities {chances[at].tolist()}, which are no legal policy,"
        raise agent.fault(what, states[at])
    return np.asarray(chances * legal / totals)


@entry
def _write_best(
    rules: Array, bots: Array, states: Array, keys: Array, due: Array, out: Array
) -> None:
    for index in due:
        out[index] = best_actions(rules[0], states[index], bots[0], keys[index])
        if is_stopped():
            return
