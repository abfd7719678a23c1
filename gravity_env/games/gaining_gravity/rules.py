"""The rules of Gaining Gravity. They throw no dice: a throw comes in as an outcome.

`begin_turn` and `play_leg` know one set only and no cap, which is the game that bots search.
`apply` builds the match on them. An action is 16 * piece + 8 * die + direction.
"""

from typing import NamedTuple

from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import CHANCE, DECISION, NOBODY, TRUNCATED, WON
from gravity_env.engine.intrinsics import clone, lowest_bit, overwrite
from gravity_env.engine.levels import is_level_due, place_of
from gravity_env.games.gaining_gravity.levels import LEVEL_PREY
from gravity_env.games.gaining_gravity.records import (
    HOME,
    KNOCK,
    RULES,
    STATE,
    TILT,
    in_group,
    layout_of,
    pieces,
    prey_groups,
)


class Landing(NamedTuple):
    """What a leg would do."""

    piece: int
    square: int
    taken: int  # the weight of the prey picked up, or 0
    banked: int  # the weight unloaded, or 0
    load: int  # the weight carried afterwards
    moment: int  # afterwards, toward the mover's half
    knock: bool
    home: bool


@inlined
def side(player: int) -> int:
    """The sign of a player's half."""
    return 1 - 2 * player


@inlined
def rival_square(rules: Record, state: Record, piece: int) -> int:
    """Where an opposing piece stands, from the mover's seat."""
    return rules.last_square - state.square[1 - state.mover, piece]


@inlined
def blue_line(rules: Record, place: int) -> int:
    """The line of a player's blue square number `place`: line 6 fills first."""
    return 6 if place < rules.width else 7


@inlined
def tilt(rules: Record, moment: int) -> int:
    """The sign of a moment that the counterweight cannot level, or 0."""
    return (moment > rules.limit) - (moment < -rules.limit)


@inlined
def onto_rival_prey(rules: Record, state: Record, square: int) -> int:
    """The mover's legs from `square` that end on a prey of the rival's."""
    lying, legs = int64(state.lying[1 - state.mover]), 0
    if rules.num_levels:  # no table holds the sums
        layout = layout_of(rules, state)
        for prey in range(LEVEL_PREY):
            there = rules.last_square - layout.prey_square[prey]
            legs |= (lying >> prey & 1) << rules.leg_between[square, there]
        return legs
    for group in range(prey_groups(rules)):
        legs |= rules.onto_rival_prey[group, in_group(lying, group), square]
    return legs


@inlined
def open_legs(rules: Record, state: Record, piece: int, square: int, load: int) -> int:
    """The legs, by any face, that the mover's piece could make were it on `square` with `load`."""
    mover, rival = state.mover, 1 - state.mover
    blocked = onto_rival_prey(rules, state, square)
    for other in range(pieces(rules)):
        if other != piece:
            blocked |= 1 << rules.leg_between[square, state.square[mover, other]]
        too_heavy = state.load[rival, other] >= load
        blocked |= too_heavy << rules.leg_between[square, rival_square(rules, state, other)]
    return rules.on_board[square] & ~blocked


@inlined
def as_actions(state: Record, piece: int, die: int, legs: int) -> int:
    """Those of a piece's `legs` that die number `die` allows, as a bit set of actions."""
    return (legs >> 8 * state.dice[die] & 0xFF) << 16 * piece + 8 * die


@inlined
def second_legs(rules: Record, state: Record, die: int) -> int:
    """The legal actions when only die number `die` is left."""
    actions = 0
    for piece in range(pieces(rules)):
        if piece == state.moved_piece or rules.split_dice:
            square, load = state.square[state.mover, piece], state.load[state.mover, piece]
            actions |= as_actions(state, piece, die, open_legs(rules, state, piece, square, load))
    return actions


