"""CurveSettings a suite's scales: what `random` makes of each task, and what scores 100."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gravity_env import InputError, make_agent
from gravity_env.errors import GravityError, brief
from gravity_env.solver import optimum
from gravity_training.benchmarking.job import RunJob
from gravity_training.benchmarking.results import RunKey, RunResult
from gravity_training.benchmarking.scoring import Scale
from gravity_training.benchmarking.suite import Suite, SuiteEntry, Task

TIMES_THE_GAMES = 5  # of a run, since every score depends on these two


def optimum_of(task: Task) -> float | None:
    """The best possible win rate, if the task is solved against each of its judges."""
    game = task.test_game(task.load_game())
    found = [optimum(game, make_agent(judge, game)) for judge in task.judges]
    return None if None in found else sum(filter(None, found)) / len(found)


class Scales:
    """Those of some tasks. One with no optimum and no `reference` has none."""

    def __init__(self, suite: Suite, names: Collection[str], trust: bool):
        self._optima, self._runs = dict[str, float | None](), dict[RunKey, RunJob]()
        games = min(10**7, TIMES_THE_GAMES * suite.evaluation.final_games)
        measuring = suite.evaluation.model_copy(update={"final_games": games})
        for name in names:
            task, agents = suite.tasks[name], ["random"]
            if task.measure == "win_rate" and task.reference:
                agents.append(task.reference)
            elif task.measure == "win_rate":
                self._optima[name] = optimum_of(task)
                agents *= self._optima[name] is not None
            for agent in agents:
                run = suite.run_of(name, agent, SuiteEntry(agent=agent), trust=trust)
                self._runs[RunKey(name, agent, 0)] = replace(run, measuring=measuring)

    def measured(
        self, finish: Callable[[dict[RunKey, RunJob]], dict[RunKey, RunResult]]
    ) -> dict[str, Scale]:
        """A ceiling that is no better than `random` spans nothing, and gives no scale."""
        results, found, scales = finish(self._runs), dict[str, dict[str, Any]](), {}
        for place in self._runs:  # `random` comes first
            (task, agent, _), result = place, results[place]
            if result.error:
                raise GravityError(f"The scale of {brief(task)} needs {agent}, which {result}.")
            if task in found:
                found[task] |= {"ceiling": result.score, "reference": agent}
            else:
                gap = result.curve[-1].gap
                found[task] = {"floor": result.score if gap is None else gap}
                found[task]["ceiling"] = self._optima.get(task)
        for task, given in found.items():
            with suppress(InputError):
                scales[task] = Scale.parse(given, task)
        return scales
