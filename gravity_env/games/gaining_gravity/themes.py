"""The mistakes that `grade` names in Gaining Gravity. See `Game.measure_themes`.

A first leg makes a mistake only if no second leg can then avoid it.
"""

import numpy as np
from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, routine
from gravity_env.engine.interface import WON, Array, observe_each
from gravity_env.engine.intrinsics import array_at
from gravity_env.games.gaining_gravity.heuristics import danger, threat
from gravity_env.games.gaining_gravity.records import (
    HOME,
    KNOCK,
    RULES,
    STATE,
    TILT,
    layout_of,
    pieces,
)
from gravity_env.games.state import States
from gravity_env.games.turns import TurnEnds, own_records

THEMES = {
    "missed knock": "It could have knocked the opposing piece on this turn.",
    "missed tilt": "It could have won by tilting the board on this turn.",
    "missed last prey": "It could have brought the last of its prey home on this turn.",
    "tilting the wrong way": "It ended its turn with the board tilted to the rival's half.",
    "walking into a knock": "It stopped where more of the rival's throws can knock it.",
    "missed threat": "It could have stopped where a sixth more of its next throws knock the rival.",
    "missed prey": "It could have taken more prey, by weight.",
    "grabbing prey": "It took more prey than the best move, and ended up worse placed.",
    "carrying too long": "It kept its prey, where unloading was better.",
    "unloading too soon": "It unloaded, where keeping its weight was better.",
    "straying from its prey": "It stopped where at least three throws fewer reach its prey.",
    "giving up moment": "It left the moment at least 3 further toward the rival's half.",
}

# The least differences that count as a mistake.
THREAT_STEP = 6  # in throws, of the 36
PREY_STEP = 3  # likewise
MOMENT_STEP = 3

# The entries that `_write_chances` writes.
_DANGER, _THREAT, _REACH = range(3)


@routine(RULES, STATE, int64, FLOATS)
def _write_chances(rules: Record, state: Record, player: int, pointer: Array) -> int:
    """Write about how likely `player` is to be knocked, to knock, and to reach a prey."""
    out = array_at(pointer, 0, 3)
    out[_DANGER] = out[_THREAT] = out[_REACH] = 0.0
    lying = int64(state.lying[player])
    for piece in range(pieces(rules)):
        square = int64(state.square[player, piece])
        load = int64(state.load[player, piece])
        out[_DANGER] += danger(rules, state, player, square, load)
        out[_THREAT] += threat(rules, state, player, lying, square, load)
        for prey in range(rules.prey):
            if (lying >> prey) & 1:
                out[_REACH] += rules.reach[square, layout_of(rules, state).prey_square[prey]]
    return 0


def measure(states: States, actions: Array) -> dict[str, Array]:
    """For each theme, a number for each state's action: the higher, the more of that mistake.

    An action gets the least number of all the ends that its turn can reach. The number is NaN where
    the theme does not apply.
    """
    states = states.game.as_single_sets(states)  # so that a won set stays on the board
    ends = TurnEnds.after(states, actions)

    # These arrays have an entry for each end of a turn.
    movers = states.current_player[ends.origins]
    each_end = np.arange(len(movers))
    before = own_records(states)[ends.origins]
    after = own_records(ends.states)

    is_over = after["phase"] == WON
    wins = is_over & (after["winner"] == movers)
    chances = np.empty((len(movers), 3), np.float32)
    observe_each(_write_chances.address, states.game.rules, ends.states.array, movers, chances)
    throws = np.where(is_over, 0, np.round(36 * chances.T))
    dangerous_throws, knocking_throws, prey_throws = throws

    def gain(field: str) -> Array:
        """By how much the sum of one of the mover's fields has grown."""
        sum_after = after[field][each_end, movers].sum(axis=1)
        sum_before = before[field][each_end, movers].sum(axis=1)
        return sum_after - sum_before

    taken = gain("load") + gain("banked")
    moment = np.where(movers == 0, after["moment"], -after["moment"])
    unloads = gain("banked") > 0

    # These have an entry for each action.
    takes_prey = ends.least(-taken) < 0
    loads = own_records(states)["load"][np.arange(len(states)), states.mover]
    was_carrying = loads.any(axis=1)

    # Where the set can be won at once, the mistake is to miss that, whatever else differs.
    can_win = ends.least(~wins) == 0
    lesser_mistakes = {
        "walking into a knock": ends.least(dangerous_throws),
        "missed threat": ends.least(-knocking_throws) / THREAT_STEP,
        "missed prey": ends.least(-taken),
        "grabbing prey": ends.least(taken),
        "carrying too long": np.where(was_carrying, ends.least(~unloads), np.nan),
        "unloading too soon": ends.least(unloads),
        "straying from its prey": np.where(
            takes_prey, np.nan, ends.least(-prey_throws) / PREY_STEP
        ),
        "giving up moment": ends.least(-moment) / MOMENT_STEP,
    }
    return {
        "missed knock": ends.least(~(wins & (after["reason"] == KNOCK))),
        "missed tilt": ends.least(~(wins & (after["reason"] == TILT))),
        "missed last prey": ends.least(~(wins & (after["reason"] == HOME))),
        "tilting the wrong way": ends.least(is_over & ~wins),
        **{name: np.where(can_win, np.nan, numbers) for name, numbers in lesser_mistakes.items()},
    }
