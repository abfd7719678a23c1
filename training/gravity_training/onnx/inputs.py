"""What the two games' readers share: the bags of `networks/landing`, as dense tensors."""

import torch
from torch import Tensor

Entry = tuple[Tensor | int, Tensor | float]


class Slots:
    """The landings: where `taken`, of shape (samples, actions, slots for an action), is true."""

    def __init__(self, taken: Tensor):
        self.taken, self.place = taken, taken.flatten().nonzero()[:, 0]
        _, actions, slots = taken.shape
        self.sample = self.place // (actions * slots)
        self.action, self.slot = self.place // slots % actions, self.place % slots

    def spread(self, values: Tensor, others: float) -> Tensor:
        """A number for each landing, in the shape of `taken`."""
        spread = torch.full_like(self.taken, others, dtype=values.dtype).flatten()
        return spread.scatter(0, self.place, values).view(self.taken.shape)


def summed(rows: Tensor, size: int, *entries: Entry) -> Tensor:
    """For each of `rows`, `size` inputs. An entry adds values at indices, as `put` does.

    Its two parts are broadcast together, and are single numbers or begin with an axis for the rows.
    """
    indices, values = [], []
    for index, value in entries:
        pair = torch.as_tensor(index), torch.as_tensor(value, dtype=torch.float32)
        index, value = torch.broadcast_tensors(*pair)
        indices.append(index[:, None].flatten(1))
        values.append(value[:, None].flatten(1))
    return torch.zeros(rows.shape[0], size).scatter_add(
        1, torch.cat(indices, 1), torch.cat(values, 1)
    )


def within(value: Tensor, size: int) -> Tensor:
    return value.clamp(0, size - 1)


def whole(value: Tensor) -> Tensor:
    return (value + 0.5).floor().long()
