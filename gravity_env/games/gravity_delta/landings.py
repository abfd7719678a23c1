"""Gravity Delta's planes as the network `landing` sees them: from where a marker is sent.

Doubles lead to a landing for each shove and push that can follow them. Only distances are used,
each up to a limit, so nothing depends on the track's length. Seats count from the mover's. Stored
networks need each input to keep its meaning.
"""

import numpy as np
from numba import float64, int64

from gravity_env.engine.compiler import FLOATS, Record, compiled, inlined, routine
from gravity_env.engine.interface import MAX_PLAYERS, Array
from gravity_env.engine.intrinsics import array_at, lowest_bit, on_stack
from gravity_env.games.encoding import PER_PIP
from gravity_env.games.gravity_delta import planes as channels
from gravity_env.games.gravity_delta.records import ACTIONS, RULES
from gravity_env.games.landings import BAGS, InputTables, add_input, end_landing, whole, within

SEATS = MAX_PLAYERS
# How many distances to the Home Ship and to the Black Hole, gaps and moves are told apart.
TO_HOME, TO_HOLE, GAPS, MOVES = 24, 8, 29, 23
PLACE = TO_HOME + TO_HOLE  # a space is told by those two distances
FIRST_SHOVE, FIRST_PUSH = 16, 22  # the actions before them draft a pair of dice

# The inputs of the board.
BOARD = InputTables()
PLACES = BOARD.add(SEATS, PLACE)
APART = BOARD.add(SEATS, SEATS, GAPS)  # the gap between each two markers
PULL = BOARD.add(SEATS, 3)
HEIGHT = BOARD.add(SEATS, SEATS)  # in its stack
LATER = BOARD.add(SEATS)  # how many players are still to draft in this round
HAS_DOUBLES = BOARD.add(1)
LEAD = BOARD.add(SEATS)  # over the mover

# The inputs of a landing. The first axis of the first three is for the marker that is sent.
LANDING = InputTables()
ARRIVAL = LANDING.add(SEATS, PLACE)
AROUND = LANDING.add(SEATS, SEATS, 3, GAPS)  # each other marker: it has moved, will move, or rides
GONE = LANDING.add(SEATS)  # how far it went
PUSH = LANDING.add(2 + PLACE)  # a push's direction, and where the riders go
LEFT_OVER = LANDING.add(SEATS, SEATS, MOVES)  # by `LATER` and seat: the moves that the dice leave
NEXT_ARRIVAL = LANDING.add(SEATS, 2, GAPS)  # where those end, from the mover; doubles apart
NEXT_HOME = LANDING.add(SEATS, TO_HOME)  # the same, from the Home Ship
NEARER = LANDING.add(SEATS, 2, 3)  # the side of a marker's nearer neighbour; later players apart
ROOM = LANDING.add(SEATS, 2, TO_HOLE)  # the distance to its neighbour ahead, and behind

_TRACK = np.dtype(
    [(name, "i8") for name in ("players", "home", "doubles", "later")]
    + [(name, "i8", SEATS) for name in ("space", "height", "pull", "green", "yellow")]
    + [("after", "i8", SEATS)]  # each marker's space after the landing that is being described
)


@compiled
def _find_things(track: Record, seen: Array, spaces: int) -> None:
    players = track.players
    track.home = 0
    for space in range(spaces):
        track.home = space if seen[channels.HOME_SHIP * spaces + space] > 0.5 else track.home
    for seat in range(players):
        plane = (channels.MARKERS + seat) * spaces
        space = 0
        while space < spaces - 1 and seen[plane + space] < 0.5:
            space += 1
        track.space[seat] = space
        track.height[seat] = whole(seen[plane + space]) - 1
        track.pull[seat] = within(whole(seen[channels.PULL * spaces + space]) + 1, 3) - 1
        track.green[seat] = whole(seen[plane + players * spaces] / PER_PIP)
        track.yellow[seat] = whole(seen[plane + 2 * players * spaces] / PER_PIP)
    turn = (channels.MARKERS + 3 * players) * spaces
    track.doubles = whole(seen[turn] / PER_PIP)
    starter = whole(4 * seen[turn + 2 * spaces])
    track.later = within(starter + players - 1, 2 * players) % players


@inlined
def _add_place(bags: Record, table: int, track: Record, space: int) -> None:
    add_input(bags, table + within(track.home - space, TO_HOME), 1.0)
    add_input(bags, table + TO_HOME + within(space, TO_HOLE), 1.0)


