"""The `Problem` of each game that has a solver."""

from functools import lru_cache

from gravity_env.errors import InputError, brief
from gravity_env.games.gaining_gravity import GainingGravity
from gravity_env.games.game import Game
from gravity_env.games.gravity_delta import GravityDelta
from gravity_env.games.registration import build
from gravity_env.solver.delta.problem import DeltaProblem
from gravity_env.solver.gaining.problem import GainingProblem
from gravity_env.solver.problem import Problem

_solvers: dict[type[Game], type[Problem]] = {}


def register_solver(kind: type[Game], problem: type[Problem]) -> None:
    """Let `solve`, `grade` and the `optimal` agent use `problem` for the games of class `kind`.

    A subclass does not inherit it, since its rules may differ.
    """
    for given, base in ((kind, Game), (problem, Problem)):
        if not (isinstance(given, type) and issubclass(given, base)):
            raise InputError(f"Expected a subclass of {base.__name__}, not {brief(given)}.")
    if _solvers.setdefault(kind, problem) is not problem:
        raise InputError(f"{kind.title} has a solver already.")


def solver_of(game: Game) -> type[Problem] | None:
    """The problem class that is registered for the game, even if these options cannot be solved."""
    return _solvers.get(type(game))


@lru_cache(maxsize=8)
def problem_of(game: Game) -> Problem:
    """The game's problem. Games that differ only in their cap share one object."""
    if type(game) not in _solvers:
        raise InputError(
            f"{game.title} has no solver, so its exact values are not known. "
            "`gravity evaluate` measures an agent without them."
        )
    if game.levels:
        raise InputError(
            f"The solver takes one board at a time, and {game!r} draws its board from levels. "
            f"Leave num_levels out, or take one level's game, as in game.level({game.levels[0]})."
        )

    options = game.options_dict()
    options.pop(_solvers[type(game)].cap, None)
    return _problem(build(type(game), options))


@lru_cache(maxsize=8)
def _problem(game: Game) -> Problem:
    """The one problem of a game whose cap is the default."""
    return _solvers[type(game)](game)


register_solver(GainingGravity, GainingProblem)
register_solver(GravityDelta, DeltaProblem)
