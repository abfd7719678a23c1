"""Every throw and every decision of a set as a graph, joined up by the engine's own rules.

The nodes come in *layers*, each with a node for every position (see sides.py):

    node = (mover * layers + layer) * positions + position

A player's layers are, in this order:

    12 for each piece    its second legs, by the piece moved, the die left and that die's face
    21                   its first legs, by the throw
    1                    the throw itself, which is a chance node

Within a turn, each edge leads to an earlier layer. So a pass through the nodes in order backs up a
whole turn of each player. Two last nodes stand for the win of player 0 and of player 1.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.interface import ANY_STATE, CHANCE, DECISION, NOBODY, WON, Array
from gravity_env.engine.intrinsics import clone, count_bits, lowest_bit, overwrite
from gravity_env.engine.stopping import interruptibly, is_stopped
from gravity_env.games.gaining_gravity.dice import THROWS
from gravity_env.games.gaining_gravity.records import FACES, layout_of, pieces
from gravity_env.games.gaining_gravity.rules import (
    begin_turn,
    moment_of,
    play_leg,
    second_legs,
    tilt,
)
from gravity_env.games.game import Game
from gravity_env.games.state import States
from gravity_env.solver.gaining.sides import Sides, position_of, put_side

_THROWS = tuple(outcome for outcome, _ in THROWS)
THROW_EDGE = -1  # in place of the action of an edge that is a throw
WIN_NODES = 2


class Graph(NamedTuple):
    """The edges of every node, as in a compressed sparse row matrix.

    Node `n` has the edges `starts[n]` up to `starts[n + 1]`. An impossible node has none.
    """

    starts: Array
    targets: Array  # by edge, the node that it leads to
    actions: Array  # by edge, its action or THROW_EDGE
    chances: Array  # by edge, the probability of its throw, or 0 for an action
    positions: int  # the number of nodes in a layer

    def by_layer(self, values: Array) -> Array:
        """A view, by player, layer and position, of an array with an entry for each node."""
        return values[:-WIN_NODES].reshape(2, -1, self.positions)


def count_layers(num_pieces: int) -> int:
    """The number of one player's layers."""
    return 2 * FACES * num_pieces + len(_THROWS) + 1


def build_graph(game: Game, sides: Sides) -> Graph:
    """Build the graph in two passes: one counts each node's edges, and one writes them."""
    positions = len(sides.keys) ** 2
    num_nodes = 2 * count_layers(len(game.options.pieces)) * positions + WIN_NODES
    counts = np.zeros(num_nodes, np.int64)
    interruptibly(lambda: _count_edges(game.own_rules, sides, counts))

    starts = np.concatenate([[0], counts.cumsum()])
    num_edges = starts[-1]
    targets = np.empty(num_edges, np.uint32)
    actions = np.empty(num_edges, np.int8)
    interruptibly(lambda: _write_edges(game.own_rules, sides, starts, targets, actions))

    # Every chance node has all the throws, in the order of THROWS.
    is_throw = actions == THROW_EDGE
    chance_nodes = is_throw.sum() // len(THROWS)
    chances = np.zeros(num_edges)
    chances[is_throw] = np.tile([chance for _, chance in THROWS], chance_nodes)
    return Graph(starts, targets, actions, chances, positions)


def states_at(game: Game, sides: Sides, nodes: Array) -> States:
    """The decisions at some nodes, as states on the first turn of a set."""
    records = np.zeros(len(nodes), game.state_dtype)
    _write_states(game.own_rules, sides, nodes, records)

    # Pad each record to the size that the states of all games share.
    padded = np.zeros((len(nodes), ANY_STATE.itemsize), np.uint8)
    padded[:, : records.itemsize] = records.view(np.uint8).reshape(len(nodes), records.itemsize)
    return States.unchecked(game, padded.view(ANY_STATE).ravel())


@inlined
def second_leg_layers(rules: Record) -> int:
    """The number of a player's layers of second legs. Its layers of first legs start there."""
    return 2 * FACES * pieces(rules)


@inlined
def layers(rules: Record) -> int:
    """`count_layers`, for compiled code."""
    return second_leg_layers(rules) + len(_THROWS) + 1


