"""The tuned compiler, which is the only user of Numba's private modules.

If it fails on some version of Numba, compiler.py falls back on Numba's public interface.

The pipeline suits small, branchy game code, and keeps speed tricks out of the rules:

- In our own packages an index is never negative, which saves Python's wrap-around on every access.
  A user's function indexes as Python does.
- Loops are not vectorised, since ours run a handful of times and the set-up would cost more than
  the loop.
- A game is many small functions, so the work that Numba would repeat for each is done once.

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

TESTED_NUMBA = (0, 68)
_NEVER_NEGATIVE = ("gravity_env", "gravity_training")  # the packages whose indices need no wrap


class TunedCompiler:
    """A compiler with no reference counting, no allocation, and no wrappers that nobody calls."""

    def __init__(self) -> None:
        if numba.version_info.short != TESTED_NUMBA:
            self._self_test()

    def inner(self, function: Any, inline: bool, vectorise: bool) -> Any:
        options = _BASE_OPTIONS | {"no_cpython_wrapper": True, "forceinline": inline}
        pipeline = VectorPipeline if vectorise else GamePipeline
        return _InnerDispatcher(function, {}, options | {"nopython": True}, pipeline)

    def entry(self, function: Any) -> Any:
        dispatcher = numba.njit(pipeline_class=GamePipeline, nogil=True, **_BASE_OPTIONS)(function)
        dispatcher._cache = _Cache(function)
        return dispatcher

    def routine(self, function: Any, signature: Any, allocates: bool) -> Any:
        # `forceinline` puts the function into its C wrapper.
        options = _BASE_OPTIONS | {"_nrt": allocates, "forceinline": True}
        code = CFunc(function, (signature.args, signature.return_type), {}, options, GamePipeline)
        code._cache = _Cache(function, allocates)
        code.compile()
        return code

    def _self_test(self) -> None:
        """Compile and run a little of everything, on a Numba that this file may not fit."""
        middle = self.inner(lambda numbers, row: numbers[row, len(numbers) // 2], True, False)

        def total(numbers: Any) -> Any:
            found = middle(numbers, 1)
            for index in range(len(numbers)):
                numbers[index, 0] = max(index, 1) - numbers[index, -1]
                found += numbers[index, 0]
            return found

        double = self.routine(lambda number: 2 * number, types.int64(types.int64), True)
        result = self.entry(total)(np.arange(9).reshape(3, 3))
        if double.ctypes(result) != -14:  # what plain Python gives
            raise RuntimeError("a trial function gave a wrong result")


# No Numba runtime (so no reference counts), no check for division by zero, and no C wrapper.
_BASE_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Cache:
    """A replacement for a function's cache, in which any problem with the files is only a miss."""

    _has_warned = False

    def __init__(self, function: Any, *settings: Any):
        self._function = function
        self._settings = settings

    @cached_property
    def _files(self) -> Any:
        """Numba's own cache for the function, or `None` if there can be none.

        It is made at first use, when all that the function calls has been defined.
        """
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
                checksum, data = self._files._cache_file.load(key)
                if checksum == _checksum(key, data):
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
            self._files._cache_file.save(key, (_checksum(key, data), data))
        except Exception:  # the index may be damaged
            self._files.flush()
            self._files._cache_file.save(key, (_checksum(key, data), data))

    @classmethod
    def _warn(cls, reason: str) -> None:
        if not cls._has_warned:
            cls._has_warned = True
            logging.getLogger("gravity_env").warning(
                f"gravity-env cannot cache its compiled code, so every process compiles it again: "
                f"{reason}. Set NUMBA_CACHE_DIR to a folder that can be written."
            )


def _key(signature: Any, codegen: Any) -> str:
    """The key of one compiled version in a function's cache: its signature and its processor."""
    return hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()


def _checksum(key: str, data: bytes) -> bytes:
    """The checksum of a cache entry.

    It covers the key too, since two processes can give one file to different signatures.
    """
    return hashlib.sha256(key.encode() + data).digest()


class _InnerDispatcher(CPUDispatcher):  # type: ignore[misc]
    """The dispatcher of an inner function, which is one that only compiled code calls."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Drop literal types, or Numba would compile the function again for each constant."""
        literals = (types.IntegerLiteral, types.BooleanLiteral)
        plain = [kind.literal_type if isinstance(kind, literals) else kind for kind in arguments]
        return super().get_call_template(plain, keywords)


class _CachingTypingContext:
    """Numba's typing context, with a cache of the operators' signatures, which Numba lacks."""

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
    """Numba's type for an operator, and its signature for operands of these types."""
    function = context.resolve_value_type(operation)
    return function, function.get_call_type(context, kinds, {})


def _is_index(kind: Any) -> bool:
    """Whether a type is that of an integer, other than a negative constant."""
    return isinstance(kind, types.Integer) and getattr(kind, "literal_value", 0) >= 0


