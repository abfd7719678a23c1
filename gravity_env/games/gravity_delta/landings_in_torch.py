"""The inputs of landings.py in torch's operations, for ONNX. That file says what they mean."""

from typing import Any, NamedTuple

from gravity_env.games.encoding import PER_PIP
from gravity_env.games.gravity_delta import landings as inputs
from gravity_env.games.gravity_delta import planes as channels
from gravity_env.games.gravity_delta.landings import GAPS, SEATS, SIGNS
from gravity_env.games.gravity_delta.records import FIRST_PUSH, FIRST_SHOVE
from gravity_env.games.landings_in_torch import DenseBags, Slots, Tensor, clamp_index, rounded

# An action has a slot for each landing that it might have: one for each shove, then one for each
# push, and a last one for an ordinary move.
_FIRST_PUSH_SLOT = FIRST_PUSH - FIRST_SHOVE
_MOVE_SLOT = _FIRST_PUSH_SLOT + 2


class _Positions(NamedTuple):
    """The positions that the planes show, with a row for each sample or for each landing."""

    home_ship: Tensor  # (rows, 1)
    doubles: Tensor  # (rows, 1)
    later_players: Tensor  # (rows, 1)
    space: Tensor  # (rows, players), as are the rest
    height: Tensor
    pull: Tensor
    green: Tensor
    yellow: Tensor


