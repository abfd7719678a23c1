"""How each kind of object is taken apart, and put together again.

A kind's name and the order of its parts are in users' files, so neither may change.
"""

import array
import datetime
import decimal
import fractions
import functools
import itertools
import logging
import pathlib
import random
import re
import sys
import types
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from gravity_env import Game, State, States
from gravity_env.games.stamp import GameStamp
from gravity_training.storage import names
from gravity_training.storage.games import batch_in, games_of, restore_games
from gravity_training.storage.saved import DELETED, CannotSaveError, Raw, Saved


@dataclass(frozen=True, eq=False)
class Value:
    """A kind of object that is built whole from its parts, such as a tuple or a path."""

    name: str
    parts: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]
    holds_objects: bool = False  # whether its parts are live objects, and no mere description
    is_constant: bool = False  # whether a resumed run keeps the one that its own setup made


class Mutable:
    """A kind of object that exists first and is filled afterwards, so it can be restored in place.

    This base class is for an object that has nothing but attributes.
    """

    name = "object"
    holds_objects = True
    has_attributes = True

    def keys(self, thing: Any) -> list[Any] | None:
        return None

    def parts(self, thing: Any) -> Iterable[Any]:
        return ()

    def check_can_be_made(self, thing: Any) -> None:
        """Raise `CannotSaveError` unless `empty` and `fill` would give its like."""
        if hasattr(type(thing), "__del__"):
            raise CannotSaveError("it was made during the run, and its class has a __del__")

    def empty(self, cls: Any, saved: Saved) -> Any:
        return builtin_base(cls).__new__(cls)

    def fits(self, thing: Any, saved: Saved) -> bool:
        """Whether `thing`, which is of this kind, can be filled from `saved`."""
        return True

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        pass


Kind = Value | Mutable

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8  # CPython's flags of a class


def builtin_base(cls: type) -> Any:
    """The first class among `cls` and its bases that is not written in Python."""
    for base in cls.__mro__:
        has_builtin_new = isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
        if has_builtin_new or base.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) != _HEAP_TYPE:
            return base
    return object


class _List(Mutable):
    name = "list"

    def parts(self, thing: Any) -> Iterable[Any]:
        return builtin_base(type(thing)).__iter__(thing)

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        list.__init__(thing, items)


class _Set(_List):
    name = "set"
    holds_objects = False  # it gives them no places, by which another process would know them

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        set.__init__(thing, items)


class _Deque(Mutable):
    name = "deque"

    def parts(self, thing: Any) -> Iterable[Any]:
        return [thing.maxlen, *deque.__iter__(thing)]

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        deque.__init__(thing, items[1:], items[0])


class _Dict(Mutable):
    """A subclass's own methods are passed over: they might evict, count or convert."""

    name = "dict"

    def keys(self, thing: Any) -> list[Any]:
        return list(builtin_base(type(thing)).keys(thing))

    def parts(self, thing: Any) -> Iterable[Any]:
        if builtin_base(type(thing)) is dict:
            return dict.values(thing)
        return [dict.__getitem__(thing, key) for key in self.keys(thing)]

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        base = builtin_base(type(thing))
        base.clear(thing)
        for key, item in zip(keys, items, strict=True):
            base.__setitem__(thing, key, item)


class _Cell(Mutable):
    """A variable of a closure."""

    name = "cell"

    def parts(self, thing: Any) -> Iterable[Any]:
        return [] if thing == types.CellType() else [thing.cell_contents]

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        if items:
            thing.cell_contents = items[0]


class _Module(Mutable):
    name = "module"

    def check_can_be_made(self, thing: Any) -> None:
        if thing._forward_hooks or thing._forward_pre_hooks or thing._backward_hooks:
            raise CannotSaveError("it is a module with hooks that was made during the run")

    def empty(self, cls: Any, saved: Saved) -> Any:
        module = object.__new__(cls)
        torch.nn.Module.__init__(module)
        return module

    def fits(self, thing: Any, saved: Saved) -> bool:
        """A lazy module that has been called has lost this hook, and has become another class."""
        hook = saved.attributes.get("_initialize_hook")
        return not (isinstance(hook, Saved) and hook.kind == DELETED)


