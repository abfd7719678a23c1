"""The chance nodes of Gravity Delta: the level if any, the first starter, and then each die."""

from numba import int64

from gravity_env.engine.compiler import Record, inlined, routine
from gravity_env.engine.interface import CHANCE, MAX_PLAYERS, NOBODY
from gravity_env.engine.levels import draw_level, is_level_due
from gravity_env.engine.randomness import below, derive
from gravity_env.games.gravity_delta.records import GREEN_DICE, RULES, STATE, YELLOW_DICE
from gravity_env.games.gravity_delta.rules import begin_round, take_outcome

_MAX_DICE = 8  # in one round


@inlined
def die_size(players: int, thrown: int) -> int:
    """The size of the next die, when `thrown` dice of the round have been thrown."""
    return GREEN_DICE[thrown] if thrown < players else YELLOW_DICE[thrown - players]


def outcomes(players: int, state: Record) -> list[tuple[int, float]]:
    """Each outcome of the draw of the first starter, or of the next die, with its probability."""
    if state["mover"] == NOBODY:
        return [(seat, 1 / players) for seat in range(players)]
    size = die_size(players, int(state["thrown"]))
    return [(face, 1 / size) for face in range(1, size + 1)]


@inlined
def roll(key: int, round_number: int, thrown: int, size: int) -> int:
    """The face of one die. It depends on the key, the round and the die, and not on the play."""
    die_key = derive(key, 1 + _MAX_DICE * round_number + thrown)  # 0 is for the first starter
    return 1 + below(die_key, size)


@inlined
def outcome(rules: Record, state: Record, key: int) -> int:
    """The outcome that `key` gives at the state's chance node."""
    if is_level_due(rules, state):
        return draw_level(rules, key)
    if state.mover == NOBODY:
        return below(derive(key, 0), rules.players)
    return roll(key, state.round, int64(state.thrown), die_size(rules.players, state.thrown))


@routine(RULES, STATE, int64)
def draw(rules: Record, state: Record, key: int) -> int:
    return outcome(rules, state, key)


@routine(RULES, STATE, int64)
def throw(rules: Record, state: Record, key: int) -> int:
    """Apply every chance node up to the next decision, and return how many there were.

    The result is that of `draw` and `apply` in turn, without those two calls for each die.
    """
    # The opening draws, and the rest of a throw that has begun, go one node at a time.
    count = 0
    while state.mover == NOBODY or state.thrown:
        take_outcome(rules, state, outcome(rules, state, key))
        count += 1

    if state.phase == CHANCE:
        players = rules.players
        round_number = state.round
        for die in range(MAX_PLAYERS):
            in_use = die < players  # it is a factor, so that the loop has no branch
            state.green[die] = in_use * roll(key, round_number, die, GREEN_DICE[die])
            state.yellow[die] = in_use * roll(key, round_number, players + die, YELLOW_DICE[die])
        begin_round(state)
        count += 2 * players
    return count
