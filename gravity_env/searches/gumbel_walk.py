"""How the Gumbel search chooses: the actions and throws of a simulation, and the action to play.

`gumbel_tree.py` describes the arrays, and says when a tree is *guided*.
"""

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
_LEAST_NOISE = 1e-9  # even without noise, ties are broken at random
_LEAST_PRIOR = 1e-30  # keeps a mean that is weighted by priors from dividing by 0

# The labels of a tree's two random streams. No game's dice use these.
_DICE = 0x5EA_0D1CE
_NOISE = 0x5EA_0015E

# Scratch space for one decision: each legal action's node (or NO_NODE), visits and score.
_ACTIONS = np.dtype([("child", "i8", 64), ("visits", "i8", 64), ("score", "f8", 64)])


@compiled
def score_actions(
    settings: Record, nodes: Array, node_index: int, logits: Array, actions: Record
) -> int:
    """Fill `actions` for one decision, and return the most visits that an action has.

        score = logit + (VISITS_OFFSET + the most visits) * value_scale * the action's value

    An untried action gets the paper's mixed value, in which `mean` is the mean value of the tried
    actions, weighted by their prior probabilities:

        mixed value = (the node's prior value + total visits * mean) / (1 + total visits)
    """
    node = nodes[node_index]
    remaining = node.legal
    while remaining:
        action = lowest_bit(remaining)
        remaining &= remaining - 1
        actions.child[action] = NO_NODE
        actions.visits[action] = 0

    total_visits = most_visits = 0
    weighted_sum = prior_sum = 0.0
    child = node.child
    while child != NO_NODE:
        tried = nodes[child]
        actions.child[tried.move] = child
        actions.visits[tried.move] = tried.visits
        total_visits = total_visits + tried.visits
        most_visits = max(most_visits, tried.visits)
        prior = max(math.exp(logits[tried.move]), _LEAST_PRIOR)
        weighted_sum = weighted_sum + prior * tried.value[node.mover]
        prior_sum = prior_sum + prior
        child = tried.sibling
    from_visits = total_visits * weighted_sum / max(prior_sum, _LEAST_PRIOR)
    mixed_value = (node.prior_value[node.mover] + from_visits) / (1 + total_visits)

    scale = (VISITS_OFFSET + most_visits) * settings.value_scale
    remaining = node.legal
    while remaining:
        action = lowest_bit(remaining)
        remaining &= remaining - 1
        child = actions.child[action]
        value = mixed_value if child == NO_NODE else nodes[child].value[node.mover]
        actions.score[action] = logits[action] + scale * value
    return most_visits


@inlined
def softmax(legal: int, actions: Record) -> None:
    """Turn the legal actions' scores into probabilities, in place."""
    highest = -math.inf
    total = 0.0
    remaining = legal
    while remaining:
        highest = max(highest, actions.score[lowest_bit(remaining)])
        remaining &= remaining - 1

    remaining = legal
    while remaining:
        action = lowest_bit(remaining)
        remaining &= remaining - 1
        actions.score[action] = math.exp(actions.score[action] - highest)
        total += actions.score[action]

    while legal:
        actions.score[lowest_bit(legal)] /= total
        legal &= legal - 1


@inlined
def best_at_root(legal: int, actions: Record, noise: Array, visits: int) -> int:
    """Of the actions with exactly `visits` visits, the one with the highest score plus noise."""
    chosen, best = lowest_bit(legal), -math.inf
    while legal:
        action = lowest_bit(legal)
        legal &= legal - 1
        if actions.visits[action] == visits and actions.score[action] + noise[action] > best:
            chosen, best = action, actions.score[action] + noise[action]
    return chosen


@inlined
def most_undervisited(node: Record, actions: Record) -> int:
    """The action whose share of the visits lags furthest behind the improved policy."""
    softmax(node.legal, actions)
    chosen, best = lowest_bit(node.legal), -math.inf
    remaining = node.legal
    while remaining:
        action = lowest_bit(remaining)
        remaining &= remaining - 1
        shortfall = actions.score[action] - actions.visits[action] / node.visits
        if shortfall > best:
            chosen, best = action, shortfall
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
def play_immediate_win(rules: Record, state: Record) -> None:
    """If the mover can win with one action, or with two in a row, make `state` that won game."""
    first_actions = state.legal
    while first_actions:
        after_first = clone(state)
        apply(rules, after_first, lowest_bit(first_actions))
        first_actions &= first_actions - 1
        second_actions = after_first.legal if after_first.mover == state.mover else 0
        final = clone(after_first)
        while second_actions and not has_won(final, state.mover):
            overwrite(final, after_first)
            apply(rules, final, lowest_bit(second_actions))
            second_actions &= second_actions - 1
        if has_won(final, state.mover):
            overwrite(state, final)
            return


@inlined
def has_won(state: Record, player: int) -> bool:
    return state.phase == WON and state.winner == player


