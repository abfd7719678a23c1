"""`alphazero`: self-play with Gumbel search, whose policies and values the network learns."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gravity_env import Game, States
from gravity_env.engine.interface import Array
from gravity_env.envs.seeding import derive_seed
from gravity_training.agents.searching import Search, masks_for
from gravity_training.algorithms.learner import Learner, Update, check_buffer
from gravity_training.checkpoint import Checkpoint
from gravity_training.config import Config
from gravity_training.networks.flat import MASKED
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

    def draw(self, count: int) -> Samples:
        picks = np.random.randint(min(self._added, self._size), size=count)
        return {name: array.take(picks, 0) for name, array in self._arrays.items()}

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
        self.network.eval()
        for _ in range(settings["n_steps"]):
            self._move()
        self.network.train()
        self.optimizer.param_groups[0]["lr"] = settings["learning_rate"]
        losses = np.mean([self._learn(settings) for _ in range(settings["gradient_steps"])], 0)
        return 0, 0, dict(zip(self.metrics, (settings["learning_rate"], *losses), strict=True))

    def _move(self) -> None:
        states = self.batch.states
        keys = np.random.randint(2**63, size=len(states), dtype=np.int64)
        found = self.search.run(self._outputs, states, keys, noise=1.0)
        if self.waiting:
            self._keep(*self.waiting, found.value)
        samples, slots, seats = self._samples(states, np.arange(len(states)))
        samples["policies"][: len(states)] = found.policy
        self._keep(samples, slots, seats, found.value)

        after, step = states.apply(found.action), self.batch.step(found.action)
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
        masks = masks_for(seen, seats)
        samples = {"observations": seen.observe(self.config.observation, seats), "masks": masks}
        return (
            samples | {"policies": np.zeros(masks.shape, "f4")},
            np.resize(slots, len(seats)),
            seats,
        )

    def _keep(self, samples: Samples, slots: Array, seats: Array, values: Array) -> None:
        self.replay.add(samples | {"values": values[slots, seats]})

    @torch.inference_mode()
    def _outputs(self, states: States, players: Array) -> tuple[Array, Array]:
        given = (states.observe(self.config.observation, players), masks_for(states, players))
        scores, values = self.network(*(torch.from_numpy(one).to(self.device) for one in given))
        return scores.cpu().numpy(), values.cpu().numpy()

    def _learn(self, settings: dict[str, Any]) -> tuple[float, float, float]:
        drawn = self.replay.draw(settings["batch_size"])
        given = {name: torch.from_numpy(array).to(self.device) for name, array in drawn.items()}
        scores, values = self.network(given["observations"], given["masks"])
        logs = scores.masked_fill(~given["masks"], MASKED).log_softmax(1)
        policy_loss = -(given["policies"] * logs).sum(1).mean()
        value_loss = (values - given["values"]).square().mean()
        loss = policy_loss + settings["vf_coef"] * value_loss
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), settings["max_grad_norm"])
        self.optimizer.step()
        return loss.item(), policy_loss.item(), value_loss.item()
