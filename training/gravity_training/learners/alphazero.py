"""`alphazero`: self-play with Gumbel search, whose policies and values the network learns.

An update has two parts.

1. Every game takes `n_steps` moves. Each decision is searched over the network, and goes into the
   replay buffer with the search's improved policy, and with a value: the lambda-return over what
   the searches found from there on.
2. The network takes `gradient_steps` steps on minibatches from that buffer, toward those policies
   by cross-entropy and toward those values by squared error.

The search is that of Danihelka and others, "Policy improvement by planning with Gumbel" (2022).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from gravity_env import Game, States
from gravity_env.agents.agent import sample
from gravity_env.engine.interface import ANY_STATE, Array
from gravity_env.envs.seeding import derive_seed
from gravity_training.agents.searching import SearchSettings, masks_for
from gravity_training.checkpoint import Checkpoint
from gravity_training.config.schema import Config
from gravity_training.learners.alphazero_kernels import backpropagate_compiled
from gravity_training.learners.learner import Learner, Update, check_buffer
from gravity_training.learners.positions import starts_of
from gravity_training.networks.adam import step_function
from gravity_training.networks.compiled import (
    CompiledNetwork,
    TorchNetwork,
    passes_for,
    why_not_compiled,
)
from gravity_training.policies import adam

Samples = dict[str, Array]
"""`observations`, `masks`, `policies` and `values`, with a row for each sample."""


class Unvalued(NamedTuple):
    """Samples that lack only their values, and the slot and the seat that each belongs to."""

    samples: Samples
    slots: Array
    seats: Array


class Move(NamedTuple):
    """One move in every slot. Values and rewards are (slots, players)."""

    states: States
    policies: Array  # the search's
    values: Array  # the search's
    explored: Array  # by slot, whether another action was played than the search's
    afterstates: States
    rewards: Array
    has_ended: Array  # by slot, whether the move ended its game


def lambda_returns(moves: Sequence[Move], td_lambda: float) -> list[Array]:
    """The value to learn for each move's decisions, as (slots, players).

    With the search's value v, and G[t + 1] the reward if move t ended the game:

        G[t] = (1 - td_lambda) * v[t] + td_lambda * G[t + 1]

    A search of few simulations sees about one move ahead. So with v alone, a game's result travels
    back one move for each round of updates, and a short run ends before it reaches the opening.

    What follows a random action says nothing of the policy, so there G[t] = v[t]. After the last
    move, its own v stands in for the G that is not known yet.
    """
    returns = []
    following = moves[-1].values
    for move in reversed(moves):
        following = np.where(move.has_ended[:, None], move.rewards, following)
        mixed = (1 - td_lambda) * move.values + td_lambda * following
        following = np.where(move.explored[:, None], move.values, mixed)
        returns.append(following)
    return returns[::-1]


class Replay:
    """The latest samples, in a ring."""

    def __init__(self, size: int):
        self._size = size
        self._added = 0
        self._arrays = Samples()

    def add(self, samples: Samples) -> None:
        count = len(samples["values"])
        places = np.arange(self._added, self._added + count) % self._size
        for name, array in samples.items():
            if name not in self._arrays:
                self._arrays[name] = np.zeros((self._size, *array.shape[1:]), array.dtype)
            self._arrays[name][places[-self._size :]] = array[-self._size :]
        self._added += count

    def draw(self, count: int) -> tuple[Samples, Array]:
        """All the samples, and the rows of `count` that are drawn among them."""
        return self._arrays, np.random.randint(min(self._added, self._size), size=count)

    def state_dict(self) -> dict[str, Any]:
        filled = {name: array[: self._added] for name, array in self._arrays.items()}
        return {"added": self._added, "arrays": filled}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._added = 0  # a run with callbacks restores twice
        self.add(state["arrays"])
        self._added = state["added"]


def backpropagate_loss(
    passes: CompiledNetwork | TorchNetwork, samples: Samples, rows: Array, vf_coef: float
) -> tuple[float, float]:
    """Set the gradients of `policy_loss + vf_coef * value_loss`, and return those two means.

    With the search's policy pi and p = softmax(logits), each (n, actions), and the target value
    z and the network's v, each (n,), for each sample:

        policy_loss = -sum(pi * log p)      d policy_loss / d logits = p - pi
        value_loss = (v - z)^2              d value_loss / d v = 2 * (v - z)

    A sample with no legal action has only a value. Its pi is 0, and its logits have no gradient.
    """
    if isinstance(passes, CompiledNetwork):
        return backpropagate_compiled(passes, samples, rows, vf_coef)
    policies = samples["policies"].take(rows, axis=0)
    logits, values = passes.forward(samples["observations"], samples["masks"], rows)
    log_probabilities = torch.from_numpy(logits).log_softmax(1).numpy()
    errors = values - samples["values"][rows]

    count = len(rows)
    grad_logits = np.exp(log_probabilities) - policies
    passes.backward(grad_logits / count, 2 * vf_coef * errors / count)
    return -float(np.vdot(policies, log_probabilities)) / count, float(errors @ errors) / count


class AlphaZeroLearner(Learner):
    """A timestep is a decision of any player.

    It also learns the chance node that an action leads to, which is worth as much as the decision
    after the throw. Knowing that spares later searches much luck.
    """

    metrics = ("learning_rate", "loss", "policy_loss", "value_loss")

    def __init__(self, config: Config, game: Game, trust: bool = False):
        super().__init__(config, game, trust)
        settings = self.settings()
        floats = game.observation(config.observation).size + 2 * game.num_actions
        check_buffer(settings["buffer_size"], floats, "hyperparameters.buffer_size")
        floats_of_a_move = 2 * ANY_STATE.itemsize // 4 + game.num_actions
        check_buffer(config.num_envs * settings["n_steps"], floats_of_a_move, "num_envs or n_steps")
        self.search = SearchSettings(
            simulations=settings["simulations"],
            afterstate_weight=settings["afterstate_weight"],
            value_scale=settings["value_scale"],
            every_seat=game.num_players > 2,
        )
        self.network = self.make_network()
        self.optimizer = adam(self.network, settings["learning_rate"])
        seed = derive_seed(config.seed, "training")
        self.batch = game.batch(
            config.num_envs,
            seed,
            observation=None,
            threads=config.threads,
            starts=starts_of(config, game),
        )
        self.replay = Replay(settings["buffer_size"])
        # The chance nodes of the last move, which get the values of the next one's decisions.
        self.waiting: tuple[Samples, Array, Array] | None = None

    def advance(self) -> Update:
        settings = self.settings()
        passes = passes_for(self.network, self.config.threads)

        self.network.eval()
        with torch.no_grad():
            exploration = settings["exploration"]
            moves = [self._move(passes, exploration) for _ in range(settings["n_steps"])]
        for move, returns in zip(moves, lambda_returns(moves, settings["td_lambda"]), strict=True):
            self._remember(move, returns)

        self.network.train()
        self.optimizer.param_groups[0]["lr"] = settings["learning_rate"]
        step = step_function(self.optimizer, self.config.threads)
        losses = []
        for _ in range(settings["gradient_steps"]):
            samples, rows = self.replay.draw(settings["batch_size"])
            losses.append(backpropagate_loss(passes, samples, rows, settings["vf_coef"]))
            step(settings["max_grad_norm"])
            passes.refresh()

        policy_loss, value_loss = np.mean(losses, axis=0)
        metrics = {
            "learning_rate": settings["learning_rate"],
            "loss": policy_loss + settings["vf_coef"] * value_loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
        }
        return 0, 0, metrics  # against itself it neither wins nor loses

    def _move(self, passes: CompiledNetwork | TorchNetwork, exploration: float) -> Move:
        """Search every game's decision, and take an action."""

        def evaluate(leaves: States, seats: Array) -> tuple[Array, Array]:
            observations = leaves.observe(self.config.observation, seats)
            return passes.forward(observations, masks_for(leaves, seats))

        states = self.batch.states
        count = len(states)
        keys = np.random.randint(2**63, size=count, dtype=np.int64)
        found = self.search.run(evaluate, states, keys, noise=1.0)
        self.simulated += count * self.search.simulations

        explores = np.random.random(count) < exploration
        actions = np.where(explores, sample(states.action_mask, keys), found.action)
        result = self.batch.step(actions)
        self.timesteps += count
        return Move(
            states=states,
            policies=found.policy,
            values=found.value,
            explored=actions != found.action,
            afterstates=states.apply(actions),
            rewards=result.rewards.copy(),
            has_ended=result.terminated | result.truncated,
        )

    def _remember(self, move: Move, returns: Array) -> None:
        """Add a move's decisions to the replay buffer, and the chance nodes that have a value."""
        if self.waiting:
            self._keep(Unvalued(*self.waiting), returns)
        count = len(move.states)
        decisions = self._unvalued(move.states, np.arange(count))
        decisions.samples["policies"][:count] = move.policies  # the movers' samples come first
        self._keep(decisions, returns)

        is_learnt = move.afterstates.is_chance & (self.search.afterstate_weight > 0)
        last = self._unvalued(move.afterstates, np.flatnonzero(is_learnt & move.has_ended))
        self._keep(last, move.rewards)
        self.waiting = self._unvalued(move.afterstates, np.flatnonzero(is_learnt & ~move.has_ended))

    def _unvalued(self, states: States, slots: Array) -> Unvalued:
        """The samples of some slots: one for each seat whose value the network gives."""
        views, seats = self.search.views(states[slots])
        masks = masks_for(views, seats)
        samples = {
            "observations": views.observe(self.config.observation, seats),
            "masks": masks,
            "policies": np.zeros(masks.shape, np.float32),
        }
        return Unvalued(samples, np.resize(slots, len(seats)), seats)

    def _keep(self, unvalued: Unvalued, values: Array) -> None:
        """Add samples to the replay buffer. `values` is (slots, players)."""
        self.replay.add(unvalued.samples | {"values": values[unvalued.slots, unvalued.seats]})

    def describe_execution(self) -> str:
        if reason := why_not_compiled(self.network):
            return f"AlphaZero's network runs in torch, since {reason}."
        return "AlphaZero's network runs in compiled code."

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        checkpoint = super().checkpoint(training)
        assert checkpoint is not None
        search = self.search.model_dump() | {"simulations": self.settings()["play_simulations"]}
        return replace(checkpoint, search=search)
