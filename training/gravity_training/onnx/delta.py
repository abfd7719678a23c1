"""`networks/landing/delta.py` in torch's operations. That file says what the inputs mean."""

from typing import NamedTuple

import torch
from torch import Tensor

from gravity_env.games.encoding import PER_PIP
from gravity_env.games.gravity_delta import planes as channels
from gravity_training.networks.landing import delta as at
from gravity_training.onnx.inputs import Entry, Slots, summed, whole, within

SEATS, GAPS = at.SEATS, at.GAPS
PUSHES, PLAIN = at.FIRST_PUSH - at.FIRST_SHOVE, 8  # an action's slots: shoves, pushes, a plain move


class _Track(NamedTuple):
    """A row for each sample or landing. The first three have one column, the rest one a seat."""

    home: Tensor
    doubles: Tensor
    later: Tensor
    space: Tensor
    height: Tensor
    pull: Tensor
    green: Tensor
    yellow: Tensor


def read(planes: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Slots]:
    """The inputs of each sample, and of each landing."""
    track, action, slot = _track(planes[:, :, 0]), torch.arange(mask.shape[1]), torch.arange(PLAIN)
    players, space = track.space.shape[1], track.space
    green, yellow = within(action // 4, players), within(action % 4, players)
    move, drafts = track.green[:, green] - track.yellow[:, yellow], action < at.FIRST_SHOVE
    shoved = 1 + slot[:PUSHES] // 2
    can_shove = (shoved < players) & (
        (slot[:PUSHES] % 2 == 0) | (space[:, within(shoved, players)] > 0)
    )
    can_push = ((space == space[:, :1]) & (track.height > track.height[:, :1])).any(1, keepdim=True)
    follows = (drafts & (move == 0))[..., None] & torch.cat([can_shove, can_push, can_push], 1)[
        :, None
    ]
    doubles = follows | (action[:, None] - at.FIRST_SHOVE == slot)
    slots = Slots(torch.cat([doubles, (drafts & (move != 0))[..., None]], 2) & mask[..., None])
    return _samples(track), _landings(_Track(*(part[slots.sample] for part in track)), slots), slots


def _track(planes: Tensor) -> _Track:
    players = (planes.shape[1] - channels.MARKERS - len(channels.TURN)) // 3
    markers, green, yellow, *_ = planes[:, channels.MARKERS :].split(players, 1)
    turn, space = planes[:, -len(channels.TURN) :, :1], markers.argmax(2)
    return _Track(
        home=planes[:, channels.HOME_SHIP].argmax(1, keepdim=True),
        doubles=whole(turn[:, 0] / PER_PIP),
        later=within(whole(4 * turn[:, 2]) + players - 1, 2 * players) % players,
        space=space,
        height=whole(markers.amax(2)) - 1,
        pull=whole(planes[:, channels.PULL].gather(1, space)),
        green=whole(green[..., 0] / PER_PIP),
        yellow=whole(yellow[..., 0] / PER_PIP),
    )


def _place(table: Tensor | int, track: _Track, space: Tensor, value: Tensor | float) -> list[Entry]:
    to_home, to_hole = within(track.home - space, at.TO_HOME), within(space, at.TO_HOLE)
    return [(table + to_home, value), (table + at.TO_HOME + to_hole, value)]


def _gap(spaces: Tensor) -> Tensor:
    return within(spaces + GAPS // 2, GAPS)


def _samples(track: _Track) -> Tensor:
    space, seat = track.space, torch.arange(track.space.shape[1])
    apart = (seat[:, None] * SEATS + seat) * GAPS + _gap(space[..., None] - space[:, None])
    return summed(
        space,
        at.READER.sample_inputs,
        *_place(at.PLACES + seat * at.PLACE, track, space, 1.0),
        (at.PULL + 3 * seat + track.pull + 1, 1.0),
        (at.HEIGHT + SEATS * seat + within(track.height, SEATS), 1.0),
        (at.LEAD + seat, ((space - space[:, :1]) / 8).clamp(-4, 4)),
        (at.APART + apart, seat < seat[:, None]),
        (at.LATER + track.later, 1.0),
        (at.LATER + SEATS, track.doubles > 0),
    )


def _landings(track: _Track, slots: Slots) -> Tensor:
    action, slot, space = slots.action[:, None], slots.slot[:, None], track.space
    players, other, drafts = space.shape[1], torch.arange(space.shape[1]), action < at.FIRST_SHOVE
    plain, shoves, pushes = slot == PLAIN, slot < PUSHES, (slot >= PUSHES) & (slot < PLAIN)
    green, yellow = within(action // 4, players), within(action % 4, players)
    value = track.green.gather(1, green).where(drafts, track.doubles)
    move, shove = value - track.yellow.gather(1, yellow), value * (1 - slot % 2 * 2)
    distance = (move * track.pull[:, :1]).where(plain, shove.where(shoves, -shove))
    seat = within(1 + slot // 2, players) * shoves
    start = space.gather(1, seat)
    end = (start + distance).clamp(min=0).minimum(track.home)
    rides = plain & (space == start) & (track.height > track.height[:, :1])
    kind = ((other > 0) & (other <= track.later)).long().where(~rides, 2)
    after = end.where(rides | (other == seat), space)
    greens = track.green * ~(drafts & (other == green))
    yellows = track.yellow * ~(drafts & (other == yellow))
    return summed(
        space,
        at.READER.landing_inputs,
        *_place(at.ARRIVAL + seat * at.PLACE, track, end, 1.0),
        (at.GONE + seat, (end - start) / 4),
        (at.AROUND + ((seat * SEATS + other) * 3 + kind) * GAPS + _gap(space - end), other != seat),
        (at.PUSH + slot % 2, pushes),
        *_place(at.PUSH + 2, track, space[:, :1] + shove, pushes),
        *_rest(track._replace(space=after, green=greens, yellow=yellows)),
    )


def _rest(track: _Track) -> list[Entry]:
    """`track` is as the landing leaves it. The pairs that are left lie along a last axis."""
    space, home, seat = track.space, track.home, torch.arange(track.space.shape[1])
    gap, far = space[:, None] - space[..., None], home[..., None] + 1
    ahead = gap.where(gap > 0, far).amin(2).minimum(home - space)
    behind = (-gap).where((gap < 0) & (space[:, None] > 0), far).amin(2)
    side, is_later = (behind - ahead).sign(), (seat > 0) & (seat <= track.later)
    green, yellow = track.green[..., None], track.yellow[:, None]
    move = (green - yellow).flatten(1)[:, None] * side.where(side != 0, 1)[..., None]
    is_left = (green * yellow > 0).flatten(1)[:, None] & is_later[..., None]
    reached, seats = space[..., None] + move, seat[:, None]
    left_over = at.LEFT_OVER + (track.later[..., None] * SEATS + seats) * at.MOVES
    arrival = at.NEXT_ARRIVAL + (2 * seats + (move == 0).long()) * GAPS
    to_home = within(home[..., None] - reached, at.TO_HOME)
    return [
        (at.ROOM + 2 * seat * at.TO_HOLE + within(ahead, at.TO_HOLE), 1.0),
        (at.ROOM + (2 * seat + 1) * at.TO_HOLE + within(behind, at.TO_HOLE), 1.0),
        (at.NEARER + (2 * seat + is_later.long()) * 3 + side + 1, 1.0),
        (left_over + within(move + at.MOVES // 2, at.MOVES), is_left),
        (arrival + _gap(reached - space[:, :1, None]), is_left),
        (at.NEXT_HOME + seats * at.TO_HOME + to_home, is_left),
    ]
