"""The pass of the network `landing`."""

import math

import numpy as np
import torch

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import Array
from gravity_training.lean.lanes import LANES
from gravity_training.lean.layers import NO_ROWS, Linear, Rows, padded, sum_by_owner, zeros
from gravity_training.lean.passes import Chain, Packed, Pass
from gravity_training.lean.sparse import spread, sum_rows
from gravity_training.networks.landing import Landing, Sums
from gravity_training.networks.landing.bags import Bags


class _Sums:
    """With ReLU."""

    def __init__(self, layer: Sums):
        self._layer, (rows, self._width) = layer, layer.weight.shape
        self._weight, self._slopes = (zeros(rows, padded(self._width)) for _ in range(2))
        self._out, self._nothing = Rows(padded(self._width)), zeros(1, padded(self._width))
        self.refresh()

    def refresh(self) -> None:
        self._weight[:, : self._width] = self._layer.weight.detach().numpy()

    def forward(self, bags: Bags, start: Array | None = None) -> Array:
        self._bags, out = bags, self._out(len(bags.ends))
        start, owners = (self._nothing, NO_ROWS) if start is None else (start, bags.owners[0])
        sum_rows(bags.indices, bags.values, bags.ends, self._weight, start, owners, out)
        return out

    def learn(self, slopes: Array) -> None:
        self._slopes[:], weight = 0, self._layer.weight
        spread(*self._bags[:3], slopes, self._slopes)
        weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
        weight.grad.numpy()[:] = self._slopes[:, : self._width]


class LandingPass(Pass):
    def __init__(self, network: Landing):
        self._network, self._room = network, list[Bags]()
        self._board, self._rows = _Sums(network.board), _Sums(network.rows)
        self._trunk, self._head = Chain(network.trunk), Chain(network.head)
        self._value = Linear(network.context, slice(1), relu=False)
        self._context = Linear(network.context, slice(1, None), relu=False)
        self._out, self._by_output, self._by_value = (
            Linear(network.out, relu=False),
            Rows(LANES),
            Rows(LANES),
        )
        self.layers = [self._board, self._rows, self._value, self._context, self._out]
        self.layers += self._trunk.layers + self._head.layers

    def forward(self, observations: Array, picks: Array, masks: Array) -> Packed:
        boards, self._landings = self._network.read(observations, picks, masks, self._room)
        summary = self._trunk.forward(self._board.forward(boards))
        self._contexts = self._context.forward(summary)
        out = self._out.forward(
            self._head.forward(self._rows.forward(self._landings, self._contexts))
        )
        scores, worths = np.zeros((2, np.count_nonzero(masks)), np.float32)
        self._shares = np.empty(len(out), np.float32)
        _soft_maximum(out, self._landings.owners[1], self._shares, scores, worths)
        return scores, worths, self._value.forward(summary)[:, 0].copy()

    def backward(self, slopes: Packed) -> None:
        samples, actions = self._landings.owners
        by_output, by_value = self._by_output(len(actions)), self._by_value(len(slopes[2]))
        by_output[:, 0], by_output[:, 1] = (self._shares * one[actions] for one in slopes[:2])
        by_value[:, 0] = slopes[2]
        by_hidden = self._head.backward(self._out.backward(by_output))
        self._rows.learn(by_hidden)
        sum_by_owner(by_hidden, samples, by_context := self._contexts)
        by_summary = self._context.backward(by_context, self._value.backward(by_value))
        self._board.learn(self._trunk.backward(by_summary))


@entry
def _soft_maximum(out: Array, actions: Array, shares: Array, scores: Array, worths: Array) -> None:
    """An action's places follow each other."""
    end = 0
    for action in range(len(scores)):
        start, highest, total = end, out[end, 0], 0.0
        while end < len(actions) and actions[end] == action:
            highest, end = max(highest, out[end, 0]), end + 1
        for place in range(start, end):
            shares[place] = math.exp(out[place, 0] - highest)
            total += shares[place]
        for place in range(start, end):
            shares[place] /= total
            worths[action] += shares[place] * out[place, 1]
        scores[action] = highest + math.log(total)
