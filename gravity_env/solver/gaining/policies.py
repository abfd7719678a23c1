"""The policy of an agent: the chance that it gives each action."""

from typing import Any

import numpy as np

from gravity_env.agents.abilities import GivesProbabilities
from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Bot, Compiled
from gravity_env.agents.value_agent import ValueAgent
from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array, best_actions
from gravity_env.envs.threads import spread
from gravity_env.games.state import States, as_mask

SAMPLES = 16


def bot_policy(bot: Compiled, states: States, threads: int, key: int = 0) -> Array:
    """Booleans: the actions that a bot picks among."""
    best = np.empty(len(states), np.int64)
    given = (bot.game.rules, bot.record(), states.array, key)
    spread(lambda share: _write_best(*given, share, best), np.arange(len(states)), threads)
    return as_mask(best, bot.game.num_actions)


class PolicyOf:
    """An agent's own `probabilities`, or else what it answers when asked.

    It is asked twice, with different random keys. If the answers differ, the policy is the mean of
    SAMPLES answers, and is no longer `exact`.
    """

    def __init__(self, agent: Agent, threads: int, seed: int):
        self._agent, self._threads, self._rng = agent, threads, np.random.default_rng(seed)
        self.exact = True

    def __call__(self, states: States) -> Array:
        if isinstance(self._agent, GivesProbabilities):
            return self._checked(self._agent.probabilities(states), states)
        first, second = self._ask(states), self._ask(states)
        self.exact &= np.array_equal(first, second)
        if self.exact:
            return first
        return np.asarray(
            sum((self._ask(states) for _ in range(2, SAMPLES)), first + second) / SAMPLES
        )

    def _ask(self, states: States) -> Array:
        keys = self._rng.integers(2**63, size=len(states))
        if isinstance(self._agent, Compiled) and type(self._agent) in (Bot, ValueAgent):
            best = bot_policy(self._agent, states, self._threads, int(keys[0]))
            return np.asarray(best / best.sum(axis=1, keepdims=True))
        return np.eye(states.game.num_actions)[self._agent.answer(states, keys)]

    def _checked(self, stated: Any, states: States) -> Array:
        chances, legal = np.asarray(stated, float), states.action_mask
        if chances.shape != legal.shape:
            what = f"gave probabilities of shape {chances.shape}, not {legal.shape},"
            raise self._agent.fault(what, states[0])
        totals = (chances * legal).sum(axis=1, keepdims=True)
        sound = (chances >= 0).all(axis=1) & (abs(totals[:, 0] - 1) < 1e-3)
        if not sound.all():
            at = int(sound.argmin())
            what = f"gave the probabilities {chances[at].tolist()}, which are no legal policy,"
            raise self._agent.fault(what, states[at])
        return np.asarray(chances / totals)


@entry
def _write_best(rules: Array, bots: Array, states: Array, key: int, due: Array, out: Array) -> None:
    for index in due:
        out[index] = best_actions(rules[0], states[index], bots[0], key + index)
