"""Symbols, which a network's `forward` is given in place of tensors.

A symbol has no values and no batch size, so a `forward` cannot branch on either. Its methods have
the names and the arguments of torch's. Whatever has no method here ends the trace with
`Untraceable`. This file imports no torch: `tracing` and `without_torch` each drive it.
"""

import math
from collections.abc import Callable
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from gravity_env.nn import activations, rowwise
from gravity_env.nn import operations as ops
from gravity_env.nn.memory import ACTIONS, LANDINGS
from gravity_env.nn.operations import Columns

if TYPE_CHECKING:
    from gravity_training.networks.recorder import Recorder

Function = TypeVar("Function", bound=Callable[..., Any])

OBSERVATION = -1  # in place of the source of some columns
RELU_BOUNDS = (0.0, math.inf)  # as the constants of `Clipped`


class Untraceable(Exception):
    """Its text is a clause about the network, such as "its layer trunk.1 (Conv2d) uses conv2d"."""


def operation(function: Function) -> Function:
    """Mark a function that a trace records whole, by the `Recorder`'s method of the same name."""

    @wraps(function)
    def recorded(first: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(first, Symbol):
            return getattr(first.recorder, function.__name__)(first, *arguments, **keywords)
        return function(first, *arguments, **keywords)

    return cast(Function, recorded)


class Symbol:
    """It refuses whatever a subclass does not define."""

    def __init__(self, recorder: "Recorder"):
        self.recorder = recorder

    @classmethod
    def __torch_function__(cls, *_: Any, **__: Any) -> Any:
        """Torch takes an object that has this for a tensor. It asks `tracing` first."""
        return NotImplemented

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self.recorder.refuse(f"uses {name}")

    def __reduce__(self) -> NoReturn:
        raise TypeError("A symbol lasts for one trace.")


def _refusing(what: str) -> Callable[..., NoReturn]:
    def refuse(symbol: Symbol, *_: Any) -> NoReturn:
        symbol.recorder.refuse(f"uses {what}")

    return refuse


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "matmul", "pow", "and", "or"):
    setattr(Symbol, f"__{_name}__", _refusing(_name))
    setattr(Symbol, f"__r{_name}__", _refusing(_name))
for _name in ("neg", "invert", "eq", "ne", "lt", "le", "gt", "ge", "len", "iter", "bool"):
    setattr(Symbol, f"__{_name}__", _refusing(_name))


class BatchSize(Symbol):
    """The first entry of a shape. It is only good for `view` and `reshape`."""


class Mask(Symbol):
    """The mask, and the legal actions that are found from it."""

    rows = ACTIONS

    def __init__(self, recorder: "Recorder", actions: int):
        super().__init__(recorder)
        self.actions = actions

    def bool(self) -> "Mask":
        return self

    def logical_not(self) -> "Illegal":
        return Illegal(self.recorder)

    __invert__ = logical_not

    def __eq__(self, other: object) -> Any:
        if not (isinstance(other, int) and other == 0):
            self.recorder.refuse("compares the mask with something other than 0")
        return self.logical_not()

    def where(self, input: Any, other: Any) -> Any:
        """As `torch.where(mask, input, other)`."""
        return input.masked_fill(self.logical_not(), other)


class Illegal(Symbol):
    """The opposite of the mask."""


class LandingSymbol(Symbol):
    rows = LANDINGS


class BagSymbol(Symbol):
    def __init__(self, recorder: "Recorder", rows: int, size: int):
        super().__init__(recorder)
        self.rows = rows
        self.size = size

    def linear(self, weight: Any, bias: Any = None) -> "Values":
        return self.recorder.layer(self, weight, is_transposed=True, bias=bias)


class Logits(Symbol):
    """Logits for every action, of which only those of the legal actions are worked out."""

    def __init__(self, recorder: "Recorder", columns: Columns):
        super().__init__(recorder)
        self.columns = columns


