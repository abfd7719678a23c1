"""The rules of Gaining Gravity. They throw no dice: a throw comes in as an outcome.

Players carry weights (*prey*) home across a see-saw, whose rows are numbered *lines*. A turn is two
*legs*, one for each die. A player wins a *set* by landing on a lighter rival (a *knock*), by
bringing all its prey to its blue squares (*home*), or when the *moment* tips the board to its half
(a *tilt*). docs/gaining-gravity.md has the rules in full.

`begin_turn` and `play_leg` play a single set with no cap on its turns, which is the game that bots
search. `apply` builds the match on them. An action is 16 * piece + 8 * die + direction. To *bank*
prey is to unload it onto the blue squares.

A function that takes `Numbers` works out one leg from numbers, or eight legs at once from vectors.
In place of `if` it uses `where` and arithmetic on comparisons. Those work on vectors, and also
spare the processor the branches that random dice would make it mispredict.
"""

from typing import NamedTuple

from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined, routine
from gravity_env.engine.interface import CHANCE, DECISION, NOBODY, TRUNCATED, WON
from gravity_env.engine.intrinsics import lowest_bit, overwrite
from gravity_env.engine.levels import is_level_due, level_field
from gravity_env.engine.vector_memory import look_up
from gravity_env.engine.vectors import Numbers, is_any, where
from gravity_env.games.gaining_gravity.levels import LEVEL_PREY
from gravity_env.games.gaining_gravity.options import FIRST_BLUE_LINE
from gravity_env.games.gaining_gravity.records import (
    ACTIONS_PER_PIECE,
    DIRECTIONS,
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

ALL_DIRECTIONS = 0xFF  # as a bit set


class Landing(NamedTuple):
    """How things stand for the mover after a leg of one of its pieces, and what the leg did."""

    square: Numbers
    line: Numbers
    load: Numbers  # the weight that the piece carries
    carried_count: Numbers
    moment_if_banked: Numbers  # the moment that the load would have on the blue squares
    lying: Numbers  # a bit set of the mover's prey that still lie on the board
    banked_count: Numbers
    moment: Numbers  # toward the mover's half
    taken: Numbers  # the weight of the prey picked up, or 0
    banked: Numbers  # the weight unloaded, or 0
    knock: Numbers  # 1 if the leg ends on a rival piece, else 0
    home: Numbers  # 1 if all the mover's prey is now on blue squares, else 0


@inlined
def half_sign(player: int) -> int:
    """The sign of the lines of a player's half: +1 for player 0, and -1 for player 1."""
    return 1 - 2 * player


@inlined
def rival_square(rules: Record, state: Record, piece: int) -> int:
    """Where a rival piece stands, from the mover's seat.

    Each player numbers the squares from its own end, so the rival's numbers run backward.
    """
    return rules.last_square - state.square[1 - state.mover, piece]


@inlined
def is_on_rival(rules: Record, state: Record, square: Numbers) -> Numbers:
    """1 if a rival piece stands on the mover's `square`, else 0."""
    found = 0
    for piece in range(pieces(rules)):
        found |= square == rival_square(rules, state, piece)
    return found


@inlined
def weight_of(rules: Record, layout: Record, prey: Numbers) -> Numbers:
    """The weight of the one prey in a bit set, or 0 if the set is empty."""
    # `heavier[w]` holds the prey that weigh more than w, so each such set adds 1 to the weight.
    weight = where(prey, 1, 0)
    for lighter in range(1, rules.heaviest_prey):
        weight += (prey & layout.heavier[lighter]) != 0
    return weight


@inlined
def blue_line(rules: Record, place: Numbers) -> Numbers:
    """The line of a player's blue square number `place`: line 6 fills first, and then line 7."""
    return FIRST_BLUE_LINE + (place >= rules.width)


@inlined
def tilt(rules: Record, moment: Numbers) -> Numbers:
    """The sign of a moment that the counterweight cannot level, or 0 if the board levels."""
    return (moment > rules.limit) - (moment < -rules.limit)


@inlined
def moment_if_banked(rules: Record, state: Record, piece: int, banked_count: Numbers) -> Numbers:
    """The moment that a piece's load would have on the blue squares after `banked_count` prey."""
    mover = state.mover
    moment = FIRST_BLUE_LINE * state.load[mover, piece]

    # The newest prey may overflow onto line 7, where each counts its weight once more.
    count = int64(state.carried_count[mover, piece])
    while count and is_any(banked_count + count > rules.width):
        count -= 1
        moment += state.carried[mover, piece, count] * (banked_count + count >= rules.width)
    return moment


@inlined
def at_rest(rules: Record, state: Record, piece: int) -> Landing:
    """One of the mover's pieces as it stands, in the form of a leg that did nothing."""
    mover = state.mover
    square = int64(state.square[mover, piece])
    banked_count = int64(state.banked_count[mover])
    return Landing(
        square=square,
        line=int64(rules.line[square]),
        load=int64(state.load[mover, piece]),
        carried_count=int64(state.carried_count[mover, piece]),
        moment_if_banked=moment_if_banked(rules, state, piece, banked_count),
        lying=int64(state.lying[mover]),
        banked_count=banked_count,
        moment=half_sign(mover) * state.moment,
        taken=0,
        banked=0,
        knock=0,
        home=0,
    )


@inlined
def after_leg(rules: Record, state: Record, piece: int, moved_piece: int, leg: Landing) -> Landing:
    """One of the mover's pieces as it would stand, had `moved_piece` made `leg`."""
    before = at_rest(rules, state, piece)
    unmoved = Landing(
        square=before.square,
        line=before.line,
        load=before.load,
        carried_count=before.carried_count,
        moment_if_banked=moment_if_banked(rules, state, piece, leg.banked_count),
        lying=leg.lying,
        banked_count=leg.banked_count,
        moment=leg.moment,
        taken=0,
        banked=0,
        knock=0,
        home=0,
    )
    return where(piece == moved_piece, leg, unmoved)


@inlined
def landing(
    rules: Record, state: Record, start: Landing, face: Numbers, direction: Numbers
) -> Landing:
    """Work out the mover's leg of `face` squares from `start`, without changing the state."""
    layout = layout_of(rules, state)
    square = start.square + face * look_up(rules.square_step, direction)
    lines_crossed = face * look_up(rules.line_step, direction)
    line = start.line + lines_crossed
    knock = is_on_rival(rules, state, square)

    # The piece picks up any prey of its own that lies there.
    prey = start.lying & look_up(layout.prey_bit, square)
    taken = weight_of(rules, layout, prey)
    load = start.load + taken
    carried_count = start.carried_count + (prey != 0)
    line_for_prey = blue_line(rules, start.banked_count + start.carried_count)
    moment_on_blue = start.moment_if_banked + taken * line_for_prey

    # A piece unloads on line 0 or its own half, and without `carry` it unloads anywhere.
    # A knock ends the set before any unloading.
    unloads = ((line >= 0) | (not rules.carry)) & (knock == 0)
    banked_count = start.banked_count + where(unloads, carried_count, 0)

    # Picking up leaves the moment as it is, since the prey stays on its line.
    moment = start.moment + (rules.piece_weight + start.load) * lines_crossed
    return Landing(
        square=square,
        line=line,
        load=where(unloads, 0, load),
        carried_count=where(unloads, 0, carried_count),
        moment_if_banked=where(unloads, 0, moment_on_blue),
        lying=start.lying ^ prey,
        banked_count=banked_count,
        moment=moment + where(unloads, moment_on_blue - load * line, 0),
        taken=taken,
        banked=where(unloads, load, 0),
        knock=knock,
        home=where(banked_count == rules.prey, 1, 0),
    )


@inlined
def direction_to(rules: Record, square: Numbers, face: Numbers, target: Numbers) -> Numbers:
    """A bit set of the direction, if any, in which a leg of `face` joins `square` to `target`."""
    leg = look_up(rules.leg_between, square, target)  # 8 * face + direction
    return where((leg >> 3) == face, 1 << (leg & 7), 0)


@inlined
def onto_rival_prey(rules: Record, state: Record, square: Numbers, face: Numbers) -> Numbers:
    """A bit set of the directions in which the mover's leg from `square` ends on rival prey."""
    lying = int64(state.lying[1 - state.mover])
    directions = 0
    if rules.num_levels:  # `rules.onto_rival_prey` is worked out for one layout only
        layout = layout_of(rules, state)
        for prey in range(LEVEL_PREY):
            target = rules.last_square - layout.prey_square[prey]
            is_lying = (lying >> prey) & 1
            directions |= where(is_lying, direction_to(rules, square, face, target), 0)
    else:
        for group in range(prey_groups(rules)):
            subset = in_group(lying, group)
            directions |= look_up(rules.onto_rival_prey, group, subset, square, face)
    return directions


@inlined
def open_directions(
    rules: Record, state: Record, piece: int, face: Numbers, moved_piece: int, leg: Landing
) -> Numbers:
    """The directions, as a bit set, in which `piece` could go had `moved_piece` made `leg`.

    A leg may not end off the board, on rival prey, on another of the mover's pieces, or on a rival
    piece that is at least as heavy.
    """
    mover, rival = state.mover, 1 - state.mover
    square = where(piece == moved_piece, leg.square, state.square[mover, piece])
    load = where(piece == moved_piece, leg.load, state.load[mover, piece])

    blocked = onto_rival_prey(rules, state, square, face)
    for other in range(pieces(rules)):
        if other != piece:
            own_square = where(other == moved_piece, leg.square, state.square[mover, other])
            blocked |= direction_to(rules, square, face, own_square)
        onto_rival = direction_to(rules, square, face, rival_square(rules, state, other))
        blocked |= where(state.load[rival, other] >= load, onto_rival, 0)
    return look_up(rules.on_board, square, face) & (blocked ^ ALL_DIRECTIONS)


@inlined
def second_leg_pieces(rules: Record, moved_piece: int) -> range:
    """The pieces that may make the second leg, when `moved_piece` made the first."""
    return range(0, pieces(rules)) if rules.split_dice else range(moved_piece, moved_piece + 1)


@inlined
def piece_of(rules: Record, action: int) -> int:
    """The piece that an action moves. The bound tells the compiler when there is only piece 0."""
    return min((action >> 4) & 3, pieces(rules) - 1)


@inlined
def die_of(action: Numbers) -> Numbers:
    """The die that an action uses: 0 for the higher, and 1 for the lower."""
    return (action >> 3) & 1


@inlined
def landing_of(rules: Record, state: Record, action: int) -> Landing:
    """Work out the leg that an action stands for."""
    start = at_rest(rules, state, piece_of(rules, action))
    face = int64(state.dice[die_of(action)])
    direction = action & 7
    return landing(rules, state, start, face, direction)


@inlined
def open_actions(rules: Record, state: Record, piece: int, die: int) -> int:
    """The legs that a piece can make with die number `die`, as a bit set of actions."""
    no_leg = at_rest(rules, state, piece)
    directions = open_directions(rules, state, piece, int64(state.dice[die]), piece, no_leg)
    return directions << (ACTIONS_PER_PIECE * piece + DIRECTIONS * die)


@inlined
def second_legs(rules: Record, state: Record, die: int) -> int:
    """The legal actions when only die number `die` is left."""
    actions = 0
    for piece in range(pieces(rules)):
        if piece == state.moved_piece or rules.split_dice:
            actions |= open_actions(rules, state, piece, die)
    return actions


@inlined
def wins_or_allows_second_leg(rules: Record, state: Record, action: int) -> bool:
    """Whether a first leg wins at once or leaves a leg for the other die."""
    moved_piece = piece_of(rules, action)
    leg = landing_of(rules, state, action)
    other_face = int64(state.dice[1 - die_of(action)])

    completions = leg.knock | leg.home
    for piece in second_leg_pieces(rules, moved_piece):
        completions |= open_directions(rules, state, piece, other_face, moved_piece, leg)
    return completions != 0


@compiled
def first_legs(rules: Record, state: Record) -> int:
    """The legal actions of a fresh throw.

    Both dice must be used if they can be, as in backgammon. So the legal first legs are the
    *complete* ones, which win at once or leave a second leg, or all of them if none is complete.
    """
    possible = 0
    sure_of_second_leg = 0
    for piece in range(pieces(rules)):
        square = state.square[state.mover, piece]
        for die in range(2):
            # Equal dice offer their first leg on die 0 only. Multiplying spares a branch.
            is_offered = die == 0 or state.dice[0] != state.dice[1]
            possible |= is_offered * open_actions(rules, state, piece, die)
            directions = int64(
                rules.sure_of_second_leg[square, state.dice[1 - die], state.dice[die]]
            )
            sure_of_second_leg |= directions << (ACTIONS_PER_PIECE * piece + DIRECTIONS * die)

    # Only the legs that the table leaves in doubt have to be tried out.
    complete = possible & sure_of_second_leg
    in_doubt = possible & ~sure_of_second_leg
    while in_doubt:
        action = lowest_bit(in_doubt)
        in_doubt &= in_doubt - 1
        complete |= wins_or_allows_second_leg(rules, state, action) << action
    return complete if complete else possible


@inlined
def move_piece(rules: Record, state: Record, action: int, leg: Landing) -> None:
    """Make a leg on the board, and use up its die."""
    mover = state.mover
    piece = piece_of(rules, action)
    state.square[mover, piece] = leg.square
    state.load[mover, piece] = leg.load
    state.moment = half_sign(mover) * leg.moment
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
    """End the set with a winner, or hand the dice to the rival if `winner` is NOBODY."""
    state.legal = 0
    state.dice[0] = state.dice[1] = 0
    state.moved_piece = NOBODY
    state.turn += 1
    if winner == NOBODY:
        state.phase = CHANCE
        state.mover = 1 - state.mover
    else:
        state.phase = WON
        state.winner = winner
        state.reason = reason


@inlined
def begin_turn(rules: Record, state: Record, one: int, other: int) -> None:
    """Give the mover a throw of two faces. With no leg to make, the turn passes."""
    state.dice[0], state.dice[1] = max(one, other), min(one, other)
    state.legal = first_legs(rules, state)
    state.phase = DECISION
    if not state.legal:
        end_turn(state, NOBODY, 0)  # with no winner, the reason is not read


@compiled
def play_leg(rules: Record, state: Record, action: int) -> None:
    """Make a legal leg, and end the turn or the set if that is due."""
    leg = landing_of(rules, state, action)
    mover = int64(state.mover)
    move_piece(rules, state, action, leg)
    if leg.knock or leg.home:
        end_turn(state, mover, KNOCK if leg.knock else HOME)
        return

    other_die = 1 - die_of(action)
    state.legal = second_legs(rules, state, other_die) if state.dice[other_die] else 0
    if not state.legal:
        # A tilt wins for the owner of the heavy half, whoever moved.
        heavy_half = tilt(rules, leg.moment)
        if heavy_half == 0:
            winner = NOBODY
        elif heavy_half > 0:
            winner = mover
        else:
            winner = 1 - mover
        end_turn(state, winner, TILT)


@compiled
def set_up(rules: Record, state: Record, level: int) -> None:
    """Clear the board and the score, and lay out a level. `level` comes from `level_field`."""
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
    """Begin a turn. In the opening, player 0 threw `one`, and the higher die's owner starts."""
    if state.mover == NOBODY:
        state.mover = 0 if one > other else 1
    begin_turn(rules, state, one, other)


@inlined
def play_within_set(rules: Record, state: Record, move: int) -> None:
    """Apply an action, a level's number, or a throw written as two digits."""
    if state.phase == DECISION:
        play_leg(rules, state, move)
    elif is_level_due(rules, state):
        set_up(rules, state, level_field(rules, move))
    else:
        take_throw(rules, state, move // 10, move % 10)


@inlined
def stop_at_cap(rules: Record, state: Record) -> None:
    """Truncate the game if the set has reached `max_turns`."""
    if state.turn >= rules.max_turns:
        state.phase = TRUNCATED


@routine(RULES, STATE, int64)
def apply(rules: Record, state: Record, move: int) -> int:
    """Apply an action or a chance outcome to a match. A routine must return some integer."""
    play_within_set(rules, state, move)
    if state.phase == WON:
        score_set(rules, state)
    else:
        stop_at_cap(rules, state)
    return 0


@inlined
def moment_of(rules: Record, state: Record, player: int) -> int:
    """The moment of all that a player owns, toward its own half."""
    moment = 0
    layout = layout_of(rules, state)
    for piece in range(pieces(rules)):
        weight = rules.piece_weight + state.load[player, piece]
        moment += weight * rules.line[state.square[player, piece]]

    # A player has as many places on the blue squares as prey, so one loop adds up both.
    for prey in range(rules.prey):
        square = layout.prey_square[prey]
        is_lying = (state.lying[player] >> prey) & 1
        moment += is_lying * layout.prey_weight[square] * rules.line[square]
        moment += state.banked[player, prey] * blue_line(rules, prey)
    return moment


@routine(RULES, STATE, int64)
def resume(rules: Record, state: Record, _: int) -> int:
    """Work out the moment and the legal actions of a position that was read in."""
    state.moment = moment_of(rules, state, 0) - moment_of(rules, state, 1)
    if state.phase == DECISION and state.moved_piece == NOBODY:
        state.legal = first_legs(rules, state)
    elif state.phase == DECISION:
        state.legal = second_legs(rules, state, 0 if state.dice[0] else 1)
    return 0