@compiled
def node_of(rules: Record, keys: Array, state: Record) -> int:
    """The node of a state. `keys` is `Sides.keys`."""
    positions = len(keys) ** 2
    high, low = int64(state.dice[0]), int64(state.dice[1])
    if state.phase == WON:
        return 2 * layers(rules) * positions + state.winner

    if state.phase != DECISION:
        layer = layers(rules) - 1
    elif high and low:  # the throws are in the order 11, 21, 22, 31 and so on
        layer = second_leg_layers(rules) + high * (high - 1) // 2 + low - 1
    else:  # the used die is 0, so `low > 0` is the number of the other, and `high + low` its face
        layer = FACES * (2 * state.moved_piece + (low > 0)) + high + low - 1
    return (state.mover * layers(rules) + layer) * positions + position_of(rules, keys, state)


@inlined
def is_crowded(rules: Record, state: Record, player: int) -> bool:
    """Whether one of a player's pieces shares its square with anything."""
    layout = layout_of(rules, state)
    crowded = False
    for piece in range(pieces(rules)):
        square = state.square[player, piece]
        mirrored = rules.last_square - square  # the same square from the rival's seat
        crowded |= (state.lying[player] & layout.prey_bit[square]) != 0
        crowded |= (state.lying[1 - player] & layout.prey_bit[mirrored]) != 0
        for other in range(pieces(rules)):
            crowded |= state.square[1 - player, other] == mirrored
            crowded |= other != piece and state.square[player, other] == square
    return crowded


@compiled
def set_to_node(rules: Record, sides: Sides, node: int, state: Record) -> bool:
    """Turn a blank state into that of a node, and return whether a set can be in that state."""
    rest, rival_side = divmod(node, len(sides.keys))
    rest, own_side = divmod(rest, len(sides.keys))
    mover, layer = divmod(rest, layers(rules))
    put_side(rules, state, mover, sides.records[own_side])
    put_side(rules, state, 1 - mover, sides.records[rival_side])
    if is_crowded(rules, state, 0) or is_crowded(rules, state, 1):
        return False

    state.phase = CHANCE
    state.mover = mover
    state.winner = NOBODY
    state.moved_piece = NOBODY
    state.moment = moment_of(rules, state, 0) - moment_of(rules, state, 1)

    if layer < second_leg_layers(rules):
        die = (layer // FACES) & 1
        state.dice[die] = layer % FACES + 1
        state.moved_piece = layer // (2 * FACES)
        state.legal = second_legs(rules, state, die)
        state.phase = DECISION
        return state.legal != 0

    if tilt(rules, state.moment):  # no turn begins on a tilted board
        return False
    if layer < layers(rules) - 1:  # a first leg
        throw = _THROWS[layer - second_leg_layers(rules)]
        begin_turn(rules, state, throw // 10, throw % 10)
        return state.phase == DECISION
    return True


@entry
def _count_edges(rules_array: Array, sides: Sides, counts: Array) -> None:
    for node in range(len(counts) - WIN_NODES):
        if is_stopped():
            return
        state = clone(sides.records[0])  # any record will do, for its type
        overwrite(state, rules_array[0].initial)
        if set_to_node(rules_array[0], sides, node, state):
            counts[node] = count_bits(state.legal) if state.legal else len(_THROWS)


@entry
def _write_edges(
    rules_array: Array, sides: Sides, starts: Array, targets: Array, actions: Array
) -> None:
    rules = rules_array[0]
    num_nodes = len(starts) - 1
    for node in range(num_nodes - WIN_NODES):
        if is_stopped():
            return
        state = clone(sides.records[0])
        overwrite(state, rules.initial)
        set_to_node(rules, sides, node, state)

        remaining = state.legal
        for edge in range(starts[node], starts[node + 1]):
            after = clone(state)
            if state.phase == DECISION:
                action = lowest_bit(remaining)
                remaining &= remaining - 1
                actions[edge] = action
                play_leg(rules, after, action)
            else:
                throw = _THROWS[edge - starts[node]]
                actions[edge] = THROW_EDGE
                begin_turn(rules, after, throw // 10, throw % 10)
            targets[edge] = node_of(rules, sides.keys, after)


@entry
def _write_states(rules_array: Array, sides: Sides, nodes: Array, states: Array) -> None:
    for index in range(len(nodes)):
        set_to_node(rules_array[0], sides, nodes[index], states[index])


@entry
def write_nodes(rules_array: Array, keys: Array, states: Array, nodes: Array) -> None:
    """Write the node of each state into `nodes`."""
    for index in range(len(states)):
        nodes[index] = node_of(rules_array[0], keys, states[index])
