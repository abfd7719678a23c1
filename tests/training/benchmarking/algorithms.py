"""Algorithms as a user might write them, sound and unsound. None needs torch."""

import os
import time
from itertools import count
from pathlib import Path

import numpy as np

from gravity_env import Agent
from gravity_training.learners.trial import trial_seed


def scripted(trial):
    """Plays as one bot until half its budget is spent, and then as another."""
    (trial.folder / "seed.txt").write_text(str(trial.seed))
    if log := trial.parameters.get("log"):
        with Path(log).open("a") as file:
            print(os.getpid(), file=file)
    for steps in count(0, 10):
        yield steps, "random" if trial.progress < 0.5 else trial.parameters.get("bot", "greedy")
        time.sleep(trial.parameters.get("nap", 0))


def unlucky(trial):
    if trial.seed == trial_seed(1):
        raise ZeroDivisionError("<b>no luck</b>")
    yield from scripted(trial)


def crashing(trial):
    if trial.seed == trial_seed(0):
        os._exit(3)
    yield from scripted(trial)


def lazy(trial):
    yield 0, "random"


def stuck(trial):
    while True:
        yield 0, "random"


def first_legal(observation, mask):
    return mask.argmax()


def searching(trial):
    for steps, agent in scripted(trial):
        trial.simulated = 7 * steps
        yield steps, agent


def hasty(trial):
    """It spends any budget at once."""
    yield 10**6, trial.parameters.get("bot", "greedy")


def dice(trial):
    """Writes down the first 40 positions of 64 games that always take their first legal action."""
    batch = trial.game.batch(64, trial.seed)
    seen = []
    for _ in range(40):
        seen.append(batch.states.observe("board"))
        batch.step(batch.states.action_mask.argmax(axis=1))
    np.save(trial.folder / "games.npy", np.concatenate(seen, axis=1))
    yield 10**6, "random"


def endless(trial):
    """Says which process it is and where it writes, and never yields."""
    Path(trial.parameters["log"]).write_text(f"{os.getpid()} {trial.folder}\n")
    while True:
        time.sleep(0.05)
    yield


class FirstLegal(Agent):
    def __init__(self, game):
        super().__init__(game, "first legal")

    def choose(self, states, keys):
        return states.action_mask.argmax(axis=1)


def first_legal_with_keywords(observation, mask, **_keywords):
    return int(mask.argmax())