class _Lower(Lower):  # type: ignore[misc]
    """A lowering to LLVM that is quicker than Numba's, and emits less, for the commonest steps."""

    def lower_binop(self, result_type: Any, expression: Any, operation: Any) -> Any:
        """Skip Numba's three searches for a version with a constant operand, which only ** has."""
        if operation in (operator.pow, operator.ipow):
            return super().lower_binop(result_type, expression, operation)
        signature = self.fndesc.calltypes[expression]
        function, exact_signature = _resolved(
            self.context.typing_context, operation, signature.args
        )
        operands = list(map(self._cast_var, (expression.lhs, expression.rhs), signature.args))
        result = self.context.get_function(function, exact_signature)(self.builder, operands)
        return self.context.cast(self.builder, result, signature.return_type, result_type)

    def lower_getitem(
        self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any
    ) -> Any:
        if (pointer := self._item_pointer(array, index)) is None:
            return super().lower_getitem(result_type, expression, array, index, signature)
        kind = self.typeof(array.name).dtype
        value = self.context.unpack_value(self.builder, kind, pointer)
        return self.context.cast(self.builder, value, kind, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        if (pointer := self._item_pointer(array, index)) is None:
            super().lower_setitem(array, index, value, signature)
        else:
            kind = self.typeof(array.name).dtype
            self.context.pack_value(self.builder, kind, self._cast_var(value, kind), pointer)

    def _item_pointer(self, array: Any, index: Any) -> Any:
        """The address of one item of an array, with no wrap-around; None for any other access."""
        package = self.fndesc.modname.partition(".")[0]
        if package not in _NEVER_NEGATIVE:
            return None

        array_type = self.typeof(array.name)
        index_type = self.typeof(index.name)
        is_tuple = isinstance(index_type, types.BaseTuple)
        axes = list(index_type) if is_tuple else [index_type]
        is_array = isinstance(array_type, types.Array) and array_type.aligned
        if not (is_array and array_type.ndim == len(axes) and all(map(_is_index, axes))):
            return None

        context, builder = self.context, self.builder
        if is_tuple:
            index_tuple = self._cast_var(index, types.UniTuple(types.intp, len(axes)))
            indices = cgutils.unpack_tuple(builder, index_tuple)
        else:
            indices = [self._cast_var(index, types.intp)]

        model = context.data_model_manager[array_type]
        field = partial(model.get, builder, self.loadvar(array.name))
        shape = cgutils.unpack_tuple(builder, field("shape"))
        strides = cgutils.unpack_tuple(builder, field("strides"))
        layout = (field("data"), shape, strides, array_type.layout)
        return cgutils.get_item_pointer2(
            context, builder, *layout, indices, boundscheck=context.enable_boundscheck
        )


class _ShortLoopLower(_Lower):
    """A lowering that also tells LLVM not to vectorise, interleave or unroll loops at run time."""

    def post_lower(self) -> None:
        module = self.module
        one = llvm.IntType(32)(1)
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
    """The compiler pass that runs `_ShortLoopLower`."""

    _name = "gravity_short_loop_lowering"
    lowering_class = _ShortLoopLower


@register_pass(mutates_CFG=True, analysis_only=False)
class VectorLowering(NativeLowering):  # type: ignore[misc]
    """The compiler pass that runs `_Lower`, and so lets LLVM vectorise loops."""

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


_inner_modules: dict[str, Any] = {}  # by an inner function's symbol, the module that defines it


class _InnerLibrary(JITCodeLibrary):  # type: ignore[misc]
    """An inner function's code, which is neither optimised nor made machine code on its own."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        module = self._final_module
        for function in module.functions:
            if not function.is_declaration:
                _inner_modules[function.name] = module

        for library in dict.fromkeys(self._linking_libraries):
            module.link_in(library._get_module_for_linking(), preserve=True)
        for symbol in (*module.functions, *module.global_variables):
            if not symbol.is_declaration and symbol.linkage.name in ("external", "common"):
                symbol.linkage = "linkonce_odr"  # several inner functions may each bring a copy
        self._shared_module = module
        self._finalized = True


class _OuterLibrary(JITCodeLibrary):  # type: ignore[misc]
    """The code of an entry or a routine, with all that it calls, which is optimised once."""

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
        # The function that starts a mutual recursion is only declared so far.
        while missing := _missing_inner_functions(module):
            module.link_in(_inner_modules[missing[0]], preserve=True)

        # LLVM may drop an internal function once it is inlined.
        names = {function.name for function in module.functions}
        for function in module.functions:
            if function.linkage.name == "linkonce_odr" or f"cfunc.{function.name}" in names:
                function.linkage = "internal"

        manager = self._codegen._module_pass_manager()
        if isinstance(manager, tuple):  # from Numba 0.62 on, a pass builder comes with it
            passes, *pass_builder = manager
            passes.run(module, *pass_builder)
        else:
            manager.run(module)


def _missing_inner_functions(module: Any) -> list[str]:
    """The symbols of the inner functions that an LLVM module declares, but does not define."""
    declared = [function.name for function in module.functions if function.is_declaration]
    return [name for name in declared if name in _inner_modules]


class GamePipeline(CompilerBase):  # type: ignore[misc]
    """Numba's pipeline, with our lowering and libraries, and without needless passes."""

    lowering: type = ShortLoopLowering

    def compile_extra(self, function: Any) -> Any:
        """Compile with the garbage collector off: compiling makes many objects and frees few."""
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
        library = _InnerLibrary if is_inner else _OuterLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()

        state.typingctx = _CachingTypingContext(state.typingctx)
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
    """The pipeline of `vectorised` functions."""

    lowering = VectorLowering
