"""`networks/landing/gaining.py` in torch's operations. That file says what the inputs mean."""

import torch
from torch import Tensor

from gravity_env.games.encoding import PER_PIP
from gravity_env.games.gaining_gravity import planes as channels
from gravity_env.games.gaining_gravity.board import STEPS
from gravity_env.games.gaining_gravity.options import ROWS
from gravity_env.games.gaining_gravity.records import LINES
from gravity_training.networks.landing import gaining as at
from gravity_training.onnx.inputs import Slots, summed, whole, within


class _Board:
    """`row`, `column` and `load` go by sample, player and piece. The plurals go by square."""

    def __init__(self, planes: Tensor):
        self.planes, self.flat, self.width = planes, planes.flatten(2), planes.shape[3]
        squares = torch.arange(LINES * self.width)
        self.rows, self.columns = squares // self.width, squares % self.width
        square = self.flat[:, channels.PIECES :].argmax(2)
        load = self.flat[:, channels.LOAD].gather(1, square).abs() / channels.PER_LOAD
        square, self.load = square.unflatten(1, (2, -1)), load.unflatten(1, (2, -1))
        self.row, self.column = square // self.width, square % self.width
        self.weights = self.flat[:, :2] / channels.PER_WEIGHT
        self.prey = (self.weights + 1) / 2 * (self.weights > 0)
        self.dice = whole(self.flat[:, channels.DIE_0 : channels.DIE_1 + 1, 0] / PER_PIP)


def read(planes: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Slots]:
    """The inputs of each sample, and of each landing. A leg's last slot is for ending there."""
    board, action = _Board(planes), torch.arange(mask.shape[1])
    down, across = torch.tensor([*STEPS, (0, 0)]).unbind(1)
    now, later = board.dice[:, action // 8 % 2], board.dice[:, 1 - action // 8 % 2, None]
    via_row = within(board.row[:, 0, action // 16] + now * down[action % 8], LINES)
    via_column = within(board.column[:, 0, action // 16] + now * across[action % 8], board.width)
    row, column = via_row[..., None] + later * down, via_column[..., None] + later * across
    end = within(row, LINES) * board.width + within(column, board.width)
    is_leg = (later > 0) & (row == within(row, LINES)) & (column == within(column, board.width))
    is_leg = is_leg & ((down != 0) | (planes[:, channels.BY_ROW, at.SIDEWAYS, :1, None] > 0.5))
    is_leg = is_leg & (board.weights[:, 1].gather(1, end.flatten(1)).view(end.shape) == 0)
    legs = is_leg[..., :8]
    slots = Slots(torch.cat([legs, ~legs.any(2, keepdim=True)], 2) & mask[..., None])
    via = end[..., 8].flatten()[slots.place // 9]
    return _samples(board), _landings(board, slots, via, end.flatten()[slots.place]), slots


def _offset(rows: Tensor, columns: Tensor) -> Tensor:
    return (rows + LINES - 1) * at.ACROSS + within(columns.abs(), at.ACROSS)


def _samples(board: _Board) -> Tensor:
    planes, player, load = board.planes, torch.arange(2), board.load
    line, moment = player[:, None] * LINES + board.row, planes[:, channels.MOMENT, 0, 0]
    rival = _offset(board.rows - board.row[:, 1, :1], board.columns - board.column[:, 1, :1])
    gathered = board.flat[:, channels.GATHERED, [(LINES - 1) * board.width - 1, board.width]]
    knot = whole((moment.double() + 1) * (at.KNOTS - 1) / 2)  # a half must round as it does there
    return summed(
        planes,
        at.READER.sample_inputs,
        (at.LINE + line, 1.0),
        (at.LOAD_ON_LINE + line, load / 2),
        (at.LOAD + player[:, None] * at.LOADS + within(whole(load), at.LOADS), 1.0),
        (at.RIVALS_PREY + rival, board.prey[:, 1]),
        (at.LYING + player * at.COUNTS + within((board.weights > 0).sum(2), at.COUNTS), 1.0),
        (at.LYING_WEIGHT + player, board.weights.sum(2) / 4),
        (at.BLUE_LINE_FULL + player, gathered > 0),
        (at.MOMENT + within(knot, at.KNOTS), 1.0),
        (at.MOMENT + at.KNOTS, 3 * moment),
        (at.HEAVIER + within(whole(load[:, 0, 0] - load[:, 1, 0]) + at.LOADS // 2, at.LOADS), 1.0),
        (at.OPTIONS + torch.arange(4), planes[:, channels.BY_ROW, [*at.RULES, at.SIDEWAYS], 0]),
        (at.OPTIONS + 4, board.dice.amin(1) == 0),
    )


def _landings(board: _Board, slots: Slots, via: Tensor, end: Tensor) -> Tensor:
    sample, width, has_two = slots.sample, board.width, via != end
    row, column, via_row = end // width, end % width, via // width
    load, own = board.load[sample, 0, slots.action // 16], board.flat[:, channels.OWN_PREY]
    first, last = own[sample, via] * has_two, own[sample, end]
    squares = torch.arange(LINES * width)
    prey = board.prey[sample, 0] * ((squares != via[:, None]) & (squares != end[:, None]))
    rival_row, rival_column = board.row[sample, 1], board.column[sample, 1]
    rival = at.RIVAL + _offset(rival_row - row[:, None], rival_column - column[:, None])
    on_the_way = has_two[:, None] & (rival_row * width + rival_column == via[:, None])
    line = at.END + (1 + (via_row >= ROWS).long()) * has_two * 4 * LINES + row
    along, loads = (
        torch.arange(4) * LINES,
        torch.stack([torch.ones_like(load), load / 2, first, last], 1),
    )
    return summed(
        sample,
        at.READER.landing_inputs,
        (at.PREY + _offset(board.rows - row[:, None], board.columns - column[:, None]), prey),
        (rival, 1.0),
        (rival + at.WINDOW, (load / 2 + first + last).clamp(max=2)[:, None]),
        (rival + 2 * at.WINDOW, (board.load[sample, 1] / 2).clamp(max=2)),
        (at.RIVAL_ON_THE_WAY, 4.0 * on_the_way),
        (line[:, None] + along, loads),
        (at.VIA + via_row[:, None] + along[:3], loads[:, :3] * has_two[:, None]),
        (at.EDGE + within(column.minimum(width - 1 - column), 4), 1.0),
        (at.TAKEN, first.sign() + last.sign()),
        (at.TAKEN + 1, 2 * (first + last)),
    )
