"""All that this package asks of Numba's private modules. If it fails, compiler.py does without.

The pipeline suits small, branchy game code, and keeps speed tricks out of the rules. In our own
packages an index is never negative, which saves Python's wrap-around on every access; a user's
function indexes as Python does. Loops are not vectorised, since ours run a handful of times and the
set-up would cost more than the loop. And a game is many small functions, so what Numba would repeat
for each is done once. docs/speed.md has what each part saves.

The cache is Numba's, made safe against edits to other files, damage, and a disk that is full.
"""

import gc
import hashlib
import inspect
import logging
import operator
import os
import pickle
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any, ClassVar

import numba
import numpy as np
from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
from numba.core.typed_passes import NativeLowering

from gravity_env.engine.fingerprint import fingerprint
from gravity_env.engine.stopping import raise_if_stopped

TESTED = (0, 68)
_NEVER_NEGATIVE = ("gravity_env", "gravity_training")  # the packages whose indices need no wrap


class TunedCompiler:
    """Compiles with no reference counting, no allocation, and no wrappers that nobody calls."""

    def __init__(self) -> None:
        if numba.version_info.short != TESTED:
            self._try_out()

    def inner(self, function: Any, inline: bool, vectorise: bool) -> Any:
        options = _LEAN | {"no_cpython_wrapper": True, "forceinline": inline}
        pipeline = VectorPipeline if vectorise else GamePipeline
        return _InnerDispatcher(function, {}, options | {"nopython": True}, pipeline)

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
        """Compile and run a little of everything, on a Numba that this file may not fit."""
        middle = self.inner(lambda numbers, row: numbers[row, len(numbers) // 2], True, False)

        def total(numbers: Any) -> Any:
            found = middle(numbers, 1)
            for index in range(len(numbers)):
                numbers[index, 0] = max(index, 1) - numbers[index, -1]
                found += numbers[index, 0]
            return found

        double = self.routine(lambda number: 2 * number, types.int64(types.int64), True)
        if double.ctypes(self.entry(total)(np.arange(9).reshape(3, 3))) != -14:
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


class _InnerDispatcher(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Numba would compile the function again for each constant that it is called with."""
        numbers = (types.IntegerLiteral, types.BooleanLiteral)
        plain = [kind.literal_type if isinstance(kind, numbers) else kind for kind in arguments]
        return super().get_call_template(plain, keywords)


class _Typing:
    """Numba's typing context, which would work out each operator's signature anew every time."""

    _known: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any):
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or getattr(function, "typing_key", function) not in _OPERATORS:
            return self._context.resolve_function_type(function, arguments, keywords)
        key = (function, *arguments)
        if not self._known.get(key):
            self._known[key] = self._context.resolve_function_type(function, arguments, keywords)
        return self._known[key]


_OPERATORS = {min, max, len, range, bool, *filter(callable, vars(operator).values())}


@cache
def _resolved(context: Any, operation: Any, kinds: Any) -> Any:
    function = context.resolve_value_type(operation)
    return function, function.get_call_type(context, kinds, {})


def _is_index(kind: Any) -> bool:
    return isinstance(kind, types.Integer) and getattr(kind, "literal_value", 0) >= 0


class _Lower(Lower):  # type: ignore[misc]
    """Makes less code than Numba's own lowering for the commonest steps, and makes it sooner."""

    def lower_binop(self, returns: Any, step: Any, operation: Any) -> Any:
        """Numba would first look three times for a version with a constant, which only ** has."""
        if operation in (operator.pow, operator.ipow):
            return super().lower_binop(returns, step, operation)
        signature = self.fndesc.calltypes[step]
        function, exact = _resolved(self.context.typing_context, operation, signature.args)
        operands = list(map(self._cast_var, (step.lhs, step.rhs), signature.args))
        result = self.context.get_function(function, exact)(self.builder, operands)
        return self.context.cast(self.builder, result, signature.return_type, returns)

    def lower_getitem(self, returns: Any, step: Any, array: Any, index: Any, signature: Any) -> Any:
        if (pointer := self._item(array, index)) is None:
            return super().lower_getitem(returns, step, array, index, signature)
        kind = self.typeof(array.name).dtype
        value = self.context.unpack_value(self.builder, kind, pointer)
        return self.context.cast(self.builder, value, kind, returns)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        if (pointer := self._item(array, index)) is None:
            super().lower_setitem(array, index, value, signature)
        else:
            kind = self.typeof(array.name).dtype
            self.context.pack_value(self.builder, kind, self._cast_var(value, kind), pointer)

    def _item(self, array: Any, index: Any) -> Any:
        """The address of one item of an array, with no wrap-around; None for any other access."""
        if self.fndesc.modname.partition(".")[0] not in _NEVER_NEGATIVE:
            return None
        context, builder = self.context, self.builder
        kind, place = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(place, types.BaseTuple)
        axes = list(place) if is_tuple else [place]
        is_array = isinstance(kind, types.Array) and kind.aligned
        if not (is_array and kind.ndim == len(axes) and all(map(_is_index, axes))):
            return None
        given = self._cast_var(
            index, types.UniTuple(types.intp, len(axes)) if is_tuple else types.intp
        )
        indices = cgutils.unpack_tuple(builder, given) if is_tuple else [given]
        field = partial(context.data_model_manager[kind].get, builder, self.loadvar(array.name))
        shape, strides = (cgutils.unpack_tuple(builder, field(f)) for f in ("shape", "strides"))
        layout = (field("data"), shape, strides, kind.layout)
        return cgutils.get_item_pointer2(
            context, builder, *layout, indices, boundscheck=context.enable_boundscheck
        )


class _ShortLoopLower(_Lower):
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


@register_pass(mutates_CFG=True, analysis_only=False)
class VectorLowering(NativeLowering):  # type: ignore[misc]
    _name = "gravity_vector_lowering"
    lowering_class = _Lower


def _call_by_name(context: Any, builder: Any, name: str, signature: Any, arguments: Any) -> Any:
    """Call a function that is still being compiled. Numba's way does not survive the cache."""
    kinds = signature.return_type, signature.args
    callee = cgutils.get_or_insert_function(
        builder.module, context.call_conv.get_function_type(*kinds), name
    )
    status, result = context.call_conv.call_function(builder, callee, *kinds, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result


_parts: dict[str, Any] = {}  # by an inner function's symbol, the module that defines it


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """An inner function's code, which is neither optimised nor made machine code on its own."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        module = self._final_module
        _parts.update({f.name: module for f in module.functions if not f.is_declaration})
        for library in dict.fromkeys(self._linking_libraries):
            module.link_in(library._get_module_for_linking(), preserve=True)
        for symbol in (*module.functions, *module.global_variables):
            if not symbol.is_declaration and symbol.linkage.name in ("external", "common"):
                symbol.linkage = "linkonce_odr"  # many parts of one whole may bring it
        self._shared_module, self._finalized = module, True


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    """An entry or a routine with all that it calls, optimised once."""

    def add_ir_module(self, module: Any) -> None:
        if module.name == "cfunc_wrapper":  # Numba would keep a routine out of its C wrapper
            for block in (block for function in module.functions for block in function.blocks):
                for call in block.instructions:
                    if isinstance(call, llvm.CallInstr):
                        call.attributes.discard("noinline")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        module = self._final_module
        while absent := [f.name for f in module.functions if f.is_declaration and f.name in _parts]:
            module.link_in(_parts[absent[0]], preserve=True)  # the start of a mutual recursion
        names = {function.name for function in module.functions}
        for function in module.functions:
            if function.linkage.name == "linkonce_odr" or f"cfunc.{function.name}" in names:
                function.linkage = "internal"
        found = self._codegen._module_pass_manager()
        passes, *builder = found if isinstance(found, tuple) else [found]  # none before Numba 0.62
        passes.run(module, *builder)


class GamePipeline(CompilerBase):  # type: ignore[misc]
    lowering: type = ShortLoopLowering

    def compile_extra(self, function: Any) -> Any:
        """Compiling makes many objects and frees few, so the collector would search in vain."""
        raise_if_stopped()
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()

    def define_pipelines(self) -> list[Any]:
        state = self.state
        is_inner = state.flags.no_cpython_wrapper and state.flags.no_cfunc_wrapper
        library = _Part if is_inner else _Whole
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx = _Typing(state.typingctx)
        state.targetctx.call_unresolved = partial(_call_by_name, state.targetctx)
        if is_inner:  # Numba knows a function by its entry point, which may be any new built-in
            state.targetctx.get_executable = lambda *_: list[Any]().append
        needed = {
            "NopythonRewrites": False,  # it fuses expressions on whole arrays
            "IRLegalization": state.flags.nrt,  # it marks where references are dropped
            "InlineClosureLikes": any(map(inspect.iscode, state.func_id.code.co_consts)),
        }
        pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (self.lowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
            if needed.get(step.__name__, True)
        ]
        pipeline.finalize()
        return [pipeline]


class VectorPipeline(GamePipeline):
    lowering = VectorLowering
