"""`AdaptiveAgent`: an agent that infers whom it is playing, and plays its learnt response to them.

A *table* is a *kind* of player for each rival, and `kinds.py` explains those. The agent's search
gives the chance to win Q(a | table) of each action at any table. The agent weighs the tables by
Bayes' rule,

    P(table | decisions) ~ P(table) * product over the rivals' decisions of P(action | kind),

and takes the action with the highest sum of P(table | decisions) * Q(a | table). That is the QMDP
rule: it acts on what it believes, and spends nothing on finding out more.
"""

import itertools
from collections.abc import Iterable

import numpy as np
from numba import int64
from pydantic import Field
from scipy.special import softmax

from gravity_env.agents.abilities import GivesActionValues, HoldsBeliefs
from gravity_env.agents.agent import Agent, sample
from gravity_env.agents.bot import Compiled
from gravity_env.agents.kinds import bots_of
from gravity_env.agents.value_agent import ValueAgent
from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import clone, lowest_bit, on_stack
from gravity_env.engine.stopping import interruptibly, is_stopped
from gravity_env.games.state import State, States
from gravity_env.games.values import TIE
from gravity_env.schema import Real, Schema
from gravity_env.searches import value_search
from gravity_env.searches.value_search import STRONG, WORK

MAX_TABLES = 4  # only so many of the likeliest tables are searched
LEAST_LIKELY = 0.05  # a table is searched only if it has this share of the likeliest one's chance
LEAST_DOUBT = 0.001  # stands in for a lower `doubt` when a rival's actions are explained
RIVALS_DOUBT = 2.5  # a good rival is allowed so many times the errors that the search allows for


class BeliefParameters(Schema):
    """The prior over the rivals' kinds, and the noise in their play."""

    strong: Real = Field(0.4, gt=0, lt=1)  # the chance that a rival is strong, before any evidence
    alike: Real = Field(0.8, ge=0, le=1)  # the chance that the rivals share one draw of a kind
    slip: Real = Field(0.02, gt=0, lt=1)  # the chance that a rival of any kind plays at random


def every_table(kinds: int, rivals: int) -> Array:
    """A row for each way to give the rivals a kind."""
    return np.array(list(itertools.product(range(kinds), repeat=rivals)), np.int64)


def table_prior(tables: Array, strong: float, alike: float) -> Array:
    """The prior probability of each row of `tables`, which comes from `every_table`.

    A draw gives the strong kind with the chance `strong`, and else any other kind. With the chance
    `alike`, one draw gives all the rivals their kind. Otherwise each rival has a draw of its own.
    """
    other_kinds = tables.max()
    draw_chances = np.where(tables == STRONG, strong, (1 - strong) / other_kinds)
    are_alike = (tables == tables[:, :1]).all(axis=1)
    by_one_draw = np.where(are_alike, alike * draw_chances[:, 0], 0.0)
    by_separate_draws = (1 - alike) * draw_chances.prod(axis=1)
    return np.asarray(by_one_draw + by_separate_draws)


@entry
def _table_values(game: Array, searches: Array, states: Array, tables: Array, out: Array) -> None:
    """For each decision and its table, write every seat's chance after each legal action."""
    rules, search = game[0], searches[0]
    work = on_stack(WORK)
    for index in range(len(states)):
        state = states[index]
        mover = int64(state.mover)
        value_search.begin(search, work, mover, 0)
        value_search.seat_rivals(rules, work, tables[index])

        remaining = state.legal
        while remaining and not is_stopped():
            action = lowest_bit(remaining)
            remaining &= remaining - 1
            after = clone(state)
            value_search.play(rules, search, after, action)
            chances = value_search.value(rules, search, work, after, search.depth, mover)[0]
            for seat in range(rules.players):
                out[index, action, seat] = chances[seat]


