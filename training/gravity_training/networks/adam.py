"""Gradient clipping and a step of Adam, compiled, on the state that torch's own optimiser keeps.

With g the clipped gradient and t the count of steps, a step is that of Kingma and Ba (2015):

    m = m + (1 - beta1) * (g - m)
    v = v + (1 - beta2) * (g * g - v)
    w = w - lr * (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + eps)
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numba import float32

from gravity_env.engine.compiler import compiled, entry, inlined, vectorised
from gravity_env.engine.crew import crew_of, job, share_out
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import on_stack
from gravity_env.nn.lanes import pointer

# Torch lets the moments of a dead unit decay until they are subnormal, which is slow arithmetic.
_SMALLEST_MOMENT = 1e-30

# A piece of a parameter is one thread's work at a time. It is a row of these: where it starts, its
# size, and the addresses of the parameter's tensors, by the names that torch gives them.
_FIRST, _COUNT, _STEP, _WEIGHTS, _GRADS, _EXP_AVG, _EXP_AVG_SQ = range(7)
_PIECE_SIZE = 4096
_SUMS = np.dtype([("lanes", "f4", 32)])


def step_function(optimizer: torch.optim.Optimizer, threads: int = 1) -> Callable[[float], None]:
    """What clips the gradients to a norm and steps, for one update. It is compiled if it can be."""
    if is_plain_adam(optimizer):
        return CompiledAdam(optimizer, threads).step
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


class CompiledAdam:
    """Steps an optimiser of which `is_plain_adam` holds.

    It keeps the addresses of the weights and the moments. So make a new one for each update, before
    which something such as `load_state_dict` may have replaced those tensors.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, threads: int = 1):
        self._optimizer = optimizer
        self._threads = threads
        self._addresses: list[tuple[int, int] | None] = []  # of each parameter and its gradient

    def step(self, max_grad_norm: float) -> None:
        """Scale the gradients down to this joint norm, and take one step."""
        settings = self._optimizer.param_groups[0]
        addresses = [
            None if one.grad is None else (one.data_ptr(), one.grad.data_ptr())
            for one in settings["params"]
        ]
        if addresses != self._addresses:
            self._addresses = addresses
            self._cut_into_pieces([one for one in settings["params"] if one.grad is not None])
        beta1, beta2 = settings["betas"]
        numbers = (max_grad_norm, settings["lr"], beta1, beta2, settings["eps"])
        _step(crew_of(self._threads), self._pieces, self._squares, *map(float, numbers))

    def _cut_into_pieces(self, parameters: list[Any]) -> None:
        pieces = []
        self._tensors = []  # so that no address outlives its memory
        for parameter in parameters:
            state = self._optimizer.state[parameter]
            if not state:
                state["step"] = torch.zeros(())
                state["exp_avg"] = torch.zeros_like(parameter)
                state["exp_avg_sq"] = torch.zeros_like(parameter)
            tensors = (parameter, parameter.grad, state["exp_avg"], state["exp_avg_sq"])
            self._tensors.append((*tensors, state["step"]))
            for tensor in (*tensors, state["step"]):
                if tensor.dtype != torch.float32 or not tensor.is_contiguous():
                    raise ValueError("Adam's gradients and state must be contiguous float32.")
            addresses = (state["step"].data_ptr(), *(tensor.data_ptr() for tensor in tensors))
            size = min(tensor.numel() for tensor in tensors)
            for first in range(0, size, _PIECE_SIZE):
                pieces.append((first, min(_PIECE_SIZE, size - first), *addresses))
        self._pieces = np.array(pieces, np.int64).reshape(-1, _EXP_AVG_SQ + 1)
        self._squares = np.zeros(len(pieces))


@inlined
def _floats(piece: Array, tensor: int) -> Array:
    return pointer(piece[tensor] + 4 * piece[_FIRST], float32)


@entry
def _step(
    crew: int,
    pieces: Array,
    squares: Array,
    max_grad_norm: float,
    learning_rate: float,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    share_out(crew, len(pieces), job(_add_squares, (pieces, squares)))
    total = 0.0
    for number in range(len(pieces)):
        total += squares[number]
        if pieces[number, _FIRST] == 0:
            pointer(pieces[number, _STEP], float32)[0] += float32(1)
    scale = min(max_grad_norm / (math.sqrt(total) + 1e-6), 1.0)
    share_out(
        crew, len(pieces), job(_step_piece, (pieces, scale, learning_rate, beta1, beta2, eps))
    )


@vectorised
def _add_squares(number: int, thread: int, pieces: Array, squares: Array) -> int:
    """It keeps many sums, since each must wait for its last addition."""
    grads = _floats(pieces[number], _GRADS)
    count = pieces[number, _COUNT]
    sums = on_stack(_SUMS).lanes
    for lane in range(len(sums)):
        sums[lane] = 0
    whole = count - count % len(sums)
    for first in range(0, whole, len(sums)):
        for lane in range(len(sums)):
            sums[lane] += grads[first + lane] * grads[first + lane]
    total = 0.0
    for index in range(whole, count):
        total += grads[index] * grads[index]
    for lane in range(len(sums)):
        total += sums[lane]
    squares[number] = total
    return 0


@compiled
def _step_piece(
    number: int,
    thread: int,
    pieces: Array,
    scale: float,
    learning_rate: float,
    beta1: float,
    beta2: float,
    eps: float,
) -> int:
    """The two corrections of bias are folded into the step's size and into `eps`."""
    piece = pieces[number]
    step = pointer(piece[_STEP], float32)[0]
    root_correction = math.sqrt(1 - beta2**step)
    step_size = learning_rate / (1 - beta1**step) * root_correction
    factors = (float32(scale), float32(1 - beta1), float32(1 - beta2))
    sizes = (float32(step_size), float32(eps * root_correction))
    weights, grads = _floats(piece, _WEIGHTS), _floats(piece, _GRADS)
    exp_avg, exp_avg_sq = _floats(piece, _EXP_AVG), _floats(piece, _EXP_AVG_SQ)
    _update(piece[_COUNT], weights, grads, exp_avg, exp_avg_sq, factors, sizes)
    return 0


@vectorised
def _update(
    count: int,
    weights: Array,
    grads: Array,
    exp_avg: Array,
    exp_avg_sq: Array,
    factors: Any,
    sizes: Any,
) -> None:
    scale, one_less_beta1, one_less_beta2 = factors
    step_size, eps = sizes
    for index in range(count):
        grad = grads[index] * scale
        mean = exp_avg[index] + one_less_beta1 * (grad - exp_avg[index])
        square = exp_avg_sq[index] + one_less_beta2 * (grad * grad - exp_avg_sq[index])
        exp_avg[index] = mean if abs(mean) > float32(_SMALLEST_MOMENT) else float32(0)
        exp_avg_sq[index] = square if square > float32(_SMALLEST_MOMENT) else float32(0)
        weights[index] -= step_size * mean / (math.sqrt(square) + eps)
