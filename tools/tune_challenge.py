"""Spend the tuning allowance of each baseline of the suite `challenge`, and print the winners."""

from pathlib import Path

from gravity_training import Config, tune
from gravity_training.config.algorithms import ALGORITHMS

ALLOWANCE = {
    "version": 2,
    "game": "gravity_delta",
    "options": {"players": 3},
    "seed": 100,
    "total_timesteps": 200_000,
    "evaluation": {"games": 900},
}
TRIALS = {"trials": 10, "check_seeds": 1}
ROLLOUT = {"n_steps": 8}  # as `maskable_ppo` has it; with 32 the budget would be 13 updates

# What is set before any tuning. The library's own defaults are for one game at a time.
BEFORE = {
    "maskable_ppo": {},
    "ppo": {"hyperparameters": ROLLOUT},
    "a2c": {},
    "dqn": {},
    "td": {},
    "alphazero": {},
    "sb3_contrib:MaskablePPO": {
        "num_envs": 512,
        "hyperparameters": ROLLOUT
        | {
            "n_epochs": 4,
            "batch_size": 512,
            "gamma": 1.0,
            "learning_rate": {"start": 3e-3, "end": 1e-4},
        },
    },
}

if __name__ == "__main__":
    for name, settings in BEFORE.items():
        space = ALGORITHMS[name].space or ALGORITHMS["maskable_ppo"].space
        given = ALLOWANCE | settings | {"algorithm": name, "tune": TRIALS | {"space": space}}
        out = Path("runs", "tune-challenge", name.replace(":", "-"))
        found = tune(Config.parse(given, name), out, workers=1)
        print(name, found.settings, found.fresh_scores, found.untuned_scores, flush=True)