class AdaptiveAgent(Agent, GivesActionValues, HoldsBeliefs):
    """A value agent that watches its rivals, and responds to the kinds that they seem to be.

    Its memory holds the log-likelihood of each seat's decisions under each kind, as a flattened
    array of (seats, kinds).

    Attributes:
        kinds: the names of the kinds. The first is `strong`.
    """

    observation = "afterstate"
    thread_safe = True
    seat_blind = True

    def __init__(self, searcher: ValueAgent, belief: BeliefParameters, seed: int | None = None):
        super().__init__(searcher.game, searcher.name, seed)
        styles = searcher.parameters.styles_by_name()
        self.kinds = tuple(styles)
        self.memory_size = self.game.num_players * len(self.kinds)
        self.slow = searcher.slow
        self._searcher = searcher
        self._belief = belief
        self._habitual_bots = bots_of(styles[name] for name in searcher.parameters.kinds)
        self._tables = every_table(len(self.kinds), self.game.num_players - 1)
        prior = table_prior(self._tables, belief.strong, belief.alike)
        self._log_prior = np.log(prior + 1e-300)  # with `alike` at 1, a mixed table's prior is 0

    def choose(self, states: States, keys: Array) -> Array:
        return self.choose_with_memory(states, keys, self.new_memory(len(states)))

    def choose_with_memory(self, states: States, keys: Array, memory: Array) -> Array:
        posterior = self._posterior(memory, states.current_player)
        likeliest = np.argsort(-posterior, axis=1, kind="stable")[:, :MAX_TABLES]
        weights = np.take_along_axis(posterior, likeliest, axis=1)
        is_searched = (weights >= LEAST_LIKELY * weights[:, :1]) & _has_choice(states)[:, None]
        decisions, ranks = np.nonzero(is_searched)

        tables = self._tables[likeliest[decisions, ranks]]
        values = np.zeros((*weights.shape, self.game.num_actions))
        values[decisions, ranks] = self._movers_values(states[decisions], tables)
        expected = np.einsum("dt,dta->da", weights, values)  # decisions, tables, actions
        return sample(_is_best(expected, states), keys)

    def watch(self, states: States, actions: Array, memory: Array) -> None:
        decisions = np.flatnonzero(_has_choice(states))
        states = states[decisions]
        likelihoods = self._likelihoods(states, actions[decisions])
        columns = states.current_player[:, None] * len(self.kinds) + np.arange(len(self.kinds))
        memory[decisions[:, None], columns] += np.log(likelihoods)

    def beliefs(self, memory: Array, seat: int) -> dict[int, dict[str, float]]:
        """For each rival's seat, the probability of each kind.

        `memory` has one row: the agent's memory in the seat `seat`.
        """
        [posterior] = self._posterior(memory, np.array([seat]))
        beliefs = {}
        for place, kinds in enumerate(self._tables.T):
            chances = np.bincount(kinds, posterior).tolist()
            rival = (seat + 1 + place) % self.game.num_players
            beliefs[rival] = dict(zip(self.kinds, chances, strict=True))
        return beliefs

    def action_values(self, states: Iterable[State]) -> Array:
        """For each decision, the mover's chance after each action, among strong players."""
        decisions = States.decisions(self.game, states)
        values = self._movers_values(decisions, self._all_strong(decisions))
        return np.where(decisions.action_mask, values, np.nan)

    def chances(self, states: Iterable[State]) -> Array:
        """For each decision, each seat's chance among strong players. They add up to 1."""
        decisions = States.decisions(self.game, states)
        values = self._values(decisions, self._all_strong(decisions))
        rows = np.arange(len(decisions))
        is_best = _is_best(values[rows, :, decisions.current_player], decisions)
        return np.asarray(values[rows, is_best.argmax(axis=1)])

    def _posterior(self, memory: Array, seats: Array) -> Array:
        """The probability of each table, as (rows, tables). `seats` says whose each row is."""
        players = self.game.num_players
        by_seat = memory.reshape(len(memory), players, len(self.kinds))
        log_posterior = np.tile(self._log_prior, (len(memory), 1))
        for place, kinds in enumerate(self._tables.T):
            rivals = (seats + 1 + place) % players
            log_posterior += by_seat[np.arange(len(memory)), rivals][:, kinds]
        return np.asarray(softmax(log_posterior, axis=1))

    def _likelihoods(self, states: States, actions: Array) -> Array:
        """The probability that each kind takes each decision's action, as (decisions, kinds).

            P(action | kind) = (1 - slip) * P(the kind intends it) + slip / legal actions

        A kind intends its bots' actions in their shares of its decisions, and a good action in the
        rest. The network's values are not exact, so that is a softmax over them:

            P(good action) ~ habit(action) * exp(Q(action) / temperature)

        `habit` is the mean of uniform choice and of the policies of the trained kinds' bots. Most
        decisions are close calls, in which a good player often makes a bot's move. Without `habit`,
        each of those would count as a sign of weakness, although it costs nothing. The bots of the
        untrained kinds are left out, because close calls are what gives such a rival away.
        """
        legal = states.action_mask.astype(bool)
        uniform = legal / legal.sum(axis=1, keepdims=True)
        policies = {name: _policy_of(bot, states) for name, bot in self._searcher.replies.items()}
        habit = np.mean([uniform, *(policies[name] for name in self._habitual_bots)], axis=0)

        values = self._movers_values(states, self._all_strong(states))
        temperature = RIVALS_DOUBT * max(LEAST_DOUBT, self._searcher.parameters.doubt)
        good = habit * softmax(np.where(legal, values / temperature, -np.inf), axis=1)
        good /= good.sum(axis=1, keepdims=True)

        taken = (np.arange(len(states)), actions)
        search = self._searcher.search[0]
        intended = np.outer(good[taken], 1 - search["reply_share"][: len(self.kinds)])
        for number, policy in enumerate(policies.values()):
            intended += np.outer(policy[taken], search["shares"][: len(self.kinds), number])

        slip = self._belief.slip
        return np.asarray((1 - slip) * intended + slip * uniform[taken][:, None])

    def _all_strong(self, states: States) -> Array:
        """A table of strong rivals for each state."""
        return np.full((len(states), self.game.num_players - 1), STRONG)

    def _movers_values(self, states: States, tables: Array) -> Array:
        """The mover's chance after each action, as (decisions, actions)."""
        return self._values(states, tables)[np.arange(len(states)), :, states.current_player]

    def _values(self, states: States, tables: Array) -> Array:
        """Each seat's chance after each action, as (decisions, actions, seats). 0 if illegal."""
        out = np.zeros((len(states), self.game.num_actions, self.game.num_players))
        arguments = (self.game.rules, self._searcher.search, states.array, tables, out)
        is_quick = len(states) == 1 and not self.slow
        interruptibly(lambda: _table_values(*arguments), is_quick)
        return out


def _policy_of(bot: Compiled, states: States) -> Array:
    """The probability that a bot takes each action, as (decisions, actions)."""
    is_best = (bot.best_sets(states)[:, None] >> np.arange(states.game.num_actions)) & 1
    return np.asarray(is_best / is_best.sum(axis=1, keepdims=True))


def _has_choice(states: States) -> Array:
    return np.asarray(states.action_mask.sum(axis=1) > 1)


def _is_best(values: Array, states: States) -> Array:
    """For each decision, which legal actions have the highest value."""
    values = np.where(states.action_mask, values, -np.inf)
    return np.asarray(values >= values.max(axis=1, keepdims=True) - TIE)
