from gravity_env.games import load_game
from gravity_env.agents.registry import make_bot
