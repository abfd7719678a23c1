"""Making a config's learner, and refusing what could only give a wrong result."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import set_random_seed

from gravity_env import InputError, make_agent
from gravity_env.agents.registry import resolve
from gravity_env.registry import users_code
from gravity_training.agents.references import starting_checkpoint
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import SELF, Config
from gravity_training.learners.learner import Learner, training_seed
from gravity_training.learners.sb3 import SB3Learner
from gravity_training.networks import building
from gravity_training.run.guards import check_device, torch_threads


def new_learner(config: Config, trust: bool = False, resuming: bool = False) -> Learner:
    """A learner with its first weights. One that is `resuming` is about to get others."""
    check_device(config.device)
    kind = ALGORITHMS[config.algorithm].learner_class()
    game = config.load_game()
    set_random_seed(training_seed(config))
    # Orthogonal first weights, as SB3's policies have, would round otherwise on more threads.
    with torch_threads(1), users_code(f"The algorithm {config.algorithm!r} could not be set up"):
        learner: Learner = kind(config, game, trust)
    if not hasattr(learner, "architecture"):
        raise InputError(f"{config.algorithm} must call super().__init__(config, game, trust).")
    if config.start_from and not resuming:
        learner.start_from(starting_checkpoint(resolve(config.start_from), game))
    return learner


def blame_for(config: Config) -> Callable[[], AbstractContextManager[None]]:
    """Gives blocks in which an exception becomes an `InputError` that names the user's code."""
    own = [f"the {key} {name!r}" for name, key in config.references().items() if key != "agent"]
    return partial(users_code, f"Training with {' and '.join(own)} failed") if own else nullcontext


def check_league(config: Config, steps: int) -> None:
    """Refuse self-play that would only ever meet the untrained network in so many steps."""
    every = config.league.snapshot_every
    has_league = ALGORITHMS[config.algorithm].network != "afterstate"
    plays_itself = any(SELF in stage.opponents for stage in config.stages())
    if has_league and plays_itself and every and every >= steps:
        raise InputError(
            f"league.snapshot_every, {every:,}, is not below total_timesteps, "
            f"{steps:,}, so `self` would only be the untrained network. Lower it, "
            "or set it to null for a twentieth of the run."
        )


def check_checkpoint(learner: Learner) -> None:
    """Refuse a network of the user's that plays otherwise once it is rebuilt from its weights."""
    checkpoint = learner.checkpoint({})
    if checkpoint is None or not checkpoint.code() or not hasattr(learner, "network"):
        return
    if isinstance(learner, SB3Learner) and learner.network is learner.model.policy:
        states = learner.game.batch(16, 0, observation=None).states
        agents: Any = (learner.agent(), make_agent(learner.model, learner.game))
        outputs = [_with_fixed_noise(agent.scores, states) for agent in agents]
    else:
        spec = learner.network_spec()
        rebuilt = building.build_for_play(
            lambda: building.build(checkpoint.network, spec), checkpoint.weights, "The checkpoint"
        )
        live = copy.deepcopy(learner.network).cpu().eval()
        observations, masks = map(torch.tensor, learner.sample_inputs(16))
        outputs = []
        for network in (rebuilt, live):
            logits, values = _with_fixed_noise(network, observations, masks)
            outputs.append(torch.cat([logits[masks], values]).numpy())
    if not np.allclose(outputs[0], outputs[1], rtol=1e-4, atol=1e-5):
        raise InputError(
            f"The network {checkpoint.network.kind!r} gives other outputs once it is rebuilt from "
            "its weights, so its checkpoints would not play as it learnt. It keeps something "
            "outside its state_dict, such as a random tensor: use self.register_buffer for that."
        )


def _with_fixed_noise(function: Any, *arguments: Any) -> Any:
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return function(*arguments)
