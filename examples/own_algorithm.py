"""An algorithm of your own for `gravity benchmark`: a linear policy, by REINFORCE in plain NumPy.

    gravity benchmark challenge --with examples.own_algorithm:reinforce

It takes any observation, and self-play. own_algorithm.yaml is a small suite around it.
"""

from collections.abc import Callable, Iterator

import numpy as np

import gravity_env
from gravity_training import Trial

GAMES, STEPS = 256, 8  # in each update

Array = np.ndarray


class Linear(gravity_env.Agent):
    """Scores an action from its row of `features`, or else from the whole observation."""

    seat_blind = True

    def __init__(self, game: gravity_env.Game, observation: str):
        super().__init__(game, "reinforce")
        self.observation, self.kind = observation, game.observation(observation)
        self.weights = np.zeros(len(self.kind.row) or (self.kind.size, game.num_actions), "f4")

    def inputs(self, states: gravity_env.States) -> Array:
        seen = states.observe(self.observation).reshape(len(states), -1)
        if not self.kind.row:
            return seen
        return seen[:, self.kind.board_size :].reshape(len(seen), self.game.num_actions, -1)

    def scores(self, states: gravity_env.States) -> Array:
        return np.where(states.action_mask, self.inputs(states) @ self.weights, -np.inf)

    def choose(self, states: gravity_env.States, keys: Array) -> Array:
        return self.scores(states).argmax(axis=1)

    def explore(self, states: gravity_env.States, noise: Callable) -> tuple[Array, Array]:
        """An action drawn for each state, and the gradient of its log-probability."""
        scores, inputs = self.scores(states), self.inputs(states)
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        actions = (scores + noise(size=scores.shape)).argmax(axis=1)
        surprise = np.eye(scores.shape[1])[actions] - chances / chances.sum(axis=1, keepdims=True)
        pattern = "ga,gaf->gf" if self.kind.row else "ga,gf->gfa"
        return actions, np.einsum(pattern, surprise.astype("f4"), inputs)


def reinforce(trial: Trial) -> Iterator[tuple[int, gravity_env.Agent]]:
    agent, rng = Linear(trial.game, trial.observation), np.random.default_rng(trial.seed)
    rivals = [agent if name == "self" else name for name in trial.opponents]
    pool = gravity_env.Pool(rivals, list(trial.opponents.values()))
    seats = [None] + [pool] * (trial.game.num_players - 1)
    games = trial.game.batch(GAMES, trial.seed, seats=seats, observation=None, rotate=True)
    traces, steps = np.zeros((GAMES, *agent.weights.shape), "f4"), 0
    try:
        while True:
            yield steps, agent
            gradient = np.zeros_like(agent.weights)
            for _ in range(STEPS):
                states = games.states
                (actions, slopes), own = agent.explore(states, rng.gumbel), states.current_player
                traces += slopes
                step = games.step(actions)
                gradient += traces[step.rewards[range(GAMES), own] > 0].sum(axis=0)
                traces[step.terminated | step.truncated] = 0
            rate = trial.parameters.get("rate", 1.0) * (1 - trial.progress)
            agent.weights += rate * gradient / (np.linalg.norm(gradient) + 1e-9)
            steps += GAMES * STEPS
    finally:
        np.save(trial.folder / "weights.npy", agent.weights)
