"""Spend the tuning allowance of the baselines of the suite `challenge`, and print the winners.

python tools/tune_challenge.py          # all of them
python tools/tune_challenge.py dqn td   # some
"""

import sys
from pathlib import Path
from typing import Any

from gravity_training import Config, tune
from gravity_training.config.algorithms import ALGORITHMS

# The training run of one trial, and below it the number of trials. They are the same for all.
ALLOWANCE = {
    "version": 3,
    "game": "gravity_delta",
    "options": {"players": 3},
    "seed": 100,
    "total_timesteps": 200_000,
    "evaluation": {"games": 900},
}
TRIALS = {"trials": 10, "check_seeds": 2}
# Planes with three players are one of the suite's tasks, which no baseline may be tuned on.
ON_PLANES = {"observation": "planes", "options": {"players": 4}}
ROLLOUT = {"n_steps": 8}  # as `maskable_ppo` has it; with 32 the budget would be 13 updates

# What is set before any tuning. The library's own defaults are for one game at a time.
UNTUNED: dict[str, dict[str, Any]] = {
    "maskable_ppo": {},
    "maskable_ppo_cnn": ON_PLANES | {"algorithm": "maskable_ppo", "network": {"kind": "cnn"}},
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


def study_of(name: str) -> Config:
    """The config for tuning the baseline `name`, with its whole allowance."""
    settings = ALLOWANCE | {"algorithm": name} | UNTUNED[name]
    space = ALGORITHMS[settings["algorithm"]].space or ALGORITHMS["maskable_ppo"].space
    return Config.parse(settings | {"tune": TRIALS | {"space": space}}, name)


if __name__ == "__main__":
    for name in sys.argv[1:] or UNTUNED:
        out = Path("runs", "tune-challenge", name.replace(":", "-"))
        found = tune(study_of(name), out, workers=1)
        choice = found.settings if found.gain > 0 else "its untuned settings"
        print(f"{name} plays {choice}")
        print(f"  on fresh seeds: winner {found.fresh_scores}, untuned {found.untuned_scores}")
