"""The game interface as compiled code sees it.

Every game's state begins with the fields of `HEADER`, and its rules with those of `ANY_RULES`. Code
that is written once for all games reads only these, and does the rest through routines.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gravity_env.engine.compiler import Record, entry, inlined
from gravity_env.engine.intrinsics import LANES, call, overwrite, write_bits
from gravity_env.engine.randomness import any_of

Array = NDArray[Any]

CHANCE = 0  # the phase in which a throw is due
DECISION = 1  # the phase in which the mover acts
WON = 2  # the phase of a game with a winner; from this one on, the game is over
TRUNCATED = 3  # the phase of a game that was stopped at its cap
FORFEITED = 4  # the phase of a game that its mover lost by an illegal action
NOBODY = -1  # in place of a mover or a winner
MAX_PLAYERS = 4
STATE_BYTES = 256  # the most that a game's state record may take
OBSERVATION_BOUND = 4.0  # an observation's entries lie between this and its negative
_ACTION_BITS = 63  # the bits of `legal` that can stand for actions: all but the sign

HEADER: list[Any] = [
    ("legal", "i8"),  # the legal actions as a bit set; empty except at a decision
    ("phase", "i1"),
    ("mover", "i1"),
    ("winner", "i1"),
    ("reason", "i1"),  # an index into the game's ways to win, once it is won
]
ANY_STATE = np.dtype([*HEADER, ("body", "u1", STATE_BYTES - np.dtype(HEADER).itemsize)], align=True)

# A field that ends in `_routine` holds the address of a `Routine`, whose arguments follow it here.
RULES_HEADER: list[Any] = [
    ("players", "i8"),
    ("apply_routine", "i8"),  # (rules, state, action or chance outcome)
    ("draw_routine", "i8"),  # (rules, state, key) -> the outcome of this chance node
    ("throw_routine", "i8"),  # (rules, state, key) plays many chance nodes at once; or 0
    ("initial", ANY_STATE),  # the state in which every game starts
]
ANY_RULES = np.dtype(RULES_HEADER, align=True)

# The record that a bot's routine gets. `bot.parameters` holds its parameters, in their order.
BOT = np.dtype(
    [
        ("routine", "i8"),  # (rules, state, bot, key) -> its best actions as a bit set
        ("estimate_routine", "i8"),  # the game's estimate, if the bot asks for it; else 0
        ("data", "i8"),  # the address of whatever else the routine reads
        ("parameters", "f8", 4),
    ],
    align=True,
)


@inlined
def apply(rules: Record, state: Record, move: int) -> None:
    """Apply a legal action at a decision, or a possible outcome at a chance node."""
    call(rules.apply_routine, (rules, state, move))


@inlined
def draw(rules: Record, state: Record, key: int) -> int:
    """The outcome of this chance node, in the game whose dice come from `key`."""
    return call(rules.draw_routine, (rules, state, key))


@inlined
def best_actions(rules: Record, state: Record, bot: Record, key: int) -> int:
    """The actions that a bot ranks highest, as a bit set."""
    return call(bot.routine, (rules, state, bot, key))


@inlined
def bot_action(rules: Record, state: Record, bot: Record, key: int) -> int:
    """One of a bot's best actions, drawn uniformly."""
    return any_of(key, best_actions(rules, state, bot, key))


@inlined
def is_legal(state: Record, action: int) -> bool:
    return 0 <= action < _ACTION_BITS and (state.legal >> action) & 1 == 1


@inlined
def reward(rules: Record, state: Record, player: int) -> float:
    """A player's reward for a finished game, or else 0. The players' rewards sum to zero.

    The winner gets 1, and each other player gets loss = -1 / (players - 1). A player who forfeits
    gets that same loss, and each other player gets -loss / (players - 1), which is loss * loss.
    """
    loss = -1 / (rules.players - 1)
    if state.phase == WON:
        return 1.0 if player == state.winner else loss
    if state.phase == FORFEITED:
        return loss if player == state.mover else loss * loss
    return 0.0


@inlined
def write_mask(legal: int, mask: Array) -> None:
    """Write the bit set `legal` into `mask`, as a one or a zero for each action."""
    vector_end = len(mask) & -LANES  # the length, rounded down to a multiple of LANES
    for action in range(0, vector_end, LANES):
        write_bits(mask, action, legal >> action)
    for action in range(vector_end, len(mask)):
        mask[action] = (legal >> action) & 1


@inlined
def bounded(value: float) -> float:
    """Clip a value that unusual options could carry out of the observation space."""
    return max(-OBSERVATION_BOUND, min(OBSERVATION_BOUND, value))


# The rest is called from Python, which passes the rules record as an array of one.


@entry
def run_routine(address: int, rules: Array, states: Array, argument: int) -> int:
    """Run a routine of the form (rules, state, integer) on the one state in `states`."""
    return call(address, (rules[0], states[0], argument))


@entry
def write_returns(rules: Array, states: Array, returns: Array) -> None:
    """Write each player's reward for the one state in `states`."""
    for player in range(len(returns)):
        returns[player] = reward(rules[0], states[0], player)


@entry
def observe_each(address: int, rules: Array, states: Array, players: Array, out: Array) -> None:
    """Write what each state's player sees, by the observation routine at `address`."""
    for index in range(len(states)):
        call(address, (rules[0], states[index], players[index], out[index]))


@entry
def apply_each(rules: Array, states: Array, moves: Array, out: Array) -> int:
    """Write the state after each move. Returns the index of the first illegal action, or -1.

    Chance outcomes are not checked.
    """
    for index in range(len(states)):
        state = out[index]
        overwrite(state, states[index])
        if state.phase == DECISION and not is_legal(state, moves[index]):
            return index
        if state.phase < WON:
            apply(rules[0], state, moves[index])
    return -1


@entry
def throw_each(rules_array: Array, states: Array, keys: Array, out: Array) -> None:
    """Throw each state's dice, from its key, and write the state at the next decision or end."""
    rules = rules_array[0]
    for index in range(len(states)):
        state = out[index]
        overwrite(state, states[index])
        if rules.throw_routine and state.phase == CHANCE:
            call(rules.throw_routine, (rules, state, keys[index]))
        while state.phase == CHANCE:
            apply(rules, state, draw(rules, state, keys[index]))


@entry
def write_each_returns(rules: Array, states: Array, out: Array) -> None:
    """Write the rewards into `out`, which is (states, players)."""
    for index in range(len(states)):
        for player in range(rules[0].players):
            out[index, player] = reward(rules[0], states[index], player)
