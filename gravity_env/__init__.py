"""Gaining Gravity and Gravity Delta as fast reinforcement-learning environments.

Importing the package registers its environments with PettingZoo and Gymnasium.
"""

from importlib.metadata import version as _installed_version

from gravity_env import gaining_gravity_v0, gravity_delta_v0
from gravity_env.agents.agent import Agent
from gravity_env.agents.outside import FunctionAgent
from gravity_env.agents.registry import make_agent, make_bot
from gravity_env.arena.evaluation import compare, evaluate
from gravity_env.arena.examining import examine
from gravity_env.arena.grading import grade
from gravity_env.arena.tournaments import tournament
from gravity_env.checking.conformance import check_game
from gravity_env.envs.batch import Batch, Step
from gravity_env.envs.seats import Pool
from gravity_env.errors import AgentError, InputError
from gravity_env.games import load_game
from gravity_env.games.game import Game
from gravity_env.games.registration import register_game
from gravity_env.games.starts import Starts
from gravity_env.games.state import State, States
from gravity_env.records.exams import read_positions
from gravity_env.records.replay import read_record
from gravity_env.searches.gumbel import SearchResult, search
from gravity_env.solver import Solution, exploitability, load_solution, solve

__all__ = [
    "Agent",
    "AgentError",
    "Batch",
    "FunctionAgent",
    "Game",
    "InputError",
    "Pool",
    "SearchResult",
    "Solution",
    "Starts",
    "State",
    "States",
    "Step",
    "__version__",
    "check_game",
    "compare",
    "evaluate",
    "examine",
    "exploitability",
    "gaining_gravity_v0",
    "grade",
    "gravity_delta_v0",
    "load_game",
    "load_solution",
    "make_agent",
    "make_bot",
    "read_positions",
    "read_record",
    "register_game",
    "search",
    "solve",
    "tournament",
]

__version__ = _installed_version("gravity-env")  # the version of the installed package
