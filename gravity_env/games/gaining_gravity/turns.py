"""Trying out the rest of a turn for eight actions at once, each in a lane of a vector.

`features` and the bots look at every way to end a turn, in these steps:

    while actions:
        legs, actions = try_legs(rules, state, actions)
        for piece in later_movers(rules, state, legs):
            start, directions = ways_on(rules, state, legs, piece)
            while is_any(directions):
                last, is_open, directions = try_second_leg(rules, state, legs, start, directions)
"""

from typing import NamedTuple

from gravity_env.engine.compiler import Record, inlined
from gravity_env.engine.intrinsics import LANES, lowest_bit
from gravity_env.engine.vectors import (
    Numbers,
    Vector,
    in_every_lane,
    lane_numbers,
    last_lane,
    lowest_members,
    where,
)
from gravity_env.games.gaining_gravity.rules import (
    Landing,
    after_leg,
    at_rest,
    die_of,
    landing,
    open_directions,
    piece_of,
    second_movers,
    tilt,
)


class Legs(NamedTuple):
    """Up to eight legal legs of one piece. Spare lanes repeat the first."""

    piece: int
    choice: Vector  # the action, less 16 * piece
    start: Landing
    landing: Landing
    next_face: Vector  # that of the other die, or 0 where the turn or the set is over


@inlined
def try_legs(rules: Record, state: Record, actions: int) -> tuple[Legs, int]:
    """Work out the legs of the first few of a bit set of actions, and return the other actions."""
    piece = piece_of(rules, lowest_bit(actions))
    choices = actions >> 16 * piece & 0xFFFF
    left = in_every_lane(choices)  # each lane drops as many members as there are before it
    for dropped in range(LANES - 1):
        left = where(lane_numbers() > dropped, left & left - 1, left)
    choice = lowest_members(where(left, left, choices))
    tried = choices ^ last_lane(left & left - 1)

    start = in_every_lane(at_rest(rules, state, piece))
    face = where(die_of(choice), state.dice[1], state.dice[0])
    leg = landing(rules, state, start, face, choice & 7)
    next_face = where(leg.knock | leg.home, 0, state.dice[0] + state.dice[1] - face)
    return Legs(piece, choice, start, leg, next_face), actions ^ tried << 16 * piece


@inlined
def later_movers(rules: Record, state: Record, legs: Legs) -> range:
    """The pieces that may move after `legs`: none, if those use the last die."""
    return second_movers(rules, legs.piece) if state.dice[0] and state.dice[1] else range(0, 0)


@inlined
def ways_on(rules: Record, state: Record, legs: Legs, piece: int) -> tuple[Landing, Vector]:
    """How a piece stands after each of `legs`, and the directions in which it can go on."""
    start = after_leg(rules, state, piece, legs.piece, legs.landing)
    return start, open_directions(rules, state, piece, legs.next_face, legs.piece, legs.landing)


@inlined
def try_second_leg(
    rules: Record, state: Record, legs: Legs, start: Landing, directions: Vector
) -> tuple[Landing, Vector, Vector]:
    """The leg in each lane's first direction, whether the lane has one, and the other directions.

    In a lane with no direction the piece stays where it is, so that it never leaves the board.
    """
    is_open = directions != 0
    face = where(is_open, legs.next_face, 0)
    last = landing(rules, state, start, face, lowest_members(directions) & 7)
    return last, is_open, directions & directions - 1


@inlined
def result(rules: Record, leg: Landing) -> Numbers:
    """1 if a turn that ends with this leg wins the set, -1 if it loses it, else 0."""
    return where(leg.knock | leg.home, 1, tilt(rules, leg.moment))
