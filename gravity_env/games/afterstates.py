"""What a game gives the `td` algorithm, and the observation `afterstate` that follows from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gravity_env.engine.compiler import Routine, entry
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import call, clone, on_stack
from gravity_env.engine.sparse_network import INPUTS
from gravity_env.errors import InputError
from gravity_env.games.encoding import numbered
from gravity_env.games.observations import FunctionObservation, hand_over
from gravity_env.games.state import States

if TYPE_CHECKING:
    from gravity_env.games.game import Game


@dataclass(frozen=True)
class Afterstates:
    """What a search over learned values needs of a game.

    An afterstate is the chance node that a turn leaves. The value network gives each player's
    chance to win from there, in seat order starting with the afterstate's `mover`. That mover must
    be a player.
    """

    play: Routine  # like `apply_routine`, but a won set ends the game, as the values assume
    encode: Routine  # (rules, state, inputs) sets a network's inputs, and returns `size`
    size: int  # how many inputs there are
    active: int  # the most inputs that `encode` sets at once
    throws: Sequence[tuple[int, float]] = ()  # (outcome, probability), if a throw is one node
    labels: Sequence[str] = ()  # a name for each input


def afterstates_of(game: "Game") -> Afterstates:
    """`game.afterstates`, for code that cannot do without them."""
    if game.afterstates is None:
        raise InputError(
            f"{game.title} has no afterstates, which `td` and its value networks need. "
            "Use an algorithm that learns from observations, such as maskable_ppo."
        )
    return game.afterstates


def afterstate_observation(game: "Game", bound: float = math.inf) -> FunctionObservation:
    """The observation `afterstate`: the value network's inputs, and then the observer's seat.

    The seat is one-hot, and counted from the mover's.
    """
    afterstates = afterstates_of(game)
    seat_labels = numbered("observer", game.num_players)
    labels = (*(afterstates.labels or numbered("entry", afterstates.size)), *seat_labels)
    return FunctionObservation(
        routine=hand_over,
        board_size=len(labels),
        num_actions=game.num_actions,
        bound=bound,
        labels=labels,
        game=game,
        name="afterstate",
        function=partial(_observe_afterstates, len(labels)),
    )


def _observe_afterstates(size: int, states: States, players: Array) -> Array:
    game = states.game
    out = np.zeros((len(states), size), np.float32)
    _encode_each(afterstates_of(game).encode.address, game.rules, states.array, players, out)
    return out


@entry
def _encode_each(address: int, game: Array, states: Array, players: Array, out: Array) -> None:
    """Write each state's row of `out`, which starts as zeros. `address` is that of `encode`."""
    rules = game[0]
    inputs = on_stack(INPUTS)
    size = out.shape[1] - rules.players
    for index in range(len(states)):
        state = clone(states[index])
        state.mover = max(state.mover, 0)  # `encode` needs one, and the opening has none
        inputs.count = 0
        call(address, (rules, state, inputs))
        for place in range(inputs.count):
            if 0 <= inputs.index[place] < size:
                out[index, inputs.index[place]] += inputs.value[place]
        seat = (players[index] - state.mover + rules.players) % rules.players
        out[index, size + seat] = 1
