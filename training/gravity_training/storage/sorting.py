"""`Sorter`: which kind an object is saved as, and which objects are left alone."""

import dataclasses
import enum
import gc
import hashlib
import inspect
import io
import logging
import pathlib
import pickle
import queue
import socket
import sqlite3
import sys
import threading
import types
import warnings
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pettingzoo import AECEnv, ParallelEnv
from pydantic import BaseModel
from stable_baselines3.common.logger import Logger

from gravity_env import Agent, Batch, Game
from gravity_env.envs.vector import GravityVectorEnv
from gravity_training.storage import kinds
from gravity_training.storage.attributes import OURS, is_run_part, package_of, users_classes
from gravity_training.storage.kinds import Kind, builtin_base
from gravity_training.storage.saved import SCALARS


class Unsaved(enum.Enum):
    """What an object is, if it is of no kind that can be saved."""

    IRRELEVANT = enum.auto()  # it belongs to this process, like an open file or a client
    OPAQUE = enum.auto()  # it may hold state, so the run can be resumed only while it is unchanged


_HANDLES = (
    *(io.IOBase, socket.socket, threading.Thread, type(threading.Lock()), type(threading.RLock())),
    *(sqlite3.Connection, Logger, logging.Handler),
)
_DISPLAYS = ("matplotlib", "tqdm", "rich")
_PLAIN_MODULES = ("argparse", "collections", "types")  # of Python's own, with classes of mere data
_BY_BUILTIN_BASE: dict[type, Kind] = {
    list: kinds.LIST,
    set: kinds.SET,
    frozenset: kinds.FROZEN_SET,
    deque: kinds.DEQUE,
    dict: kinds.DICT,
    OrderedDict: kinds.DICT,
    defaultdict: kinds.DICT,
}
_BY_BASE: dict[type, Kind] = {
    enum.Enum: kinds.MEMBER,
    tuple: kinds.TUPLE,
    np.generic: kinds.NUMBER,
    np.dtype: kinds.DTYPE,
    type: kinds.NAMED,
    np.ufunc: kinds.NAMED,
    pathlib.PurePath: kinds.PATH,
    logging.Logger: kinds.LOGGER,
    Game: kinds.GAME,
    Batch: kinds.GAMES,
    GravityVectorEnv: kinds.GAMES,
}


