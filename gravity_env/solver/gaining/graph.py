"""Every throw and every decision of a set, joined up by the engine's own rules.

The nodes come in *layers*, each with a node for every position. A player's layers are its second
legs, by piece moved, die left and face; then its first legs, by throw; then the throw itself. So
a pass through the nodes in order backs up a whole turn of each player. Two last nodes stand for
the win of player 0 and of player 1.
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
from gravity_env.games.gaining_gravity.rules import begin_turn, play_leg, second_legs, tilt, weigh
from gravity_env.games.game import Game
from gravity_env.games.state import States
from gravity_env.solver.gaining.sides import Sides, position_of, put_side

_THROWS = tuple(outcome for outcome, _ in THROWS)
THROW_EDGE = -1


class Graph(NamedTuple):
    """Node `n` has the edges `starts[n]` up to `starts[n + 1]`; an impossible node has none."""

    starts: Array
    targets: Array
    actions: Array  # of each edge, or THROW_EDGE
    chances: Array  # of each edge that is a throw
    positions: int

    def by_layer(self, values: Array) -> Array:
        """A view, by player, layer and position, of an array with an entry for each node."""
        return values[:-2].reshape(2, -1, self.positions)


def count_layers(pieces: int) -> int:
    return 2 * FACES * pieces + len(_THROWS) + 1


def build_graph(game: Game, sides: Sides) -> Graph:
    positions = len(sides.keys) ** 2
    counts = np.zeros(2 * count_layers(len(game.options.pieces)) * positions + 2, np.int64)
    interruptibly(lambda: _count_edges(game.own_rules, sides, counts))
    starts = np.concatenate([[0], counts.cumsum()])
    targets, actions = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.int8)
    interruptibly(lambda: _write_edges(game.own_rules, sides, starts, targets, actions))
    chances = np.zeros(starts[-1])
    throws = actions == THROW_EDGE
    chances[throws] = np.tile([chance for _, chance in THROWS], throws.sum() // len(THROWS))
    return Graph(starts, targets, actions, chances, positions)


def states_at(game: Game, sides: Sides, nodes: Array) -> States:
    """The decisions at some nodes, on the first turn of a set."""
    records = np.zeros(len(nodes), game.state_dtype)
    _write_states(game.own_rules, sides, nodes, records)
    array = np.zeros((len(nodes), ANY_STATE.itemsize), np.uint8)
    array[:, : records.itemsize] = records.view(np.uint8).reshape(len(nodes), records.itemsize)
    return States.unchecked(game, array.view(ANY_STATE).ravel())


@inlined
def first_layer_of_throws(rules: Record) -> int:
    return 2 * FACES * pieces(rules)


@inlined
def layers(rules: Record) -> int:
    return first_layer_of_throws(rules) + len(_THROWS) + 1


@compiled
def node_of(rules: Record, keys: Array, state: Record) -> int:
    positions, high, low = len(keys) ** 2, int64(state.dice[0]), int64(state.dice[1])
    if state.phase == WON:
        return 2 * layers(rules) * positions + state.winner
    if state.phase != DECISION:
        layer = layers(rules) - 1
    elif high and low:
        layer = first_layer_of_throws(rules) + high * (high - 1) // 2 + low - 1
    else:
        layer = FACES * (2 * state.moved_piece + (low > 0)) + high + low - 1
    return (state.mover * layers(rules) + layer) * positions + position_of(rules, keys, state)


@inlined
def is_crowded(rules: Record, state: Record, player: int) -> bool:
    """Whether one of a player's pieces shares its square with anything."""
    crowded = False
    for piece in range(pieces(rules)):
        square = state.square[player, piece]
        mirrored = rules.last_square - square
        crowded |= state.lying[player] & layout_of(rules, state).prey_bit[square] != 0
        crowded |= state.lying[1 - player] & layout_of(rules, state).prey_bit[mirrored] != 0
        for other in range(pieces(rules)):
            crowded |= state.square[1 - player, other] == mirrored
            crowded |= other != piece and state.square[player, other] == square
    return crowded


@compiled
def set_up(rules: Record, sides: Sides, node: int, state: Record) -> bool:
    """Make a blank state that of a node, and return whether a set can be in that state."""
    rest, rival = divmod(node, len(sides.keys))
    rest, own = divmod(rest, len(sides.keys))
    mover, layer = divmod(rest, layers(rules))
    put_side(rules, state, mover, sides.records[own])
    put_side(rules, state, 1 - mover, sides.records[rival])
    if is_crowded(rules, state, 0) or is_crowded(rules, state, 1):
        return False
    state.phase, state.mover, state.winner, state.moved_piece = CHANCE, mover, NOBODY, NOBODY
    state.moment = weigh(rules, state, 0) - weigh(rules, state, 1)
    if layer < first_layer_of_throws(rules):
        die = layer // FACES & 1
        state.dice[die], state.moved_piece = layer % FACES + 1, layer // (2 * FACES)
        state.phase, state.legal = DECISION, second_legs(rules, state, die)
        return state.legal != 0
    if tilt(rules, state.moment):
        return False
    if layer < layers(rules) - 1:
        throw = _THROWS[layer - first_layer_of_throws(rules)]
        begin_turn(rules, state, throw // 10, throw % 10)
        return state.phase == DECISION
    return True


@entry
def _count_edges(game: Array, sides: Sides, counts: Array) -> None:
    for node in range(len(counts) - 2):
        if is_stopped():
            return
        state = clone(sides.records[0])
        overwrite(state, game[0].initial)
        if set_up(game[0], sides, node, state):
            counts[node] = count_bits(state.legal) if state.legal else len(_THROWS)


@entry
def _write_edges(game: Array, sides: Sides, starts: Array, targets: Array, actions: Array) -> None:
    rules = game[0]
    for node in range(len(starts) - 3):
        if is_stopped():
            return
        state = clone(sides.records[0])
        overwrite(state, rules.initial)
        set_up(rules, sides, node, state)
        rest = state.legal
        for edge in range(starts[node], starts[node + 1]):
            after = clone(state)
            if state.phase == DECISION:
                actions[edge] = lowest_bit(rest)
                play_leg(rules, after, lowest_bit(rest))
                rest &= rest - 1
            else:
                actions[edge], throw = THROW_EDGE, _THROWS[edge - starts[node]]
                begin_turn(rules, after, throw // 10, throw % 10)
            targets[edge] = node_of(rules, sides.keys, after)


@entry
def _write_states(game: Array, sides: Sides, nodes: Array, states: Array) -> None:
    for index in range(len(nodes)):
        set_up(game[0], sides, nodes[index], states[index])


@entry
def write_nodes(game: Array, keys: Array, states: Array, nodes: Array) -> None:
    for index in range(len(states)):
        nodes[index] = node_of(game[0], keys, states[index])
