"""How `search` chooses: the actions and throws of a simulation, and the action to play."""

import math

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.interface import (
    CHANCE,
    WON,
    Array,
    apply,
    draw,
    reward,
)
from gravity_env.engine.intrinsics import clone, count_bits, lowest_bit, on_stack, overwrite
from gravity_env.engine.randomness import derive
from gravity_env.searches.gumbel_tree import NO_NODE, ROOT, add_node, child_for

VISITS_OFFSET = 50  # c_visit, in Danihelka et al. (2022)
_DICE, _NOISE = 0x5EA_0D1CE, 0x5EA_0015E  # a tree's streams, with labels that no game's dice use
_LEAST_NOISE = 1e-9  # which breaks ties at random

# What is known of each legal action at one decision.
_ACTIONS = np.dtype([("child", "i8", 64), ("visits", "i8", 64), ("score", "f8", 64)])


@compiled
def improve(settings: Record, nodes: Array, at: int, logits: Array, actions: Record) -> int:
    """Score each legal action by its logit plus its scaled value. Returns the most visits.

    An untried action gets the mixed value: the network's, moved toward those of the tried ones.
    """
    node, rest = nodes[at], nodes[at].legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        actions.child[action], actions.visits[action] = NO_NODE, 0
    total = most = 0
    weighted = weights = 0.0
    child = node.child
    while child != NO_NODE:
        tried = nodes[child]
        actions.child[tried.move], actions.visits[tried.move] = child, tried.visits
        total, most = total + tried.visits, max(most, tried.visits)
        prior = max(math.exp(logits[tried.move]), 1e-30)
        weighted, weights = weighted + prior * tried.value[node.mover], weights + prior
        child = tried.sibling
    mixed = (node.guess[node.mover] + total * weighted / max(weights, 1e-30)) / (1 + total)
    scale, rest = (VISITS_OFFSET + most) * settings.value_scale, node.legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        child = actions.child[action]
        value = mixed if child == NO_NODE else nodes[child].value[node.mover]
        actions.score[action] = logits[action] + scale * value
    return most


@inlined
def softmax(legal: int, actions: Record) -> None:
    """Turn the scores into probabilities."""
    highest, total, rest = -math.inf, 0.0, legal
    while rest:
        highest = max(highest, actions.score[lowest_bit(rest)])
        rest &= rest - 1
    rest = legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        actions.score[action] = math.exp(actions.score[action] - highest)
        total += actions.score[action]
    while legal:
        actions.score[lowest_bit(legal)] /= total
        legal &= legal - 1


@inlined
def best_at_root(legal: int, actions: Record, noise: Array, visits: int) -> int:
    """Of the actions with so many visits, the one whose score is highest with its noise."""
    chosen, best = lowest_bit(legal), -math.inf
    while legal:
        action = lowest_bit(legal)
        legal &= legal - 1
        if actions.visits[action] == visits and actions.score[action] + noise[action] > best:
            chosen, best = action, actions.score[action] + noise[action]
    return chosen


@inlined
def most_owed(node: Record, actions: Record) -> int:
    """The action whose share of the visits lags furthest behind the improved policy."""
    softmax(node.legal, actions)
    chosen, best, rest = lowest_bit(node.legal), -math.inf, node.legal
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        owed = actions.score[action] - actions.visits[action] / node.visits
        if owed > best:
            chosen, best = action, owed
    return chosen


@inlined
def throw(rules: Record, state: Record, key: int) -> int:
    """Throw up to the next decision or the end, and return a digest of the outcomes."""
    digest = 0
    while state.phase == CHANCE:
        outcome = draw(rules, state, key)
        apply(rules, state, outcome)
        digest = derive(digest, outcome)
    return digest


@compiled
def take_a_win(rules: Record, state: Record) -> None:
    """If the mover can win with this action, or with this and another, go there."""
    firsts = state.legal
    while firsts:
        after = clone(state)
        apply(rules, after, lowest_bit(firsts))
        firsts &= firsts - 1
        seconds = after.legal if after.mover == state.mover else 0
        end = clone(after)
        while seconds and not has_won(end, state.mover):
            overwrite(end, after)
            apply(rules, end, lowest_bit(seconds))
            seconds &= seconds - 1
        if has_won(end, state.mover):
            overwrite(state, end)
            return


@inlined
def has_won(state: Record, player: int) -> bool:
    return state.phase == WON and state.winner == player


