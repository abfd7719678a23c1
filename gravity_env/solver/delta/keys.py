"""The keys of a stage: how highly an opponent ranks each way to end its turn.

They come from the opponent's own functions, and do not change during a solve, so they are set once.
"""

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, entry, inlined
from gravity_env.engine.interface import DECISION, WON, Array
from gravity_env.engine.intrinsics import clone
from gravity_env.games.gravity_delta.bots import round_scores, score
from gravity_env.games.gravity_delta.records import STATE
from gravity_env.games.gravity_delta.rules import end_turn
from gravity_env.solver.delta.cells import KEY
from gravity_env.solver.delta.search import maxn_chances

RANDOM, GREEDY, LOOKAHEAD, EQUILIBRIUM = range(4)  # as in `table.OPPONENTS`


def state_ending_turn(mover: int) -> Array:
    """A state, in an array of one, in which `mover` is about to end its turn."""
    states = np.zeros(1, STATE)
    states["phase"] = DECISION
    states["mover"] = mover
    return states


@inlined
def opponent_key(
    rules: Record, rows: Array, equilibrium: Array, state: Record, mover: int, opponent: int
) -> float:
    """What `opponent` maximises, in the state that its turn leaves. RANDOM ranks all the same."""
    if opponent == GREEDY:
        return score(rules, state, mover)
    if opponent == LOOKAHEAD:
        return round_scores(rules, state)[mover]
    if opponent == EQUILIBRIUM:
        return maxn_chances(rules, rows, equilibrium, state)[mover]
    return 0.0


@entry
def write_keys(
    game: Array,
    rows: Array,
    equilibrium: Array,
    opponent: int,
    template: Array,
    yellows: Array,
    greens: Array,
    tracks: Array,
    batch: Array,
    stage: Array,
) -> None:
    """Set the keys in the rows `batch` of the stage that a mover leaves behind.

    `template` comes from `state_ending_turn`. `yellows` and `greens` are the stage's hands.
    """
    rules = game[0]
    mover = int64(template[0].mover)
    for row in batch:
        for yellow in range(len(yellows)):
            for green in range(len(greens)):
                state = clone(template[0])
                for die in range(len(greens[green].face)):
                    state.green[die] = greens[green].face[die]
                    state.yellow[die] = yellows[yellow].face[die]
                if row < len(tracks):
                    state.track = tracks[row]
                    end_turn(rules, state)
                else:  # the last rows are for each player's win
                    state.phase = WON
                    state.winner = row - len(tracks)
                key = opponent_key(rules, rows, equilibrium, state, mover, opponent)
                stage[row, yellow, green, KEY] = key
