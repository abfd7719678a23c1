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
_DICE, _CHOICES = range(2)  # the labels of a search's two random streams
_LEAST_DEVIATION = 1e-4  # so that a node whose outcomes have all been equal goes on exploring

NODE = np.dtype(
    [
        ("tried", "i8"),  # at a decision, a bit set of the actions that have a child
        ("total", "f8"),  # the sum of the rewards to `chooser`
        ("squares", "f8"),  # the sum of their squares
        ("visits", "i4"),
        ("parent", "i4"),
        ("child", "i4"),  # the newest child
        ("sibling", "i4"),  # the parent's next older child
        ("move", "i4"),  # the action or outcome that leads here
        ("chooser", "i4"),  # the parent's mover
    ],
    align=True,
)


class Mcts(Schema):
    """The parameters of the bot `mcts`."""

    simulations: Whole = Field(1000, ge=1, le=1_000_000)
    playout: Whole = Field(0, ge=0, le=1_000_000)  # random actions before the game's estimate
    exploration: Real = Field(3.0, ge=0, le=100)  # in standard deviations of the rewards


class Settings(NamedTuple):
    """The parameters of `Mcts` as compiled code holds them."""

    simulations: int
    playout: int
    exploration: float
    estimate_routine: int  # the address of the game's routine that estimates rewards, or 0


@inlined
def mean_reward(node: Record) -> float:
    return node.total / node.visits


@inlined
def reward_deviation(tree: Array, parent: int) -> float:
    """The standard deviation of the rewards to the mover at a decision.

    It is the unit of exploration, since what is at stake varies a lot within a match.
    """
    total = squares = 0.0
    visits = 0
    child = tree[parent].child
    while child != NO_NODE:
        node = tree[child]
        total = total + node.total
        squares = squares + node.squares
        visits = visits + node.visits
        child = node.sibling

    variance = squares / visits - (total / visits) ** 2
    return math.sqrt(max(variance, _LEAST_DEVIATION**2))


@inlined
def most_promising(tree: Array, parent: int, exploration: float) -> int:
    """The child with the highest upper confidence bound.

    bound = mean reward + exploration * deviation * sqrt(ln(parent's visits) / child's visits)
    """
    deviation = reward_deviation(tree, parent)
    bonus = exploration * deviation * math.sqrt(math.log(tree[parent].visits))

    chosen = child = tree[parent].child
    best = WORST
    while child != NO_NODE:
        bound = mean_reward(tree[child]) + bonus / math.sqrt(tree[child].visits)
        if bound > best:
            chosen, best = child, bound
        child = tree[child].sibling
    return chosen


@inlined
def child_for(tree: Array, parent: int, move: int) -> int:
    """The child of `parent` that `move` leads to, or NO_NODE."""
    child = tree[parent].child
    while child != NO_NODE and tree[child].move != move:
        child = tree[child].sibling
    return child


@inlined
def add_child(tree: Array, parent: int, child: int, move: int, chooser: int) -> None:
    node = tree[child]
    node.parent = parent
    node.move = move
    node.chooser = max(chooser, 0)  # a chance node may have NOBODY as its mover
    node.sibling = tree[parent].child
    tree[parent].child = child


@inlined
def step_down(
    rules: Record,
    state: Record,
    tree: Array,
    node_index: int,
    free_node: int,
    exploration: float,
    key: int,
) -> int:
    """Make one move from a node, and return the child that it leads to.

    A move that is new at this node gets the unused node `free_node` as its child.
    """
    untried = state.legal & ~tree[node_index].tried
    if state.phase == CHANCE:
        move = draw(rules, state, key)
        child = child_for(tree, node_index, move)
    elif untried:
        move = any_of(derive(key, free_node), untried)
        child = NO_NODE
        tree[node_index].tried |= 1 << move
    else:
        child = most_promising(tree, node_index, exploration)
        move = tree[child].move

    if child == NO_NODE:
        child = free_node
        add_child(tree, node_index, child, move, state.mover)
    apply(rules, state, move)
    return child


@inlined
def play_out(
    rules: Record, state: Record, settings: Settings, dice_key: int, choice_key: int, rewards: Array
) -> None:
    """Play at random, and write the rewards: the game's own, or its estimate of them.

    The estimate is taken at the first chance node once the playout has had its actions.
    """
    actions = 0
    while state.phase < WON:
        if state.phase == DECISION:
            apply(rules, state, any_of(derive(choice_key, actions), state.legal))
            actions += 1
        elif actions < settings.playout or not settings.estimate_routine:
            apply(rules, state, draw(rules, state, dice_key))
        else:
            call(settings.estimate_routine, (rules, state, rewards))
            return
    for player in range(rules.players):
        rewards[player] = reward(rules, state, player)


@inlined
def back_up(tree: Array, node_index: int, rewards: Array) -> None:
    """Credit one simulation's rewards to the node at which it ended, and to all its ancestors."""
    while node_index != ROOT:
        node = tree[node_index]
        node.visits += 1
        node.total += rewards[node.chooser]
        node.squares += rewards[node.chooser] ** 2
        node_index = node.parent
    tree[ROOT].visits += 1


@inlined
def simulate(
    rules: Record, root: Record, settings: Settings, tree: Array, key: int, rewards: Array
) -> None:
    """Run one simulation: walk down to a new node, play the game out, and back up its rewards."""
    state = clone(root)
    free_node = tree[ROOT].visits + 1  # each simulation has one node that it may add
    exploration = settings.exploration
    choice_key = derive(derive(key, _CHOICES), free_node)
    node_index = step_down(rules, state, tree, ROOT, free_node, exploration, choice_key)

    # Every action's nth simulation meets the same dice, which takes luck out of comparing them.
    dice_key = derive(derive(key, _DICE), tree[node_index].visits)
    while node_index != free_node and state.phase < WON:
        node_index = step_down(rules, state, tree, node_index, free_node, exploration, dice_key)

    play_out(rules, state, settings, dice_key, choice_key, rewards)
    back_up(tree, node_index, rewards)


@inlined
def most_visited(tree: Array) -> int:
    """The root's most visited actions, as a bit set. Their mean rewards break ties."""
    actions, best = 0, WORST
    child = tree[ROOT].child
    while child != NO_NODE:
        node = tree[child]
        # A reward is from -1 to 1, so a quarter of it never outweighs a visit.
        score = node.visits + mean_reward(node) / 4
        actions, best = keep_best(actions, best, node.move, score)
        child = node.sibling
    return actions


@routine(ANY_RULES, ANY_STATE, BOT, int64, allocates=True)
def mcts(rules: Record, state: Record, bot: Record, key: int) -> int:
    """The routine of the bot `mcts`. Returns its best actions as a bit set."""
    if count_bits(state.legal) == 1:
        return state.legal

    simulations, playout, exploration, _ = bot.parameters
    settings = Settings(int(simulations), int(playout), exploration, bot.estimate_routine)
    tree = np.zeros(settings.simulations + 1, NODE)
    rewards = np.zeros(MAX_PLAYERS, np.float32)
    for _ in range(settings.simulations):
        simulate(rules, state, settings, tree, key, rewards)
        if is_stopped():
            break
    return most_visited(tree)
