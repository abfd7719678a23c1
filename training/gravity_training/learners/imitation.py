"""`imitation`: supervised learning of the values in a file of positions. It plays no games.

With Q the file's chance to win after each action, a position has two targets:

    policy = softmax(Q / temperature)
    value = the reward that the best action expects

So a costly action gets almost no weight, and actions that are nearly equal share it. The loss is
that of `alphazero`: cross-entropy to the policy, and squared error to the value.
"""

import numpy as np
from scipy.special import softmax

from gravity_env import Game, InputError
from gravity_env.agents.registry import resolve
from gravity_training.agents.references import starting_checkpoint
from gravity_training.config.schema import Config
from gravity_training.learners.alphazero import Samples, backpropagate_loss
from gravity_training.learners.learner import Learner, Update, check_buffer
from gravity_training.learners.positions import positions_of
from gravity_training.networks.adam import step_function
from gravity_training.networks.compiled import passes_for, why_not_compiled
from gravity_training.policies import adam
from gravity_training.preprocessing import Preprocessing


class ImitationLearner(Learner):
    """A timestep is one position, drawn at random. An update has `num_envs * n_steps` of them."""

    metrics = ("learning_rate", "loss", "policy_loss", "value_loss")
    unsaved = (*Learner.unsaved, "_positions", "_samples", "_normalisers")

    def __init__(self, config: Config, game: Game, trust: bool = False):
        super().__init__(config, game, trust)
        self._positions = positions_of(config, game)
        floats = game.observation(config.observation).size + 2 * game.num_actions
        check_buffer(len(self._positions), floats, "the number of positions in the file")
        self._samples = Samples()
        self._normalisers = _normalisers_of_start(config, game)
        self.network = self.make_network()
        self.optimizer = adam(self.network, self.settings()["learning_rate"])

    def advance(self) -> Update:
        settings = self.settings()
        self._samples = self._samples or self._make_samples(settings["temperature"])
        count = self.config.num_envs * settings["n_steps"]
        drawn = np.random.randint(len(self._positions), size=count)

        self.network.train()
        self.optimizer.param_groups[0]["lr"] = settings["learning_rate"]
        passes = passes_for(self.network)
        step = step_function(self.optimizer)
        losses = []
        for start in range(0, count, settings["batch_size"]):
            rows = drawn[start : start + settings["batch_size"]]
            losses.append(backpropagate_loss(passes, self._samples, rows, settings["vf_coef"]))
            step(settings["max_grad_norm"])
            passes.refresh()
        self.timesteps += count

        policy_loss, value_loss = np.mean(losses, axis=0)
        metrics = {
            "learning_rate": settings["learning_rate"],
            "loss": policy_loss + settings["vf_coef"] * value_loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
        }
        return 0, 0, metrics

    def _make_samples(self, temperature: float) -> Samples:
        states = self._positions.states
        masks = states.action_mask
        chances = np.where(masks, self._positions.values, -np.inf)
        best = chances.max(axis=1)
        loss = -1 / (self.game.num_players - 1)
        observations = states.observe(self.config.observation)
        return {
            "observations": self._normalisers.apply(observations, np.zeros((len(states), 0))),
            "masks": masks,
            "policies": softmax(chances / temperature, axis=1).astype(np.float32),
            "values": (best + (1 - best) * loss).astype(np.float32),
        }

    def _preprocessing(self) -> Preprocessing:
        return self._normalisers

    def describe_execution(self) -> str:
        if reason := why_not_compiled(self.network):
            return f"The network imitates in torch, since {reason}."
        return "The network imitates in compiled code."


def _normalisers_of_start(config: Config, game: Game) -> Preprocessing:
    """What `start_from` does to an observation. That stays fixed, so the run needs no wrappers."""
    if not config.start_from:
        return Preprocessing((), {})
    preprocessing = starting_checkpoint(resolve(config.start_from), game).preprocessing
    if any(step.kind == "stack" for step in preprocessing.steps):
        raise InputError(
            "start_from stacks frames, and a file of positions holds no earlier ones for it."
        )
    return preprocessing
