"""The least that a game can supply, with an option that breaks it in one way or another."""

import math

from gravity_env.authoring import (
    BOT,
    CHANCE,
    DECISION,
    FLOATS,
    INPUTS,
    NOBODY,
    WON,
    Game,
    Observation,
    Schema,
    below,
    derive,
    inlined,
    int64,
    put,
    routine,
    rules_record,
    state_record,
)

(
    SOUND,
    NO_ACTION,
    HIGH_ACTION,
    STALE_LEGAL,
    NO_WINNER,
    NO_REASON,
    NO_MOVER,
    ENDLESS,
    UNCOUNTED,
    LOADED_DIE,
    UNLISTED_FACE,
    ONE_KEY,
    DRAW_WRITES,
    OVERRUN,
    UNWRITTEN,
    NAN,
    UNBOUNDED,
    RULES_WRITTEN,
    RAISES,
) = range(19)

RULES = rules_record(fault="i8")
STATE = state_record(places=("i2", 3), face="i1", turn="i4")


class Options(Schema):
    fault: int = SOUND


@inlined
def move_on(rules, state, move):
    if state.phase == CHANCE:
        state.face, state.phase, state.legal = move, DECISION, 0b11
        state.mover = NOBODY if rules.fault == NO_MOVER else state.turn % 3
        if rules.fault == NO_ACTION or rules.fault == HIGH_ACTION:
            state.legal = 0b100 * (rules.fault == HIGH_ACTION)
        return
    if rules.fault != ENDLESS and rules.fault != UNCOUNTED:
        state.places[state.mover] += state.face if move else 2
    state.turn += rules.fault != UNCOUNTED
    state.face, state.phase, state.legal = 0, CHANCE, rules.fault == STALE_LEGAL
    if state.places[state.mover] >= 20:
        state.phase, state.reason = WON, rules.fault == NO_REASON
        state.winner = NOBODY if rules.fault == NO_WINNER else state.mover
    if rules.fault == RULES_WRITTEN:
        rules.fault = SOUND


@routine(RULES, STATE, int64)
def apply(rules, state, move):
    if rules.fault == RAISES and state.turn == 2:
        raise ValueError("no such move")
    move_on(rules, state, move)
    return 0


@routine(RULES, STATE, int64)
def draw(rules, state, key):
    key = derive(key, 0 if rules.fault == ONE_KEY else state.turn)
    state.face += rules.fault == DRAW_WRITES
    if rules.fault == LOADED_DIE and below(derive(key, 0), 25) == 0:
        return 4
    return 1 + below(key, 4 + (rules.fault == UNLISTED_FACE))


@routine(RULES, STATE, int64, FLOATS)
def board(rules, state, player, out):
    for seat in range(3):
        out[seat] = state.places[(player + seat) % 3] / (1 if rules.fault == UNBOUNDED else 20)
    if rules.fault != UNWRITTEN:
        out[3] = math.nan if rules.fault == NAN else state.face / 4
    if rules.fault == OVERRUN:
        out[4] = 0
    return 0


@routine(RULES, STATE, int64)
def throw_a_one(rules, state, key):
    move_on(rules, state, 1)
    return 1


@routine(RULES, STATE, FLOATS)
def hope(rules, state, out):
    for seat in range(3):
        out[seat] = 2
    return 0


@routine(RULES, STATE, INPUTS)
def encode(rules, state, inputs):
    for seat in range(3):
        put(inputs, seat, state.places[(state.mover + seat) % 3] / 20)
    return 3


@routine(RULES, STATE, BOT, int64)
def always(rules, state, bot, key):
    return 1 << int64(bot.parameters[0])


class Race(Game):
    """Go on by 2, or by the die.

    The first to 20 wins.
    """

    name = "little_race"
    Options = Options
    num_players, num_actions = 3, 2
    rules_dtype, state_dtype = RULES, STATE
    apply_routine, draw_routine = apply, draw
    observations = {"board": Observation(board, 4)}

    def chance_outcomes(self, record):
        return [(face, 1 / 4) for face in range(1, 5)]


def race_with(**parts):
    """A subclass with some parts replaced."""
    return type("Changed", (Race,), {"__module__": __name__} | parts)
