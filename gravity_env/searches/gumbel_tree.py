"""The trees of the Gumbel search, and how values are backed up in them from the leaves.

A node is a decision, a finished game, or the whole run of chance nodes after an action. Nodes hold
no states, as replaying the moves from the root is as cheap as fetching one.

A tree is *guided* once the network has valued two of its states differently. Until then, only the
ends of games say anything about an action, so the search looks for those.

The arrays of one search, where `calls` counts the calls of the network:

    trees    (trees,)                   TREE records
    forest   (trees, nodes)             NODE records; one tree's row is called `nodes`
    logits   (trees, calls, actions)    each call's logits, less the highest legal one
    noise    (trees, actions)           the Gumbel noise at each root
"""

import math

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.interface import (
    CHANCE,
    MAX_PLAYERS,
    WON,
    Array,
)
from gravity_env.engine.intrinsics import lowest_bit

ROOT = NO_NODE = 0  # the root is nobody's child
MAX_VALUE = 1e6  # far beyond any return; much larger values would overflow, or hide `_TIE`
_TIE = 1e-6  # values this close are equal
_LEAST_LOGIT = -1e4  # in place of minus infinity
_PARENT_WEIGHT = 1.0  # a value that a chance node inherits from its parent counts as so many throws

NODE = np.dtype(
    [
        ("move", "i8"),  # the action that leads here, or a digest of the throw
        ("key", "i8"),  # seeds the dice below. Actions pass it on, so siblings share their throws
        ("legal", "i8"),  # the legal actions as a bit set
        ("prior_value", "f4", MAX_PLAYERS),  # by seat: the network's value, or else the parent's
        ("value", "f4", MAX_PLAYERS),  # by seat: the value that the search has backed up
        ("visits", "i4"),
        ("throws", "i4"),  # at a chance node, how many throws have been made
        ("occurrences", "i4"),  # how many of the parent's throws led here
        ("parent", "i4"),
        ("child", "i4"),  # the newest child
        ("sibling", "i4"),  # the parent's next older child
        ("call", "i4"),  # which call of the network gave this node's logits
        ("phase", "i1"),
        ("mover", "i1"),
    ],
    align=True,
)

TREE = np.dtype(
    [
        ("key", "i8"),
        ("size", "i4"),  # how many nodes are in use
        ("leaf", "i4"),  # where the latest simulation ended
        ("is_guided", "?"),  # whether the network has yet valued two of its states differently
    ],
    align=True,
)

SETTINGS = np.dtype([("noise", "f8"), ("value_scale", "f8"), ("afterstate_weight", "f8")])


@inlined
def add_node(tree: Record, nodes: Array, parent: int, move: int, key: int, state: Record) -> int:
    """Add a node for `state` as the newest child of `parent`, and return its index."""
    node_index = int64(tree.size)
    node = nodes[node_index]
    node.move = move
    node.key = key
    node.legal = state.legal
    node.phase = state.phase
    node.mover = state.mover
    node.visits = node.throws = node.occurrences = 0

    node.parent = parent
    node.child = NO_NODE
    node.sibling = nodes[parent].child
    nodes[parent].child = node_index
    tree.size += 1
    return node_index


@inlined
def child_for(nodes: Array, parent: int, move: int) -> int:
    """The child of `parent` that `move` leads to, or NO_NODE."""
    child = int64(nodes[parent].child)
    while child != NO_NODE and nodes[child].move != move:
        child = nodes[child].sibling
    return child


@compiled
def update_chance_value(weight: float, players: int, nodes: Array, node: Record) -> None:
    """Set a chance node's value to the mean over its throws and its prior value.

    The prior value counts as `weight` throws. This form also holds for an infinite weight:

        value = prior + sum of occurrences * (child's value - prior) / (weight + throws)
    """
    child = node.child
    for seat in range(players):
        node.value[seat] = 0

    while child != NO_NODE:
        outcome = nodes[child]
        for seat in range(players):
            node.value[seat] += outcome.occurrences * (outcome.value[seat] - node.prior_value[seat])
        child = outcome.sibling

    for seat in range(players):
        node.value[seat] = node.prior_value[seat] + node.value[seat] / (weight + node.throws)


@compiled
def update_decision_value(players: int, nodes: Array, node: Record, logits: Array) -> None:
    """Set a decision's values to those of the mover's best action, or the mean of those that tie.

    A mean over all visits would blame a position for the bad moves that were tried in it.

    If the prior value is at least the best so far, an untried action may be the reason. Then

        value = prior_share * prior + (1 - prior_share) * the best action's value
        prior_share = P(the likeliest untried action) / P(the likeliest action)
    """
    best = -math.inf
    untried = node.legal
    child = node.child
    while child != NO_NODE:
        best = max(best, nodes[child].value[node.mover])
        untried = untried ^ (1 << nodes[child].move)
        child = nodes[child].sibling

    prior_share = 0.0
    while untried and node.prior_value[node.mover] > best - _TIE:
        prior_share = max(prior_share, math.exp(logits[lowest_bit(untried)]))
        untried &= untried - 1

    ties = 0
    child = node.child
    for seat in range(players):
        node.value[seat] = 0
    while child != NO_NODE:
        if nodes[child].value[node.mover] > best - _TIE:
            ties += 1
            for seat in range(players):
                node.value[seat] += nodes[child].value[seat]
        child = nodes[child].sibling

    for seat in range(players):
        from_prior = prior_share * node.prior_value[seat]
        node.value[seat] = from_prior + (1 - prior_share) * node.value[seat] / ties


@entry
def back_up(
    settings: Array,
    call: int,
    new_logits: Array,
    new_values: Array,
    trees: Array,
    forest: Array,
    logits: Array,
) -> int:
    """Store the network's output in each tree's leaf, and update the values of its ancestors.

    Returns the index of the first tree for which that output is invalid, or -1.
    """
    players = new_values.shape[1]
    for index in range(len(trees)):
        tree, nodes = trees[index], forest[index]
        node_index = trees[index].leaf
        leaf = nodes[node_index]
        if leaf.phase < WON:
            leaf.call = call
            if not store_output(leaf, new_logits[index], new_values[index], logits[index, call]):
                return index
            tree.is_guided |= leaf.prior_value[0] != nodes[ROOT].prior_value[0]

        weight = (settings[0].afterstate_weight or _PARENT_WEIGHT) if tree.is_guided else 0.0
        leaf.visits += 1
        while node_index != ROOT:
            node_index = nodes[node_index].parent
            node = nodes[node_index]
            node.visits += 1
            if node.phase == CHANCE:
                update_chance_value(weight, players, nodes, node)
            else:
                update_decision_value(players, nodes, node, logits[index, node.call])
    return -1


@inlined
def store_output(leaf: Record, logits: Array, values: Array, stored_logits: Array) -> bool:
    """Store a leaf's values, and its legal actions' logits less the highest of them.

    Returns False if a value is too large, a number is NaN, or the highest logit is infinite.
    """
    is_valid = True
    highest = -math.inf
    remaining = leaf.legal
    for seat in range(len(values)):
        leaf.prior_value[seat] = leaf.value[seat] = values[seat]
        is_valid &= abs(values[seat]) <= MAX_VALUE

    while remaining:
        logit = logits[lowest_bit(remaining)]
        remaining &= remaining - 1
        is_valid = is_valid & (logit < math.inf)
        highest = max(highest, logit)

    remaining = leaf.legal
    while remaining:
        action = lowest_bit(remaining)
        stored_logits[action] = max(logits[action] - highest, _LEAST_LOGIT)
        remaining &= remaining - 1
    return is_valid and (highest > -math.inf or not leaf.legal)
