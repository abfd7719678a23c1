"""`gravity evaluate --at-least`: a gate for CI, judged by the lower end of the 95% interval."""

from typing import TYPE_CHECKING, Any

from gravity_cli import common

if TYPE_CHECKING:
    from gravity_env.arena.results import Comparison, Evaluation

EXIT_FAILED = 3  # status 1 is for a run that broke, and 2 for bad input


def check_options(at_least: float, num_agents: int, snapshots: bool) -> None:
    """Raise `InputError` if `--at-least` makes no sense with the other options."""
    from gravity_env import InputError

    if snapshots or num_agents > 2:
        given = "--snapshots" if snapshots else f"{num_agents} agents"
        raise InputError(f"--at-least judges one agent, or one less another; not {given}.")
    if num_agents == 1 and not 0 <= at_least < 1:
        raise InputError(
            f"--at-least is a win rate from 0 up to 1, such as 0.55 for 55%; not {at_least:g}."
        )
    if num_agents == 2 and not -1 < at_least < 1:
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
            self._measure = f"{report.first.agent} minus {report.second.agent}"
            self._style = "+.2%"
            intervals = [(entry.opponent, entry.interval) for entry in report.differences]
        else:
            self._measure = f"the win rate of {report.agent}"
            self._style = ".2%"
            intervals = [(result.opponent, result.interval) for result in report.results]
        self._failures = [
            (opponent, (low, high)) for opponent, (low, high) in intervals if low <= at_least
        ]

    @property
    def passed(self) -> bool:
        return not self._failures

    def to_dict(self) -> dict[str, Any]:
        failed_against = [opponent for opponent, _ends in self._failures]
        return {"at_least": self._at_least, "passed": self.passed, "failed_against": failed_against}

    def __str__(self) -> str:
        threshold = f"{self._at_least:{self._style}}"
        if self.passed:
            return common.printable(
                f"Passed: the 95% interval of {self._measure} is above {threshold}."
            )

        lines = []
        for opponent, (low, high) in self._failures:
            line = (
                f"Failed against {opponent}: the 95% interval of {self._measure} is "
                f"{common.interval((low, high), self._style)}, and must be above {threshold}."
            )
            if high > self._at_least:
                line += " More --games may settle it."
            lines.append(common.printable(line))
        return "\n".join(lines)
