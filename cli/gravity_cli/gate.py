"""`gravity evaluate --at-least`: a gate for CI, which passes only what the games have shown."""

from typing import TYPE_CHECKING, Any

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_env.arena.results import Comparison, Evaluation

FAILED = 3  # the exit status; 1 is for a run that broke, and 2 for bad input


def check(at_least: float, agents: int, snapshots: bool) -> None:
    """Refuse, before any game is played, a gate that has no meaning."""
    from gravity_env import InputError

    if snapshots or agents > 2:
        given = "--snapshots" if snapshots else f"{agents} agents"
        raise InputError(f"--at-least judges one agent, or one less another; not {given}.")
    if agents == 1 and not 0 <= at_least < 1:
        raise InputError(
            f"--at-least is a win rate from 0 up to 1, such as 0.55 for 55%; not {at_least:g}."
        )
    if agents == 2 and not -1 < at_least < 1:
        raise InputError(
            "With two agents, --at-least is a difference of win rates between -1 and 1, such as "
            f"0.02 for a gain of two points or -0.02 for a loss of at most two; not {at_least:g}."
        )


class Verdict:
    """Whether the 95% interval lies above `at_least` against every opponent."""

    def __init__(self, report: "Evaluation | Comparison", at_least: float):
        from gravity_env.arena.results import Comparison

        self._at_least = at_least
        if isinstance(report, Comparison):
            self._figure = f"{report.first.agent} minus {report.second.agent}"
            self._style = "+.2%"
            intervals = [(one.opponent, one.interval) for one in report.differences]
        else:
            self._figure = f"the win rate of {report.agent}"
            self._style = ".2%"
            intervals = [(one.opponent, one.interval) for one in report.results]
        self._failures = [(name, ends) for name, ends in intervals if ends[0] <= at_least]

    @property
    def passed(self) -> bool:
        return not self._failures

    def to_dict(self) -> dict[str, Any]:
        failed_against = [opponent for opponent, _ends in self._failures]
        return {"at_least": self._at_least, "passed": self.passed, "failed_against": failed_against}

    def __str__(self) -> str:
        bar = f"{self._at_least:{self._style}}"
        if self.passed:
            return common.printable(f"Passed: the 95% interval of {self._figure} is above {bar}.")
        lines = []
        for opponent, ends in self._failures:
            line = (
                f"Failed against {opponent}: the 95% interval of {self._figure} is "
                f"{common.interval(ends, self._style)}, and must be above {bar}."
            )
            if ends[1] > self._at_least:
                line += " More --games may settle it."
            lines.append(common.printable(line))
        return "\n".join(lines)
