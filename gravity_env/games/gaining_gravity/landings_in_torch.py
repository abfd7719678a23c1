"""The routine of landings.py in torch's operations, for ONNX. That file explains the inputs."""

from typing import Any

from gravity_env.games.encoding import PER_PIP
from gravity_env.games.gaining_gravity import landings as inputs
from gravity_env.games.gaining_gravity import planes as channels
from gravity_env.games.gaining_gravity.board import STEPS
from gravity_env.games.gaining_gravity.options import ROWS
from gravity_env.games.gaining_gravity.records import ACTIONS_PER_PIECE, DIRECTIONS, LINES
from gravity_env.games.landings_in_torch import DenseBags, Slots, Tensor, clamp_index, rounded

# An action has a slot for the second leg in each direction, and then one for having no second leg.
_NO_SECOND_LEG = DIRECTIONS
_SLOTS = DIRECTIONS + 1


class _Board:
    """What the planes of a batch show.

    Attributes:
        planes: the observations, by sample, channel, row and column.
        flat: the same, by sample, channel and square.
        rows, columns: those of each square.
        piece_row, piece_column, load: those of each piece, by sample, player and piece.
        weights: the weights of the lying prey, by sample, player and square.
        prey: the inputs that stand for those prey, in the same form.
        dice: the two faces, by sample.
    """

    def __init__(self, torch: Any, planes: Tensor):
        self.planes = planes
        self.flat = planes.flatten(2)
        self.width = planes.shape[3]
        self.squares = torch.arange(LINES * self.width)
        self.rows, self.columns = self.squares // self.width, self.squares % self.width

        square = self.flat[:, channels.PIECES :].argmax(2)
        load = self.flat[:, channels.LOAD].gather(1, square).abs() / channels.PER_LOAD
        self.load = load.unflatten(1, (2, -1))
        square = square.unflatten(1, (2, -1))
        self.piece_row, self.piece_column = square // self.width, square % self.width

        self.weights = self.flat[:, :2] / channels.PER_WEIGHT
        self.prey = (self.weights + 1) / 2 * (self.weights > 0)
        self.dice = rounded(self.flat[:, channels.DIE_0 : channels.DIE_1 + 1, 0] / PER_PIP)


