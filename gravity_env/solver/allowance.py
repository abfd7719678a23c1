"""`Allowance`: the time that a long job may take, which its parts share out."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(frozen=True)
class Allowance:
    """A deadline on the clock of `time.monotonic`, and a way to say what is being done."""

    deadline: float
    show: Callable[[str], None] = field(default=lambda label: None)

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def part(self, share: float, at_least: float = 0.0) -> Self:
        """An allowance that begins now, with `share` of the time left but `at_least` seconds."""
        return replace(self, deadline=time.monotonic() + max(share * self.seconds_left, at_least))
