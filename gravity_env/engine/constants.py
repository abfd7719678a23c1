"""Compiling a routine a second time, from the same source, with some of its rules as constants.

The compiler then unrolls the loops over those fields, and drops the code that they switch off.
"""

from functools import cache
from typing import Any

from numba import types

from gravity_env.engine.compiler import Record, Routine, inlined
from gravity_env.engine.intrinsics import intrinsic


@cache
def with_constants(general: Routine, **constants: int) -> Routine:
    """A faster copy of a routine, for only those rules whose fields equal `constants`.

    The copy never reads those fields, so it is wrong for any other rules. `general` must take three
    or four arguments, of which the first is the rules.
    """
    body = inlined(general.function)

    @intrinsic
    def as_constants(_: Any, rules: Any) -> Any:
        """The same record, with a type in which each of `constants` is a literal."""
        fields = []
        for name, field in rules.fields.items():
            kind = types.literal(constants[name]) if name in constants else field.type
            fields.append((name, {"type": kind, "offset": field.offset}))
        with_literals = types.Record(fields, rules.size, rules.aligned)
        return with_literals(rules), lambda _context, _builder, _signature, values: values[0]

    def with_three_arguments(rules: Record, state: Record, third: Any) -> int:
        return body(as_constants(rules), state, third)

    def with_four_arguments(rules: Record, state: Record, third: Any, fourth: Any) -> int:
        return body(as_constants(rules), state, third, fourth)

    specialised = with_three_arguments if len(general.arguments) == 3 else with_four_arguments
    specialised.__qualname__ = f"{general.function.__name__}_with_constants"  # for profilers
    return Routine(specialised, general.arguments, allocates=False)
