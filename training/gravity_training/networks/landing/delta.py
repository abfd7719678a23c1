"""Gravity Delta's planes, seen from the space to which an action sends a marker.

Doubles lead to each shove and push that can follow them. Only distances are used, each up to a
limit, so nothing depends on the track's length.
"""

from typing import Any

import numpy as np
from numba import float64, int64

from gravity_env.engine.compiler import compiled, entry, inlined
from gravity_env.engine.interface import MAX_PLAYERS, Array
from gravity_env.engine.intrinsics import on_stack
from gravity_env.games.encoding import PER_PIP
from gravity_env.games.gravity_delta import planes as channels
from gravity_env.games.gravity_delta.records import ACTIONS
from gravity_training.networks.landing.bags import (
    Bags,
    Inputs,
    Reader,
    Sizes,
    close,
    put,
    whole,
    within,
)

SEATS = MAX_PLAYERS
TO_HOME, TO_HOLE, GAPS, MOVES = 24, 8, 29, 23  # how many are told apart
FIRST_SHOVE, FIRST_PUSH = 16, 22
PLACE = TO_HOME + TO_HOLE

_SAMPLE = Inputs()
PLACES, APART = _SAMPLE.table(SEATS, PLACE), _SAMPLE.table(SEATS, SEATS, GAPS)
PULL, HEIGHT = _SAMPLE.table(SEATS, 3), _SAMPLE.table(SEATS, SEATS)
LATER, LEAD = _SAMPLE.table(SEATS + 1), _SAMPLE.table(SEATS)

_LANDING = Inputs()
ARRIVAL, AROUND = _LANDING.table(SEATS, PLACE), _LANDING.table(SEATS, SEATS, 3, GAPS)
GONE, PUSH = _LANDING.table(SEATS), _LANDING.table(2 + PLACE)
LEFT_OVER, NEXT_ARRIVAL = _LANDING.table(SEATS, SEATS, MOVES), _LANDING.table(SEATS, 2, GAPS)
NEXT_HOME, NEARER = _LANDING.table(SEATS, TO_HOME), _LANDING.table(SEATS, 2, 3)
ROOM = _LANDING.table(SEATS, 2, TO_HOLE)

_TRACK = np.dtype(
    [(name, "i8") for name in ("players", "home", "doubles", "later")]
    + [(name, "i8", SEATS) for name in ("space", "height", "pull", "green", "yellow", "after")]
)


@compiled
def _read(track: Any, seen: Array, spaces: int) -> None:
    players, track.home = track.players, 0
    for space in range(spaces):
        track.home = space if seen[channels.HOME_SHIP * spaces + space] > 0.5 else track.home
    for seat in range(players):
        start, space = (channels.MARKERS + seat) * spaces, 0
        while space < spaces - 1 and seen[start + space] < 0.5:
            space += 1
        track.space[seat], track.height[seat] = space, whole(seen[start + space]) - 1
        track.pull[seat] = within(whole(seen[channels.PULL * spaces + space]) + 1, 3) - 1
        track.green[seat] = whole(seen[start + players * spaces] / PER_PIP)
        track.yellow[seat] = whole(seen[start + 2 * players * spaces] / PER_PIP)
    turn = (channels.MARKERS + 3 * players) * spaces
    track.doubles = whole(seen[turn] / PER_PIP)
    track.later = within(whole(4 * seen[turn + 2 * spaces]) + players - 1, 2 * players) % players


@inlined
def _put_place(bags: Bags, table: int, track: Any, space: int) -> None:
    put(bags, table + within(track.home - space, TO_HOME), 1.0)
    put(bags, table + TO_HOME + within(space, TO_HOLE), 1.0)


