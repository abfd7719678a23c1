"""What an opponent thinks of each way to end its turn, worked out once with its own functions."""

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, entry, inlined
from gravity_env.engine.interface import DECISION, WON, Array
from gravity_env.engine.intrinsics import clone
from gravity_env.games.gravity_delta.bots import round_scores, score
from gravity_env.games.gravity_delta.records import STATE
from gravity_env.games.gravity_delta.rules import end_turn
from gravity_env.solver.delta.cells import KEY
from gravity_env.solver.delta.search import selfish_chances

RANDOM, GREEDY, LOOKAHEAD, EQUILIBRIUM = range(4)  # as in `table.OPPONENTS`


def turn_of(mover: int) -> Array:
    """A state, in an array of one, in which `mover` is about to end its turn."""
    states = np.zeros(1, STATE)
    states["phase"], states["mover"] = DECISION, mover
    return states


@inlined
def key(rules: Record, rows: Array, values: Array, state: Record, mover: int, kind: int) -> float:
    if kind == GREEDY:
        return score(rules, state, mover)
    if kind == LOOKAHEAD:
        return round_scores(rules, state)[mover]
    if kind == EQUILIBRIUM:
        return selfish_chances(rules, rows, values, state)[mover]
    return 0.0


@entry
def write_keys(
    game: Array,
    rows: Array,
    equilibrium: Array,
    opponent: int,
    turn: Array,
    yellows: Array,
    greens: Array,
    tracks: Array,
    due: Array,
    stage: Array,
) -> None:
    """Set the keys in the rows `due` of the stage that follows `turn`."""
    rules, mover = game[0], int64(turn[0].mover)
    for row in due:
        for yellow in range(len(yellows)):
            for green in range(len(greens)):
                state = clone(turn[0])
                for die in range(len(greens[green].face)):
                    state.green[die] = greens[green].face[die]
                    state.yellow[die] = yellows[yellow].face[die]
                if row < len(tracks):
                    state.track = tracks[row]
                    end_turn(rules, state)
                else:
                    state.phase, state.winner = WON, row - len(tracks)
                liking = key(rules, rows, equilibrium, state, mover, opponent)
                stage[row, yellow, green, KEY] = liking