@inlined
def is_worth_a_new_throw(tree: Record, nodes: Array, node: Record) -> bool:
    """Whether a chance node should throw again, or else follow its latest new outcome further.

    In an unguided tree only the end of a game says anything, so a throw is followed until it has
    met one.
    """
    if tree.is_guided or node.child == NO_NODE:
        return True
    latest = nodes[node.child]
    return latest.phase >= WON or latest.value[0] != node.prior_value[0]


@inlined
def expand(
    rules: Record, tree: Record, nodes: Array, node_index: int, move: int, key: int, state: Record
) -> int:
    """Add the node for `state`, and return its index.

    An unguided tree first looks for an immediate win, which changes `state` if there is one.
    """
    if not tree.is_guided:
        play_immediate_win(rules, state)
    child = add_node(tree, nodes, node_index, move, key, state)
    for seat in range(rules.players):
        # The parent's prior value stands in until the network values the new node, if it does.
        nodes[child].prior_value[seat] = nodes[node_index].prior_value[seat]
        nodes[child].value[seat] = reward(rules, state, seat)
    return child


@inlined
def step_by_chance(
    rules: Record, tree: Record, nodes: Array, node_index: int, state: Record
) -> int:
    """Make a throw, and return the node that it leads to."""
    node = nodes[node_index]
    if not is_worth_a_new_throw(tree, nodes, node):
        throw(rules, state, nodes[node.child].key)
        return int64(node.child)

    key = derive(node.key, node.throws)
    digest = throw(rules, state, key)
    child = child_for(nodes, node_index, digest)
    if child == NO_NODE:
        child = expand(rules, tree, nodes, node_index, digest, key, state)
    node.throws += 1
    nodes[child].occurrences += 1
    return child


@entry
def add_roots(
    settings: Array, roots: Array, trees: Array, forest: Array, noise: Array, leaves: Array
) -> None:
    """Make each root its tree's first leaf, and draw its Gumbel noise."""
    scale = max(settings[0].noise, _LEAST_NOISE)
    for index in range(len(trees)):
        tree, nodes = trees[index], forest[index]
        tree.size = 0
        nodes[ROOT].child = NO_NODE
        tree.leaf = add_node(tree, nodes, ROOT, 0, derive(tree.key, _DICE), roots[index])
        overwrite(leaves[index], roots[index])

        for action in range(noise.shape[1]):
            bits = derive(derive(tree.key, _NOISE), action) & (2**48 - 1)
            uniform = (bits + 0.5) / 2**48  # never quite 0 or 1
            noise[index, action] = -scale * math.log(-math.log(uniform))


@entry
def descend(
    game: Array,
    settings: Array,
    scheduled_visits: Array,
    roots: Array,
    trees: Array,
    forest: Array,
    logits: Array,
    noise: Array,
    leaves: Array,
) -> None:
    """Walk each tree to a new node or a finished game, and write the state to value in `leaves`.

    `scheduled_visits` is this simulation's row of the schedule of sequential halving: a root with
    n legal actions tries the best of those that have `scheduled_visits[n]` visits so far.
    """
    rules = game[0]
    actions = on_stack(_ACTIONS)
    for index in range(len(trees)):
        tree, nodes = trees[index], forest[index]
        state = leaves[index]
        node_index = int64(ROOT)
        overwrite(state, roots[index])

        while nodes[node_index].phase < WON:
            node = nodes[node_index]
            # A new chance node is a leaf only if the network values afterstates.
            if node.phase == CHANCE and (node.visits or not settings[0].afterstate_weight):
                node_index = step_by_chance(rules, tree, nodes, node_index, state)
                continue
            if not node.visits:
                break

            score_actions(settings[0], nodes, node_index, logits[index, node.call], actions)
            if node_index == ROOT:
                visits = scheduled_visits[count_bits(node.legal)]
                action = best_at_root(node.legal, actions, noise[index], visits)
            else:
                action = most_undervisited(node, actions)

            apply(rules, state, action)
            child = actions.child[action]
            if child != NO_NODE:
                node_index = child
            else:
                node_index = expand(rules, tree, nodes, node_index, action, node.key, state)

        tree.leaf = node_index
        if nodes[node_index].phase >= WON:
            # The network gets a state from every tree. The root stands in for a finished game.
            overwrite(state, roots[index])


@entry
def write_results(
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
        root = nodes[ROOT]
        most_visits = score_actions(settings[0], nodes, int64(ROOT), logits[index, 0], actions)
        chosen[index] = best_at_root(root.legal, actions, noise[index], most_visits)
        softmax(root.legal, actions)
        for seat in range(value.shape[1]):
            value[index, seat] = root.value[seat]

        remaining = root.legal
        while remaining:
            action = lowest_bit(remaining)
            remaining &= remaining - 1
            policy[index, action] = actions.score[action]
            visits[index, action] = actions.visits[action]
            if actions.child[action] != NO_NODE:
                action_values[index, action] = nodes[actions.child[action]].value[root.mover]