@inlined
def _gap(spaces: int) -> int:
    return within(spaces + GAPS // 2, GAPS)


@inlined
def _drafts_later(track: Record, seat: int) -> bool:
    return 0 < seat <= track.later


@compiled
def _describe_board(track: Record, bags: Record) -> None:
    for seat in range(track.players):
        space = track.space[seat]
        _add_place(bags, PLACES + seat * PLACE, track, space)
        add_input(bags, PULL + 3 * seat + track.pull[seat] + 1, 1.0)
        add_input(bags, HEIGHT + SEATS * seat + within(track.height[seat], SEATS), 1.0)
        add_input(bags, LEAD + seat, max(-4.0, min(4.0, (space - track.space[0]) / 8)))
        for other in range(seat):
            table = APART + (seat * SEATS + other) * GAPS
            add_input(bags, table + _gap(space - track.space[other]), 1.0)
    add_input(bags, LATER + track.later, 1.0)
    add_input(bags, HAS_DOUBLES, float64(track.doubles > 0))


@compiled
def _describe_arrival(track: Record, seat: int, distance: int, carries: bool, bags: Record) -> int:
    """The marker of `seat` goes so far, with its riders if it `carries`. Returns its space."""
    start = track.space[seat]
    end = within(start + distance, track.home + 1)
    _add_place(bags, ARRIVAL + seat * PLACE, track, end)
    add_input(bags, GONE + seat, (end - start) / 4)
    track.after[seat] = end
    for other in range(track.players):
        if other != seat:
            is_above = track.space[other] == start and track.height[other] > track.height[seat]
            rides = carries and is_above
            track.after[other] = end if rides else track.space[other]
            kind = 2 if rides else int(_drafts_later(track, other))
            table = AROUND + ((seat * SEATS + other) * 3 + kind) * GAPS
            add_input(bags, table + _gap(track.space[other] - end), 1.0)
    return end


@inlined
def _describe_neighbours(track: Record, seat: int, bags: Record) -> int:
    """How far the next thing lies on each side of a marker. Returns the side of the nearer."""
    own = track.after[seat]
    ahead, behind = track.home - own, track.home + 1
    for other in range(track.players):
        gap = track.after[other] - own
        ahead = min(ahead, gap) if gap > 0 else ahead
        behind = min(behind, -gap) if gap < 0 < track.after[other] else behind
    add_input(bags, ROOM + 2 * seat * TO_HOLE + within(ahead, TO_HOLE), 1.0)
    add_input(bags, ROOM + (2 * seat + 1) * TO_HOLE + within(behind, TO_HOLE), 1.0)
    side = int64(behind > ahead) - int64(behind < ahead)
    add_input(bags, NEARER + (2 * seat + int64(_drafts_later(track, seat))) * 3 + side + 1, 1.0)
    return side


@inlined
def _describe_reply(track: Record, seat: int, move: int, end: int, bags: Record) -> None:
    """A later player could go `move` spaces. `end` is the mover's space."""
    space = track.after[seat] + move
    table = LEFT_OVER + (track.later * SEATS + seat) * MOVES
    add_input(bags, table + within(move + MOVES // 2, MOVES), 1.0)
    add_input(bags, NEXT_ARRIVAL + (2 * seat + int64(move == 0)) * GAPS + _gap(space - end), 1.0)
    add_input(bags, NEXT_HOME + seat * TO_HOME + within(track.home - space, TO_HOME), 1.0)


@compiled
def _describe_rest(track: Record, green: int, yellow: int, end: int, bags: Record) -> None:
    """Each marker's neighbours, and where the dice but these two would take each later player."""
    for seat in range(track.players):
        pull = _describe_neighbours(track, seat, bags) or 1
        if not _drafts_later(track, seat):
            continue
        for one in range(track.players):
            for other in range(track.players):
                if one != green and other != yellow and track.green[one] * track.yellow[other] > 0:
                    move = (track.green[one] - track.yellow[other]) * pull
                    _describe_reply(track, seat, move, end, bags)


@compiled
def _describe_doubles(track: Record, action: int, face: int, bags: Record) -> int:
    """A shove or a push. Returns the mover's space after it."""
    distance = -face if action % 2 else face
    if action < FIRST_PUSH:
        seat = min(1 + (action - FIRST_SHOVE) // 2, track.players - 1)
        _describe_arrival(track, seat, distance, False, bags)
        return track.space[0]
    add_input(bags, PUSH + action % 2, 1.0)
    _add_place(bags, PUSH + 2, track, track.space[0] + distance)
    return _describe_arrival(track, 0, -distance, False, bags)


@inlined
def _can_follow(track: Record, action: int) -> bool:
    """Whether doubles have a marker to move in this way."""
    if action < FIRST_PUSH:
        seat = 1 + (action - FIRST_SHOVE) // 2
        return seat < track.players and (action % 2 == 0 or track.space[seat] > 0)
    has_riders = False
    for seat in range(1, track.players):
        has_riders |= track.space[seat] == track.space[0] and track.height[seat] > track.height[0]
    return has_riders


@inlined
def _describe_action(track: Record, action: int, bags: Record) -> None:
    if action >= FIRST_SHOVE:
        end = _describe_doubles(track, action, track.doubles, bags)
        _describe_rest(track, -1, -1, end, bags)
        end_landing(bags, action)
        return
    green, yellow = within(action // 4, track.players), within(action % 4, track.players)
    move = track.green[green] - track.yellow[yellow]
    if move:
        end = _describe_arrival(track, 0, move * track.pull[0], True, bags)
        _describe_rest(track, green, yellow, end, bags)
        end_landing(bags, action)
        return
    for second in range(FIRST_SHOVE, ACTIONS):
        if _can_follow(track, second):
            end = _describe_doubles(track, second, track.green[green], bags)
            _describe_rest(track, green, yellow, end, bags)
            end_landing(bags, action)


@routine(RULES, FLOATS, int64, BAGS, BAGS)
def read(rules: Record, planes: Array, legal: int, board: Record, landings: Record) -> int:
    track = on_stack(_TRACK)
    track.players = rules.players
    spaces = rules.longest_track + 1
    seen = array_at(planes, 0, (channels.MARKERS + 3 * rules.players + len(channels.TURN)) * spaces)
    _find_things(track, seen, spaces)
    _describe_board(track, board)
    while legal:
        _describe_action(track, lowest_bit(legal), landings)
        legal &= legal - 1
    return 0
