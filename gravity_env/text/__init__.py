"""The games for language models: prompts, a notation, an agent, and rewards. See docs/text.md."""

from gravity_env.arena.fresh_positions import fresh_positions
from gravity_env.text.agent import TextAgent
from gravity_env.text.prompts import moves, prompt
from gravity_env.text.reading import parse
from gravity_env.text.training import dataset, reward

__all__ = ["TextAgent", "dataset", "fresh_positions", "moves", "parse", "prompt", "reward"]