class _Optimizer(Mutable):
    name = "optimizer"
    holds_objects = False

    def parts(self, thing: Any) -> Iterable[Any]:
        groups = [list(group["params"]) for group in thing.param_groups]
        return [groups, dict(thing.defaults), torch.optim.Optimizer.state_dict(thing)]

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        groups, defaults, state = items
        param_groups = [{"params": group} for group in groups]
        if "param_groups" in vars(thing):
            thing.param_groups = param_groups
        else:
            torch.optim.Optimizer.__init__(thing, param_groups, defaults)
        torch.optim.Optimizer.load_state_dict(thing, state)


class _Leaf(Mutable):
    """A kind whose parts describe it, and which has no attributes."""

    holds_objects = False
    has_attributes = False

    def check_can_be_made(self, thing: Any) -> None:
        pass


class _Array(_Leaf):
    name = "array"

    def parts(self, thing: Any) -> Iterable[Any]:
        return [Raw(thing), bool(np.isfortran(thing))]

    def empty(self, cls: Any, saved: Saved) -> Any:
        raw, is_fortran = saved.items
        return np.zeros_like(raw.array, order="F" if is_fortran else "C")

    def fits(self, thing: Any, saved: Saved) -> bool:
        raw = saved.items[0]
        return bool(thing.shape == raw.array.shape and thing.dtype == raw.array.dtype)

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        if thing.flags.writeable:
            thing[...] = items[0].array


class _FirstRows(_Leaf):
    """An array of a replay buffer, of which only the rows that were filled are saved."""

    name = "first rows"

    def empty(self, cls: Any, saved: Saved) -> Any:
        raw, length = saved.items
        return np.zeros((length, *raw.array.shape[1:]), raw.array.dtype)

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        thing[: len(items[0].array)] = items[0].array


class _ObjectArray(_Leaf):
    name = "object array"
    holds_objects = True

    def parts(self, thing: Any) -> Iterable[Any]:
        return [thing.ndim, *thing.shape, *thing.flat]

    def empty(self, cls: Any, saved: Saved) -> Any:
        return np.empty(saved.items[1 : 1 + saved.items[0]], object)

    def fits(self, thing: Any, saved: Saved) -> bool:
        return list(thing.shape) == saved.items[1 : 1 + saved.items[0]]

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        for index, item in zip(np.ndindex(thing.shape), items[1 + items[0] :], strict=False):
            thing[index] = item


class _Tensor(_Leaf):
    name = "tensor"

    def parts(self, thing: Any) -> Iterable[Any]:
        is_trained = thing.is_leaf and thing.requires_grad
        # A gradient may be gathered over several updates.
        grad = self._raw(thing.grad) if is_trained and thing.grad is not None else None
        dtype = str(thing.dtype).removeprefix("torch.")
        return [self._raw(thing), dtype, str(thing.device), is_trained, grad]

    def empty(self, cls: Any, saved: Saved) -> Any:
        raw, dtype, device, *_ = saved.items
        device = device if torch.cuda.is_available() else "cpu"
        tensor = torch.zeros(raw.array.shape, dtype=_torch_dtype(dtype), device=device)
        return tensor if cls is torch.Tensor else torch.nn.Parameter(tensor, requires_grad=False)

    def fits(self, thing: Any, saved: Saved) -> bool:
        raw, dtype, *_ = saved.items
        return bool(thing.shape == raw.array.shape and thing.dtype == _torch_dtype(dtype))

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        raw, _, _, is_trained, grad = items
        values = torch.tensor(raw.array).to(thing.device, thing.dtype)
        if not torch.equal(thing, values):  # an expanded tensor refuses any write
            thing.detach().copy_(values)
        if thing.is_leaf:
            thing.requires_grad_(is_trained)
            if grad is None:
                thing.grad = None
            elif thing.grad is None:
                thing.grad = torch.tensor(grad.array).to(thing.device, thing.dtype)
            else:
                thing.grad.detach().copy_(torch.tensor(grad.array))

    def _raw(self, tensor: torch.Tensor) -> Raw:
        is_unknown_to_numpy = tensor.dtype == torch.bfloat16
        return Raw((tensor.float() if is_unknown_to_numpy else tensor).numpy(force=True))


