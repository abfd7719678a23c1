"""The `Problem` of each game."""

from functools import lru_cache

from gravity_env.games import load_game
from gravity_env.games.game import Game
from gravity_env.solver.delta.problem import DeltaProblem
from gravity_env.solver.gaining.problem import GainingProblem
from gravity_env.solver.problem import Problem

_PROBLEMS: dict[str, type[Problem]] = {
    "gravity_delta": DeltaProblem,
    "gaining_gravity": GainingProblem,
}


@lru_cache(maxsize=8)
def problem_of(game: Game) -> Problem:
    """The same object for all games that differ only in their cap."""
    options = game.options_dict()
    del options[_PROBLEMS[game.name].cap]
    return _problem(load_game(game.id, **options))


@lru_cache(maxsize=8)
def _problem(game: Game) -> Problem:
    return _PROBLEMS[game.name](game)