def read(torch: Any, planes: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The boards' inputs, the landings' inputs, and each landing's sample and action.

    `planes` has the shape (samples, channels, 1, spaces), and `mask` has (samples, actions).
    """
    positions = _read_positions(planes[:, :, 0])
    space = positions.space
    players = space.shape[1]
    action = torch.arange(mask.shape[1])
    slot = torch.arange(_MOVE_SLOT)

    # By sample and slot: whether that shove or push would be legal after a draft of doubles.
    shoved = 1 + slot[:_FIRST_PUSH_SLOT] // 2
    is_forward = slot[:_FIRST_PUSH_SLOT] % 2 == 0
    can_shove = (shoved < players) & (is_forward | (space[:, clamp_index(shoved, players)] > 0))
    rides = (space == space[:, :1]) & (positions.height > positions.height[:, :1])
    can_push = rides.any(1, keepdim=True)
    can_follow = torch.cat([can_shove, can_push, can_push], 1)

    # By sample, action and slot: whether the slot is a landing.
    green_die = clamp_index(action // 4, players)
    yellow_die = clamp_index(action % 4, players)
    difference = positions.green[:, green_die] - positions.yellow[:, yellow_die]
    is_draft = action < FIRST_SHOVE
    follows_doubles = (is_draft & (difference == 0))[..., None] & can_follow[:, None]
    is_the_action = action[:, None] - FIRST_SHOVE == slot
    is_move = (is_draft & (difference != 0))[..., None]
    slots = Slots(torch.cat([follows_doubles | is_the_action, is_move], 2) & mask[..., None])

    by_landing = _Positions(*(field[slots.sample] for field in positions))
    landings = _landing_inputs(torch, by_landing, slots)
    return _board_inputs(torch, positions), landings, slots.sample, slots.action


def _read_positions(planes: Tensor) -> _Positions:
    """The positions in planes of the shape (samples, channels, spaces)."""
    players = (planes.shape[1] - channels.MARKERS - len(channels.TURN)) // 3
    markers, green, yellow, *_ = planes[:, channels.MARKERS :].split(players, 1)
    turn = planes[:, -len(channels.TURN) :, :1]
    space = markers.argmax(2)
    starter = rounded(channels.SEATS_PER_UNIT * turn[:, channels.STARTER_IN_TURN])
    return _Positions(
        home_ship=planes[:, channels.HOME_SHIP].argmax(1, keepdim=True),
        doubles=rounded(turn[:, channels.DOUBLES_IN_TURN] / PER_PIP),
        later_players=clamp_index(starter + players - 1, 2 * players) % players,
        space=space,
        height=rounded(markers.amax(2)) - 1,
        pull=rounded(planes[:, channels.PULL].gather(1, space)),
        green=rounded(green[..., 0] / PER_PIP),
        yellow=rounded(yellow[..., 0] / PER_PIP),
    )


def _add_space(
    bags: DenseBags, table: Tensor, positions: _Positions, space: Tensor, value: Tensor
) -> None:
    """Describe a space in the PER_SPACE inputs from `table` on."""
    bags.add(table + clamp_index(positions.home_ship - space, inputs.TO_HOME), value)
    bags.add(table + inputs.TO_HOME + clamp_index(space, inputs.TO_HOLE), value)


def _gap_index(gap: Tensor) -> Tensor:
    return clamp_index(gap + GAPS // 2, GAPS)


def _board_inputs(torch: Any, positions: _Positions) -> Tensor:
    bags = DenseBags(torch)
    space = positions.space
    seat = torch.arange(space.shape[1])

    _add_space(bags, inputs.SPACE + seat * inputs.PER_SPACE, positions, space, 1.0)
    bags.add(inputs.PULL + SIGNS * seat + positions.pull + 1, 1.0)
    bags.add(inputs.HEIGHT + SEATS * seat + clamp_index(positions.height, SEATS), 1.0)
    lead = (space - space[:, :1]) / inputs.LEAD_UNIT
    bags.add(inputs.LEAD + seat, lead.clamp(-inputs.MAX_LEAD, inputs.MAX_LEAD))

    tables = inputs.APART + (seat[:, None] * SEATS + seat) * GAPS
    bags.add(tables + _gap_index(space[..., None] - space[:, None]), seat < seat[:, None])
    bags.add(inputs.LATER_PLAYERS + positions.later_players, 1.0)
    bags.add(inputs.HAS_DOUBLES, positions.doubles > 0)
    return bags.rows(inputs.BOARD.size)


def _landing_inputs(torch: Any, positions: _Positions, slots: Slots) -> Tensor:
    """The inputs of each landing, from `positions` with a row for each landing."""
    bags = DenseBags(torch)
    space = positions.space
    players = space.shape[1]
    action = slots.action[:, None]
    slot = slots.slot[:, None]
    other = torch.arange(players)
    is_draft = action < FIRST_SHOVE
    is_move = slot == _MOVE_SLOT
    is_shove = slot < _FIRST_PUSH_SLOT
    is_push = ~(is_move | is_shove)

    # Which marker is sent, and where. `a.where(condition, b)` is `a` where the condition holds.
    green_die = clamp_index(action // 4, players)
    yellow_die = clamp_index(action % 4, players)
    face = positions.green.gather(1, green_die).where(is_draft, positions.doubles)
    move = (face - positions.yellow.gather(1, yellow_die)) * positions.pull[:, :1]
    shove = face * (1 - slot % 2 * 2)  # an odd slot sends the others back
    distance = move.where(is_move, shove.where(is_shove, -shove))
    seat = clamp_index(1 + slot // 2, players) * is_shove  # all but a shove send the mover, seat 0
    start = space.gather(1, seat)
    end = (start + distance).clamp(min=0).minimum(positions.home_ship)
    _add_space(bags, inputs.ARRIVAL + seat * inputs.PER_SPACE, positions, end, 1.0)
    bags.add(inputs.TRAVEL + seat, (end - start) / inputs.TRAVEL_UNIT)

    # The other markers.
    rides = is_move & (space == start) & (positions.height > positions.height[:, :1])
    drafts_later = (other > 0) & (other <= positions.later_players)
    role = drafts_later.long().where(~rides, inputs.RIDER)
    tables = inputs.AROUND + ((seat * SEATS + other) * inputs.ROLES + role) * GAPS
    bags.add(tables + _gap_index(space - end), other != seat)
    bags.add(inputs.PUSH + slot % 2, is_push)
    _add_space(bags, inputs.PUSH + 2, positions, space[:, :1] + shove, is_push)

    after = positions._replace(
        space=end.where(rides | (other == seat), space),
        green=positions.green * ~(is_draft & (other == green_die)),  # a die that is taken is 0
        yellow=positions.yellow * ~(is_draft & (other == yellow_die)),
    )
    _add_rest_of_round(bags, after, other)
    return bags.rows(inputs.LANDING.size)


def _add_rest_of_round(bags: DenseBags, after: _Positions, seat: Tensor) -> None:
    """Add the neighbours and the replies in the position `after` each landing.

    `seat` holds the seats, from 0 to players - 1.
    """
    space = after.space
    home_ship = after.home_ship
    drafts_later = (seat > 0) & (seat <= after.later_players)

    # By landing and seat: the marker's neighbours. `gap` has a last axis for the other marker.
    gap = space[:, None] - space[..., None]
    far = home_ship[..., None] + 1
    ahead = gap.where(gap > 0, far).amin(2).minimum(home_ship - space)
    behind = (-gap).where((gap < 0) & (space[:, None] > 0), far).amin(2)
    side = (behind - ahead).sign()
    tables = inputs.TO_NEIGHBOUR + 2 * seat * inputs.TO_HOLE
    bags.add(tables + clamp_index(ahead, inputs.TO_HOLE), 1.0)
    tables = inputs.TO_NEIGHBOUR + (2 * seat + 1) * inputs.TO_HOLE
    bags.add(tables + clamp_index(behind, inputs.TO_HOLE), 1.0)
    bags.add(inputs.NEARER_SIDE + (2 * seat + drafts_later.long()) * SIGNS + side + 1, 1.0)

    # By landing, seat and pair of dice: the replies.
    green = after.green[..., None]
    yellow = after.yellow[:, None]
    move = (green - yellow).flatten(1)[:, None] * side.where(side != 0, 1)[..., None]
    is_reply = (green * yellow > 0).flatten(1)[:, None] & drafts_later[..., None]
    reached = space[..., None] + move
    seats = seat[:, None]
    tables = inputs.REPLY_MOVE + (after.later_players[..., None] * SEATS + seats) * inputs.MOVES
    bags.add(tables + clamp_index(move + inputs.MOVES // 2, inputs.MOVES), is_reply)
    tables = inputs.REPLY_GAP + (2 * seats + (move == 0).long()) * GAPS
    bags.add(tables + _gap_index(reached - space[:, :1, None]), is_reply)
    to_home = clamp_index(home_ship[..., None] - reached, inputs.TO_HOME)
    bags.add(inputs.REPLY_TO_HOME + seats * inputs.TO_HOME + to_home, is_reply)
