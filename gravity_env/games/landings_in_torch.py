"""Helpers for the shipped games' `Landings.in_torch`. Torch is passed in, and never imported.

A compiled routine cannot enter an ONNX file, so each game has its routine a second time, on whole
batches and with no branches. A test checks that the two give the same inputs.
"""

from typing import Any

Tensor = Any


class Slots:
    """The landings: the places where `taken`, of shape (samples, actions, slots), is true.

    Attributes:
        place: each landing's place in the flattened `taken`.
        sample, action, slot: its place along each axis.
    """

    def __init__(self, taken: Tensor):
        _, actions, slots = taken.shape
        self.place = taken.flatten().nonzero()[:, 0]
        self.sample = self.place // (actions * slots)
        self.action = self.place // slots % actions
        self.slot = self.place % slots


class DenseBags:
    """Collects what `add_input` would, for many bags at once."""

    def __init__(self, torch: Any):
        self._torch = torch
        self._indices: list[Tensor] = []
        self._values: list[Tensor] = []

    def add(self, index: Tensor | int, value: Tensor | float) -> None:
        """Add `value` to the input `index`. The two broadcast to a shape with the bags first."""
        torch = self._torch
        indices, values = torch.broadcast_tensors(
            torch.as_tensor(index), torch.as_tensor(value, dtype=torch.float32)
        )
        self._indices.append(indices[:, None].flatten(1))
        self._values.append(values[:, None].flatten(1))

    def rows(self, size: int) -> Tensor:
        """A row of `size` inputs for each bag."""
        torch = self._torch
        indices = torch.cat(self._indices, 1)
        values = torch.cat(self._values, 1)
        return torch.zeros(indices.shape[0], size).scatter_add(1, indices, values)


def clamp_index(value: Tensor, size: int) -> Tensor:
    """`value`, clamped to the range from 0 to `size` - 1."""
    return value.clamp(0, size - 1)


def rounded(value: Tensor) -> Tensor:
    """`value`, rounded to the nearest integer."""
    return (value + 0.5).floor().long()
