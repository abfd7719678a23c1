"""The observation `afterstate`: the inputs of a `td` value network, as a dense row."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import call, clone, on_stack
from gravity_env.engine.sparse_network import INPUTS
from gravity_env.games.labels import numbered
from gravity_env.games.observations import FunctionObservation, hand_over
from gravity_env.games.state import States

if TYPE_CHECKING:
    from gravity_env.games.game import Game


def afterstate_observation(game: "Game", bound: float = math.inf) -> FunctionObservation:
    """What `afterstates.encode` sets, and then the observer's seat, counted from the mover's."""
    inputs = game.needed_afterstates()
    seats = numbered("observer", game.num_players)
    labels = (*(inputs.labels or numbered("entry", inputs.size)), *seats)
    own = {"game": game, "name": "afterstate", "function": partial(_inputs, len(labels))}
    sizes = (len(labels), game.num_actions)
    return FunctionObservation(hand_over, *sizes, bound=bound, labels=labels, **own)  # type: ignore[arg-type]


def _inputs(size: int, states: States, players: Array) -> Array:
    out, game = np.zeros((len(states), size), np.float32), states.game
    _encode_each(game.needed_afterstates().encode.address, game.rules, states.array, players, out)
    return out


@entry
def _encode_each(address: int, game: Array, states: Array, players: Array, out: Array) -> None:
    rules, inputs = game[0], on_stack(INPUTS)
    size = out.shape[1] - rules.players
    for index in range(len(states)):
        state = clone(states[index])
        state.mover = max(state.mover, 0)  # `encode` needs one, and the opening has none
        inputs.count = 0
        call(address, (rules, state, inputs))
        for place in range(inputs.count):
            if 0 <= inputs.index[place] < size:
                out[index, inputs.index[place]] += inputs.value[place]
        out[index, size + (players[index] - state.mover + rules.players) % rules.players] = 1
