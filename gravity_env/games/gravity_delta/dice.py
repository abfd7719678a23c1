"""The chance nodes of Gravity Delta: the first starter's seat, and then one die at a time."""

from numba import int64

from gravity_env.engine.compiler import Record, inlined, routine
from gravity_env.engine.interface import CHANCE, NOBODY
from gravity_env.engine.randomness import below, derive
from gravity_env.games.gravity_delta.records import GREEN_DICE, RULES, STATE, YELLOW_DICE
from gravity_env.games.gravity_delta.rules import take_outcome


@inlined
def faces(players: int, thrown: int) -> int:
    """The size of the die that follows `thrown` others."""
    return GREEN_DICE[thrown] if thrown < players else YELLOW_DICE[thrown - players]


def outcomes(players: int, state: Record) -> list[tuple[int, float]]:
    if state["mover"] == NOBODY:
        return [(seat, 1 / players) for seat in range(players)]
    size = faces(players, int(state["thrown"]))
    return [(face, 1 / size) for face in range(1, size + 1)]


@inlined
def outcome(rules: Record, state: Record, key: int) -> int:
    """What this die shows in this round, whatever has been played."""
    if state.mover == NOBODY:
        return below(derive(key, 0), rules.players)
    key = derive(key, 1 + 8 * state.round + state.thrown)
    return 1 + below(key, faces(rules.players, state.thrown))


@routine(RULES, STATE, int64)
def draw(rules: Record, state: Record, key: int) -> int:
    return outcome(rules, state, key)


@routine(RULES, STATE, int64)
def throw(rules: Record, state: Record, key: int) -> int:
    """A round's whole throw, which saves two calls for each die."""
    count = 0
    while state.phase == CHANCE:
        take_outcome(rules, state, outcome(rules, state, key))
        count += 1
    return count