def read(torch: Any, planes: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The inputs of the boards and of the landings, and each landing's sample and action."""
    board = _Board(torch, planes)
    action = torch.arange(mask.shape[1])
    piece = action // ACTIONS_PER_PIECE
    die = action // DIRECTIONS % 2
    direction = action % DIRECTIONS
    down, across = torch.tensor([*STEPS, (0, 0)]).unbind(1)  # by slot

    # By sample and action: where the first leg ends.
    face = board.dice[:, die]
    via_row = clamp_index(board.piece_row[:, 0, piece] + face * down[direction], LINES)
    via_column = clamp_index(
        board.piece_column[:, 0, piece] + face * across[direction], board.width
    )

    # By sample, action and slot: where the turn ends, and whether it may.
    other_face = board.dice[:, 1 - die, None]
    row = via_row[..., None] + other_face * down
    column = via_column[..., None] + other_face * across
    end = clamp_index(row, LINES) * board.width + clamp_index(column, board.width)
    is_on_board = (row == clamp_index(row, LINES)) & (column == clamp_index(column, board.width))
    may_go_sideways = planes[:, channels.BY_ROW, inputs.SIDEWAYS, :1, None] > 0.5
    is_free = board.weights[:, 1].gather(1, end.flatten(1)).view(end.shape) == 0
    is_leg = (other_face > 0) & is_on_board & ((down != 0) | may_go_sideways) & is_free
    second_legs = is_leg[..., :DIRECTIONS]
    has_no_second_leg = ~second_legs.any(2, keepdim=True)
    slots = Slots(torch.cat([second_legs, has_no_second_leg], 2) & mask[..., None])

    # By landing: the square between the legs, and the last square.
    via = end[..., _NO_SECOND_LEG].flatten()[slots.place // _SLOTS]
    landings = _landings(torch, board, slots, via, end.flatten()[slots.place])
    return _boards(torch, board), landings, slots.sample, slots.action


def _offset(rows: Tensor, columns: Tensor) -> Tensor:
    """The place in a window of what lies so many rows and columns away."""
    return (rows + LINES - 1) * inputs.ACROSS + clamp_index(columns.abs(), inputs.ACROSS)


def _boards(torch: Any, board: _Board) -> Tensor:
    """A row of inputs for each sample's board."""
    bags = DenseBags(torch)
    player = torch.arange(2)
    line = player[:, None] * LINES + board.piece_row
    bags.add(inputs.LINE + line, 1.0)
    bags.add(inputs.LOAD_ON_LINE + line, board.load / 2)
    load = clamp_index(rounded(board.load), inputs.LOADS)
    bags.add(inputs.LOAD + player[:, None] * inputs.LOADS + load, 1.0)

    from_rival = _offset(
        board.rows - board.piece_row[:, 1, :1], board.columns - board.piece_column[:, 1, :1]
    )
    bags.add(inputs.RIVALS_PREY + from_rival, board.prey[:, 1])
    lying = clamp_index((board.weights > 0).sum(2), inputs.COUNTS)
    bags.add(inputs.LYING + player * inputs.COUNTS + lying, 1.0)
    bags.add(inputs.LYING_WEIGHT + player, board.weights.sum(2) / 4)
    last_squares = [(LINES - 1) * board.width - 1, board.width]  # of each player's line 6
    bags.add(inputs.BLUE_LINE_FULL + player, board.flat[:, channels.GATHERED, last_squares] > 0)

    moment = board.planes[:, channels.MOMENT, 0, 0]
    # In doubles, so that a half rounds as it does in the routine.
    nearest = rounded((moment.double() + 1) * (inputs.MOMENTS - 1) / 2)
    bags.add(inputs.MOMENT + clamp_index(nearest, inputs.MOMENTS), 1.0)
    bags.add(inputs.MOMENT + inputs.MOMENTS, 3 * moment)
    load_gap = rounded(board.load[:, 0, 0] - board.load[:, 1, 0])
    bags.add(inputs.HEAVIER + clamp_index(load_gap + inputs.LOADS // 2, inputs.LOADS), 1.0)

    options = board.planes[:, channels.BY_ROW, list(inputs.SHOWN_OPTIONS), 0]
    bags.add(inputs.OPTIONS + torch.arange(len(inputs.SHOWN_OPTIONS)), options)
    bags.add(inputs.LAST_LEG, board.dice.amin(1) == 0)
    return bags.rows(inputs.BOARD.size)


def _landings(torch: Any, board: _Board, slots: Slots, via: Tensor, end: Tensor) -> Tensor:
    """A row of inputs for each landing, whose turn goes over the square `via` to `end`."""
    bags = DenseBags(torch)
    sample = slots.sample
    width = board.width
    row, column = end // width, end % width
    via_row = via // width
    has_two_legs = via != end
    load = board.load[sample, 0, slots.action // ACTIONS_PER_PIECE]
    first_prey = board.flat[:, channels.OWN_PREY][sample, via] * has_two_legs
    last_prey = board.flat[:, channels.OWN_PREY][sample, end]

    still_lies = (board.squares != via[:, None]) & (board.squares != end[:, None])
    from_landing = _offset(board.rows - row[:, None], board.columns - column[:, None])
    bags.add(inputs.PREY + from_landing, board.prey[sample, 0] * still_lies)

    rival_row, rival_column = board.piece_row[sample, 1], board.piece_column[sample, 1]
    rival = inputs.RIVAL + _offset(rival_row - row[:, None], rival_column - column[:, None])
    bags.add(rival, 1.0)
    bags.add(rival + inputs.WINDOW, (load / 2 + first_prey + last_prey).clamp(max=2)[:, None])
    bags.add(rival + 2 * inputs.WINDOW, (board.load[sample, 1] / 2).clamp(max=2))
    is_on_the_way = has_two_legs[:, None] & (rival_row * width + rival_column == via[:, None])
    bags.add(inputs.RIVAL_ON_THE_WAY, 4.0 * is_on_the_way)

    # END has a table of lines for each of four amounts, and VIA for the first three of those.
    route = (1 + (via_row >= ROWS).long()) * has_two_legs
    tables = torch.arange(4) * LINES
    amounts = torch.stack([torch.ones_like(load), load / 2, first_prey, last_prey], 1)
    bags.add((inputs.END + route * 4 * LINES + row)[:, None] + tables, amounts)
    bags.add(inputs.VIA + via_row[:, None] + tables[:3], amounts[:, :3] * has_two_legs[:, None])

    bags.add(
        inputs.EDGE + clamp_index(column.minimum(width - 1 - column), inputs.EDGE_DISTANCES), 1.0
    )
    bags.add(inputs.TAKEN, first_prey.sign() + last_prey.sign())
    bags.add(inputs.TAKEN + 1, 2 * (first_prey + last_prey))
    return bags.rows(inputs.LANDING.size)
