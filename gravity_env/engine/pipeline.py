"""A Numba pipeline for small, branchy game code, which keeps speed tricks out of the rules.

It differs from the stock one in two ways. An index is never negative, which saves Python's
wrap-around on every access. And loops are not vectorised, since ours run a handful of times and
the set-up would cost more than the loop.
"""

from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.core.untyped_passes import ReconstructSSA

from gravity_env.engine.intrinsics import intrinsic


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