@inlined
def moment_when_banked(rules: Record, state: Record, piece: int, taken: int) -> int:
    """The moment on the blue squares of all that a piece carries, and of a prey just taken."""
    mover = state.mover
    first, count = state.banked_count[mover], state.carried_count[mover, piece]
    moment = 6 * state.load[mover, piece] + taken * blue_line(rules, first + count)
    while count and first + count > rules.width:  # the newest go on to line 7
        count -= 1
        moment += state.carried[mover, piece, count]
    return moment


@inlined
def landing(rules: Record, state: Record, action: int) -> Landing:
    """Work out a leg without making it."""
    mover, piece, layout = state.mover, action >> 4, layout_of(rules, state)
    start, load = state.square[mover, piece], state.load[mover, piece]
    square = rules.target[start, state.dice[action >> 3 & 1], action & 7]
    line = rules.line[square]
    knock = False
    for other in range(pieces(rules)):
        knock |= square == rival_square(rules, state, other)
    taken = layout.prey_weight[square] * (state.lying[mover] & layout.prey_bit[square] != 0)
    # `&` and `*` in place of branches, which random dice would make the processor mispredict.
    unloads = ((line >= 0) | (not rules.carry)) & (not knock)
    banked = (load + taken) * unloads
    moment = side(mover) * state.moment + (rules.piece_weight + load) * (line - rules.line[start])
    moment += unloads * moment_when_banked(rules, state, piece, taken) - banked * line
    gathered = state.banked_count[mover] + state.carried_count[mover, piece] + (taken > 0)
    home = unloads & (gathered == rules.prey)
    return Landing(piece, int64(square), taken, banked, load + taken - banked, moment, knock, home)


@inlined
def move_piece(rules: Record, state: Record, action: int, leg: Landing) -> None:
    """Make a leg on the board, and use up its die."""
    mover, piece = state.mover, leg.piece
    state.square[mover, piece], state.load[mover, piece] = leg.square, leg.load
    state.moment = side(mover) * leg.moment
    state.dice[action >> 3 & 1] = 0
    state.moved_piece = piece
    if leg.taken:
        state.lying[mover] &= ~layout_of(rules, state).prey_bit[leg.square]
        state.carried[mover, piece, state.carried_count[mover, piece]] = leg.taken
        state.carried_count[mover, piece] += 1
    if leg.banked:
        for prey in range(state.carried_count[mover, piece]):
            state.banked[mover, state.banked_count[mover]] = state.carried[mover, piece, prey]
            state.banked_count[mover] += 1
            state.carried[mover, piece, prey] = 0
        state.carried_count[mover, piece] = 0


@inlined
def other_die(action: int) -> int:
    return 1 - (action >> 3 & 1)


@compiled
def is_complete(rules: Record, state: Record, action: int) -> bool:
    """Whether a first leg wins at once or leaves a leg for the other die."""
    leg = landing(rules, state, action)
    if leg.knock or leg.home:
        return True
    if not rules.split_dice:  # only this piece matters, which spares a copy of the state
        legs = open_legs(rules, state, leg.piece, leg.square, leg.load)
        return as_actions(state, leg.piece, other_die(action), legs) != 0
    after = clone(state)
    move_piece(rules, after, action, leg)
    return second_legs(rules, after, other_die(action)) != 0


@compiled
def first_legs(rules: Record, state: Record) -> int:
    """The legal actions of a fresh throw: the complete first legs, if there are any."""
    offered = roomy = 0
    for piece in range(pieces(rules)):
        square = state.square[state.mover, piece]
        legs = open_legs(rules, state, piece, square, state.load[state.mover, piece])
        for die in range(2):
            allowed = die == 0 or state.dice[0] != state.dice[1]
            offered |= allowed * as_actions(state, piece, die, legs)
            roomy |= as_actions(state, piece, die, rules.roomy[square, state.dice[1 - die]])
    complete, rest = offered & roomy, offered & ~roomy
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        complete |= is_complete(rules, state, action) << action
    return complete if complete else offered


