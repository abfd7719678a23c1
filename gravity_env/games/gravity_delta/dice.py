"""The chance nodes of Gravity Delta: any level, the first starter, and then one die at a time."""

from numba import int64

from gravity_env.engine.compiler import Record, inlined, routine
from gravity_env.engine.interface import CHANCE, MAX_PLAYERS, NOBODY
from gravity_env.engine.levels import draw_level, is_level_due
from gravity_env.engine.randomness import below, derive
from gravity_env.games.gravity_delta.records import GREEN_DICE, RULES, STATE, YELLOW_DICE
from gravity_env.games.gravity_delta.rules import begin_round, take_outcome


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
def roll(key: int, round_number: int, thrown: int, size: int) -> int:
    return 1 + below(derive(key, 1 + 8 * round_number + thrown), size)


@inlined
def outcome(rules: Record, state: Record, key: int) -> int:
    """What this die shows in this round, whatever has been played."""
    if is_level_due(rules, state):
        return draw_level(rules, key)
    if state.mover == NOBODY:
        return below(derive(key, 0), rules.players)
    return roll(key, state.round, int64(state.thrown), faces(rules.players, state.thrown))


@routine(RULES, STATE, int64)
def draw(rules: Record, state: Record, key: int) -> int:
    return outcome(rules, state, key)


@routine(RULES, STATE, int64)
def throw(rules: Record, state: Record, key: int) -> int:
    """A round's whole throw, which saves two calls for each die."""
    count = 0
    while state.mover == NOBODY or state.thrown:
        take_outcome(rules, state, outcome(rules, state, key))
        count += 1
    if state.phase == CHANCE:
        players, number = rules.players, state.round
        for die in range(MAX_PLAYERS):
            in_use = die < players
            state.green[die] = in_use * roll(key, number, die, GREEN_DICE[die])
            state.yellow[die] = in_use * roll(key, number, players + die, YELLOW_DICE[die])
        begin_round(state)
        count += 2 * players
    return count
