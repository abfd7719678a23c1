"""`td`: TD(lambda) on the values of afterstates, in the manner of TD-Gammon."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from gravity_env import Game, InputError
from gravity_env.agents.value_agent import input_size
from gravity_env.agents.value_games import Experience, gather
from gravity_env.games.afterstates import afterstates_of
from gravity_env.searches.value_search import MAX_REPLIES
from gravity_training.agents.td import value_agent
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.hyperparameters import TD
from gravity_training.config.schema import SELF, Config
from gravity_training.lean.td import CompiledFit, TorchFit
from gravity_training.learners.learner import Learner, Update, check_buffer
from gravity_training.networks.flat import layers
from gravity_training.policies import adam

SHARES = 4  # an update's games are played in so many parts, whatever the number of threads


class TDLearner(Learner):
    """A timestep is one afterstate: a turn of Gaining Gravity, or a round of Gravity Delta.

    The opponents are part of what it knows. `self` maximises its own value under the same network,
    and each named one answers for the others in the share of their decisions that its weight says.
    """

    metrics = ("learning_rate", "loss", "exploration")
    unsaved = (*Learner.unsaved, "_search", "_share")

    def __init__(self, config: Config, game: Game, trust: bool = False):
        super().__init__(config, game, trust)
        bots, afterstates = config.named_opponents(), afterstates_of(game)
        if len(bots) > MAX_REPLIES or config.curriculum or config.reward_shaping:
            raise InputError(
                "td learns win chances against one model of its opponents: a mix of `self` and up "
                f"to {MAX_REPLIES} others. It takes no curriculum and no reward_shaping."
            )
        assert isinstance(config.hyperparameters, TD)
        self._own = config.hyperparameters
        self._share = -(-config.num_envs * self._own.n_steps // SHARES)
        check_buffer(SHARES * self._share, 6 * afterstates.active, "num_envs or n_steps")
        check_buffer(self._own.batch_size, input_size(game), "hyperparameters.batch_size")
        scripted = 1 - config.opponents.get(SELF, 0) / sum(config.opponents.values())
        replies = {bot: config.opponents[bot] for bot in bots}
        self._search: dict[str, Any] = {"replies": replies, "reply_share": scripted} if bots else {}
        self._search["depth"] = self._own.play_depth
        trunk = config.network.trunk
        hidden = layers([input_size(game), *trunk])
        self.network = hidden.append(nn.Linear(trunk[-1], game.num_players)).to(self.device)
        self.optimizer = adam(self.network, self._own.learning_rate.start)
        value_agent(self.checkpoint({}), game, SELF, {})  # refuses what it could not play

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        checkpoint = super().checkpoint(training)
        assert checkpoint is not None
        return replace(checkpoint, observation="afterstate", search=self._search)

    def advance(self) -> Update:
        settings = self._own
        rate, exploration = (
            s.at(self.progress) for s in (settings.learning_rate, settings.exploration)
        )
        search = {"depth": 1, "prune": settings.prune}
        agent = value_agent(self.checkpoint({}), self.game, SELF, search)
        agent.search  # noqa: B018 (built once, before the threads need it)
        with ThreadPoolExecutor(self.config.threads) as pool:
            keys = np.random.randint(2**63, size=SHARES, dtype=np.int64).tolist()
            parts = list(
                pool.map(
                    lambda key: gather(agent, self._share, key, exploration, settings.td_lambda),
                    keys,
                )
            )
        self.optimizer.param_groups[0]["lr"] = rate
        loss = self._learn(parts)
        self.timesteps += SHARES * self._share
        self.simulated += sum(part.simulated for part in parts)
        metrics = {"learning_rate": rate, "loss": loss, "exploration": exploration}
        return sum(part.games for part in parts), sum(part.wins for part in parts), metrics

    def _learn(self, parts: list[Experience]) -> float:
        """Fit the targets by cross-entropy, and return its mean."""
        columns = [np.concatenate([part[field] for part in parts]) for field in range(3)]
        kind = CompiledFit if self.device.type == "cpu" else TorchFit
        fit, losses = kind(self.network, self.optimizer, self._own.max_grad_norm), []
        for _ in range(self._own.n_epochs):
            for rows in torch.randperm(len(columns[0])).split(self._own.batch_size):
                losses.append(fit.step(*(column[rows.numpy()] for column in columns)))
        return float(np.mean(losses))
