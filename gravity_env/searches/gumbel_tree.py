"""The trees of `search`, and how values go up them from the leaves.

A node is a decision, a finished game, or the whole run of chance nodes after an action. Nodes hold
no states, as replaying the moves from the root is as cheap as fetching one.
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
_PARENT_WEIGHT = 1.0  # in throws, of the value that a chance node takes over from its parent

NODE = np.dtype(
    [
        ("move", "i8"),  # the action that leads here, or a digest of the throw
        ("key", "i8"),  # of the dice below it. Actions pass it on, so siblings share their throws
        ("legal", "i8"),
        ("guess", "f4", MAX_PLAYERS),  # by seat, the network's value
        ("value", "f4", MAX_PLAYERS),  # by seat, the search's
        ("visits", "i4"),
        ("throws", "i4"),  # how many a chance node has made
        ("thrown", "i4"),  # how many of its parent's throws led here
        ("parent", "i4"),
        ("child", "i4"),  # the newest
        ("sibling", "i4"),  # the next older
        ("call", "i4"),  # which call of the network gave its logits
        ("phase", "i1"),
        ("mover", "i1"),
    ],
    align=True,
)

TREE = np.dtype(
    [
        ("key", "i8"),
        ("size", "i4"),
        ("leaf", "i4"),  # where the latest simulation ended
        ("is_guided", "?"),  # whether the network has yet valued two of its states differently
    ],
    align=True,
)

SETTINGS = np.dtype([("noise", "f8"), ("value_scale", "f8"), ("afterstate_weight", "f8")])


@inlined
def add_node(tree: Record, nodes: Array, parent: int, move: int, key: int, state: Record) -> int:
    at = int64(tree.size)
    node = nodes[at]
    node.move, node.key, node.legal = move, key, state.legal
    node.phase, node.mover = state.phase, state.mover
    node.visits = node.throws = node.thrown = 0
    node.parent, node.child = parent, NO_NODE
    node.sibling, nodes[parent].child = nodes[parent].child, at
    tree.size += 1
    return at


@inlined
def child_for(nodes: Array, parent: int, move: int) -> int:
    child = int64(nodes[parent].child)
    while child != NO_NODE and nodes[child].move != move:
        child = nodes[child].sibling
    return child


@compiled
def value_chance(weight: float, players: int, nodes: Array, node: Record) -> None:
    """The mean over its throws, among which its guess counts as `weight`."""
    child = node.child
    for seat in range(players):
        node.value[seat] = 0
    while child != NO_NODE:
        after = nodes[child]
        for seat in range(players):
            node.value[seat] += after.thrown * (after.value[seat] - node.guess[seat])
        child = after.sibling
    for seat in range(players):
        node.value[seat] = node.guess[seat] + node.value[seat] / (weight + node.throws)


@compiled
def value_decision(players: int, nodes: Array, node: Record, logits: Array) -> None:
    """The values of the mover's best action, or the mean of those that tie.

    A mean over all visits would blame a position for the bad moves that were tried in it. If the
    network promised more than the best so far, an untried action may hold that: its guess then
    counts as much as the likeliest of those is likely, beside the likeliest action of all.
    """
    best, untried, child = -math.inf, node.legal, node.child
    while child != NO_NODE:
        best = max(best, nodes[child].value[node.mover])
        untried, child = untried ^ 1 << nodes[child].move, nodes[child].sibling
    hope = 0.0
    while untried and node.guess[node.mover] > best - _TIE:
        hope = max(hope, math.exp(logits[lowest_bit(untried)]))
        untried &= untried - 1
    ties, child = 0, node.child
    for seat in range(players):
        node.value[seat] = 0
    while child != NO_NODE:
        if nodes[child].value[node.mover] > best - _TIE:
            ties += 1
            for seat in range(players):
                node.value[seat] += nodes[child].value[seat]
        child = nodes[child].sibling
    for seat in range(players):
        node.value[seat] = hope * node.guess[seat] + (1 - hope) * node.value[seat] / ties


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
    """Give each leaf the network's answer, and value its ancestors anew.

    Returns the first tree for which that answer is unsound, or -1.
    """
    players = new_values.shape[1]
    for index in range(len(trees)):
        tree, nodes, at = trees[index], forest[index], trees[index].leaf
        leaf = nodes[at]
        if leaf.phase < WON:
            leaf.call = call
            if not take_answer(leaf, new_logits[index], new_values[index], logits[index, call]):
                return index
            tree.is_guided |= leaf.guess[0] != nodes[ROOT].guess[0]
        weight = (settings[0].afterstate_weight or _PARENT_WEIGHT) if tree.is_guided else 0.0
        leaf.visits += 1
        while at != ROOT:
            at = nodes[at].parent
            node = nodes[at]
            node.visits += 1
            if node.phase == CHANCE:
                value_chance(weight, players, nodes, node)
            else:
                value_decision(players, nodes, node, logits[index, node.call])
    return -1


@inlined
def take_answer(leaf: Record, logits: Array, values: Array, kept: Array) -> bool:
    """Keep the values, and the legal actions' logits less the highest. False if any is unsound."""
    is_sound, highest, rest = True, -math.inf, leaf.legal
    for seat in range(len(values)):
        leaf.guess[seat] = leaf.value[seat] = values[seat]
        is_sound &= abs(values[seat]) <= MAX_VALUE
    while rest:
        logit = logits[lowest_bit(rest)]
        rest &= rest - 1
        is_sound, highest = is_sound & (logit < math.inf), max(highest, logit)
    rest = leaf.legal
    while rest:
        kept[lowest_bit(rest)] = max(logits[lowest_bit(rest)] - highest, _LEAST_LOGIT)
        rest &= rest - 1
    return is_sound and (highest > -math.inf or not leaf.legal)
