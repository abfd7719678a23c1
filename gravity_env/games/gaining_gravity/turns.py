"""Trying out the rest of a turn for eight actions at once, each in a lane of a vector.

`features` and the bots look at every way to end a turn, in these steps:

    while actions:
        legs, actions = try_legs(rules, state, actions)
        for piece in next_pieces(rules, state, legs):
            start, directions = second_leg_starts(rules, state, legs, piece)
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
from gravity_env.games.gaining_gravity.records import ACTIONS_PER_PIECE
from gravity_env.games.gaining_gravity.rules import (
    Landing,
    after_leg,
    at_rest,
    die_of,
    landing,
    open_directions,
    piece_of,
    second_leg_pieces,
    tilt,
)

ONE_PIECE = 0xFFFF  # all the actions of piece 0, as a bit set


class Legs(NamedTuple):
    """Up to eight legal legs of one piece, one in each lane. Spare lanes repeat the first."""

    piece: int
    choice: Vector  # the action without its piece: 8 * die + direction
    start: Landing  # the piece before the leg
    landing: Landing  # the piece after the leg
    next_face: Vector  # the face of the other die, or 0 where the turn or the set is over


@inlined
def try_legs(rules: Record, state: Record, actions: int) -> tuple[Legs, int]:
    """Work out the legs of the first few actions in a bit set. Returns those and the other actions.

    The first few are up to eight actions of one piece.
    """
    piece = piece_of(rules, lowest_bit(actions))
    choices = (actions >> (ACTIONS_PER_PIECE * piece)) & ONE_PIECE

    # Lane n drops the n lowest choices, and takes the lowest one that remains.
    remaining = in_every_lane(choices)
    for dropped in range(LANES - 1):
        remaining = where(lane_numbers() > dropped, remaining & (remaining - 1), remaining)
    choice = lowest_members(where(remaining, remaining, choices))
    tried = choices ^ last_lane(remaining & (remaining - 1))

    start = in_every_lane(at_rest(rules, state, piece))
    face = where(die_of(choice), state.dice[1], state.dice[0])
    direction = choice & 7
    leg = landing(rules, state, start, face, direction)
    next_face = where(leg.knock | leg.home, 0, state.dice[0] + state.dice[1] - face)
    legs = Legs(piece, choice, start, leg, next_face)
    return legs, actions ^ (tried << (ACTIONS_PER_PIECE * piece))


@inlined
def next_pieces(rules: Record, state: Record, legs: Legs) -> range:
    """The pieces that may move after `legs`: none, if those use the last die."""
    return second_leg_pieces(rules, legs.piece) if state.dice[0] and state.dice[1] else range(0, 0)


@inlined
def second_leg_starts(
    rules: Record, state: Record, legs: Legs, piece: int
) -> tuple[Landing, Vector]:
    """How a piece stands after each of `legs`, and the directions in which it can go on."""
    start = after_leg(rules, state, piece, legs.piece, legs.landing)
    directions = open_directions(rules, state, piece, legs.next_face, legs.piece, legs.landing)
    return start, directions


@inlined
def try_second_leg(
    rules: Record, state: Record, legs: Legs, start: Landing, directions: Vector
) -> tuple[Landing, Vector, Vector]:
    """Work out the second leg in each lane's first direction.

    Returns the legs, whether each lane had a direction, and the directions that remain. In a lane
    with no direction the piece stays where it is, so that it never leaves the board.
    """
    is_open = directions != 0
    face = where(is_open, legs.next_face, 0)
    direction = lowest_members(directions) & 7  # an empty set gives 32, and so direction 0
    last = landing(rules, state, start, face, direction)
    return last, is_open, directions & (directions - 1)


@inlined
def turn_result(rules: Record, leg: Landing) -> Numbers:
    """1 if a turn that ends with this leg wins the set, -1 if it loses the set, else 0."""
    return where(leg.knock | leg.home, 1, tilt(rules, leg.moment))
