"""All that this package asks of Numba's private modules. If it fails, compiler.py does without.

The pipeline suits small, branchy game code, and keeps speed tricks out of the rules. An index is
never negative, which saves Python's wrap-around on every access. And loops are not vectorised,
since ours run a handful of times and the set-up would cost more than the loop.

The cache is Numba's, made safe against edits to other files, damage, and a disk that is full.
"""

import hashlib
import logging
import os
import pickle
from contextlib import suppress
from functools import cached_property
from typing import Any

import numba
import numpy as np
from llvmlite import ir as llvm
from numba import types
from numba.core import ir
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.lowering import Lower
from numba.core.serialize import dumps
from numba.core.typed_passes import NativeLowering
from numba.core.untyped_passes import ReconstructSSA

from gravity_env.engine.fingerprint import fingerprint
from gravity_env.engine.intrinsics import intrinsic
from gravity_env.engine.stopping import raise_if_stopped

NEWEST_TESTED = (0, 68)


class TunedCompiler:
    """Compiles with no reference counting, no allocation, and no wrappers that nobody calls."""

    def __init__(self) -> None:
        if numba.version_info.short > NEWEST_TESTED:
            self._try_out()

    def inner(self, function: Any, inline: bool, vectorise: bool) -> Any:
        options = _LEAN | {"no_cpython_wrapper": True, "forceinline": inline}
        pipeline = VectorPipeline if vectorise else GamePipeline
        return numba.njit(pipeline_class=pipeline, **options)(function)

    def entry(self, function: Any) -> Any:
        dispatcher = numba.njit(pipeline_class=GamePipeline, nogil=True, **_LEAN)(function)
        dispatcher._cache = _Cache(function)
        return dispatcher

    def routine(self, function: Any, signature: Any, allocates: bool) -> Any:
        options = _LEAN | {"_nrt": allocates, "forceinline": True}  # into its C wrapper
        code = CFunc(function, (signature.args, signature.return_type), {}, options, GamePipeline)
        code._cache = _Cache(function, allocates)
        code.compile()
        return code

    def _try_out(self) -> None:
        """Compile and run a little of everything, on a Numba that is newer than this file."""
        third = self.inner(lambda numbers: numbers[len(numbers) // 2], True, False)

        def total(numbers: Any) -> Any:
            found = third(numbers)
            for index in range(len(numbers)):
                found += numbers[index]
            return found

        double = self.routine(lambda number: 2 * number, types.int64(types.int64), True)
        if double.ctypes(self.entry(total)(np.arange(5))) != 24:
            raise RuntimeError("a trial function gave a wrong result")


_LEAN = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Cache:
    """Stands in for a function's cache. Whatever is wrong with the files, it is only a miss."""

    _has_warned = False

    def __init__(self, function: Any, *settings: Any):
        self._function, self._settings = function, settings

    @cached_property
    def _files(self) -> Any:
        """Found at first use, when all that the function calls has been defined."""
        if not os.path.isfile(self._function.__code__.co_filename):  # typed at a prompt
            return None
        settings = (*self._settings, numba.config.BOUNDSCHECK)
        # The name is also the code's symbol, which must differ from that of an older edit.
        self._function.__qualname__ += "_" + fingerprint(self._function, settings)[:12]
        try:
            return FunctionCache(self._function)
        except (RuntimeError, OSError):
            self._warn(f"no folder for {self._function.__module__} can be written")
            return None

    @property
    def cache_path(self) -> str | None:
        return self._files and self._files.cache_path

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if self._files:
            key = _key(signature, context.codegen())
            with suppress(Exception):
                seal, data = self._files._cache_file.load(key)
                if seal == _seal(key, data):
                    return self._files._impl.rebuild(context, pickle.loads(data))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            if self._files and self._files._impl.check_cachable(result):
                data = dumps(self._files._impl.reduce(result))
                self._write(_key(signature, result.codegen), data)
        except Exception as error:
            self._warn(f"writing to {self.cache_path} failed with {error!r}")

    def _write(self, key: str, data: bytes) -> None:
        os.makedirs(self._files.cache_path, exist_ok=True)
        try:
            self._files._cache_file.save(key, (_seal(key, data), data))
        except Exception:  # the index may be damaged
            self._files.flush()
            self._files._cache_file.save(key, (_seal(key, data), data))

    @classmethod
    def _warn(cls, reason: str) -> None:
        if not cls._has_warned:
            cls._has_warned = True
            logging.getLogger("gravity_env").warning(
                f"gravity-env cannot cache its compiled code, so every process compiles it again: "
                f"{reason}. Set NUMBA_CACHE_DIR to a folder that can be written."
            )


def _key(signature: Any, codegen: Any) -> str:
    return hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()


def _seal(key: str, data: bytes) -> bytes:
    """It covers the key, since two processes can give one file to different signatures."""
    return hashlib.sha256(key.encode() + data).digest()


@intrinsic
def _as_index(_: Any, index: Any) -> Any:
    """An integer, or a tuple of them, as unsigned. Any other index stays as it is."""
    kind = index
    if isinstance(index, types.Integer):
        kind = types.uintp
    elif isinstance(index, types.BaseTuple) and all(isinstance(i, types.Integer) for i in index):
        kind = types.UniTuple(types.uintp, len(index))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.cast(builder, values[0], index, kind)

    return kind(index), generate


@register_pass(mutates_CFG=False, analysis_only=False)
class UnsignedIndices(FunctionPass):  # type: ignore[misc]
    _name = "gravity_unsigned_indices"

    def __init__(self) -> None:  # the base class declares it abstract
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            body = []
            for statement in block.body:
                access = statement.value if isinstance(statement, ir.Assign) else statement
                if isinstance(access, ir.SetItem) or getattr(access, "op", None) == "getitem":
                    at = statement.loc
                    cast, index = (block.scope.redefine(name, at) for name in ("$cast", "$index"))
                    body.append(ir.Assign(ir.Global("_as_index", _as_index, at), cast, at))
                    body.append(ir.Assign(ir.Expr.call(cast, [access.index], (), at), index, at))
                    access.index = index
                body.append(statement)
            block.body = body
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


class _ShortLoopLower(Lower):  # type: ignore[misc]
    def post_lower(self) -> None:
        module, one = self.module, llvm.IntType(32)(1)
        hints = [
            module.add_metadata(["llvm.loop.vectorize.width", one]),
            module.add_metadata(["llvm.loop.interleave.count", one]),
            module.add_metadata(["llvm.loop.unroll.runtime.disable"]),
        ]
        loop = llvm.MDValue(module, [], name=str(len(module.metadata)))
        loop.operands = (loop, *hints)  # LLVM knows a loop's hints by this reference to itself
        for block in self.function.blocks:
            # The hints mean nothing on other jumps.
            if block.is_terminated and block.terminator.opname == "br":
                block.terminator.set_metadata("llvm.loop", loop)
        super().post_lower()


@register_pass(mutates_CFG=True, analysis_only=False)
class ShortLoopLowering(NativeLowering):  # type: ignore[misc]
    _name = "gravity_short_loop_lowering"
    lowering_class = _ShortLoopLower


class GamePipeline(CompilerBase):  # type: ignore[misc]
    lowering: type = ShortLoopLowering

    def define_pipelines(self) -> list[Any]:
        raise_if_stopped()
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(UnsignedIndices, ReconstructSSA)
        pipeline.passes = [
            (self.lowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class VectorPipeline(GamePipeline):
    lowering = NativeLowering
