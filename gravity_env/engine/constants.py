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
    """A routine of three or four arguments, for only the rules whose fields have these values.

    It never reads those fields, so it is wrong for any other rules.
    """
    body = inlined(general.function)

    @intrinsic
    def as_constants(_: Any, rules: Any) -> Any:
        """The same record, with a type in which each of `constants` is a literal."""
        fields = []
        for name, field in rules.fields.items():
            kind = types.literal(constants[name]) if name in constants else field.type
            fields.append((name, {"type": kind, "offset": field.offset}))
        known = types.Record(fields, rules.size, rules.aligned)
        return known(rules), lambda _c, _b, _s, values: values[0]

    def of_three(rules: Record, state: Record, third: Any) -> int:
        return body(as_constants(rules), state, third)

    def of_four(rules: Record, state: Record, third: Any, fourth: Any) -> int:
        return body(as_constants(rules), state, third, fourth)

    special = of_three if len(general.arguments) == 3 else of_four
    special.__qualname__ = f"{general.function.__name__}_with_constants"  # for a profile
    return Routine(special, general.arguments, allocates=False)
