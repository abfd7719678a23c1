"""`td`: TD(lambda) on the values of afterstates, in the manner of TD-Gammon (Tesauro, 1995).

The network gives each player's chance to win, V(s), at an afterstate s. An update has two parts.

1. Play games by a search one afterstate deep over the network, with a share of random actions.
   After s the dice are thrown, and the search then finds the one-step target T(s). Where play went
   on to s' with no random action, the target is G(s) = T(s) + lambda * (G(s') - V(s')); elsewhere
   it is T(s). That is `gather`, which runs in compiled code.
2. Fit the network to those targets by cross-entropy.

With `balance_noise`, games give only half of the samples. The others are new throws in the noisiest
of those afterstates. `td_noise.py` says why.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from gravity_env import Game, InputError
from gravity_env.agents.adaptive import every_table, table_prior
from gravity_env.agents.value_agent import ValueAgent, input_size
from gravity_env.agents.value_games import SITUATION, Experience, gather, throw_again
from gravity_env.engine.interface import Array
from gravity_env.games.afterstates import afterstates_of
from gravity_env.nn.passes import PaddedBags
from gravity_env.searches.value_search import MAX_REPLIES
from gravity_training.agents.td import value_agent
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.hyperparameters import TD
from gravity_training.config.schema import SELF, Config
from gravity_training.learners import td_noise
from gravity_training.learners.learner import Learner, Update, check_buffer
from gravity_training.learners.positions import starts_of
from gravity_training.networks.adam import step_function
from gravity_training.networks.value import (
    ValueNetwork,
    ValuePasses,
    value_passes_for,
    why_value_network_is_not_compiled,
)
from gravity_training.policies import adam

SHARDS = 4  # an update's games are played in so many parts, whatever the number of threads
ALIKE_IN_TRAINING = 0.7  # with `kinds`, the share of the games whose rivals are drawn as one


class _Samples(NamedTuple):
    """What an update fits: sparse inputs, and each player's chance to win."""

    indices: Array
    values: Array
    targets: Array


def _shard_keys() -> list[int]:
    keys: list[int] = np.random.randint(2**63, size=SHARDS, dtype=np.int64).tolist()
    return keys