@inlined
def is_worth_a_new_throw(tree: Record, nodes: Array, node: Record) -> bool:
    """With no guide, only the game's end tells anything, so a throw is followed until it has."""
    if tree.is_guided or node.child == NO_NODE:
        return True
    last = nodes[node.child]
    return last.phase >= WON or last.value[0] != node.guess[0]


@inlined
def grow(
    rules: Record, tree: Record, nodes: Array, at: int, move: int, key: int, state: Record
) -> int:
    """Add the node for `state`. With no guide, it is worth looking for a win at hand."""
    if not tree.is_guided:
        take_a_win(rules, state)
    child = add_node(tree, nodes, at, move, key, state)
    for seat in range(rules.players):
        nodes[child].guess[seat] = nodes[at].guess[seat]  # until the network has its say
        nodes[child].value[seat] = reward(rules, state, seat)
    return child


@inlined
def step_by_chance(rules: Record, tree: Record, nodes: Array, at: int, state: Record) -> int:
    """Make a throw, and return the node that it leads to."""
    node = nodes[at]
    if not is_worth_a_new_throw(tree, nodes, node):
        throw(rules, state, nodes[node.child].key)
        return int64(node.child)
    key = derive(node.key, node.throws)
    digest = throw(rules, state, key)
    child = child_for(nodes, at, digest)
    if child == NO_NODE:
        child = grow(rules, tree, nodes, at, digest, key, state)
    node.throws += 1
    nodes[child].thrown += 1
    return child


@entry
def plant(
    settings: Array, roots: Array, trees: Array, forest: Array, noise: Array, leaves: Array
) -> None:
    """Make each root its tree's first leaf, and draw its Gumbel noise."""
    scale = max(settings[0].noise, _LEAST_NOISE)
    for index in range(len(trees)):
        tree, nodes = trees[index], forest[index]
        tree.size, nodes[ROOT].child = 0, NO_NODE
        tree.leaf = add_node(tree, nodes, ROOT, 0, derive(tree.key, _DICE), roots[index])
        overwrite(leaves[index], roots[index])
        for action in range(noise.shape[1]):
            bits = derive(derive(tree.key, _NOISE), action) & 2**48 - 1
            noise[index, action] = -scale * math.log(-math.log((bits + 0.5) / 2**48))


@entry
def descend(
    game: Array,
    settings: Array,
    due: Array,
    roots: Array,
    trees: Array,
    forest: Array,
    logits: Array,
    noise: Array,
    leaves: Array,
) -> None:
    """Walk each tree to a new node or a finished game, and write the state to be valued.

    `due` holds, by the number of legal actions, the visits of the root action to try now.
    """
    rules, actions = game[0], on_stack(_ACTIONS)
    for index in range(len(trees)):
        tree, nodes, state, at = trees[index], forest[index], leaves[index], int64(ROOT)
        overwrite(state, roots[index])
        while nodes[at].phase < WON:
            node = nodes[at]
            if node.phase == CHANCE and (node.visits or not settings[0].afterstate_weight):
                at = step_by_chance(rules, tree, nodes, at, state)
                continue
            if not node.visits:
                break
            improve(settings[0], nodes, at, logits[index, node.call], actions)
            if at == ROOT:
                action = best_at_root(
                    node.legal, actions, noise[index], due[count_bits(node.legal)]
                )
            else:
                action = most_owed(node, actions)
            apply(rules, state, action)
            child = actions.child[action]
            at = (
                child if child != NO_NODE else grow(rules, tree, nodes, at, action, node.key, state)
            )
        tree.leaf = at
        if nodes[at].phase >= WON:
            overwrite(state, roots[index])  # the network gets as many states every time


@entry
def conclude(
    settings: Array,
    forest: Array,
    logits: Array,
    noise: Array,
    chosen: Array,
    policy: Array,
    value: Array,
    visits: Array,
    action_values: Array,
) -> None:
    """Write the fields of `SearchResult` for the legal actions."""
    actions = on_stack(_ACTIONS)
    for index in range(len(forest)):
        nodes = forest[index]
        root, rest = nodes[ROOT], nodes[ROOT].legal
        most = improve(settings[0], nodes, int64(ROOT), logits[index, 0], actions)
        chosen[index] = best_at_root(root.legal, actions, noise[index], most)
        softmax(root.legal, actions)
        for seat in range(value.shape[1]):
            value[index, seat] = root.value[seat]
        while rest:
            action = lowest_bit(rest)
            rest &= rest - 1
            policy[index, action], visits[index, action] = (
                actions.score[action],
                actions.visits[action],
            )
            if actions.child[action] != NO_NODE:
                action_values[index, action] = nodes[actions.child[action]].value[root.mover]