class _NumpyGenerator(_Leaf):
    name = "numpy generator"

    def parts(self, thing: Any) -> Iterable[Any]:
        bits = thing.bit_generator
        return [type(bits).__name__, bits.state, getattr(bits.seed_seq, "state", None)]

    def empty(self, cls: Any, saved: Saved) -> Any:
        return np.random.Generator(_BIT_GENERATORS[saved.items[0]](0))

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        _, state, seeds = items
        thing.bit_generator.state = state
        if seeds is not None:  # from which `spawn` derives further generators
            thing.bit_generator.seed_seq.__init__(**seeds)


_BIT_GENERATORS = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}


class _OtherGenerator(_Leaf):
    def __init__(self, name: str, getter: str, setter: str):
        self.name = name
        self._getter = getter
        self._setter = setter

    def parts(self, thing: Any) -> Iterable[Any]:
        return [getattr(thing, self._getter)()]

    def empty(self, cls: Any, saved: Saved) -> Any:
        return cls()

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        getattr(thing, self._setter)(items[0])


class _Games(_Leaf):
    name = "games"

    def parts(self, thing: Any) -> Iterable[Any]:
        batch = batch_in(thing)
        return [games_of(batch)] if batch.is_dealt else []

    def check_can_be_made(self, thing: Any) -> None:
        raise CannotSaveError("its games were made during the run; make them in __init__")

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        if items:
            restore_games(thing, items[0])


class _StateDict(_Leaf):
    """An object that decides for itself what its state is."""

    name = "state_dict"

    def parts(self, thing: Any) -> Iterable[Any]:
        return [thing.state_dict()]

    def check_can_be_made(self, thing: Any) -> None:
        raise CannotSaveError("it was made during the run; make it in __init__")

    def fill(self, thing: Any, keys: Any, items: list[Any]) -> None:
        thing.load_state_dict(items[0])


OBJECT, LIST, SET, DEQUE, DICT, CELL = Mutable(), _List(), _Set(), _Deque(), _Dict(), _Cell()
ARRAY, FIRST_ROWS, OBJECT_ARRAY, TENSOR = _Array(), _FirstRows(), _ObjectArray(), _Tensor()
MODULE, OPTIMIZER, GAMES, STATE_DICT = _Module(), _Optimizer(), _Games(), _StateDict()
COLLECTIONS = (LIST, SET, DEQUE, DICT)


def _torch_dtype(name: str) -> torch.dtype:
    if not isinstance(dtype := vars(torch)[name], torch.dtype):
        raise TypeError(f"{name!r} is no dtype")
    return dtype


def _tuple(cls: Any, *items: Any) -> Any:
    return builtin_base(cls).__new__(cls, items)


def _view_parts(view: Any) -> list[Any]:
    offset = view.ctypes.data - view.base.ctypes.data
    return [view.base, view.shape, view.dtype, offset, view.strides]


