"""Activations: the operations that apply one function f to each entry.

    Y = f(X)        dX = f'(X) dY

Each is written once, as a formula that gives f(x) and f'(x) for a vector x and the operation's two
constants, a and b. Where f has a corner, f' is what torch takes it to be.
"""

from collections.abc import Callable
from dataclasses import dataclass

from gravity_env.engine.compiler import Record, Routine, inlined, routine
from gravity_env.nn.arithmetic import EXP_LIMIT, Vector, clip, exp, expm1, full, if_above
from gravity_env.nn.lanes import LANES
from gravity_env.nn.matrices import get_vector, put_vector
from gravity_env.nn.memory import BATCH, STEP, grad_of, value_of
from gravity_env.nn.operations import Operation
from gravity_env.nn.rowwise import own_vector, pass_back

ValueAndSlope = tuple[Vector, Vector]


@dataclass(frozen=True, kw_only=True)
class Activation(Operation):
    """An operation whose routines `_routines` has made from a formula."""

    reads_vectors = True


def _routines(formula: Callable[[Vector, float, float], ValueAndSlope]) -> tuple[Routine, Routine]:
    """The forward and the backward routine. The compiler drops the half that each does not use."""

    @routine(STEP, BATCH)
    def forward(step: Record, batch: Record) -> int:
        x, out = value_of(batch, step.inputs[0]), value_of(batch, step.output)
        a, b = step.constants[0], step.constants[1]
        for row in range(x.rows):
            for column in range(0, x.columns, LANES):
                value, _slope = formula(own_vector(x, row, column), a, b)
                put_vector(out, row, column, value)
        return 0

    @routine(STEP, BATCH)
    def backward(step: Record, batch: Record) -> int:
        x, grad_x = value_of(batch, step.inputs[0]), grad_of(batch, step.inputs[0])
        grad_out, mode = grad_of(batch, step.output), step.to_input
        a, b = step.constants[0], step.constants[1]
        for row in range(x.rows):
            for column in range(0, x.columns, LANES):
                _value, slope = formula(own_vector(x, row, column), a, b)
                pass_back(mode, slope * get_vector(grad_out, row, column), x, grad_x, row, column)
        return 0

    return forward, backward


@inlined
def _affine(x: Vector, a: float, b: float) -> ValueAndSlope:
    return a * x + b, full(a)


class Affine(Activation):
    """f(x) = a x + b."""

    forward, backward = _routines(_affine)


@inlined
def _clipped(x: Vector, a: float, b: float) -> ValueAndSlope:
    return clip(x, a, b), if_above(x, a, if_above(b, x, 1.0, 0.0), 0.0)


class Clipped(Activation):
    """f(x) = min(max(x, a), b). ReLU, ReLU6 and Hardtanh are cases of it."""

    forward, backward = _routines(_clipped)


@inlined
def _leaky_relu(x: Vector, a: float, b: float) -> ValueAndSlope:
    slope = if_above(x, 0.0, 1.0, a)
    return slope * x, slope


class LeakyRelu(Activation):
    """f(x) = x above 0, and a x below."""

    forward, backward = _routines(_leaky_relu)


@inlined
def _elu(x: Vector, a: float, b: float) -> ValueAndSlope:
    below = a * expm1(x)
    return b * if_above(x, 0.0, x, below), b * if_above(x, 0.0, 1.0, below + a)


class Elu(Activation):
    """f(x) = b x above 0, and b a (exp(x) - 1) below. SELU is a case of it."""

    forward, backward = _routines(_elu)


@inlined
def _sigmoid(x: Vector, a: float, b: float) -> ValueAndSlope:
    y = if_above(-EXP_LIMIT, x, 0.0, 1.0 / (1.0 + exp(0.0 - x)))
    return y, y * (1.0 - y)


class Sigmoid(Activation):
    """f(x) = 1 / (1 + exp(-x))."""

    forward, backward = _routines(_sigmoid)


@inlined
def _tanh(x: Vector, a: float, b: float) -> ValueAndSlope:
    growth = expm1(2.0 * x)
    y = growth / (growth + 2.0)
    return y, 1.0 - y * y


class Tanh(Activation):
    """f(x) = tanh(x) = (exp(2 x) - 1) / (exp(2 x) + 1)."""

    forward, backward = _routines(_tanh)


@inlined
def _gated(x: Vector, a: float, b: float) -> ValueAndSlope:
    gate, gate_slope = _sigmoid(x * (a + b * x * x), a, b)
    return x * gate, gate + x * gate_slope * (a + 3.0 * b * x * x)


class SelfGated(Activation):
    """f(x) = x sigmoid(a x + b x^3). SiLU is a case of it, and so is GELU's form with tanh."""

    forward, backward = _routines(_gated)


@inlined
def _gelu(x: Vector, a: float, b: float) -> ValueAndSlope:
    """The normal distribution's tail is Abramowitz and Stegun's 26.2.17, which errs by 7.5e-8."""
    density = 0.39894228 * exp(-0.5 * x * x)
    t = 1.0 / (1.0 + 0.2316419 * if_above(x, 0.0, x, 0.0 - x))
    series = -0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))
    tail = density * t * (0.319381530 + t * series)
    probability = if_above(x, 0.0, 1.0 - tail, tail)
    return x * probability, probability + x * density


class Gelu(Activation):
    """f(x) = x P(Z < x), where Z is a standard normal variable."""

    forward, backward = _routines(_gelu)


@inlined
def _softplus(x: Vector, a: float, b: float) -> ValueAndSlope:
    """With e = exp(-|x|), f(x) = max(x, 0) + log(1 + e), and log(1 + e) = 2 atanh(e / (2 + e))."""
    e = exp(if_above(x, 0.0, 0.0 - x, x))
    z = e / (2.0 + e)
    s = z * z
    series = 1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11 + s * (1 / 13)))))
    y = if_above(x, 0.0, x, 0.0) + 2.0 * (z + z * s * series)
    return y, if_above(x, 0.0, 1.0, e) / (1.0 + e)


class Softplus(Activation):
    """f(x) = log(1 + exp(x))."""

    forward, backward = _routines(_softplus)


@inlined
def _mish(x: Vector, a: float, b: float) -> ValueAndSlope:
    """With e = exp(x), tanh(log(1 + e)) = e (e + 2) / (e (e + 2) + 2)."""
    e = exp(x)
    gate = e * (e + 2.0) / (e * (e + 2.0) + 2.0)
    return x * gate, gate + x * (1.0 - gate * gate) * e / (1.0 + e)


class Mish(Activation):
    """f(x) = x tanh(softplus(x))."""

    forward, backward = _routines(_mish)
