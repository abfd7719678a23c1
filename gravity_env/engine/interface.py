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
STATE_BYTES = 256
OBSERVATION_BOUND = 4.0

HEADER: list[Any] = [
    ("legal", "i8"),  # the legal actions as a bit set; empty except at a decision
    ("phase", "i1"),
    ("mover", "i1"),
    ("winner", "i1"),
    ("reason", "i1"),  # an index into the game's ways to win, once it is won
]
ANY_STATE = np.dtype([*HEADER, ("body", "u1", STATE_BYTES - np.dtype(HEADER).itemsize)], align=True)

RULES_HEADER: list[Any] = [
    ("players", "i8"),
    ("apply_routine", "i8"),  # (rules, state, action or chance outcome)
    ("draw_routine", "i8"),  # (rules, state, key) -> the outcome of this chance node
    ("throw_routine", "i8"),  # the game's, or 0
    ("initial", ANY_STATE),
]
ANY_RULES = np.dtype(RULES_HEADER, align=True)

# The record that a bot's routine gets. `bot.parameters` holds its parameters, in their order.
BOT = np.dtype(
    [
        ("routine", "i8"),  # (rules, state, bot, key) -> its best actions as a bit set
        ("estimate_routine", "i8"),  # the game's, for a bot that asks for it; else 0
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
    """The outcome that this chance node has in the game whose dice are `key`."""
    return call(rules.draw_routine, (rules, state, key))


@inlined
def best_actions(rules: Record, state: Record, bot: Record, key: int) -> int:
    return call(bot.routine, (rules, state, bot, key))


@inlined
def bot_action(rules: Record, state: Record, bot: Record, key: int) -> int:
    return any_of(key, best_actions(rules, state, bot, key))


@inlined
def is_legal(state: Record, action: int) -> bool:
    return 0 <= action < 63 and state.legal >> action & 1 == 1


@inlined
def reward(rules: Record, state: Record, player: int) -> float:
    """What a finished game pays. It always sums to zero."""
    loss = -1 / (rules.players - 1)
    if state.phase == WON:
        return 1.0 if player == state.winner else loss
    if state.phase == FORFEITED:
        return loss if player == state.mover else loss * loss
    return 0.0


@inlined
def write_mask(legal: int, mask: Array) -> None:
    whole = len(mask) & -LANES
    for action in range(0, whole, LANES):
        write_bits(mask, action, legal >> action)
    for action in range(whole, len(mask)):
        mask[action] = legal >> action & 1


@inlined
def bounded(value: float) -> float:
    """Clip a value that unusual options could carry out of the observation space."""
    return max(-OBSERVATION_BOUND, min(OBSERVATION_BOUND, value))


@entry
def run_routine(address: int, rules: Array, states: Array, argument: int) -> int:
    """Run a routine of the form (rules, state, integer) on the one state in `states`."""
    return call(address, (rules[0], states[0], argument))


@entry
def write_returns(rules: Array, states: Array, returns: Array) -> None:
    for player in range(len(returns)):
        returns[player] = reward(rules[0], states[0], player)


@entry
def observe_each(address: int, rules: Array, states: Array, players: Array, out: Array) -> None:
    for index in range(len(states)):
        call(address, (rules[0], states[index], players[index], out[index]))


@entry
def apply_each(game: Array, states: Array, moves: Array, out: Array) -> int:
    """Write the state after each move. Returns the index of the first illegal action, or -1.

    Chance outcomes are taken on trust.
    """
    for index in range(len(states)):
        state = out[index]
        overwrite(state, states[index])
        if state.phase == DECISION and not is_legal(state, moves[index]):
            return index
        if state.phase < WON:
            apply(game[0], state, moves[index])
    return -1


@entry
def throw_each(game: Array, states: Array, keys: Array, out: Array) -> None:
    """Write each state as it is at its next decision or its end, with the dice of its key."""
    rules = game[0]
    for index in range(len(states)):
        state = out[index]
        overwrite(state, states[index])
        if rules.throw_routine and state.phase == CHANCE:
            call(rules.throw_routine, (rules, state, keys[index]))
        while state.phase == CHANCE:
            apply(rules, state, draw(rules, state, keys[index]))


@entry
def write_each_returns(game: Array, states: Array, out: Array) -> None:
    for index in range(len(states)):
        for player in range(game[0].players):
            out[index, player] = reward(game[0], states[index], player)