class Values(Symbol):
    """Some columns of an operation's output, or of the flattened observation.

    Attributes:
        sizes: its shape after the batch's axis. Only an observation has more than one entry there.
    """

    def __init__(
        self, recorder: "Recorder", columns: Columns, sizes: tuple[int, ...] | None = None
    ):
        super().__init__(recorder)
        self.columns = columns
        self.sizes = (columns.width,) if sizes is None else sizes
        self.shares_memory = columns.source == OBSERVATION  # with the caller's array

    def __getattr__(self, name: str) -> Any:
        """A method's name with an underscore after it does the same in place."""
        if name.endswith("_") and hasattr(Values, name[:-1]):
            return partial(self._in_place, name[:-1])
        return super().__getattr__(name)

    def _in_place(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        result = getattr(self, name)(*arguments, **keywords)
        if result is not self and self.shares_memory:
            self.recorder.refuse(f"uses {name} in place, on a tensor that shares its memory")
        self.__class__, self.__dict__ = type(result), vars(result)
        return self

    # Shapes

    @property
    def shape(self) -> tuple[Any, ...]:
        return (BatchSize(self.recorder), *self.sizes)

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def dim(self) -> int:
        return len(self.shape)

    ndim = property(dim)

    def _part(self, start: int, sizes: tuple[int, ...]) -> "Values":
        columns = Columns(self.columns.source, self.columns.start + start, math.prod(sizes))
        part = Values(self.recorder, columns, sizes)
        part.shares_memory = self.shares_memory = True
        return part

    def view(self, *shape: Any) -> "Values":
        """It must keep a row for each sample."""
        first, *rest = shape[0] if isinstance(shape[0], tuple | list) else shape
        width = self.columns.width
        if isinstance(first, BatchSize) and rest == [-1]:
            rest = [width]
        keeps_rows = isinstance(first, BatchSize) or first == -1
        if not (keeps_rows and (rest == [width] or (not rest and width == 1))):
            self.recorder.refuse("reshapes a tensor, other than to one row for each sample")
        return self._part(0, tuple(rest))

    reshape = view

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> "Values":
        if (start_dim, end_dim) == (1, -1) and self.sizes:
            return self if len(self.sizes) == 1 else self.view(-1, self.columns.width)
        if (start_dim, end_dim) != (0, -1):
            self.recorder.refuse("uses flatten, other than as flatten(1)")
        return self.view(-1)

    def squeeze(self, dim: int | None = None) -> "Values":
        if self.sizes != (1,) or dim not in (1, -1, None):
            self.recorder.refuse("uses squeeze, other than on one column")
        return self._part(0, ())

    def __getitem__(self, key: Any) -> "Values":
        match key:
            case tuple((first, slice() | int() as chosen)) if first in (slice(None), ...):
                places = range(self.columns.width)[chosen]
                if self.ndim == 2 and isinstance(places, int):
                    return self._part(places, ())
                if self.ndim == 2 and isinstance(places, range) and places.step == 1 and places:
                    return self._part(places.start, (len(places),))
        self.recorder.refuse("indexes a tensor other than by a run of its columns")

    def _refuse_other_axes(self, name: str, dim: int) -> None:
        if self.ndim != 2 or dim not in (1, -1):
            self.recorder.refuse(f"uses {name}, other than along the columns")

    def unbind(self, dim: int = 0) -> tuple["Values", ...]:
        self._refuse_other_axes("unbind", dim)
        return tuple(self[:, place] for place in range(self.columns.width))

    def split(self, split_size: Any, dim: int = 0) -> tuple["Values", ...]:
        self._refuse_other_axes("split", dim)
        if isinstance(split_size, int):
            split_size = [split_size] * math.ceil(self.columns.width / split_size)
        starts = [sum(split_size[:number]) for number in range(len(split_size))]
        pairs = zip(starts, split_size, strict=True)
        return tuple(self[:, start : start + size] for start, size in pairs)

    def chunk(self, chunks: int, dim: int = 0) -> tuple["Values", ...]:
        return self.split(math.ceil(self.columns.width / chunks), dim)

    # What changes no number

    def contiguous(self) -> "Values":
        return self

    def clone(self) -> "Values":
        return Values(self.recorder, self.columns, self.sizes)

    @property
    def dtype(self) -> Any:
        return self.recorder.float32

    def to(self, dtype: Any) -> "Values":
        if dtype is not self.dtype:
            self.recorder.refuse("uses to, other than as to(torch.float32)")
        return self

    def dropout(self, p: float = 0.5, training: bool = True) -> "Values":
        if training and p:
            self.recorder.refuse("draws random numbers")
        return self

    # Layers

    def linear(self, weight: Any, bias: Any = None) -> "Values":
        return self.recorder.layer(self, weight, is_transposed=True, bias=bias)

    def matmul(self, other: Any) -> "Values":
        return self.recorder.layer(self, other, is_transposed=False)

    __matmul__ = matmul

    def layer_norm(
        self, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
    ) -> "Values":
        return self._normalised(normalized_shape, weight, bias, (eps, 1))

    def rms_norm(self, normalized_shape: Any, weight: Any = None, eps: Any = None) -> "Values":
        eps = 2.0**-23 if eps is None else eps
        return self._normalised(normalized_shape, weight, None, (eps, 0))

    def _normalised(self, shape: Any, weight: Any, bias: Any, constants: Any) -> "Values":
        if self.ndim != 2 or tuple(shape) != self.sizes:
            self.recorder.refuse("normalises something other than a row for each sample")
        normalised = self._each(rowwise.Normalised, *constants)
        if weight is None and bias is None:
            return normalised
        return self.recorder.gain(normalised, weight, bias)

    # Arithmetic

    def _each(self, kind: type[ops.Operation], a: Any = 0, b: Any = 0, *more: Any) -> "Values":
        """The result of an operation that keeps the shape, has two constants, and may read more."""
        recorder = self.recorder
        if not all(isinstance(constant, int | float) for constant in (a, b)):
            recorder.refuse("has a tensor where a compiled operation takes a plain number")
        inputs = tuple(recorder.columns(one, None, self.sizes) for one in (self, *more))
        rows = {recorder.operations[columns.source].rows for columns in inputs}
        if len(rows) > 1:
            recorder.refuse("adds tensors that have rows for different things")
        fields: Any = {"inputs": inputs, "constants": (a, b), "width": self.columns.width}
        return Values(recorder, recorder.add(kind(rows=rows.pop(), **fields)), self.sizes)

    def add(self, other: Any) -> "Values":
        if isinstance(other, int | float):
            return self._each(activations.Affine, 1, other)
        if id(other) in self.recorder.parameters:
            return self.recorder.add_bias(self, other)
        return self._each(rowwise.Sum, 0, 0, other)

    def sub(self, other: Any) -> "Values":
        return self.add(-other)

    def mul(self, other: Any) -> "Values":
        if id(other) in self.recorder.parameters:
            return self.recorder.gain(self, other)
        if not isinstance(other, int | float):
            self.recorder.refuse("multiplies two tensors")
        return self._each(activations.Affine, other, 0)

    def div(self, other: Any) -> "Values":
        if not isinstance(other, int | float):
            self.recorder.refuse("divides by something other than a plain number")
        return self.mul(1 / other)

    def neg(self) -> "Values":
        return self.mul(-1)

    def __rsub__(self, other: Any) -> "Values":
        return self.neg().add(other)

    __add__ = __radd__ = add
    __mul__ = __rmul__ = mul
    __sub__ = sub
    __truediv__ = div
    __neg__ = neg

    def __iadd__(self, other: Any) -> "Values":  # type: ignore[misc]
        return self._in_place("add", other)

    def __isub__(self, other: Any) -> "Values":  # type: ignore[misc]
        return self._in_place("sub", other)

    def __imul__(self, other: Any) -> "Values":  # type: ignore[misc]
        return self._in_place("mul", other)

    def __itruediv__(self, other: Any) -> "Values":  # type: ignore[misc]
        return self._in_place("div", other)

    # Activations

    def relu(self) -> "Values":
        return self._each(activations.Clipped, *RELU_BOUNDS)

    def relu6(self) -> "Values":
        return self.hardtanh(0, 6)

    def hardtanh(self, min_val: float = -1, max_val: float = 1) -> "Values":
        return self._each(activations.Clipped, min_val, max_val)

    def leaky_relu(self, negative_slope: float = 0.01) -> "Values":
        return self._each(activations.LeakyRelu, negative_slope)

    def elu(self, alpha: float = 1) -> "Values":
        return self._each(activations.Elu, alpha, 1)

    def selu(self) -> "Values":
        return self._each(activations.Elu, 1.6732632423543772, 1.0507009873554805)

    def sigmoid(self) -> "Values":
        return self._each(activations.Sigmoid)

    def tanh(self) -> "Values":
        return self._each(activations.Tanh)

    def silu(self) -> "Values":
        return self._each(activations.SelfGated, 1, 0)

    def gelu(self, approximate: str = "none") -> "Values":
        if approximate == "none":
            return self._each(activations.Gelu)
        factor = 2 * math.sqrt(2 / math.pi)  # since 1 + tanh(u) = 2 sigmoid(2 u)
        return self._each(activations.SelfGated, factor, 0.044715 * factor)

    def softplus(self, beta: float = 1, threshold: float = 20) -> "Values":
        if beta != 1 or threshold < 20:
            self.recorder.refuse("uses softplus with a beta or a threshold of its own")
        return self._each(activations.Softplus)

    def mish(self) -> "Values":
        return self._each(activations.Mish)

    # A network may mask its own logits. Nothing can then read them but the trainer.

    def masked_fill(self, mask: Any, value: Any) -> Logits:
        if not (isinstance(mask, Illegal) and isinstance(value, int | float)):
            self.recorder.refuse("uses masked_fill, other than with a number for illegal actions")
        return self.recorder.legal_logits(self)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not isinstance(key, Illegal):
            self.recorder.refuse("assigns to a part of a tensor")
        self._in_place("masked_fill", key, value)

    def float(self) -> "Values":  # last, since its name hides the type
        return self
