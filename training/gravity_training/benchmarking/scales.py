"""Measuring a suite's scales: what `random` makes of each task, and what scores 100."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from statistics import fmean

from gravity_env import InputError, make_agent
from gravity_env.agents.registry import resolve
from gravity_env.errors import GravityError, brief
from gravity_env.solver import optimum
from gravity_training.benchmarking.job import RunJob
from gravity_training.benchmarking.results import RunKey, RunResult
from gravity_training.benchmarking.scoring import MAX_GAMES, Scale
from gravity_training.benchmarking.suite import Suite, Task, blaming
from gravity_training.run import inputs

# A scale is measured in this many times the games of a run, since every score depends on it.
TIMES_THE_GAMES = 5


def optimum_of(task: Task) -> float | None:
    """The best possible win rate, if the task is solved against each of its judges."""
    if any(resolve(judge).needs_trust() for judge in task.judges):
        return None  # only our own agents are solved against, and loading this one would run code
    game = task.test_game(task.load_game())
    found = [optimum(game, make_agent(judge, game)) for judge in task.judges]
    solved = [rate for rate in found if rate is not None]
    return fmean(solved) if len(solved) == len(found) else None


def scale_jobs(suite: Suite, names: Collection[str], trust: bool) -> dict[RunKey, RunJob]:
    """The jobs that measure these tasks' scales. A scale needs an optimum or a `reference`."""
    games = min(MAX_GAMES, TIMES_THE_GAMES * suite.evaluation.final_games)
    settings = suite.evaluation.model_copy(update={"final_games": games})
    jobs = {}
    for name in names:
        task = suite.tasks[name]
        reference = _reference_of(task)
        if task.measure == "win_rate" and not reference and optimum_of(task) is None:
            continue
        for agent in filter(None, ["random", reference]):
            with blaming(agent, name):
                job = suite.job_of(task, {"agent": agent}, trust)
            jobs[RunKey(name, agent, 0)] = replace(job, curve_settings=settings)
    return jobs


def scales_from(suite: Suite, results: Mapping[RunKey, RunResult]) -> dict[str, Scale]:
    """The scales that `scale_jobs` measured. A ceiling no better than `random` gives none."""
    for (name, agent, _), result in results.items():
        if result.error:
            raise GravityError(f"The scale of {brief(name)} needs {agent}, which {result}.")
    scales = {}
    for name in dict.fromkeys(key.task for key in sorted(results)):
        task = suite.tasks[name]
        at_random = results[RunKey(name, "random", 0)].curve[-1]
        reference = _reference_of(task)
        if task.measure != "win_rate":
            floor, ceiling = at_random.gap, None
        elif reference:
            floor, ceiling = at_random.win_rate, results[RunKey(name, reference, 0)].score
        else:
            floor, ceiling = at_random.win_rate, optimum_of(task)
        found = {"floor": floor, "ceiling": ceiling, "reference": reference}
        with suppress(InputError):
            scales[name] = Scale.parse(found | {"digests": _digests(suite, task)}, name)
    return scales


def is_scale_of(scale: Scale, suite: Suite, task: Task) -> bool:
    """Whether a stored scale was measured with the task's `reference`, as that is now."""
    return scale.reference == _reference_of(task) and scale.digests == _digests(suite, task)


def _reference_of(task: Task) -> str | None:
    return task.reference if task.measure == "win_rate" else None


def _digests(suite: Suite, task: Task) -> dict[str, str]:
    agent = _reference_of(task) or "random"
    config = task.config_for({"agent": agent}, suite.budget)
    digests = inputs.code_digests(config)
    if digest := resolve(agent).digest():
        digests[agent] = digest
    return digests
