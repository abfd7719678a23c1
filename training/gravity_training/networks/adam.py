"""Gradient clipping and a step of Adam, compiled, on the state that torch's own optimiser keeps.

With g the clipped gradient and t the count of steps, a step is that of Kingma and Ba (2015):

    m = m + (1 - beta1) * (g - m)
    v = v + (1 - beta2) * (g * g - v)
    w = w - lr * (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + eps)
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from numba import float32, uint64

from gravity_env.engine.compiler import entry, vectorised
from gravity_env.engine.interface import Array

# Torch lets the moments of a dead unit decay until they are subnormal, which is slow arithmetic.
_SMALLEST_MOMENT = 1e-30


def step_function(optimizer: torch.optim.Optimizer) -> Callable[[float], None]:
    """What clips the gradients to a norm and steps, for one update. It is compiled if it can be."""
    if is_plain_adam(optimizer):
        return CompiledAdam(optimizer).step
    return partial(clip_and_step, optimizer)


def clip_and_step(optimizer: torch.optim.Optimizer, max_grad_norm: float) -> None:
    """Do in torch, for any optimiser, what `CompiledAdam.step` does."""
    parameters = [one for group in optimizer.param_groups for one in group["params"]]
    torch.nn.utils.clip_grad_norm_(parameters, max_grad_norm)
    optimizer.step()


def is_plain_adam(optimizer: torch.optim.Optimizer) -> bool:
    """Whether `CompiledAdam` can step in place of this optimiser."""
    if type(optimizer) is not torch.optim.Adam or len(optimizer.param_groups) != 1:
        return False
    if optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks:
        return False
    settings = optimizer.param_groups[0]
    if any(settings[name] for name in ("weight_decay", "amsgrad", "maximize")):
        return False
    return all(
        one.is_cpu and one.dtype == torch.float32 and one.is_contiguous()
        for one in settings["params"]
    )


class _Parameter(NamedTuple):
    """Flat views of a parameter's tensors, under the names that torch gives them."""

    weights: Array
    grads: Array
    exp_avg: Array
    exp_avg_sq: Array
    step: Array


class CompiledAdam:
    """Steps an optimiser of which `is_plain_adam` holds.

    It keeps views of the weights and the moments. So make a new one for each update, before which
    something such as `load_state_dict` may have replaced those tensors.
    """

    def __init__(self, optimizer: torch.optim.Optimizer):
        self._optimizer = optimizer
        self._grads: list[torch.Tensor | None] = []  # the tensors that the views are of
        self._parameters: list[_Parameter] = []

    def step(self, max_grad_norm: float) -> None:
        """Scale the gradients down to this joint norm, and take one step."""
        settings = self._optimizer.param_groups[0]
        grads = [one.grad for one in settings["params"]]
        if list(map(id, grads)) != list(map(id, self._grads)):
            self._grads = grads
            learning = [one for one in settings["params"] if one.grad is not None]
            self._parameters = [self._views_of(one) for one in learning]
        norm = math.sqrt(sum(_sum_of_squares(one.grads) for one in self._parameters))
        scale = min(max_grad_norm / (norm + 1e-6), 1.0)
        beta1, beta2 = settings["betas"]
        numbers = (scale, float(settings["lr"]), float(beta1), float(beta2), float(settings["eps"]))
        for parameter in self._parameters:
            _step(*parameter, *numbers)

    def _views_of(self, parameter: Any) -> _Parameter:
        state = self._optimizer.state[parameter]
        if not state:
            state["step"] = torch.zeros(())
            state["exp_avg"] = torch.zeros_like(parameter)
            state["exp_avg_sq"] = torch.zeros_like(parameter)
        tensors = (parameter, parameter.grad, state["exp_avg"], state["exp_avg_sq"], state["step"])
        return _Parameter(*(tensor.detach().view(-1).numpy() for tensor in tensors))


@entry
def _sum_of_squares(grads: Array) -> float:
    even = odd = 0.0  # two sums, since each must wait for its last addition
    for index in range(0, len(grads) - 1, 2):
        even += grads[index] ** 2
        odd += grads[index + 1] ** 2
    last = grads[len(grads) - 1] ** 2 if len(grads) % 2 else 0.0
    return even + odd + last


@entry
def _step(
    weights: Array,
    grads: Array,
    exp_avg: Array,
    exp_avg_sq: Array,
    step: Array,
    scale: float,
    learning_rate: float,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    """The two corrections of bias are folded into the step's size and into `eps`."""
    step[0] += 1
    root_correction = math.sqrt(1 - beta2 ** step[0])
    step_size = learning_rate / (1 - beta1 ** step[0]) * root_correction
    factors = (float32(scale), float32(1 - beta1), float32(1 - beta2))
    sizes = (float32(step_size), float32(eps * root_correction))
    _update(weights, grads, exp_avg, exp_avg_sq, factors, sizes)


@vectorised
def _update(
    weights: Array, grads: Array, exp_avg: Array, exp_avg_sq: Array, factors: Any, sizes: Any
) -> None:
    scale, one_less_beta1, one_less_beta2 = factors
    step_size, eps = sizes
    for signed in range(len(weights)):
        index = uint64(signed)
        grad = grads[index] * scale
        mean = exp_avg[index] + one_less_beta1 * (grad - exp_avg[index])
        square = exp_avg_sq[index] + one_less_beta2 * (grad * grad - exp_avg_sq[index])
        exp_avg[index] = mean if abs(mean) > float32(_SMALLEST_MOMENT) else float32(0)
        exp_avg_sq[index] = square if square > float32(_SMALLEST_MOMENT) else float32(0)
        weights[index] -= step_size * mean / (math.sqrt(square) + eps)