class Sorter:
    """Sorts objects, and takes a package for the user's once it has met a part of a run from it."""

    def __init__(self) -> None:
        self._users_packages: set[str] = set()
        self._by_type = dict(kinds.BY_EXACT_TYPE)

    def add_users_code(self, cls: type) -> None:
        self._users_packages.update(map(package_of, users_classes(cls)))

    def kind_of(self, thing: Any, is_new: bool, harmless: set[int]) -> Kind | Unsaved:
        """`is_new` says that the run's setup did not make it.

        `harmless` gathers the ids of objects that hold no handle, so that each is searched once.
        """
        cls = type(thing)
        if cls in self._by_type:
            return self._by_type[cls]
        if cls is np.ndarray:
            return kinds.OBJECT_ARRAY if thing.dtype == object else _unless_opaque(thing)
        if issubclass(cls, torch.Tensor):
            return _unless_opaque(thing)
        if cls in (types.FunctionType, types.BuiltinFunctionType):
            return self._function_kind(thing, is_new)
        if _has_own_state_dict(cls) and not is_new:
            return kinds.STATE_DICT
        kind = next((kind for base, kind in _BY_BASE.items() if issubclass(cls, base)), None)
        if kind := kind or _BY_BUILTIN_BASE.get(builtin_base(cls)):
            if not _has_own_state_dict(cls):
                self._by_type[cls] = kind
            return kind
        return self._object_kind(thing, is_new, harmless)

    def _function_kind(self, function: Any, is_new: bool) -> Kind | Unsaved:
        if isinstance(function, types.BuiltinFunctionType):
            is_method = not isinstance(function.__self__, types.ModuleType | None)
            return kinds.BUILTIN_METHOD if is_method else kinds.NAMED
        is_inner = "<locals>" in function.__qualname__
        if is_inner and (is_new or self._is_users(function.__module__)):
            return kinds.CLOSURE
        return kinds.NAMED

    def _object_kind(self, thing: Any, is_new: bool, harmless: set[int]) -> Kind | Unsaved:
        cls = type(thing)
        package = package_of(cls)
        if issubclass(cls, torch.nn.Module):
            self.add_users_code(cls)
            return kinds.MODULE
        if issubclass(cls, torch.optim.Optimizer):
            return kinds.OPTIMIZER
        if issubclass(cls, Agent) and is_new and not users_classes(cls):
            return Unsaved.OPAQUE
        if is_run_part(cls):
            self.add_users_code(cls)
            return kinds.OBJECT
        if issubclass(cls, (*_HANDLES, types.ModuleType)) or package in _DISPLAYS:
            return Unsaved.IRRELEVANT
        if issubclass(cls, BaseModel) and cls.model_config.get("frozen"):
            return kinds.OBJECT if is_new else Unsaved.IRRELEVANT
        if package in OURS:
            return _kind_of_ours(cls, is_new)
        if builtin_base(cls) not in (object, types.SimpleNamespace):
            return Unsaved.OPAQUE
        if self._is_users(cls.__module__):
            return kinds.OBJECT
        if package in sys.stdlib_module_names:
            return kinds.OBJECT if cls.__module__ in _PLAIN_MODULES else Unsaved.OPAQUE
        if self._holds_a_handle(thing, harmless):
            return Unsaved.IRRELEVANT
        # Such a class says that its attributes are not its state.
        has_own_pickling = any(
            getattr(cls, name) is not getattr(object, name)
            for name in ("__getstate__", "__reduce__", "__reduce_ex__")
        )
        return Unsaved.OPAQUE if has_own_pickling else kinds.OBJECT

    def _is_users(self, module: str) -> bool:
        package = str(module).partition(".")[0]
        if package in self._users_packages or package == "__main__":
            return True
        if package in OURS or package in sys.stdlib_module_names:
            return False
        folders = pathlib.Path(getattr(sys.modules.get(module), "__file__", None) or "").parts
        return not {"site-packages", "dist-packages"} & set(folders)

    def _holds_a_handle(self, thing: object, harmless: set[int]) -> bool:
        """Whether a library's object is a client of something outside, such as a server."""
        waiting = [thing]
        seen = set()
        while waiting:
            one = waiting.pop()
            cls = type(one)
            if issubclass(cls, _HANDLES):
                return True
            if cls in SCALARS or id(one) in seen or id(one) in harmless:
                continue
            seen.add(id(one))
            is_code = issubclass(cls, type | types.ModuleType | types.FunctionType)
            is_known = cls in kinds.BY_EXACT_TYPE or issubclass(cls, (logging.Logger, torch.Tensor))
            is_apart = is_run_part(cls) or package_of(cls) in (*OURS, *self._users_packages)
            if not (is_code or is_known or is_apart):
                waiting += gc.get_referents(one)
        harmless |= seen
        return False


def fingerprint(thing: Any) -> object:
    """What differs once an opaque object has changed; or `None`, if it belongs to this process.

    Python's pickling tells both: only a digest is kept, and nothing is ever unpickled.
    """
    if inspect.isgenerator(thing):
        is_unused = inspect.getgeneratorstate(thing) == inspect.GEN_CREATED
        return "unused" if is_unused else object()
    if isinstance(thing, queue.Queue):
        return [id(item) for item in list(thing.queue)]
    try:
        with warnings.catch_warnings(action="ignore"):
            return hashlib.sha256(pickle.dumps(thing)).digest()
    except Exception:  # a library may raise anything
        return object() if isinstance(thing, Iterator | Agent) else None


def _unless_opaque(array: Any) -> Kind | Unsaved:
    if isinstance(array, np.ndarray):
        return Unsaved.OPAQUE if array.dtype.hasobject else kinds.ARRAY
    is_plain = type(array) in (torch.Tensor, torch.nn.Parameter) and array.layout == torch.strided
    return kinds.TENSOR if is_plain and not array.is_quantized else Unsaved.OPAQUE


def _has_own_state_dict(cls: Any) -> bool:
    """torch's own `state_dict` leaves out a module's plain attributes, so it does not count."""
    if not (hasattr(cls, "state_dict") and hasattr(cls, "load_state_dict")):
        return False
    is_compiled = cls.__module__.startswith(("torch.jit", "torch._dynamo"))
    usual = (torch.nn.Module.state_dict, torch.optim.Optimizer.state_dict)
    return is_compiled or cls.state_dict not in usual


def _kind_of_ours(cls: type, is_new: bool) -> Kind | Unsaved:
    """Those of our classes that change have a `state_dict` or `unsaved`. The rest are caches."""
    if issubclass(cls, AECEnv | ParallelEnv):
        return Unsaved.OPAQUE
    if is_new and (dataclasses.is_dataclass(cls) or _has_own_state_dict(cls)):
        return kinds.OBJECT
    return Unsaved.IRRELEVANT
