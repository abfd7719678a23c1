"""How much memory there is, and large numbers in words."""

import proclimits

_ASSUMED = 8 * 10**9  # where the system does not say


def available() -> int:
    """The bytes of this machine, or of the container or job that the process runs in."""
    budget = proclimits.get_memory_budget()
    return budget.limit if budget else proclimits.get_machine_memory_bytes() or _ASSUMED


def count(number: float) -> str:
    return f"{number:,.0f}" if number < 10**12 else f"{number:.1e}"


def size(number: int) -> str:
    gigabytes = number / 10**9
    return f"{gigabytes:.2g} GB" if gigabytes < 10 else f"{count(gigabytes)} GB"
