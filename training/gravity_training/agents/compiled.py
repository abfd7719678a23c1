"""One of our networks as a compiled agent, for a run's league and its evaluations.

A batch plays it inside its own loop, one decision at a time, as it does a scripted bot.
"""

import math

import numpy as np
from numba import int64

from gravity_env import Agent
from gravity_env.agents.bot import Compiled
from gravity_env.engine.compiler import Record, compiled, routine
from gravity_env.engine.interface import ANY_RULES, ANY_STATE, BOT, Array
from gravity_env.engine.intrinsics import call, count_bits, lowest_bit, on_stack, record_at
from gravity_env.games.observations import FunctionObservation
from gravity_training.agents.policy import NetworkAgent
from gravity_training.lean.lanes import LANES, load, plus_times, store, where_positive
from gravity_training.lean.layers import PLAIN, RELU, TILE, Linear, multiply
from gravity_training.networks.architecture import MAX_LAYERS, MAX_WIDTH
from gravity_training.networks.flat import Mlp, SharedHead

MAX_INPUTS = 4096

_LAYER = np.dtype([(name, "i8") for name in ("matrix", "depth", "width")])
_NETWORK = np.dtype(
    [(name, "i8") for name in ("observe", "samples", "board", "trunk", "head")]
    + [("layers", _LAYER, 2 * MAX_LAYERS + 3)]  # the trunk, then what follows it, then the head
)
_WORK = np.dtype(
    [("seen", "f4", MAX_INPUTS), ("value", "f4", MAX_INPUTS + 1), ("index", "i4", MAX_INPUTS + 1)]
    + [(name, "f4", TILE * MAX_WIDTH) for name in ("hidden", "spare", "context")]
    + [("scores", "f4", 64), ("no_rows", "i8", 1)],
    align=True,
)


@compiled
def _one_row(layer: Record, work: Record, inputs: Array, relu: bool, out: Array) -> None:
    """Most inputs and half of the hidden units are 0, so only the others' weights are summed."""
    count = 0
    for place in range(layer.depth):
        work.index[count], work.value[count] = place * layer.width, inputs[place]
        count += inputs[place] != 0
    for column in range(0, layer.width, LANES):
        total = load(layer.matrix, layer.depth * layer.width + column)
        for at in range(count):
            total = plus_times(total, work.value[at], load(layer.matrix, work.index[at] + column))
        store(out, column, where_positive(total, total) if relu else total)


@compiled
def _score_rows(network: Record, work: Record, legal: int) -> None:
    """Run the head on a tile of legal rows at a time."""
    first, done = network.trunk + 1, 0
    while legal:
        rows, step = min(count_bits(legal), TILE), network.layers[first].depth
        inputs, out = work.spare, work.hidden
        for row in range(rows):
            at, legal = network.board + lowest_bit(legal) * step, legal & legal - 1
            for place in range(step):
                inputs[row * step + place] = work.seen[at + place]
        for number in range(network.head):
            layer = network.layers[first + number]
            biases = layer.matrix + 4 * layer.depth * layer.width
            start = (
                biases if number else int64(work.context.ctypes.data),
                int64(0),
                work.no_rows[:0],
            )
            mode = RELU if number < network.head - 1 else PLAIN
            given = (inputs, int64(0), step, int64(1), rows)
            multiply(given, (layer.matrix, layer.depth, layer.width), start, mode, out, out)
            inputs, out, step = out, inputs, layer.width
        for row in range(rows):
            work.scores[done + row] = inputs[row * step]
        done += rows


@compiled
def _score(network: Record, work: Record, legal: int) -> None:
    """Write the scores of the legal actions, in their order."""
    _one_row(network.layers[0], work, work.seen, network.trunk > 0, work.hidden)
    for number in range(1, network.trunk + 1):
        is_hidden = number < network.trunk
        out = work.hidden if is_hidden else work.context
        _one_row(network.layers[number], work, work.hidden, is_hidden, out)
    if network.head:
        _score_rows(network, work, legal)
        return
    for place in range(count_bits(legal)):
        work.scores[place], legal = work.context[lowest_bit(legal)], legal & legal - 1


@routine(ANY_RULES, ANY_STATE, BOT, int64)
def _choose(rules: Record, state: Record, bot: Record, key: int) -> int:
    legal, count = state.legal, count_bits(state.legal)
    if count == 1:
        return legal
    network, work = record_at(bot.data, _NETWORK), on_stack(_WORK)
    call(network.observe, (rules, state, int64(state.mover), work.seen))
    _score(network, work, legal)
    scores, chosen, total = work.scores, 0, 0.0
    for place in range(1, count):
        chosen = place if scores[place] > scores[chosen] else chosen
    if network.samples:
        highest = scores[chosen]
        for place in range(count):
            scores[place] = total = total + math.exp(scores[place] - highest)
        drawn, chosen = total * (key & 2**48 - 1) / 2**48, 0
        for place in range(count - 1):
            chosen += scores[place] <= drawn
    for _ in range(chosen):
        legal &= legal - 1
    return legal & -legal


class CompiledAgent(Compiled):
    """It plays as the agent that it is made from, but for rounding."""

    def __init__(self, agent: NetworkAgent):
        super().__init__(agent.game, agent.name)
        self.observation, self.network = agent.observation, agent.network
        own, self._record = agent.network, np.zeros(1, _NETWORK)
        trunk = [Linear(layer) for layer in own.trunk[::2]]
        if isinstance(own, SharedHead):
            after, head = (
                Linear(own.context, slice(1, None)),
                [own.rows, *list(own.head)[::2], own.out],
            )
        else:
            after, head = Linear(own.out), []
        self._matrices = [layer.matrix for layer in [*trunk, after, *map(Linear, head)]]
        observe = self.game.observation(agent.observation).routine.address
        record = self._record[0]
        record["observe"], record["samples"] = observe, agent.sample
        record["board"], record["trunk"], record["head"] = (
            own.trunk[0].in_features,
            len(trunk),
            len(head),
        )
        for number, matrix in enumerate(self._matrices):
            record["layers"][number] = (matrix.ctypes.data, len(matrix) - 1, matrix.shape[1])

    def record(self) -> Array:
        bots = np.zeros(1, BOT)
        bots["routine"], bots["data"] = _choose.address, self._record.ctypes.data
        return bots


def compiled_agent(agent: Agent) -> Agent:
    """The same agent, compiled if it is one of ours that is shown its game's own observation."""
    if not isinstance(agent, NetworkAgent) or type(agent.network) not in (Mlp, SharedHead):
        return agent
    kind = agent.game.observation(agent.observation)
    is_plain = not (
        agent.parameters.simulations
        or agent.preprocessing.steps
        or agent.hidden
        or isinstance(kind, FunctionObservation)
    )
    return (
        CompiledAgent(agent)
        if is_plain and kind.floats_written == kind.size <= MAX_INPUTS
        else agent
    )
