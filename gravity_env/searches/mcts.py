"""`mcts`: Monte Carlo tree search with chance nodes, for any game and any number of players.

A simulation walks down the tree, adds one node, plays on at random, and credits the outcome to the
nodes that it passed. Each player picks by UCB on its own reward, and a chance node is sampled.
Nodes hold no states, as replaying the moves from the root is as cheap as copying one.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64
from pydantic import Field

from gravity_env.engine.compiler import Record, inlined, routine
from gravity_env.engine.interface import (
    ANY_RULES,
    ANY_STATE,
    BOT,
    CHANCE,
    DECISION,
    MAX_PLAYERS,
    WON,
    Array,
    apply,
    draw,
    reward,
)
from gravity_env.engine.intrinsics import call, clone, count_bits
from gravity_env.engine.randomness import any_of, derive
from gravity_env.engine.stopping import is_stopped
from gravity_env.games.values import WORST, keep_best
from gravity_env.schema import Real, Schema, Whole

ROOT = NO_NODE = 0  # the root is nobody's child
_DICE, _CHOICES = range(2)  # a search's separate streams
_LEAST_SPREAD = 1e-4  # so that a node whose outcomes have all been equal goes on exploring

NODE = np.dtype(
    [
        ("tried", "i8"),  # at a decision, a bit set of the actions that have a child
        ("total", "f8"),  # of the rewards to `chooser`
        ("squares", "f8"),  # of the same
        ("visits", "i4"),
        ("parent", "i4"),
        ("child", "i4"),  # the newest
        ("sibling", "i4"),  # the next older
        ("move", "i4"),  # the action or outcome that leads here
        ("chooser", "i4"),  # the parent's mover
    ],
    align=True,
)


class Mcts(Schema):
    simulations: Whole = Field(1000, ge=1, le=1_000_000)
    playout: Whole = Field(0, ge=0, le=1_000_000)  # random actions before the game's estimate
    exploration: Real = Field(3.0, ge=0, le=100)  # in standard deviations of the rewards


class Search(NamedTuple):
    """What compiled code makes of `Mcts`."""

    simulations: int
    playout: int
    exploration: float
    estimate_routine: int  # the game's, or 0


@inlined
def mean(node: Record) -> float:
    return node.total / node.visits


@inlined
def spread(tree: Array, parent: int) -> float:
    """The standard deviation of the rewards to the mover at a decision.

    It is the unit of exploration, since what is at stake varies a lot within a match.
    """
    total = squares = 0.0
    visits, child = 0, tree[parent].child
    while child != NO_NODE:
        node = tree[child]
        total, squares, visits = total + node.total, squares + node.squares, visits + node.visits
        child = node.sibling
    return math.sqrt(max(squares / visits - (total / visits) ** 2, _LEAST_SPREAD**2))


@inlined
def most_promising(tree: Array, parent: int, exploration: float) -> int:
    """The child with the highest upper confidence bound."""
    bonus = exploration * spread(tree, parent) * math.sqrt(math.log(tree[parent].visits))
    chosen = child = tree[parent].child
    best = WORST
    while child != NO_NODE:
        bound = mean(tree[child]) + bonus / math.sqrt(tree[child].visits)
        if bound > best:
            chosen, best = child, bound
        child = tree[child].sibling
    return chosen


@inlined
def child_for(tree: Array, parent: int, move: int) -> int:
    child = tree[parent].child
    while child != NO_NODE and tree[child].move != move:
        child = tree[child].sibling
    return child


@inlined
def add_child(tree: Array, parent: int, child: int, move: int, chooser: int) -> None:
    node = tree[child]
    node.parent, node.move, node.chooser = parent, move, max(chooser, 0)
    node.sibling, tree[parent].child = tree[parent].child, child


@inlined
def step_down(
    rules: Record, state: Record, tree: Array, at: int, spare: int, exploration: float, key: int
) -> int:
    """Make one move from node `at`, and return its child, which is `spare` if the move is new."""
    untried = state.legal & ~tree[at].tried
    if state.phase == CHANCE:
        move = draw(rules, state, key)
        child = child_for(tree, at, move)
    elif untried:
        move, child = any_of(derive(key, spare), untried), NO_NODE
        tree[at].tried |= 1 << move
    else:
        child = most_promising(tree, at, exploration)
        move = tree[child].move
    if child == NO_NODE:
        child = spare
        add_child(tree, at, child, move, state.mover)
    apply(rules, state, move)
    return child


@inlined
def play_out(rules: Record, state: Record, search: Search, dice: int, key: int, out: Array) -> None:
    """Play at random, and write the rewards: the game's own, or its estimate of them.

    The estimate is taken at the first chance node once the playout has had its actions.
    """
    actions = 0
    while state.phase < WON:
        if state.phase == DECISION:
            apply(rules, state, any_of(derive(key, actions), state.legal))
            actions += 1
        elif actions < search.playout or not search.estimate_routine:
            apply(rules, state, draw(rules, state, dice))
        else:
            call(search.estimate_routine, (rules, state, out))
            return
    for player in range(rules.players):
        out[player] = reward(rules, state, player)


@inlined
def back_up(tree: Array, at: int, rewards: Array) -> None:
    while at != ROOT:
        node = tree[at]
        node.visits += 1
        node.total += rewards[node.chooser]
        node.squares += rewards[node.chooser] ** 2
        at = node.parent
    tree[ROOT].visits += 1


@inlined
def simulate(
    rules: Record, root: Record, search: Search, tree: Array, key: int, out: Array
) -> None:
    state, spare, exploration = clone(root), tree[ROOT].visits + 1, search.exploration
    choices = derive(derive(key, _CHOICES), spare)
    at = step_down(rules, state, tree, ROOT, spare, exploration, choices)
    # Every action's nth simulation meets the same dice, which takes luck out of comparing them.
    dice = derive(derive(key, _DICE), tree[at].visits)
    while at != spare and state.phase < WON:
        at = step_down(rules, state, tree, at, spare, exploration, dice)
    play_out(rules, state, search, dice, choices, out)
    back_up(tree, at, out)


@inlined
def most_visited(tree: Array) -> int:
    """The root's most visited actions. Their mean rewards, from -1 to 1, break ties."""
    actions, best, child = 0, WORST, tree[ROOT].child
    while child != NO_NODE:
        node = tree[child]
        actions, best = keep_best(actions, best, node.move, node.visits + mean(node) / 4)
        child = node.sibling
    return actions


@routine(ANY_RULES, ANY_STATE, BOT, int64, allocates=True)
def mcts(rules: Record, state: Record, bot: Record, key: int) -> int:
    if count_bits(state.legal) == 1:
        return state.legal
    simulations, playout, exploration, _ = bot.parameters
    search = Search(int(simulations), int(playout), exploration, bot.estimate_routine)
    tree, rewards = np.zeros(search.simulations + 1, NODE), np.zeros(MAX_PLAYERS, np.float32)
    for _ in range(search.simulations):
        simulate(rules, state, search, tree, key, rewards)
        if is_stopped():
            break
    return most_visited(tree)
