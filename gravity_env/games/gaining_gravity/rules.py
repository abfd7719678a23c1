"""The rules of Gaining Gravity. They throw no dice: a throw comes in as an outcome.

`begin_turn` and `play_leg` know one set only and no cap, which is the game that bots search.
`apply` builds the match on them. An action is 16 * piece + 8 * die + direction.

A function that takes `Numbers` works out one leg, or with vectors eight legs at once. In place of
`if` it has `where`, which also spares the branches that random dice make a processor mispredict.
"""

from typing import NamedTuple

from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import CHANCE, DECISION, NOBODY, TRUNCATED, WON
from gravity_env.engine.intrinsics import lowest_bit, overwrite
from gravity_env.engine.levels import is_level_due, place_of
from gravity_env.engine.vector_memory import look_up
from gravity_env.engine.vectors import Numbers, is_any, where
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
    """How things stand for the mover after a leg of one of its pieces, and what the leg did."""

    square: Numbers
    line: Numbers
    load: Numbers  # the weight that the piece carries
    carried_count: Numbers
    blue_moment: Numbers  # the moment that the load would have on the blue squares
    lying: Numbers
    banked_count: Numbers
    moment: Numbers  # toward the mover's half
    taken: Numbers  # the weight of the prey picked up, or 0
    banked: Numbers  # the weight unloaded, or 0
    knock: Numbers
    home: Numbers


@inlined
def side(player: int) -> int:
    """The sign of a player's half."""
    return 1 - 2 * player


@inlined
def rival_square(rules: Record, state: Record, piece: int) -> int:
    """Where an opposing piece stands, from the mover's seat."""
    return rules.last_square - state.square[1 - state.mover, piece]


@inlined
def is_on_rival(rules: Record, state: Record, square: Numbers) -> Numbers:
    found = 0
    for piece in range(pieces(rules)):
        found |= square == rival_square(rules, state, piece)
    return found


@inlined
def weight_of(rules: Record, layout: Record, prey: Numbers) -> Numbers:
    """The weight of the one prey in a bit set, or 0 if the set is empty."""
    weight = where(prey, 1, 0)
    for lighter in range(1, rules.heaviest_prey):
        weight += prey & layout.heavier[lighter] != 0
    return weight


@inlined
def blue_line(rules: Record, place: Numbers) -> Numbers:
    """The line of a player's blue square number `place`: line 6 fills first."""
    return 6 + (place >= rules.width)


@inlined
def tilt(rules: Record, moment: Numbers) -> Numbers:
    """The sign of a moment that the counterweight cannot level, or 0."""
    return (moment > rules.limit) - (moment < -rules.limit)


@inlined
def blue_moment(rules: Record, state: Record, piece: int, banked_count: Numbers) -> Numbers:
    """The moment on the blue squares of all that a piece carries, if so many are filled."""
    mover = state.mover
    moment, count = 6 * state.load[mover, piece], int64(state.carried_count[mover, piece])
    while count and is_any(banked_count + count > rules.width):  # the newest go on to line 7
        count -= 1
        moment += state.carried[mover, piece, count] * (banked_count + count >= rules.width)
    return moment


@inlined
def at_rest(rules: Record, state: Record, piece: int) -> Landing:
    """One of the mover's pieces as it stands, in the form of a leg that did nothing."""
    mover = state.mover
    square, banked_count = int64(state.square[mover, piece]), int64(state.banked_count[mover])
    return Landing(
        square=square,
        line=int64(rules.line[square]),
        load=int64(state.load[mover, piece]),
        carried_count=int64(state.carried_count[mover, piece]),
        blue_moment=blue_moment(rules, state, piece, banked_count),
        lying=int64(state.lying[mover]),
        banked_count=banked_count,
        moment=side(mover) * state.moment,
        taken=0,
        banked=0,
        knock=0,
        home=0,
    )


@inlined
def after_leg(rules: Record, state: Record, piece: int, moved: int, leg: Landing) -> Landing:
    """One of the mover's pieces as it would stand, had the piece `moved` made `leg`."""
    still = at_rest(rules, state, piece)
    bystander = Landing(
        square=still.square,
        line=still.line,
        load=still.load,
        carried_count=still.carried_count,
        blue_moment=blue_moment(rules, state, piece, leg.banked_count),
        lying=leg.lying,
        banked_count=leg.banked_count,
        moment=leg.moment,
        taken=0,
        banked=0,
        knock=0,
        home=0,
    )
    return where(piece == moved, leg, bystander)


