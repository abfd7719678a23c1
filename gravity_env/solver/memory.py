"""How much memory there is, and large numbers in words."""

import os
from contextlib import suppress
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ASSUMED = 8 * 10**9  # where the system does not say


def available() -> int:
    """The bytes of this machine, or of the container that the process runs in."""
    room = _ASSUMED
    with suppress(AttributeError, ValueError, OSError):
        room = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for limit in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            room = min(room, int(Path(limit).read_text()))
    return room


def count(number: float) -> str:
    return f"{number:,.0f}" if number < 10**12 else f"{number:.1e}"


def size(number: int) -> str:
    gigabytes = number / 10**9
    return f"{gigabytes:.2g} GB" if gigabytes < 10 else f"{count(gigabytes)} GB"
