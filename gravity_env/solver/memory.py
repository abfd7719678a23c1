"""How much memory there is, and large numbers in words."""

import proclimits

_ASSUMED = 8 * 10**9  # bytes, where the system does not say


def available() -> int:
    """The bytes of memory of this machine, or of the container or job that the process runs in."""
    budget = proclimits.get_memory_budget()
    return budget.limit if budget else proclimits.get_machine_memory_bytes() or _ASSUMED


def count(number: float) -> str:
    """A count as text: in full below a trillion, and else in scientific notation."""
    return f"{number:,.0f}" if number < 10**12 else f"{number:.1e}"


def size(number: int) -> str:
    """A number of bytes as text, in gigabytes."""
    gigabytes = number / 10**9
    return f"{gigabytes:.2g} GB" if gigabytes < 10 else f"{count(gigabytes)} GB"