@inlined
def landing(
    rules: Record, state: Record, start: Landing, face: Numbers, direction: Numbers
) -> Landing:
    """Work out a leg of the mover's without making it."""
    layout = layout_of(rules, state)
    square = start.square + face * look_up(rules.square_step, direction)
    lines_crossed = face * look_up(rules.line_step, direction)
    line = start.line + lines_crossed
    knock = is_on_rival(rules, state, square)

    prey = start.lying & look_up(layout.prey_bit, square)
    taken = weight_of(rules, layout, prey)
    load = start.load + taken
    count = start.carried_count + (prey != 0)
    on_blue = start.blue_moment + taken * blue_line(rules, start.banked_count + start.carried_count)

    unloads = ((line >= 0) | (not rules.carry)) & (knock == 0)
    banked_count = start.banked_count + where(unloads, count, 0)
    moment = start.moment + (rules.piece_weight + start.load) * lines_crossed
    return Landing(
        square=square,
        line=line,
        load=where(unloads, 0, load),
        carried_count=where(unloads, 0, count),
        blue_moment=where(unloads, 0, on_blue),
        lying=start.lying ^ prey,
        banked_count=banked_count,
        moment=moment + where(unloads, on_blue - load * line, 0),
        taken=taken,
        banked=where(unloads, load, 0),
        knock=knock,
        home=where(banked_count == rules.prey, 1, 0),
    )


@inlined
def direction_to(rules: Record, square: Numbers, face: Numbers, there: Numbers) -> Numbers:
    """The direction in which a leg of `face` goes from `square` to `there`, as a bit set."""
    leg = look_up(rules.leg_between, square, there)
    return where(leg >> 3 == face, 1 << (leg & 7), 0)


@inlined
def onto_rival_prey(rules: Record, state: Record, square: Numbers, face: Numbers) -> Numbers:
    """The directions in which the mover's leg from `square` ends on a prey of the rival's."""
    lying, directions = int64(state.lying[1 - state.mover]), 0
    if rules.num_levels:  # no table holds the sums
        layout = layout_of(rules, state)
        for prey in range(LEVEL_PREY):
            there = rules.last_square - layout.prey_square[prey]
            directions |= where(lying >> prey & 1, direction_to(rules, square, face, there), 0)
    else:
        for group in range(prey_groups(rules)):
            directions |= look_up(
                rules.onto_rival_prey, group, in_group(lying, group), square, face
            )
    return directions


@inlined
def open_directions(
    rules: Record, state: Record, piece: int, face: Numbers, moved: int, leg: Landing
) -> Numbers:
    """The directions in which a piece could go by `face`, had the piece `moved` made `leg`."""
    mover, rival = state.mover, 1 - state.mover
    square = where(piece == moved, leg.square, state.square[mover, piece])
    load = where(piece == moved, leg.load, state.load[mover, piece])
    blocked = onto_rival_prey(rules, state, square, face)
    for other in range(pieces(rules)):
        if other != piece:
            friend = where(other == moved, leg.square, state.square[mover, other])
            blocked |= direction_to(rules, square, face, friend)
        onto_rival = direction_to(rules, square, face, rival_square(rules, state, other))
        blocked |= where(state.load[rival, other] >= load, onto_rival, 0)
    return look_up(rules.on_board, square, face) & (blocked ^ 0xFF)


@inlined
def second_movers(rules: Record, moved: int) -> range:
    """The pieces that may make the second leg, when the piece `moved` made the first."""
    return range(0, pieces(rules)) if rules.split_dice else range(moved, moved + 1)


@inlined
def piece_of(rules: Record, action: int) -> int:
    """The bound tells the compiler that a game with one piece has no other."""
    return min(action >> 4 & 3, pieces(rules) - 1)


@inlined
def die_of(action: Numbers) -> Numbers:
    return action >> 3 & 1


