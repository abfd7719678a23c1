"""An algorithm of your own for `gravity benchmark`: a linear policy, by REINFORCE in plain NumPy.

    gravity benchmark challenge --with examples.own_algorithm:reinforce

It works with any observation, and in self-play. own_algorithm.yaml is a small suite that runs it.
"""

from collections.abc import Callable, Iterator

import numpy as np

import gravity_env
from gravity_training import Trial

GAMES = 256  # played side by side
STEPS = 8  # in each game, for one update

Array = np.ndarray


class Linear(gravity_env.Agent):
    """Scores an action from its row of `features`, or else from the whole observation."""

    seat_blind = True

    def __init__(self, game: gravity_env.Game, observation: str):
        super().__init__(game, "reinforce")
        self.observation = observation
        self.kind = game.observation(observation)
        if self.kind.row:
            self.weights = np.zeros(len(self.kind.row), np.float32)  # shared by all actions
        else:
            self.weights = np.zeros((self.kind.size, game.num_actions), np.float32)

    def inputs(self, states: gravity_env.States) -> Array:
        """Return (games, actions, features) if the observation has rows, else (games, features)."""
        observations = states.observe(self.observation).reshape(len(states), -1)
        if not self.kind.row:
            return observations
        rows = observations[:, self.kind.board_size :]
        return rows.reshape(len(states), self.game.num_actions, -1)

    def scores(self, states: gravity_env.States) -> Array:
        """Return the policy's logits. An illegal action gets minus infinity."""
        return np.where(states.action_mask, self.inputs(states) @ self.weights, -np.inf)

    def choose(self, states: gravity_env.States, keys: Array) -> Array:
        return self.scores(states).argmax(axis=1)

    def explore(self, states: gravity_env.States, noise: Callable) -> tuple[Array, Array]:
        """Sample an action for each state. Return it, and the gradient of its log-probability.

        `noise` draws Gumbel noise: the argmax of logits plus that noise is a sample of the softmax.
        """
        logits = self.scores(states)
        actions = (logits + noise(size=logits.shape)).argmax(axis=1)

        # d log p(action) / d logits = one_hot(action) - probabilities
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities = exponentials / exponentials.sum(axis=1, keepdims=True)
        one_hot = np.eye(self.game.num_actions)[actions]
        grad_logits = (one_hot - probabilities).astype(np.float32)

        # The chain rule, for each game g, over actions a and features f.
        subscripts = "ga,gaf->gf" if self.kind.row else "ga,gf->gfa"
        return actions, np.einsum(subscripts, grad_logits, self.inputs(states))


def reinforce(trial: Trial) -> Iterator[tuple[int, gravity_env.Agent]]:
    """Train without end, and yield the steps so far and the agent before each update.

    The benchmark evaluates the agent, and closes this generator when the budget is spent.
    """
    agent = Linear(trial.game, trial.observation)
    rng = np.random.default_rng(trial.seed)

    opponents = [agent if name == "self" else name for name in trial.opponents]
    pool = gravity_env.Pool(opponents, list(trial.opponents.values()))
    seats = [None] + [pool] * (trial.game.num_players - 1)  # None is the learner's seat
    games = trial.game.batch(GAMES, trial.seed, seats=seats, observation=None, rotate=True)

    # For each game in play, the sum of the gradients of its actions' log-probabilities.
    traces = np.zeros((GAMES, *agent.weights.shape), np.float32)
    steps = 0
    try:
        while True:
            yield steps, agent

            gradient = np.zeros_like(agent.weights)
            for _ in range(STEPS):
                states = games.states
                own_seats = states.current_player
                actions, grads = agent.explore(states, rng.gumbel)
                traces += grads
                step = games.step(actions)

                # The return is 1 for a win and 0 otherwise, so only won games add to the gradient.
                won = step.rewards[range(GAMES), own_seats] > 0
                gradient += traces[won].sum(axis=0)
                traces[step.terminated | step.truncated] = 0

            learning_rate = trial.parameters.get("rate", 1.0) * (1 - trial.progress)
            agent.weights += learning_rate * gradient / (np.linalg.norm(gradient) + 1e-9)
            steps += GAMES * STEPS
    finally:
        np.save(trial.folder / "weights.npy", agent.weights)
