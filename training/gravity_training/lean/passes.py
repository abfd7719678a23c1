"""A network's forward and backward pass over the legal actions alone.

Those of all the samples are packed in one array, sample by sample. Each has a score and a worth,
and a sample's value is its own, plus the mean of its actions' worths under the policy.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import int64

from gravity_env.engine.compiler import entry, inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import lowest_bit
from gravity_training.lean.lanes import LANES, load, number, store
from gravity_training.lean.layers import Linear, Rows, sum_by_owner
from gravity_training.networks.flat import Mlp, SharedHead

Packed = tuple[Array, Array, Array]
"""The scores, the worths and the samples' own values; or the gradients by them."""
Outputs = Callable[[torch.Tensor, torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


class Pass(ABC):
    layers: list[Any]

    @abstractmethod
    def forward(self, observations: Array, picks: Array, masks: Array) -> Packed:
        """For the flat observations that are picked, whose `masks` these are."""

    @abstractmethod
    def backward(self, slopes: Packed) -> None:
        """Give each parameter its `grad`, for the last `forward`."""

    def refresh(self) -> None:
        """Take up the network's weights, which have changed."""
        for layer in self.layers:
            layer.refresh()


class TorchPass(Pass):
    """For any network. `outputs` takes flat observations and masks."""

    def __init__(self, network: Any, outputs: Outputs):
        self._network, self._outputs, self.layers = network, outputs, []
        self._device = next(network.parameters()).device

    def forward(self, observations: Array, picks: Array, masks: Array) -> Packed:
        seen = torch.from_numpy(observations).index_select(0, torch.from_numpy(picks))
        given = seen.to(self._device), torch.tensor(masks, device=self._device)
        self._last, self._masks = self._outputs(*given), masks
        scores, values = (one.detach().cpu().numpy() for one in self._last)
        return scores[masks], np.zeros(np.count_nonzero(masks), np.float32), values.copy()

    def backward(self, slopes: Packed) -> None:
        by_score = np.zeros(self._masks.shape, np.float32)
        by_score[self._masks] = slopes[0]
        by_output = (torch.from_numpy(one).to(self._device) for one in (by_score, slopes[2]))
        given = zip(self._last, by_output, strict=True)
        self._network.zero_grad()
        learnt = [pair for pair in given if pair[0].requires_grad]
        torch.autograd.backward([output for output, _ in learnt], [slope for _, slope in learnt])


class Chain:
    """Layers with ReLU, one after another."""

    def __init__(self, sequence: Any):
        self.layers = [Linear(layer) for layer in sequence[::2]]

    @property
    def inputs(self) -> int:
        return len(self.layers[0].matrix) - 1

    def forward(self, hidden: Array) -> Array:
        for layer in self.layers:
            hidden = layer.forward(hidden)
        return hidden

    def backward(self, slopes: Array) -> Array:
        for layer in reversed(self.layers):
            slopes = layer.backward(slopes)
        return slopes

    def learn(self, slopes: Array) -> None:
        """Like `backward`, where the inputs are observations and need no gradient."""
        for layer in self.layers[:0:-1]:
            slopes = layer.backward(slopes)
        self.layers[0].learn(slopes)


class MlpPass(Pass):
    def __init__(self, network: Mlp):
        self._trunk, self._out = Chain(network.trunk), Linear(network.out, relu=False)
        self._seen, self.layers = (
            Rows(self._trunk.inputs),
            [*self._trunk.layers, self._out],
        )

    def forward(self, observations: Array, picks: Array, masks: Array) -> Packed:
        gather_starts(observations, picks, seen := self._seen(len(picks)))
        self._last, self._masks = self._out.forward(self._trunk.forward(seen)), masks
        scores, values = self._last[:, : masks.shape[1]][masks], self._last[:, masks.shape[1]]
        return scores, np.zeros_like(scores), values.copy()

    def backward(self, slopes: Packed) -> None:
        by_output, actions = np.zeros_like(self._last), self._masks.shape[1]
        by_output[:, :actions][self._masks], by_output[:, actions] = slopes[0], slopes[2]
        self._trunk.learn(self._out.backward(by_output))


class HeadPass(Pass):
    def __init__(self, network: SharedHead):
        self._trunk, self._head = Chain(network.trunk), Chain(network.head)
        self._value = Linear(network.context, slice(1), relu=False)
        self._context = Linear(network.context, slice(1, None), relu=False)
        self._first, self._out = Linear(network.rows), Linear(network.out, relu=False)
        self._boards, self._rows = (
            Rows(self._trunk.inputs),
            Rows(network.rows.in_features),
        )
        self._by_output, self._by_value = Rows(LANES), Rows(LANES)
        self.layers = [*self._trunk.layers, self._value, self._context, self._first]
        self.layers += [*self._head.layers, self._out]

    def forward(self, observations: Array, picks: Array, masks: Array) -> Packed:
        count = int(np.count_nonzero(masks))
        boards, rows, self._owners = (
            self._boards(len(picks)),
            self._rows(count),
            np.empty(count, int),
        )
        gather_starts(observations, picks, boards)
        _gather_rows(observations, picks, masks, boards, rows, self._owners)
        summary = self._trunk.forward(boards)
        self._contexts = self._context.forward(summary)
        hidden = self._first.forward(rows, self._contexts, self._owners)
        out = self._out.forward(self._head.forward(hidden))
        return out[:, 0].copy(), out[:, 1].copy(), self._value.forward(summary)[:, 0].copy()

    def backward(self, slopes: Packed) -> None:
        by_output, by_value = self._by_output(len(slopes[0])), self._by_value(len(slopes[2]))
        by_output[:, 0], by_output[:, 1], by_value[:, 0] = slopes
        by_hidden = self._head.backward(self._out.backward(by_output))
        self._first.learn(by_hidden)
        sum_by_owner(by_hidden, self._owners, by_context := self._contexts)
        self._trunk.learn(self._context.backward(by_context, self._value.backward(by_value)))


@inlined
def softmax(scores: Array, start: int, end: int, chances: Array) -> float:
    """Write the probabilities. Returns what to take from a score for its logarithm."""
    largest, total = scores[start], 0.0
    for at in range(start + 1, end):
        largest = max(largest, scores[at])
    for at in range(start, end):
        chances[at] = math.exp(scores[at] - largest)
        total += chances[at]
    for at in range(start, end):
        chances[at] /= total
    return largest + math.log(total)


@inlined
def legal_bits(masks: Array, sample: int) -> int:
    bits = 0
    for action in range(masks.shape[1]):
        bits |= int64(masks[sample, action]) << action
    return bits


@inlined
def copy_floats(target: Array, row: int, source: Array, offset: int) -> None:
    """Fill a row of `target` from `offset` on, counted through all of `source`."""
    width = target.shape[1]
    if width < LANES:
        for place in range(width):
            target[row, place] = number(source, offset + place)
        return
    for place in range(0, width, LANES):
        place = min(place, width - LANES)  # the last lanes overlap those before
        store(target, row * width + place, load(source, offset + place))


@entry
def gather_starts(observations: Array, picks: Array, out: Array) -> None:
    for sample in range(len(picks)):
        copy_floats(out, sample, observations, picks[sample] * observations.shape[1])


@entry
def _gather_rows(
    observations: Array, picks: Array, masks: Array, boards: Array, rows: Array, owners: Array
) -> None:
    count = 0
    for sample in range(len(picks)):
        start = picks[sample] * observations.shape[1] + boards.shape[1]
        rest = legal_bits(masks, sample)
        while rest:
            copy_floats(rows, count, observations, start + lowest_bit(rest) * rows.shape[1])
            owners[count], count, rest = sample, count + 1, rest & rest - 1