@inlined
def landing_of(rules: Record, state: Record, action: int) -> Landing:
    """Work out the leg that an action stands for."""
    start = at_rest(rules, state, piece_of(rules, action))
    return landing(rules, state, start, int64(state.dice[die_of(action)]), action & 7)


@inlined
def open_actions(rules: Record, state: Record, piece: int, die: int) -> int:
    """A piece's legs by die number `die`, as a bit set of actions."""
    still = at_rest(rules, state, piece)
    directions = open_directions(rules, state, piece, int64(state.dice[die]), piece, still)
    return directions << 16 * piece + 8 * die


@inlined
def second_legs(rules: Record, state: Record, die: int) -> int:
    """The legal actions when only die number `die` is left."""
    actions = 0
    for piece in range(pieces(rules)):
        if piece == state.moved_piece or rules.split_dice:
            actions |= open_actions(rules, state, piece, die)
    return actions


@inlined
def is_complete(rules: Record, state: Record, action: int) -> bool:
    """Whether a first leg wins at once or leaves a leg for the other die."""
    moved, leg = piece_of(rules, action), landing_of(rules, state, action)
    face = int64(state.dice[1 - die_of(action)])
    ways_on = leg.knock | leg.home
    for piece in second_movers(rules, moved):
        ways_on |= open_directions(rules, state, piece, face, moved, leg)
    return ways_on != 0


@compiled
def first_legs(rules: Record, state: Record) -> int:
    """The legal actions of a fresh throw: the complete first legs, if there are any."""
    offered = roomy = 0
    for piece in range(pieces(rules)):
        square = state.square[state.mover, piece]
        for die in range(2):
            allowed = die == 0 or state.dice[0] != state.dice[1]
            offered |= allowed * open_actions(rules, state, piece, die)
            with_room = int64(rules.roomy[square, state.dice[1 - die], state.dice[die]])
            roomy |= with_room << 16 * piece + 8 * die
    complete, rest = offered & roomy, offered & ~roomy
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        complete |= is_complete(rules, state, action) << action
    return complete if complete else offered


@inlined
def move_piece(rules: Record, state: Record, action: int, leg: Landing) -> None:
    """Make a leg on the board, and use up its die."""
    mover, piece = state.mover, piece_of(rules, action)
    state.square[mover, piece], state.load[mover, piece] = leg.square, leg.load
    state.moment = side(mover) * leg.moment
    state.dice[die_of(action)] = 0
    state.moved_piece = piece
    if leg.taken:
        state.lying[mover] = leg.lying
        state.carried[mover, piece, state.carried_count[mover, piece]] = leg.taken
        state.carried_count[mover, piece] += 1
    if leg.banked:
        for prey in range(state.carried_count[mover, piece]):
            state.banked[mover, state.banked_count[mover]] = state.carried[mover, piece, prey]
            state.banked_count[mover] += 1
            state.carried[mover, piece, prey] = 0
        state.carried_count[mover, piece] = 0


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
    leg, mover = landing_of(rules, state, action), int64(state.mover)
    move_piece(rules, state, action, leg)
    if leg.knock or leg.home:
        end_turn(state, mover, KNOCK if leg.knock else HOME)
        return
    left = 1 - die_of(action)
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
def take_throw(rules: Record, state: Record, one: int, other: int) -> None:
    """Begin a turn. In the opening, player 0 threw one die and player 1 the other."""
    if state.mover == NOBODY:
        state.mover = 0 if one > other else 1
    begin_turn(rules, state, one, other)


@inlined
def play_within_set(rules: Record, state: Record, move: int) -> None:
    """Apply an action, a level's number, or a throw written as two digits."""
    if state.phase == DECISION:
        play_leg(rules, state, move)
    elif is_level_due(rules, state):
        set_up(rules, state, place_of(rules, move))
    else:
        take_throw(rules, state, move // 10, move % 10)


@inlined
def stop_at_cap(rules: Record, state: Record) -> None:
    if state.turn >= rules.max_turns:
        state.phase = TRUNCATED


@routine(RULES, STATE, int64)
def apply(rules: Record, state: Record, move: int) -> int:
    play_within_set(rules, state, move)
    if state.phase == WON:
        score_set(rules, state)
    else:
        stop_at_cap(rules, state)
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