@inlined
def end_turn(state: Record, winner: int, reason: int) -> None:
    state.legal = state.dice[0] = state.dice[1] = 0
    state.moved_piece = NOBODY
    state.turn += 1
    if winner == NOBODY:
        state.phase, state.mover = CHANCE, 1 - state.mover
    else:
        state.phase, state.winner, state.reason = WON, winner, reason


@inlined
def begin_turn(rules: Record, state: Record, one: int, other: int) -> None:
    """Give the mover a throw. With no leg to make, the turn passes."""
    state.dice[0], state.dice[1] = max(one, other), min(one, other)
    state.phase, state.legal = DECISION, first_legs(rules, state)
    if not state.legal:
        end_turn(state, NOBODY, 0)


@compiled
def play_leg(rules: Record, state: Record, action: int) -> None:
    """Make a legal leg, and end the turn or the set if that is due."""
    leg, mover = landing(rules, state, action), int64(state.mover)
    move_piece(rules, state, action, leg)
    if leg.knock or leg.home:
        end_turn(state, mover, KNOCK if leg.knock else HOME)
        return
    left = other_die(action)
    state.legal = second_legs(rules, state, left) if state.dice[left] else 0
    if not state.legal:
        heavy = tilt(rules, leg.moment)
        end_turn(state, NOBODY if heavy == 0 else mover if heavy > 0 else 1 - mover, TILT)


@compiled
def set_up(rules: Record, state: Record, level: int) -> None:
    """Clear the board and the score, and lay out the level that has this place."""
    overwrite(state, rules.initial)
    state.level = level
    for piece in range(pieces(rules)):
        state.square[0, piece] = state.square[1, piece] = layout_of(rules, state).start[piece]


@inlined
def score_set(rules: Record, state: Record) -> None:
    """Count a won set. Unless that ends the match, its loser starts the next from the layout."""
    winner = state.winner
    state.sets[winner] += 1
    if state.sets[winner] < rules.sets_to_win:
        sets = state.sets[0], state.sets[1]
        set_up(rules, state, int64(state.level))
        state.sets[0], state.sets[1] = sets
        state.mover = 1 - winner


@inlined
def play_within_set(rules: Record, state: Record, move: int) -> None:
    """Apply an action, a level's number, or a throw written as two digits."""
    if state.phase == DECISION:
        play_leg(rules, state, move)
    elif is_level_due(rules, state):
        set_up(rules, state, place_of(rules, move))
    else:
        one, other = move // 10, move % 10
        if state.mover == NOBODY:  # the opening: player 0 threw one die, and player 1 the other
            state.mover = 0 if one > other else 1
        begin_turn(rules, state, one, other)


@routine(RULES, STATE, int64)
def apply(rules: Record, state: Record, move: int) -> int:
    play_within_set(rules, state, move)
    if state.phase == WON:
        score_set(rules, state)
    elif state.turn >= rules.max_turns:
        state.phase = TRUNCATED
    return 0


@inlined
def weigh(rules: Record, state: Record, player: int) -> int:
    """The moment of all that a player owns, toward its own half."""
    moment, layout = 0, layout_of(rules, state)
    for piece in range(pieces(rules)):
        weight = rules.piece_weight + state.load[player, piece]
        moment += weight * rules.line[state.square[player, piece]]
    for prey in range(rules.prey):
        square = layout.prey_square[prey]
        lies = state.lying[player] >> prey & 1
        moment += lies * layout.prey_weight[square] * rules.line[square]
        moment += state.banked[player, prey] * blue_line(rules, prey)
    return moment


@routine(RULES, STATE, int64)
def resume(rules: Record, state: Record, _: int) -> int:
    """Work out the moment and the legal actions of a position that was read in."""
    state.moment = weigh(rules, state, 0) - weigh(rules, state, 1)
    if state.phase == DECISION and state.moved_piece == NOBODY:
        state.legal = first_legs(rules, state)
    elif state.phase == DECISION:
        state.legal = second_legs(rules, state, 0 if state.dice[0] else 1)
    return 0
