"""SB3 models as agents, whoever trained them on our Gymnasium environment."""

import copy
import hashlib
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule

from gravity_env import Game, InputError, States
from gravity_env.agents.spec import Spec
from gravity_env.engine.interface import Array
from gravity_env.errors import brief
from gravity_training.policy_agent import PolicyAgent


class SB3Agent(PolicyAgent):
    """A frozen copy of an SB3 policy. The size of its input tells which observation it takes."""

    def __init__(self, policy: BasePolicy, spec: Spec, game: Game, seed: int | None):
        super().__init__(spec, game, seed)
        inputs = {
            (shape.size + masked * game.num_actions,): (name, masked)
            for masked in (True, False)  # our a2c and dqn take the mask after the observation
            for name, shape in game.observations.items()
        }
        takes = policy.observation_space.shape
        if policy.action_space != spaces.Discrete(game.num_actions) or takes not in inputs:
            sizes = " or ".join(f"({shape.size},)" for shape in game.observations.values())
            raise InputError(
                f"{self.name} was not trained on {game!r}: it maps {takes} to "
                f"{policy.action_space}, but needs {sizes} to Discrete({game.num_actions})."
            )
        self.observation, self._takes_mask = inputs[takes]
        self.policy: Any = policy
        policy.set_training_mode(False)

    def scores(self, states: States) -> Array:
        observation = states.observe(self.observation)
        if self._takes_mask:
            observation = np.hstack([observation, states.action_mask])
        with torch.no_grad():
            tensor = torch.from_numpy(observation).to(self.policy.device)
            if hasattr(self.policy, "q_net"):
                return self.policy.q_net(tensor).cpu().numpy()
            return self.policy.get_distribution(tensor).distribution.logits.cpu().numpy()


def adopt(thing: object, spec: Spec, game: Game, seed: int | None) -> SB3Agent | None:
    """The agent for a model or a policy in memory. It stays as it is while the model trains on."""
    policy = thing.policy if isinstance(thing, BaseAlgorithm) else thing
    if not isinstance(policy, BasePolicy):
        return None
    # A policy keeps its last distribution, whose tensors are in a graph and cannot be copied.
    last = getattr(getattr(policy, "action_dist", None), "distribution", None)
    frozen = copy.deepcopy(policy, {id(last): None})
    return SB3Agent(frozen, spec._replace(text=spec.text or type(thing).__name__), game, seed)


def load_zip(spec: Spec, game: Game, seed: int | None) -> SB3Agent:
    """Load only the policy. SB3's own `load` would reseed the global generators."""
    path = spec.path
    if path is None or not path.is_file():
        raise InputError(f"There is no file {spec.target}.")
    try:
        data: Any
        data, parameters, _ = load_from_zip_file(path, device="cpu")
        sides = (data["observation_space"], data["action_space"])
        with torch.random.fork_rng(devices=[]):
            policy = data["policy_class"](*sides, ConstantSchedule(0.0), **data["policy_kwargs"])
        policy.load_state_dict(parameters["policy"])
    except Exception as error:
        raise InputError(f"{path} does not load as an SB3 model: {brief(error)}") from error
    agent = SB3Agent(policy, spec, game, seed)
    agent.digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return agent
