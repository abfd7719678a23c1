"""`alphazero`: self-play with Gumbel search, whose policies and values the network learns."""

from dataclasses import replace
from typing import Any

import numpy as np

from gravity_env import Game, States
from gravity_env.agents.agent import sample
from gravity_env.engine.interface import Array
from gravity_env.envs.seeding import derive_seed
from gravity_training.agents.searching import Search, masks_for
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.schema import Config
from gravity_training.lean.imitation import Imitation
from gravity_training.learners.learner import Learner, Update, check_buffer
from gravity_training.policies import adam

Samples = dict[str, Array]


class Replay:
    """The latest samples, in a ring."""

    def __init__(self, size: int):
        self._size, self._added, self._arrays = size, 0, Samples()

    def add(self, samples: Samples) -> None:
        count = len(samples["values"])
        places = np.arange(self._added, self._added + count) % self._size
        for name, array in samples.items():
            if name not in self._arrays:
                self._arrays[name] = np.zeros((self._size, *array.shape[1:]), array.dtype)
            self._arrays[name][places[-self._size :]] = array[-self._size :]
        self._added += count

    def draw(self, count: int) -> tuple[Samples, Array]:
        """All the samples, and the places of some."""
        return self._arrays, np.random.randint(min(self._added, self._size), size=count)

    def state_dict(self) -> dict[str, Any]:
        filled = {name: array[: self._added] for name, array in self._arrays.items()}
        return {"added": self._added, "arrays": filled}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.add(state["arrays"])
        self._added = state["added"]


class AlphaZeroLearner(Learner):
    """A timestep is a decision of any player.

    A decision's targets are what its search found. The chance node that an action leads to is worth
    what the search finds after the throw, and knowing that spares later searches much luck.
    """

    metrics = ("learning_rate", "loss", "policy_loss", "value_loss")

    def __init__(self, config: Config, game: Game, trust: bool = False):
        super().__init__(config, game, trust)
        given = self.settings()
        size = game.observation(config.observation).size + 2 * game.num_actions
        check_buffer(given["buffer_size"], size, "hyperparameters.buffer_size")
        known = {
            "afterstate_weight": given["afterstate_weight"],
            "value_scale": given["value_scale"],
            "every_seat": game.num_players > 2,
        }
        self.search = Search(simulations=given["simulations"], **known)
        self.network = self.make_network()
        self.optimizer = adam(self.network, given["learning_rate"])
        seed = derive_seed(config.seed, "training")
        self.batch = game.batch(config.num_envs, seed, observation=None, threads=config.threads)
        self.replay = Replay(given["buffer_size"])
        # The chance nodes that have just been passed, and the slot and seat that each sample is of.
        self.waiting: tuple[Samples, Array, Array] | None = None

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        checkpoint = super().checkpoint(training)
        assert checkpoint is not None
        played = self.search.model_dump() | {"simulations": self.settings()["play_simulations"]}
        return replace(checkpoint, search=played)

    def advance(self) -> Update:
        settings = self.settings()
        shape = self.game.observation(self.config.observation).shape
        fit = Imitation(self.network, self.optimizer, shape)
        self.network.eval()
        for _ in range(settings["n_steps"]):
            self._move(fit, settings["exploration"])
        self.network.train()
        self.optimizer.param_groups[0]["lr"] = rate = settings["learning_rate"]
        size, weight, norm = (settings[key] for key in ("batch_size", "vf_coef", "max_grad_norm"))
        steps = range(settings["gradient_steps"])
        policy, value = np.mean([fit.step(*self.replay.draw(size), weight, norm) for _ in steps], 0)
        losses = (policy + weight * value, policy, value)
        return 0, 0, dict(zip(self.metrics, (rate, *losses), strict=True))

    def _move(self, fit: Imitation, exploration: float) -> None:
        states = self.batch.states
        keys = np.random.randint(2**63, size=len(states), dtype=np.int64)
        found = self.search.run(
            lambda *of: fit.outputs(*self._inputs(*of)), states, keys, noise=1.0
        )
        self.simulated += len(states) * self.search.simulations
        if self.waiting:
            self._keep(*self.waiting, found.value)
        samples, slots, seats = self._samples(states, np.arange(len(states)))
        samples["policies"][: len(states)] = found.policy
        self._keep(samples, slots, seats, found.value)

        # The targets do not depend on what is played, so straying costs nothing but shows more.
        strays = np.random.random(len(states)) < exploration
        actions = np.where(strays, sample(states.action_mask, keys), found.action)
        after, step = states.apply(actions), self.batch.step(actions)
        is_due, has_ended = (
            after.is_chance & (self.search.afterstate_weight > 0),
            step.terminated | step.truncated,
        )
        self._keep(*self._samples(after, np.flatnonzero(is_due & has_ended)), step.rewards)
        self.waiting = self._samples(after, np.flatnonzero(is_due & ~has_ended))
        self.timesteps += len(states)

    def _samples(self, states: States, slots: Array) -> tuple[Samples, Array, Array]:
        """With no policy and no values yet."""
        seen, seats = self.search.views(states[slots])
        observations, masks = self._inputs(seen, seats)
        samples = {"observations": observations, "masks": masks}
        return (
            samples | {"policies": np.zeros(masks.shape, "f4")},
            np.resize(slots, len(seats)),
            seats,
        )

    def _keep(self, samples: Samples, slots: Array, seats: Array, values: Array) -> None:
        self.replay.add(samples | {"values": values[slots, seats]})

    def _inputs(self, states: States, players: Array) -> tuple[Array, Array]:
        return states.observe(self.config.observation, players), masks_for(states, players)
