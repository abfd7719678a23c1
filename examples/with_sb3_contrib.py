"""Plain sb3-contrib on the Gymnasium environment, with none of our training code.

pip install . sb3-contrib
"""

from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

import gravity_env

envs = make_vec_env(
    "gravity_env/GravityDelta-v0",
    n_envs=32,
    seed=0,
    env_kwargs={
        "players": 3,
        "opponents": "greedy",
        "illegal_action": "raise",
        "observation": "features",
    },
)
settings = {"n_steps": 64, "batch_size": 256, "n_epochs": 3, "learning_rate": 2e-3}
model = MaskablePPO("MlpPolicy", envs, gae_lambda=0.7, seed=0, **settings).learn(60_000)

game = gravity_env.load_game("gravity_delta", players=3)
result = gravity_env.evaluate(model, game, against="greedy", games=3000).results[0]
print(f"win rate against greedy: {result.win_rate:.3f}")
