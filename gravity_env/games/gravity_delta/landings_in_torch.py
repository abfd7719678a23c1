"""landings.py in torch's operations, for ONNX. That file says what the inputs mean."""

from typing import Any, NamedTuple

from gravity_env.games.encoding import PER_PIP
from gravity_env.games.gravity_delta import landings as inputs
from gravity_env.games.gravity_delta import planes as channels
from gravity_env.games.gravity_delta.landings import FIRST_PUSH, FIRST_SHOVE, GAPS, SEATS
from gravity_env.games.landings_in_torch import DenseBags, Slots, Tensor, whole, within

# An action has a slot for each shove, then one for each push, and a last one for a plain move.
_PUSHES = FIRST_PUSH - FIRST_SHOVE
_PLAIN = _PUSHES + 2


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


def read(torch: Any, planes: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    track = _track(planes[:, :, 0])
    players, space = track.space.shape[1], track.space
    action, slot = torch.arange(mask.shape[1]), torch.arange(_PLAIN)

    # By sample and slot: whether doubles have a marker to move in this way.
    shoved, is_forward = 1 + slot[:_PUSHES] // 2, slot[:_PUSHES] % 2 == 0
    can_shove = (shoved < players) & (is_forward | (space[:, within(shoved, players)] > 0))
    rides = (space == space[:, :1]) & (track.height > track.height[:, :1])
    can_push = rides.any(1, keepdim=True)
    can_follow = torch.cat([can_shove, can_push, can_push], 1)

    # By sample, action and slot: whether it is a landing.
    green, yellow = within(action // 4, players), within(action % 4, players)
    move = track.green[:, green] - track.yellow[:, yellow]
    drafts = action < FIRST_SHOVE
    follows_doubles = (drafts & (move == 0))[..., None] & can_follow[:, None]
    is_the_action = action[:, None] - FIRST_SHOVE == slot
    is_plain = (drafts & (move != 0))[..., None]
    slots = Slots(torch.cat([follows_doubles | is_the_action, is_plain], 2) & mask[..., None])

    landings = _landings(torch, _Track(*(part[slots.sample] for part in track)), slots)
    return _boards(torch, track), landings, slots.sample, slots.action


def _track(planes: Tensor) -> _Track:
    players = (planes.shape[1] - channels.MARKERS - len(channels.TURN)) // 3
    markers, green, yellow, *_ = planes[:, channels.MARKERS :].split(players, 1)
    turn = planes[:, -len(channels.TURN) :, :1]
    space = markers.argmax(2)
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


def _add_place(bags: DenseBags, table: Tensor, track: _Track, space: Tensor, value: Tensor) -> None:
    bags.add(table + within(track.home - space, inputs.TO_HOME), value)
    bags.add(table + inputs.TO_HOME + within(space, inputs.TO_HOLE), value)


def _gap(spaces: Tensor) -> Tensor:
    return within(spaces + GAPS // 2, GAPS)


def _boards(torch: Any, track: _Track) -> Tensor:
    bags, space = DenseBags(torch), track.space
    seat = torch.arange(space.shape[1])
    _add_place(bags, inputs.PLACES + seat * inputs.PLACE, track, space, 1.0)
    bags.add(inputs.PULL + 3 * seat + track.pull + 1, 1.0)
    bags.add(inputs.HEIGHT + SEATS * seat + within(track.height, SEATS), 1.0)
    bags.add(inputs.LEAD + seat, ((space - space[:, :1]) / 8).clamp(-4, 4))
    tables = inputs.APART + (seat[:, None] * SEATS + seat) * GAPS
    bags.add(tables + _gap(space[..., None] - space[:, None]), seat < seat[:, None])
    bags.add(inputs.LATER + track.later, 1.0)
    bags.add(inputs.HAS_DOUBLES, track.doubles > 0)
    return bags.rows(inputs.BOARD.size)


def _landings(torch: Any, track: _Track, slots: Slots) -> Tensor:
    """`track` has a row for each landing."""
    bags, space, players = DenseBags(torch), track.space, track.space.shape[1]
    action, slot = slots.action[:, None], slots.slot[:, None]
    other = torch.arange(players)
    drafts = action < FIRST_SHOVE
    is_plain = slot == _PLAIN
    is_shove = slot < _PUSHES
    is_push = ~(is_plain | is_shove)

    # Which marker is sent, and where.
    green, yellow = within(action // 4, players), within(action % 4, players)
    face = track.green.gather(1, green).where(drafts, track.doubles)
    move = (face - track.yellow.gather(1, yellow)) * track.pull[:, :1]
    shove = face * (1 - slot % 2 * 2)
    distance = move.where(is_plain, shove.where(is_shove, -shove))
    seat = within(1 + slot // 2, players) * is_shove
    start = space.gather(1, seat)
    end = (start + distance).clamp(min=0).minimum(track.home)
    _add_place(bags, inputs.ARRIVAL + seat * inputs.PLACE, track, end, 1.0)
    bags.add(inputs.GONE + seat, (end - start) / 4)

    rides = is_plain & (space == start) & (track.height > track.height[:, :1])
    kind = ((other > 0) & (other <= track.later)).long().where(~rides, 2)
    tables = inputs.AROUND + ((seat * SEATS + other) * 3 + kind) * GAPS
    bags.add(tables + _gap(space - end), other != seat)
    bags.add(inputs.PUSH + slot % 2, is_push)
    _add_place(bags, inputs.PUSH + 2, track, space[:, :1] + shove, is_push)

    after = track._replace(
        space=end.where(rides | (other == seat), space),
        green=track.green * ~(drafts & (other == green)),
        yellow=track.yellow * ~(drafts & (other == yellow)),
    )
    _add_rest(bags, after, other)
    return bags.rows(inputs.LANDING.size)


def _add_rest(bags: DenseBags, track: _Track, seat: Tensor) -> None:
    """`track` is as the landing leaves it, and `seat` counts the seats."""
    space, home = track.space, track.home
    drafts_later = (seat > 0) & (seat <= track.later)

    # By landing and seat: the marker's neighbours.
    gap = space[:, None] - space[..., None]
    far = home[..., None] + 1
    ahead = gap.where(gap > 0, far).amin(2).minimum(home - space)
    behind = (-gap).where((gap < 0) & (space[:, None] > 0), far).amin(2)
    side = (behind - ahead).sign()
    bags.add(inputs.ROOM + 2 * seat * inputs.TO_HOLE + within(ahead, inputs.TO_HOLE), 1.0)
    bags.add(inputs.ROOM + (2 * seat + 1) * inputs.TO_HOLE + within(behind, inputs.TO_HOLE), 1.0)
    bags.add(inputs.NEARER + (2 * seat + drafts_later.long()) * 3 + side + 1, 1.0)

    # By landing, seat and pair of dice: the replies.
    green, yellow = track.green[..., None], track.yellow[:, None]
    move = (green - yellow).flatten(1)[:, None] * side.where(side != 0, 1)[..., None]
    is_reply = (green * yellow > 0).flatten(1)[:, None] & drafts_later[..., None]
    reached, seats = space[..., None] + move, seat[:, None]
    tables = inputs.LEFT_OVER + (track.later[..., None] * SEATS + seats) * inputs.MOVES
    bags.add(tables + within(move + inputs.MOVES // 2, inputs.MOVES), is_reply)
    tables = inputs.NEXT_ARRIVAL + (2 * seats + (move == 0).long()) * GAPS
    bags.add(tables + _gap(reached - space[:, :1, None]), is_reply)
    to_home = within(home[..., None] - reached, inputs.TO_HOME)
    bags.add(inputs.NEXT_HOME + seats * inputs.TO_HOME + to_home, is_reply)
