"""A Python bot that answers for all games at once, so that it is fast enough to train against.

From the repository's root:

    gravity evaluate examples.batched_bot:Weigher --game gravity_delta --against greedy
    gravity train gravity_delta_3 opponents=examples.batched_bot:Weigher
"""

import numpy as np

from gravity_env import Agent, Game, States

# The observation `features` ends with a row of numbers for each action. These are weights for the
# entries of that row, by name. Each game's page in the manual lists the names.
WEIGHTS = {
    "gaining_gravity": {"wins": 100, "loses": -100, "turn_work": 1, "end_danger": -0.2},
    "gravity_delta": {"result": 100, "end_result": 10, "end_moved": 1},
}


class Weigher(Agent):
    """Plays the legal action whose row of features has the highest weighted sum."""

    observation = "features"
    thread_safe = True  # `choose` changes nothing in the agent

    def __init__(self, game: Game):
        super().__init__(game)
        entries = game.observation("features").row
        weights = WEIGHTS[game.name]
        self.weights = np.array([weights.get(entry, 0) for entry in entries], np.float32)

    def choose(self, states: States, keys: np.ndarray) -> np.ndarray:
        num_actions = self.game.num_actions
        row_size = len(self.weights)
        flat_rows = states.observe("features")[:, -num_actions * row_size :]
        rows = flat_rows.reshape(len(states), num_actions, row_size)

        scores = rows @ self.weights
        return np.where(states.action_mask, scores, -np.inf).argmax(axis=1)
