"""A clipped step of Adam, compiled, on the state that torch's own optimiser keeps."""

import math
from typing import Any

import numpy as np
import torch
from numba import float32, uint64

from gravity_env.engine.compiler import entry, vectorised
from gravity_env.engine.interface import Array


def descend(optimizer: torch.optim.Optimizer, parameters: list[Any], max_norm: float) -> None:
    """Clip the gradients and step, in torch."""
    torch.nn.utils.clip_grad_norm_(parameters, max_norm)
    optimizer.step()


def is_plain_adam(optimizer: torch.optim.Optimizer) -> bool:
    group, *others = optimizer.param_groups
    extras = (group.get(name) for name in ("weight_decay", "amsgrad", "maximize"))
    return type(optimizer) is torch.optim.Adam and not others and not any(extras)


class Adam:
    """For one update, in which each parameter keeps the `grad` tensor that it has now."""

    def __init__(self, optimizer: torch.optim.Optimizer):
        self._group, self._arrays = optimizer.param_groups[0], list[Any]()
        for parameter in (one for one in self._group["params"] if one.grad is not None):
            if not (state := optimizer.state[parameter]):
                moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
                state.update(step=torch.zeros(()), **moments)
            parts = (
                parameter,
                parameter.grad,
                state["exp_avg"],
                state["exp_avg_sq"],
                state["step"],
            )
            self._arrays.append([part.detach().numpy().reshape(-1) for part in parts])

    def step(self, max_norm: float) -> None:
        norm = math.sqrt(sum(_squares(arrays[1]) for arrays in self._arrays))
        scale, group = min(max_norm / (norm + 1e-6), 1.0), self._group
        settings = np.array([scale, group["lr"], *group["betas"], group["eps"]])
        for weights, slopes, means, squares, steps in self._arrays:
            _step(weights, slopes, means, squares, steps, settings)


@entry
def _squares(slopes: Array) -> float:
    even = odd = 0.0  # two sums, since each must wait for its last addition
    for place in range(0, len(slopes) - 1, 2):
        even, odd = even + slopes[place] ** 2, odd + slopes[place + 1] ** 2
    return even + odd + (slopes[len(slopes) - 1] ** 2 if len(slopes) % 2 else 0.0)


@entry
def _step(
    weights: Array, slopes: Array, means: Array, squares: Array, steps: Array, settings: Array
) -> None:
    steps[0] += 1
    scale, first, second = settings[0], settings[2], settings[3]
    rate, spread = settings[1] / (1 - first ** steps[0]), math.sqrt(1 - second ** steps[0])
    given = (float32(scale), float32(1 - first), float32(1 - second))
    _move(
        weights,
        slopes,
        means,
        squares,
        given,
        float32(rate * spread),
        float32(settings[4] * spread),
    )


@vectorised
def _move(
    weights: Array,
    slopes: Array,
    means: Array,
    squares: Array,
    given: Any,
    rate: float,
    floor: float,
) -> None:
    scale, to_mean, to_square = given
    for index in range(len(weights)):
        at = uint64(index)
        slope = slopes[at] * scale
        mean = means[at] + to_mean * (slope - means[at])
        square = squares[at] + to_square * (slope * slope - squares[at])
        # Torch keeps what a dead unit leaves until it is subnormal, which is slow to reckon with.
        means[at] = mean if abs(mean) > float32(1e-30) else float32(0)
        squares[at] = square if square > float32(1e-30) else float32(0)
        weights[at] -= rate * mean / (math.sqrt(square) + floor)
