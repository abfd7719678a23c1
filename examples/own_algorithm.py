"""An algorithm of your own for `gravity benchmark`: a linear policy, by REINFORCE in plain NumPy.

gravity benchmark examples/own_algorithm.yaml
"""

from collections.abc import Iterator

import gymnasium
import numpy as np

import gravity_env
from gravity_env.engine.interface import Array
from gravity_training import Trial

GAMES, STEPS = 256, 8  # in each update


def reinforce(trial: Trial) -> Iterator[tuple[int, gravity_env.Agent]]:
    game, shape = trial.game, trial.game.observation("features")
    rng, weights = np.random.default_rng(trial.seed), np.zeros(len(shape.row))
    envs = gymnasium.make_vec(
        f"gravity_env/{game.title.replace(' ', '')}-v0",
        GAMES,
        opponents=gravity_env.Pool(list(trial.opponents), list(trial.opponents.values())),
        observation="features",
        autoreset_mode="same_step",
        **game.options_dict(),
    )

    def rows(seen: Array) -> Array:
        """What each action leads to."""
        return seen[..., shape.board_size :].reshape(*seen.shape[:-1], game.num_actions, -1)

    def best_action(seen: Array, mask: Array) -> int:
        return int(np.where(mask, rows(seen) @ weights, -np.inf).argmax())

    agent = gravity_env.FunctionAgent(game, best_action, "reinforce", "features")
    seen, info = envs.reset(seed=int(rng.integers(2**62)))
    traces, steps = np.zeros((GAMES, len(weights))), 0
    try:
        while True:
            yield steps, agent
            gradient = np.zeros_like(weights)
            for _ in range(STEPS):
                scores = np.where(info["action_mask"], rows(seen) @ weights, -np.inf)
                chances = np.exp(scores - scores.max(axis=1, keepdims=True))
                chances /= chances.sum(axis=1, keepdims=True)
                actions = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
                expected = np.einsum("ga,gaf->gf", chances, rows(seen))
                traces += rows(seen)[np.arange(GAMES), actions] - expected
                seen, rewards, terminated, truncated, info = envs.step(actions)
                gradient += (rewards > 0) @ traces
                traces[terminated | truncated] = 0
            rate = trial.parameters["rate"] * (1 - trial.progress)
            weights += rate * gradient / (np.linalg.norm(gradient) + 1e-9)
            steps += GAMES * STEPS
    finally:
        np.save(trial.folder / "weights.npy", weights)
