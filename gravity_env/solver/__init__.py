"""Exact values, and the agents that play from them. Importing it registers those agents."""

from gravity_env.agents.registry import register_source
from gravity_env.solver.agents import SolvedAgents
from gravity_env.solver.exploiting import exploitability
from gravity_env.solver.solution import Solution, load_solution, optimum
from gravity_env.solver.solving import solve

__all__ = ["Solution", "exploitability", "load_solution", "optimum", "solve"]

register_source(SolvedAgents())