def _view(base: Any, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    return np.ndarray(shape, dtype, base, offset, strides)


def _number(descr: Any, digits: str) -> Any:
    return np.frombuffer(bytes.fromhex(digits), descr_to_dtype(descr)).copy()[0]


def _closure_parts(function: Any) -> list[Any]:
    module = function.__globals__["__name__"]
    cells = function.__closure__ or ()
    return [function.__code__, module, function.__defaults__, function.__kwdefaults__, *cells]


def _closure(code: Any, module: str, defaults: Any, keyword_defaults: Any, *cells: Any) -> Any:
    function = types.FunctionType(code, vars(sys.modules[module]), None, defaults, cells)
    function.__kwdefaults__ = keyword_defaults
    return function


def _count_parts(count: Any) -> list[int]:
    numbers = repr(count).removeprefix("count(").removesuffix(")").split(", ")
    if not all(number.removeprefix("-").isdecimal() for number in numbers):
        raise CannotSaveError("it counts in other than whole numbers")
    return [int(number) for number in numbers]


def _position(state: State) -> dict[str, Any]:
    if state.is_chance:
        raise CannotSaveError("it holds a State at which a throw is due, and that has no position")
    return state.to_dict()


def _states(game: Game, *positions: Any) -> States:
    return States.of(game, map(game.state_from_dict, positions))


def _described_by_text(name: str, build: Callable[[str], Any], is_constant: bool = False) -> Value:
    return Value(name, lambda thing: [str(thing)], build, is_constant=is_constant)


TUPLE = Value("tuple", lambda one: [type(one), *tuple.__iter__(one)], _tuple, holds_objects=True)
FROZEN_SET = Value("frozenset", lambda one: [type(one), *one], _tuple)
VIEW = Value("view", _view_parts, _view)
NUMBER = Value("number", lambda one: [dtype_to_descr(one.dtype), one.tobytes().hex()], _number)
CLOSURE = Value("closure", _closure_parts, _closure, holds_objects=True)
BUILTIN_METHOD = Value(
    "builtin method", lambda one: [one.__self__, one.__name__], getattr, holds_objects=True
)
NAMED = Value("named", names.name_of, names.found, is_constant=True)
CODE = Value("code", names.place_of, names.code_at, is_constant=True)
MEMBER = Value("member", lambda one: [type(one), one.value], lambda cls, value: cls(value))
GAME = Value(
    "game",
    lambda game: [GameStamp.of(game).model_dump()],
    lambda stamp: GameStamp(**stamp).load_game(),
    is_constant=True,
)
DTYPE = Value("dtype", lambda one: [dtype_to_descr(one)], descr_to_dtype, is_constant=True)
PATH = _described_by_text("path", pathlib.Path, is_constant=True)
LOGGER = Value("logger", lambda one: [one.name], logging.getLogger, is_constant=True)

BY_EXACT_TYPE: dict[type, Kind] = {
    bytes: Value("bytes", lambda one: [one.hex()], bytes.fromhex),
    bytearray: Value("bytearray", lambda one: [one.hex()], bytearray.fromhex),
    array.array: Value("python array", lambda one: [one.typecode, one.tolist()], array.array),
    uuid.UUID: _described_by_text("uuid", uuid.UUID),
    complex: Value("complex", lambda one: [one.real, one.imag], complex),
    range: Value("range", lambda one: [one.start, one.stop, one.step], range),
    slice: Value("slice", lambda one: [one.start, one.stop, one.step], slice),
    itertools.count: Value("count", _count_parts, itertools.count),
    fractions.Fraction: _described_by_text("fraction", fractions.Fraction),
    decimal.Decimal: _described_by_text("decimal", decimal.Decimal),
    datetime.date: _described_by_text("date", datetime.date.fromisoformat),
    datetime.datetime: _described_by_text("datetime", datetime.datetime.fromisoformat),
    datetime.timedelta: Value(
        "timedelta", lambda one: [one.days, one.seconds, one.microseconds], datetime.timedelta
    ),
    re.Pattern: Value("pattern", lambda one: [one.pattern, one.flags], re.compile),
    types.CellType: CELL,
    types.CodeType: CODE,
    types.MethodType: Value(
        "method", lambda one: [one.__func__, one.__self__], types.MethodType, holds_objects=True
    ),
    functools.partial: Value(
        "partial",
        lambda one: [one.func, one.args, one.keywords],
        lambda function, arguments, keywords: functools.partial(function, *arguments, **keywords),
        holds_objects=True,
    ),
    weakref.ref: Value("weak reference", lambda one: [one()], lambda one: weakref.ref(one)),
    random.Random: _OtherGenerator("python generator", "getstate", "setstate"),
    np.random.RandomState: _OtherGenerator("legacy generator", "get_state", "set_state"),
    torch.Generator: _OtherGenerator("torch generator", "get_state", "set_state"),
    np.random.Generator: _NumpyGenerator(),
    torch.device: _described_by_text("device", torch.device, is_constant=True),
    torch.dtype: Value(
        "torch dtype", lambda one: [str(one).removeprefix("torch.")], _torch_dtype, is_constant=True
    ),
    State: Value("state", lambda one: [one.game, _position(one)], Game.state_from_dict),
    States: Value("states", lambda one: [one.game, *map(_position, one)], _states),
}

BY_NAME: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        *(OBJECT, LIST, SET, DEQUE, DICT, ARRAY, FIRST_ROWS, OBJECT_ARRAY, TENSOR, MODULE),
        *(OPTIMIZER, GAMES, STATE_DICT, TUPLE, FROZEN_SET, VIEW, NUMBER, CLOSURE, NAMED, MEMBER),
        *(BUILTIN_METHOD, GAME, DTYPE, PATH, LOGGER, *BY_EXACT_TYPE.values()),
    )
}