class TDLearner(Learner):
    """A timestep is one afterstate: a turn of Gaining Gravity, or a round of Gravity Delta.

    The opponents are part of what it learns. `self` maximises its own value under the same network,
    and each named one answers for the others in the share of their decisions that its weight says.
    """

    metrics = ("learning_rate", "loss", "exploration")
    unsaved = (*Learner.unsaved, "_starts", "_passes")
    network: ValueNetwork

    def __init__(self, config: Config, game: Game, trust: bool = False):
        super().__init__(config, game, trust)
        active_inputs = afterstates_of(game).active
        if (
            len(config.named_opponents()) > MAX_REPLIES
            or config.curriculum
            or config.reward_shaping
        ):
            raise InputError(
                "td learns win chances against one model of its opponents: a mix of `self` and up "
                f"to {MAX_REPLIES} others. It takes no curriculum and no reward_shaping."
            )
        settings = self._hyperparameters
        if settings.kinds and config.named_opponents():
            raise InputError(
                "With hyperparameters.kinds, td trains against those kinds of rival. "
                "Write `opponents: self`."
            )
        inputs = input_size(game, len(settings.kinds))
        # A row is held twice: in its shard, and when the shards are joined. Each of its inputs
        # takes an int64 and a float32, which is three floats. Its situation's size is in bytes.
        floats_per_row = 6 * active_inputs + SITUATION.itemsize // 2
        check_buffer(SHARDS * self._shard_size, floats_per_row, "num_envs or n_steps")
        check_buffer(settings.batch_size, inputs, "hyperparameters.batch_size")
        self._starts = starts_of(config, game)
        self._passes: ValuePasses | None = None
        network = ValueNetwork(inputs, config.network.trunk, game.num_players)
        self.network = network.to(self.device)
        self.optimizer = adam(self.network, settings.learning_rate.start)
        if settings.balance_noise:
            self.noise_network = td_noise.NoiseNetwork(inputs)
            self.noise_optimizer = adam(self.noise_network, td_noise.LEARNING_RATE)
        value_agent(self.checkpoint({}), game, SELF, {})  # refuses what it could not play

    def advance(self) -> Update:
        settings = self._hyperparameters
        learning_rate = settings.learning_rate.at(self.progress)
        exploration = settings.exploration.at(self.progress)
        search = {"depth": 1, "prune": settings.prune}
        agent = value_agent(self.checkpoint({}), self.game, SELF, search)
        agent.search  # noqa: B018 (built once, before the threads need it)

        if settings.balance_noise:
            played = self._play(agent, math.ceil(self._shard_size / 2), exploration)
            samples = self._balance(agent, played)
        else:
            played = self._play(agent, self._shard_size, exploration)
            samples = _Samples(played.indices, played.values, played.targets)
        self.optimizer.param_groups[0]["lr"] = learning_rate
        loss = self._fit(samples)

        self.timesteps += len(samples.targets)
        self.simulated += played.simulated
        metrics = {"learning_rate": learning_rate, "loss": loss, "exploration": exploration}
        return played.games, played.wins, metrics

    def _play(self, agent: ValueAgent, shard_size: int, exploration: float) -> Experience:
        """New games with the network as it is now: their afterstates, each with its target."""
        settings = self._hyperparameters
        tables = self._draw_tables() if settings.kinds else None

        def play_shard(key: int) -> Experience:
            return gather(
                agent, shard_size, key, exploration, settings.td_lambda, self._starts, tables
            )

        with ThreadPoolExecutor(self.config.threads) as pool:
            return Experience.joined(list(pool.map(play_shard, _shard_keys())))

    def _balance(self, agent: ValueAgent, played: Experience) -> _Samples:
        """The games' samples and as many new throws, weighted by their noise."""
        noise = td_noise.predict_noise(self.noise_network, played.indices, played.values)
        td_noise.fit_noise(self.noise_network, self.noise_optimizer, played)

        count = len(noise)
        drawn = np.random.choice(count, count, p=noise / noise.sum(dtype=np.float64))
        shards = np.array_split(played.situations[drawn], SHARDS)
        with ThreadPoolExecutor(self.config.threads) as pool:
            thrown = list(pool.map(partial(throw_again, agent), shards, _shard_keys()))
        self.simulated += sum(simulated for _targets, simulated in thrown)

        rows = np.concatenate([np.arange(count), drawn])
        targets = np.concatenate([played.targets, *(targets for targets, _simulated in thrown)])
        weights = 1 / noise[rows]
        targets *= weights[:, None] / weights.mean()  # cross-entropy is linear in its targets
        return _Samples(played.indices[rows], played.values[rows], targets)

    def _draw_tables(self) -> Array:
        """The rivals' kinds for an update's games."""
        settings = self._hyperparameters
        tables = every_table(1 + len(settings.kinds), self.game.num_players - 1)
        chances = table_prior(tables, settings.strong_share, ALIKE_IN_TRAINING)
        return tables[np.random.choice(len(tables), self._shard_size, p=chances)]

    def _fit(self, samples: _Samples) -> float:
        """Descend the cross-entropy in minibatches, and return its mean."""
        settings = self._hyperparameters
        targets = samples.targets
        threads = self.config.threads
        inputs = PaddedBags.of(samples.indices, samples.values, threads)
        passes = self._passes = value_passes_for(self.network, threads, self._passes)
        step = step_function(self.optimizer, threads)
        losses = []
        for _ in range(settings.n_epochs):
            for minibatch in torch.randperm(len(targets)).split(settings.batch_size):
                losses.append(passes.backpropagate_loss(inputs, targets, minibatch.numpy()))
                step(settings.max_grad_norm)
                passes.refresh()
        return float(np.mean(losses))

    def describe_execution(self) -> str:
        if reason := why_value_network_is_not_compiled(self.network):
            return f"td's network learns in torch, since {reason}."
        return "td's network learns in compiled code."

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        checkpoint = super().checkpoint(training)
        assert checkpoint is not None
        return replace(checkpoint, observation="afterstate", search=self._search_parameters())

    def _search_parameters(self) -> dict[str, Any]:
        """How its checkpoints search: whom they expect to reply, how often, and to what depth."""
        weights = self.config.opponents
        parameters: dict[str, Any] = {}
        if named := self.config.named_opponents():
            parameters["replies"] = {name: weights[name] for name in named}
            parameters["reply_share"] = 1 - weights.get(SELF, 0) / sum(weights.values())
        kinds = {"kinds", "untrained_kinds"}
        parameters |= self._hyperparameters.model_dump(include=kinds, exclude_defaults=True)
        if doubt := self._hyperparameters.doubt:
            parameters["doubt"] = doubt
        parameters["depth"] = self._hyperparameters.play_depth
        return parameters

    @property
    def _hyperparameters(self) -> TD:
        assert isinstance(self.config.hyperparameters, TD)
        return self.config.hyperparameters

    @property
    def _shard_size(self) -> int:
        """In afterstates."""
        return math.ceil(self.config.num_envs * self._hyperparameters.n_steps / SHARDS)
