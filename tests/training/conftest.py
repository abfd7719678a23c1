import pytest

import gravity_training
from gravity_training.run.budget import Budget
from gravity_training.run.driving import drive

TINY = ["total_timesteps=2048", "num_envs=64", "hyperparameters.n_steps=8", "evaluation.games=20"]
TINY += ["evaluation.every=1024"]
MINIBATCH = {"maskable_ppo": 256, "ppo": 256, "dqn": 64, "td": 128}


@pytest.fixture(autouse=True)
def _saves_at_every_evaluation(monkeypatch):
    """So that which steps are saved does not depend on the machine's speed."""
    monkeypatch.setattr("gravity_training.run.loop.LEAST_SECONDS_BETWEEN_SAVES", 0)


def tiny(algorithm="maskable_ppo", *overrides, name="quickstart"):
    """The config of a run of four small updates."""
    settings = [*TINY, f"algorithm={algorithm}"]
    if algorithm in MINIBATCH:
        settings.append(f"hyperparameters.batch_size={MINIBATCH[algorithm]}")
    if algorithm == "dqn":
        small = {"buffer_size": 768, "learning_starts": 256, "target_update_interval": 384}
        settings += [f"hyperparameters.{key}={value}" for key, value in small.items()]
    return gravity_training.load_config(name, [*settings, *overrides])


class _Updates:
    """A run that keeps no files, and ends after so many updates."""

    def __init__(self, learner, count):
        self.learner, self.left = learner, count
        self.budget = Budget(steps=learner.config.total_timesteps + learner.timesteps)

    def before_update(self):
        self.learner.before_update()

    def after_update(self, update, has_stopped):
        self.left -= 1
        return self.left > 0


def learn(learner, updates=1):
    """Make some updates of a learner, outside any run folder."""
    drive(learner, [], _Updates(learner, updates))


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A finished run on single sets of Gaining Gravity. Tests must leave it as it is."""
    return gravity_training.train(tiny(), tmp_path_factory.mktemp("run")).folder
