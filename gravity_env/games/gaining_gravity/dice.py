"""The throws of Gaining Gravity. An outcome is two digits: 31 is a three and a one."""

from numba import int64

from gravity_env.engine.compiler import Record, inlined, routine
from gravity_env.engine.interface import NOBODY
from gravity_env.engine.levels import draw_level, is_level_due
from gravity_env.engine.randomness import below, derive
from gravity_env.games.gaining_gravity.records import FACES, RULES, STATE
from gravity_env.games.gaining_gravity.rules import stop_at_cap, take_throw

_FACES = range(1, FACES + 1)

# Outcomes with their probabilities. In the opening each player throws one die, player 0's being the
# first digit, and a tie is thrown again. In any other throw the higher die comes first.
OPENINGS = [(10 * one + other, 1 / 30) for one in _FACES for other in _FACES if one != other]
THROWS = [
    (10 * high + low, (1 if high == low else 2) / 36) for high in _FACES for low in _FACES[:high]
]


@inlined
def roll(state: Record, key: int) -> tuple[int, int]:
    """The two faces that are due. They depend on the key, the set and the turn, not on the play."""
    key = derive(derive(key, state.sets[0] + state.sets[1]), state.turn)
    one = below(key, FACES)
    if state.mover == NOBODY:  # ties are thrown again, so the other die shows another face
        offset = below(derive(key, 0), FACES - 1)
        return one + 1, (one + 1 + offset) % FACES + 1
    other = below(derive(key, 0), FACES)
    return max(one, other) + 1, min(one, other) + 1


@routine(RULES, STATE, int64)
def draw(rules: Record, state: Record, key: int) -> int:
    """The outcome of a chance node: a level's number, or a throw."""
    if is_level_due(rules, state):
        return draw_level(rules, key)
    one, other = roll(state, key)
    return 10 * one + other


@routine(RULES, STATE, int64)
def throw(rules: Record, state: Record, key: int) -> int:
    """Draw and apply a turn's throw, and return 1. If a level is due, do nothing and return 0."""
    if is_level_due(rules, state):
        return 0
    one, other = roll(state, key)
    take_throw(rules, state, one, other)
    stop_at_cap(rules, state)
    return 1