@inlined
def _gap(spaces: int) -> int:
    return within(spaces + GAPS // 2, GAPS)


@compiled
def _write_sample(track: Any, bags: Bags) -> None:
    for seat in range(track.players):
        space = track.space[seat]
        _put_place(bags, PLACES + seat * PLACE, track, space)
        put(bags, PULL + 3 * seat + track.pull[seat] + 1, 1.0)
        put(bags, HEIGHT + SEATS * seat + within(track.height[seat], SEATS), 1.0)
        put(bags, LEAD + seat, max(-4.0, min(4.0, (space - track.space[0]) / 8)))
        for other in range(seat):
            put(bags, APART + (seat * SEATS + other) * GAPS + _gap(space - track.space[other]), 1.0)
    put(bags, LATER + track.later, 1.0)
    put(bags, LATER + SEATS, float64(track.doubles > 0))


@compiled
def _write_arrival(track: Any, seat: int, distance: int, carries: bool, bags: Bags) -> int:
    """The marker of `seat` goes so far. Each other one rides along, moves later, or has moved."""
    start = track.space[seat]
    end = within(start + distance, track.home + 1)
    _put_place(bags, ARRIVAL + seat * PLACE, track, end)
    put(bags, GONE + seat, (end - start) / 4)
    for other in range(track.players):
        track.after[other] = end if other == seat else track.space[other]
        if other != seat:
            rides = (
                carries and track.space[other] == start and track.height[other] > track.height[seat]
            )
            kind = 2 if rides else int(0 < other <= track.later)
            track.after[other] = end if rides else track.space[other]
            table = AROUND + ((seat * SEATS + other) * 3 + kind) * GAPS
            put(bags, table + _gap(track.space[other] - end), 1.0)
    return end


@inlined
def _write_neighbours(track: Any, seat: int, bags: Bags) -> int:
    """How far the next thing lies on each side of a marker. Returns the side of the nearer."""
    own = track.after[seat]
    ahead, behind = track.home - own, track.home + 1
    for other in range(track.players):
        gap = track.after[other] - own
        ahead = min(ahead, gap) if gap > 0 else ahead
        behind = min(behind, -gap) if gap < 0 < track.after[other] else behind
    put(bags, ROOM + 2 * seat * TO_HOLE + within(ahead, TO_HOLE), 1.0)
    put(bags, ROOM + (2 * seat + 1) * TO_HOLE + within(behind, TO_HOLE), 1.0)
    side = int64(behind > ahead) - int64(behind < ahead)
    put(bags, NEARER + (2 * seat + (0 < seat <= track.later)) * 3 + side + 1, 1.0)
    return side


@compiled
def _write_rest(track: Any, green: int, yellow: int, end: int, bags: Bags) -> None:
    """Each marker's neighbours, and where each pair that is left would take a later player."""
    for seat in range(track.players):
        side = _write_neighbours(track, seat, bags)
        for one in range(track.players * (0 < seat <= track.later)):
            for other in range(track.players):
                if one != green and other != yellow and track.green[one] * track.yellow[other] > 0:
                    move = track.green[one] - track.yellow[other]
                    space = track.after[seat] + move * (side or 1)
                    table = LEFT_OVER + (track.later * SEATS + seat) * MOVES
                    put(bags, table + within(move * (side or 1) + MOVES // 2, MOVES), 1.0)
                    put(
                        bags,
                        NEXT_ARRIVAL + (2 * seat + (move == 0)) * GAPS + _gap(space - end),
                        1.0,
                    )
                    put(bags, NEXT_HOME + seat * TO_HOME + within(track.home - space, TO_HOME), 1.0)


@compiled
def _write_doubles(track: Any, action: int, value: int, bags: Bags) -> int:
    """A shove or a push. Returns the mover's space after it."""
    distance = value * (1 - action % 2 * 2)
    if action < FIRST_PUSH:
        seat = min(1 + (action - FIRST_SHOVE) // 2, track.players - 1)
        _write_arrival(track, seat, distance, False, bags)
        return track.space[0]
    put(bags, PUSH + action % 2, 1.0)
    _put_place(bags, PUSH + 2, track, track.space[0] + distance)
    return _write_arrival(track, int64(0), -distance, False, bags)


@inlined
def _can_follow(track: Any, action: int) -> bool:
    """Whether doubles have a marker to move in this way."""
    if action < FIRST_PUSH:
        seat = 1 + (action - FIRST_SHOVE) // 2
        return seat < track.players and (action % 2 == 0 or track.space[seat] > 0)
    carries = False
    for seat in range(1, track.players):
        carries |= track.space[seat] == track.space[0] and track.height[seat] > track.height[0]
    return carries


@entry
def _write(
    planes: Array, picks: Array, masks: Array, sizes: Sizes, samples: Bags, landings: Bags
) -> None:
    track, legal, spaces = on_stack(_TRACK), 0, sizes[1]
    track.players = (sizes[0] - channels.MARKERS - len(channels.TURN)) // 3
    for sample in range(len(picks)):
        _read(track, planes[picks[sample]], spaces)
        _write_sample(track, samples)
        close(samples, sample, 0)
        for action in range(masks.shape[1]):
            if not masks[sample, action]:
                continue
            green, yellow = within(action // 4, track.players), within(action % 4, track.players)
            move = track.green[green] - track.yellow[yellow]
            if action >= FIRST_SHOVE:
                end = _write_doubles(track, action, track.doubles, landings)
                _write_rest(track, int64(-1), int64(-1), end, landings)
                close(landings, sample, legal)
            elif move:
                end = _write_arrival(track, int64(0), move * track.pull[0], True, landings)
                _write_rest(track, green, yellow, end, landings)
                close(landings, sample, legal)
            else:
                for second in range(FIRST_SHOVE, ACTIONS):
                    if _can_follow(track, second):
                        end = _write_doubles(track, second, track.green[green], landings)
                        _write_rest(track, green, yellow, end, landings)
                        close(landings, sample, legal)
            legal += 1


READER = Reader(_write, _SAMPLE.size, _LANDING.size)
